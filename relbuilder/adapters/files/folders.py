"""A folder as a schema."""

from __future__ import annotations

import collections
import os
import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from planner.tables import Table
from relbuilder.adapters.csv.options import SharedTypes
from relbuilder.adapters.files import formats
from relbuilder.adapters.files.paths import absolute, reading
from relbuilder.adapters.files.sets import FileSet
from relbuilder.adapters.files.versions import is_young
from relbuilder.catalog.schemas import Schema

#: What Spark, Hive, Arrow and DuckDB call the pieces of one table.
_PIECE = re.compile(r"[^=]+=.*|(part[-.]|data_)\d.*")


class FolderSchema(Schema):
    """A table for each data file, named without its suffixes, and a schema for each folder.

    A folder of `part-0.parquet` or of `year=2024` is one table. No file is read until a query
    uses it, and each takes those of the options that its format has.
    """

    def __init__(self, path: str | os.PathLike[str], **options: Any) -> None:
        formats.check_options(options)
        self.path, self.options = absolute(path), options
        if "types" in options:
            options["types"] = SharedTypes(options["types"])
        self._tables: dict[Path, Table] = {}
        self._schemas: dict[Path, Schema] = {}
        self._listing: tuple[Hashable, tuple[Path, ...]] = None, ()

    @property
    def version(self) -> Hashable:
        """A folder that has gone fails only the queries that use it."""
        try:
            return self._changes, self._entries()
        except OSError:
            return None

    def tables(self) -> Mapping[str, Table]:
        with reading(self.path):
            files = formats.data_files(self._entries())
            folders = list(filter(is_one_table, self._folders()))
        names = {path: formats.split_name(path)[0] for path in files}
        names |= {path: path.name.removesuffix(".parquet") for path in folders}
        self._tables = {path: self._tables.get(path) or self._table(path) for path in names}
        # `emp.csv` and `emp.json` keep their whole names, since neither has the better claim.
        counts = collections.Counter(names.values())
        return {n if counts[n] == 1 else p.name: self._tables[p] for p, n in names.items()}

    def schemas(self) -> Mapping[str, Schema]:
        with reading(self.path):
            # A link may lead back to a folder above, and make the tree endless.
            folders = [f for f in self._folders() if not f.is_symlink() and not is_one_table(f)]
        known = self._schemas
        self._schemas = {f: known.get(f) or FolderSchema(f, **self.options) for f in folders}
        return {path.name: schema for path, schema in self._schemas.items()}

    def _table(self, path: Path) -> Table:
        if path.is_dir():
            return FileSet(path, **self.options)
        return formats.single_file(path, self.options)

    def _entries(self) -> tuple[Path, ...]:
        status = self.path.stat()
        marks = (
            None if is_young(status) else (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
        )
        if marks is None or marks != self._listing[0]:
            self._listing = marks, tuple(sorted(self.path.iterdir()))
        return self._listing[1]

    def _folders(self) -> list[Path]:
        return [path for path in self._entries() if path.is_dir() and not formats.is_hidden(path)]

    def __repr__(self) -> str:
        return f"FolderSchema({str(self.path)!r})"


def is_one_table(folder: Path) -> bool:
    """Whether all that it holds are the pieces of a table."""
    try:
        shown = [p for p in folder.iterdir() if not formats.is_hidden(p) and p.name[0] != "_"]
    except OSError:
        return False
    return bool(shown) and all(_PIECE.fullmatch(path.name) for path in shown)
