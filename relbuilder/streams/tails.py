"""The text of a file as it grows, and of whatever file then takes its place."""

from __future__ import annotations

import codecs
import contextlib
import io
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from relbuilder.adapters.text import Source
from rex.errors import DataError

_BLOCK_BYTES = 1 << 17
_SAMPLE_BYTES = 1 << 22
_REMEMBERED_BYTES = 1024
_POLL_SECONDS = 0.02


class Excerpt(Source):
    """Some whole lines of a file, for the readers of tables. Errors count the lines before them."""

    def __init__(self, path: Path, text: str, lines_before: int = 0) -> None:
        super().__init__(path, "utf_8")
        self._text, self._lines_before = text, lines_before

    def error(self, line: int, problem: str, hint: str = "") -> DataError:
        return super().error(self._lines_before + line, problem, hint)

    @contextlib.contextmanager
    def text(self) -> Iterator[IO[str]]:
        yield io.StringIO(self._text, newline="")


def sample(path: Path, encoding: str | None) -> tuple[str, str]:
    """The start of a file's text, and its encoding. It may end in the middle of a character."""
    with path.open("rb") as file:
        start = file.read(_SAMPLE_BYTES)
    if encoding is None:
        with contextlib.suppress(UnicodeError):
            return _Decoder(path, "utf_8").strictly(start), "utf_8"
    encoding = Source(path, encoding).encoding
    return _Decoder(path, encoding).text_of(start), encoding


def whole_lines(text: str) -> int:
    """The length of the lines that have ended. A last carriage return may be half of an end."""
    return text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1


def closed(text: str) -> str:
    """For a file whose lines end in a carriage return alone, so that none is half of an end."""
    return text + "\n" * text.endswith("\r")


def count_lines(text: str) -> int:
    return text.count("\n") or text.count("\r")


class _Decoder:
    def __init__(self, path: Path, encoding: str) -> None:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        self.strictly = codecs.getincrementaldecoder("utf_8_sig" if is_utf8 else encoding)().decode
        self._path, self._encoding = path, encoding

    def text_of(self, data: bytes) -> str:
        try:
            return self.strictly(data)
        except UnicodeError:
            hint = "give its encoding, such as encoding='cp1252'"
            raise DataError(f"{self._path} has text that is not {self._encoding}", hint) from None


class Tail:
    """The text of one file, from its start until it is emptied or another takes its name."""

    def __init__(self, path: Path, encoding: str, follow: bool, stopped: threading.Event) -> None:
        self._path, self._follow, self._stopped = path, follow, stopped
        self._decoder = _Decoder(path, encoding)
        #: Whether it was read to an end that it will keep, so that its last line is whole.
        self.has_ended = False

    def __iter__(self) -> Iterator[str]:
        """Gives the empty string each time that it has found nothing new."""
        position, last = 0, b""
        # An editor saves by putting a longer copy in the file's place, so a successor that has
        # what was last read, at the same place, is taken for the same file.
        while not self._stopped.is_set() and (self._follow or not self.has_ended):
            with self._path.open("rb", buffering=0) as file:
                while not self._stopped.is_set():
                    is_final = not self._follow or self._is_replaced(file)
                    # Its size would not show that a file has been emptied and has grown again.
                    file.seek(position - len(last))
                    data = file.read(len(last) + _BLOCK_BYTES)
                    if not data.startswith(last):
                        return
                    new, last = data[len(last) :], data[-_REMEMBERED_BYTES:]
                    position += len(new)
                    self.has_ended = is_final and not new
                    if self.has_ended:
                        break
                    yield self._decoder.text_of(new)
                    if not new:
                        self._stopped.wait(_POLL_SECONDS)

    def _is_replaced(self, file: IO[bytes]) -> bool:
        """Until its successor has something in it, the writer may still be at this one."""
        try:
            named = self._path.stat()
        except FileNotFoundError:
            return False
        return named.st_size > 0 and not os.path.samestat(named, os.fstat(file.fileno()))
