"""Compressed files. The first bytes of a file tell how it is compressed, whatever its name."""

from __future__ import annotations

import contextlib
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from rex.errors import DataError

SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd", ".zip")
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d(1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "zip": rb"PK(\x03\x04|\x05\x06)",
}


def compression_of(path: Path) -> str:
    """The method, by DuckDB's name for it where it has one."""
    with path.open("rb") as file:
        start = file.read(10)
    return next((name for name, mark in _SIGNATURES.items() if re.match(mark, start)), "none")


@contextlib.contextmanager
def decompressed(path: Path) -> Iterator[IO[bytes]]:
    method = compression_of(path)
    with path.open("rb") as file:
        if method == "none":
            yield file
            return
        import lzma
        import zipfile
        import zlib

        try:
            with _decompressor(method, file, path) as content:
                yield content
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise DataError(f"{path} is damaged: {error}") from None


def _decompressor(method: str, file: IO[bytes], path: Path) -> Any:
    import bz2
    import gzip
    import lzma

    if method == "zstd":
        import pyarrow as pa

        return io.BufferedReader(pa.CompressedInputStream(file, "zstd"))
    if method == "zip":
        return _only_member(file, path)
    return {"gzip": gzip, "bzip2": bz2, "xz": lzma}[method].open(file)


def _only_member(file: IO[bytes], path: Path) -> IO[bytes]:
    import zipfile

    archive = zipfile.ZipFile(file)
    # A Mac adds hidden files of its own.
    names = [name for name in archive.namelist() if re.search(r"(^|/)[^./][^/]*$", name)]
    if len(names) != 1:
        is_workbook = "xl/workbook.xml" in names
        hint = "it is a workbook: save it as CSV" if is_workbook else "unpack it first"
        raise DataError(f"{path} is an archive of {len(names)} files, not of one", hint)
    try:
        return archive.open(names[0])
    except RuntimeError:
        problem = f"{path} is encrypted, or is packed by an unknown method"
        raise DataError(problem, "unpack it first") from None


def inner_name(path: Path) -> str:
    """The name of the file, as it would be if it were not compressed.

    >>> inner_name(Path("sales/EMPS.csv.GZ"))
    'EMPS.csv'
    """
    if path.suffix.lower() not in SUFFIXES:
        return path.name
    if path.suffix.lower() == ".zip" and not Path(path.stem).suffix:
        with contextlib.suppress(OSError, DataError), decompressed(path) as member:
            return path.stem + Path(str(getattr(member, "name", ""))).suffix
    return path.stem
