"""Which table reads a path: by the name of a file, or as a pattern for many."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from relbuilder.adapters.csv import CsvTable
from relbuilder.adapters.csv import options as csv
from relbuilder.adapters.files.compression import inner_name
from relbuilder.adapters.files.paths import absolute, reading
from relbuilder.adapters.files.table import FileTable
from relbuilder.adapters.json import table as json
from relbuilder.adapters.parquet import ParquetTable
from rex.errors import NotSupportedError, unknown_name

_TABLES: dict[str, type[FileTable]] = {
    **dict.fromkeys(("csv", "tsv", "tab", "txt"), CsvTable),
    **dict.fromkeys(("json", "jsonl", "ndjson"), json.JsonTable),
    **dict.fromkeys(("parquet", "pq"), ParquetTable),
}
_OPTIONS: dict[type[FileTable], Any] = {CsvTable: csv.Options, json.JsonTable: json.Options}


def split_name(path: Path) -> tuple[str, str | None]:
    """The name of a file's table, and its format if it is one of ours.

    >>> split_name(Path("EMPS.csv.gz")), split_name(Path("notes.md"))
    (('EMPS', 'csv'), ('notes', None))
    """
    name = Path(inner_name(path))
    format = name.suffix[1:].lower()
    return name.stem, format if format in _TABLES else None


def data_files(paths: Iterable[Path]) -> list[Path]:
    """Those that are data, among whatever lies in a folder. There, a `.txt` is mostly a note."""
    shown = (path for path in sorted(paths) if not is_hidden(path))
    return [path for path in shown if split_name(path)[1] not in (None, "txt") and path.is_file()]


def is_hidden(path: Path) -> bool:
    """Also what Spark and Excel leave beside their files."""
    return path.name.startswith((".", "~$", "__", "_temporary", "_delta_log", "_spark_metadata"))


def is_pattern(path: Path) -> bool:
    """A file that has `*`, `?` or `[` in its very name is that file."""
    return bool(re.search(r"[*?]|\[.+\]", str(path))) and not os.path.lexists(path)


def check_options(options: Mapping[str, Any]) -> None:
    """Checks options that are for files of any format."""
    known = [name for kind in _OPTIONS.values() for name in kind.__annotations__]
    for name, value in options.items():
        if name == "format":
            if not isinstance(value, str) or value not in _TABLES:
                raise unknown_name("format", str(value), _TABLES)
        elif name not in known:
            raise unknown_name("file option", name, [*known, "format"])
    for table, kind in _OPTIONS.items():
        csv.check(_own(options, table), "file", kind)


def _own(options: Mapping[str, Any], table: type[FileTable]) -> dict[str, Any]:
    known = _OPTIONS[table].__annotations__ if table in _OPTIONS else ()
    return {name: value for name, value in options.items() if name in known}


def single_file(path: Path, options: Mapping[str, Any]) -> FileTable:
    """The table for one file, which takes those of the options that its format has."""
    if not (format := options.get("format") or split_name(path)[1]):
        hint = "wrap the path in CsvTable, JsonTable or ParquetTable if it is one of those"
        raise NotSupportedError(f"{path} is not named as a CSV, JSON or Parquet file", hint)
    return _TABLES[format](path, **_own(options, _TABLES[format]))


def file_table(path: str | os.PathLike[str], **options: Any) -> FileTable:
    """The table for a file of any format, or for all the files of a pattern or a folder.

    Each file takes those of the options that its format has. `format="csv"` overrides its name.
    """
    from relbuilder.adapters.files.sets import FileSet

    check_options(options)
    whole = absolute(path)
    with reading(whole):
        is_many = is_pattern(whole) or whole.is_dir()
        if not is_many:
            whole.stat()
    table = FileSet(path, **options) if is_many else single_file(whole, options)
    _ = table.version  # A mistyped path is reported here, not at the first query.
    return table
