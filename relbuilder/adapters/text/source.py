"""The text of a file, whatever its encoding and compression."""

from __future__ import annotations

import codecs
import contextlib
import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from relbuilder.adapters.files.compression import compression_of, decompressed
from relbuilder.adapters.files.paths import path_literal
from relbuilder.adapters.text import code_pages
from rex.errors import DataError

_SAMPLE_BYTES, _START_BYTES = 1 << 20, 4096
_UNICODE = ["utf_8", "utf_32", "utf_16"]


class Source:
    """A text file that can be read many times, and named in errors."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self.encoding = encoding or self._detect_encoding()

    def error(self, line: int, problem: str, hint: str = "") -> DataError:
        return DataError(f"{self.path}, line {line}: {problem}", hint)

    def refuse_binary(self, start: str, line: int) -> None:
        if "\0" in start:
            hint = "if it is UTF-16 with no byte-order mark, give encoding='utf-16-le'"
            raise self.error(line, "this is not text", hint)

    @contextlib.contextmanager
    def text(self) -> Iterator[IO[str]]:
        try:
            with self._decoded("strict") as text:
                yield text
        except UnicodeError:
            with self._decoded("replace") as text:
                line = next((n for n, line in enumerate(text, 1) if "\ufffd" in line), 1)
            hint = "give its encoding, such as encoding='cp1252'"
            raise self.error(line, f"the text is not {self.encoding}", hint) from None

    def duckdb_arguments(self) -> str | None:
        """What has one of DuckDB's readers open this text. None if they cannot."""
        path, method = path_literal(self.path), compression_of(self.path)
        if not (path and self._is_utf8 and method in ("none", "gzip", "zstd")):
            return None
        method = method.replace("none", "uncompressed")
        return f"{path}, compression = '{method}', hive_partitioning = false"

    @contextlib.contextmanager
    def _decoded(self, errors: str) -> Iterator[IO[str]]:
        codec = "utf_8_sig" if self._is_utf8 else self.encoding
        with decompressed(self.path) as file, io.TextIOWrapper(file, codec, errors, "") as text:
            yield text

    @property
    def _is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    def _detect_encoding(self) -> str:
        """Judges by the first stretch that is not ASCII, however late it comes."""
        lines = 0
        with decompressed(self.path) as file:
            sample = file.read(_SAMPLE_BYTES)
            if wide := _unmarked_wide_encoding(sample[:_START_BYTES]):
                return wide
            while sample and sample.isascii():
                lines += sample.count(b"\n")
                sample = file.read(_SAMPLE_BYTES)
        if not sample:
            return "utf_8"
        from charset_normalizer import from_bytes

        # A sample must not end inside a character.
        end = len(sample)
        while len(sample) == _SAMPLE_BYTES and not sample[max(end - 2, 0) : end].isascii():
            end -= 2
        # The library says which of these can decode the bytes. Its ranking is for prose: it
        # takes a short Western table for Chinese, and some good UTF-8 for Windows-1252.
        matches = from_bytes(
            sample[:end], threshold=math.inf, cp_isolation=_UNICODE, preemptive_behaviour=False
        )
        found = min((match.encoding for match in matches), key=_UNICODE.index, default=None)
        return found or code_pages.choose(
            sample, lambda line, problem, hint: self.error(lines + line, problem, hint)
        )


def _unmarked_wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32 with no byte-order mark shows in the zero bytes of its ASCII characters."""
    for encoding in ("utf_32_le", "utf_32_be", "utf_16_le", "utf_16_be") if 0 in start else ():
        with contextlib.suppress(UnicodeError):
            text = codecs.getincrementaldecoder(encoding)().decode(start)
            plain = sum(" " <= x <= "~" or x in "\t\r\n" for x in text)
            # In another alphabet, the line ends may be all that is ASCII.
            fits = 3 * plain > len(text) or 2 * text.count("\n") > start.count(b"\n")
            if fits and "\0" not in text and not text.startswith("\ufeff"):
                return encoding
    return None
