"""The text of a file, whatever its encoding and compression."""

from __future__ import annotations

import contextlib
import gzip
import io
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from rex.errors import DataError

_SAMPLE_BYTES = 1 << 20
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]


class Source:
    """A text file that can be read many times, and named in errors."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        with path.open("rb") as file:
            self.is_compressed = file.read(2) == b"\x1f\x8b"
        self.encoding = encoding or self._detect_encoding()

    def error(self, line: int, problem: str, hint: str = "") -> DataError:
        return DataError(f"{self.path}, line {line}: {problem}", hint)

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

    @contextlib.contextmanager
    def _decoded(self, errors: str) -> Iterator[IO[str]]:
        codec = "utf_8_sig" if self.is_utf8 else self.encoding
        with self._bytes() as file, io.TextIOWrapper(file, codec, errors, newline="") as text:
            yield text

    @property
    def is_utf8(self) -> bool:
        return self.encoding.lower().replace("-", "_") in ("utf_8", "utf8", "utf_8_sig")

    @contextlib.contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        try:
            with gzip.open(self.path) if self.is_compressed else self.path.open("rb") as file:
                yield cast("IO[bytes]", file)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DataError(f"{self.path} is damaged: {error}") from None

    def _detect_encoding(self) -> str:
        from charset_normalizer import from_bytes

        with self._bytes() as file:
            sample = file.read(_SAMPLE_BYTES)
        # A sample must not end inside a character.
        end = len(sample)
        while len(sample) == _SAMPLE_BYTES and not sample[max(end - 2, 0) : end].isascii():
            end -= 2
        # The library says which of these can decode the bytes. Its ranking is for prose: it
        # takes a short Western table for Chinese, and some good UTF-8 for Windows-1252.
        matches = from_bytes(
            sample[:end], threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        )
        return min((match.encoding for match in matches), key=_ENCODINGS.index, default="utf_8")
