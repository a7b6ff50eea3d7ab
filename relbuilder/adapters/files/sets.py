"""Many files as one table."""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import urllib.parse
from collections.abc import Generator, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

from planner.names import unique_names
from planner.tables import ColumnStatistics, Row, Statistics
from relbuilder.adapters.csv import spellings
from relbuilder.adapters.files import formats, uniting
from relbuilder.adapters.files.paths import absolute, reading
from relbuilder.adapters.files.samples import column_statistics
from relbuilder.adapters.files.table import FileTable, with_text_for_unknown
from relbuilder.adapters.json import JsonTable
from rex import types
from rex.duckdb_sql.names import text_literal, type_name
from rex.errors import DataError, NotSupportedError, OperationalError, ProgrammingError
from rex.types import RelDataType

Place = str | os.PathLike[str]
#: DuckDB plans a longer UNION ALL more slowly than we read the files.
_MAX_BRANCHES = 1000
_NULL_FOLDERS = ("", "__HIVE_DEFAULT_PARTITION__", "NULL")
#: The folders whose logs say which of the files beside them count.
_TABLE_FORMATS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


class FileSet(FileTable):
    """The rows of all the files that a pattern matches, that a folder holds, or that a list names.

    Columns are matched by name, and take the widest of their types. A folder named `year=2024`
    under the pattern's fixed part adds a column. The options are those of `file_table`.
    """

    def __init__(self, paths: Place | Iterable[Place], **options: Any) -> None:
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        if not given:
            raise ProgrammingError("the list of files is empty")
        super().__init__(given[0])
        formats.check_options(options)
        self.options = options
        # The working directory may have a `[` in its name, which is no part of the pattern.
        self._places = [(absolute(p), os.path.expanduser(p), os.getcwd()) for p in given]
        self._tables: dict[Path, FileTable] = {}

    @property
    def version(self) -> Hashable:
        return tuple((table.path, table.version) for table in self._files())

    @property
    def row_type(self) -> RelDataType:
        return self._union().row_type

    def statistics(self) -> Statistics:
        return self._union().statistics

    def scan_fields(self, fields: Sequence[int]) -> Generator[Row, None, None]:
        union = self._union()
        for member in union.members:
            yield from member.rows(union.row_type, fields)
        self.check_unchanged()

    def duckdb_query(self) -> str | None:
        return self._union().duckdb_query

    def parts(self) -> Sequence[FileTable]:
        union = self._union()
        return [FilePart(member, union.row_type) for member in union.members]

    def _union(self) -> _Union:
        return self.remembered(lambda: _Union(self._files(), self._root))

    @functools.cached_property
    def _root(self) -> Path:
        """The deepest folder that holds whatever may match."""
        fixed = [
            next(p for p in (path, *path.parents) if not formats.is_pattern(p) and not p.is_file())
            for path, _, _ in self._places
        ]
        return Path(os.path.commonpath(fixed))

    def _files(self) -> list[FileTable]:
        if self._is_pinned:  # A file that arrives later is for the next query.
            return list(self._tables.values())
        with reading(self.path):
            paths = dict.fromkeys(path for place in self._places for path in _matches(*place))
        known = self._tables
        tables = {p: known.get(p) or formats.single_file(p, self.options) for p in paths}
        self._tables = tables
        return list(tables.values())


def _matches(path: Path, pattern: str, start: str) -> list[Path]:
    if path.is_dir():
        found = []
        for folder, folders, names in os.walk(path, onerror=_raise):
            _refuse_table_formats(folder, folders)
            folders[:] = sorted(name for name in folders if not formats.is_hidden(Path(name)))
            found += formats.data_files(Path(folder, name) for name in names)
    elif formats.is_pattern(path):
        names = glob.glob(pattern, root_dir=start, recursive=True)
        found = sorted(Path(start, name) for name in names if _is_shown(name, pattern))
        found = [file for file in found if file.is_file()]
    else:
        return [path]
    # Spark leaves an empty file for an empty part, and one to mark its success.
    if not (found := [file for file in found if file.stat().st_size]):
        raise OperationalError(f"no data file matches {path}")
    return found


def _is_shown(match: str, pattern: str) -> bool:
    """No wildcard stands for a hidden name, such as that of Spark's unfinished output."""
    unnamed = set(Path(match).parts) - set(Path(pattern).parts)
    return not any(formats.is_hidden(Path(name)) for name in unnamed)


def _refuse_table_formats(folder: str, inside: Sequence[str]) -> None:
    for log, format in _TABLE_FORMATS.items():
        if log in inside:
            problem = f"{folder} is a {format} table, whose files keep deleted or replaced rows"
            raise NotSupportedError(problem, "read it with its own library, and register the frame")


def _raise(error: OSError) -> None:
    raise error


class _Member:
    """One file, and the values that the names of its folders add to each of its rows."""

    def __init__(self, table: FileTable, root: Path, spelled: dict[str, str]) -> None:
        """`spelled` has each name of the files before it, by that name in lower case."""
        self.table, self.row_type = table, table.row_type
        names = self.row_type.names
        if len({name.casefold() for name in names}) == len(names):
            names = tuple(spelled.setdefault(name.casefold(), name) for name in names)
        self.positions = {name: i for i, name in enumerate(unique_names(names))}
        pairs = (part.partition("=") for part in table.path.parent.parts[len(root.parts) :])
        self.constants: dict[str, Any] = {
            key: None if value in _NULL_FOLDERS else urllib.parse.unquote(value)
            for key, is_pair, value in pairs
            if key and is_pair and key not in self.positions
        }

    def rows(self, row_type: RelDataType, fields: Sequence[int]) -> Generator[Row, None, None]:
        if self.table.row_type is not self.row_type:
            raise OperationalError(f"{self.table.path} changed while it was read", "try again")
        names = [row_type.names[field] for field in fields]
        stored = [self.positions[name] for name in names if name in self.positions]
        changes = [
            (i, change)
            for i, (name, field) in enumerate(zip(names, fields, strict=True))
            if name in self.positions
            and (change := uniting.widener(self._found(name), row_type.types[field]))
        ]
        added = [(i, self.constants.get(n)) for i, n in enumerate(names) if n not in self.positions]
        with contextlib.closing(self.table.scan_fields(stored)) as rows:
            if not changes and not added:
                yield from rows
                return
            for row in map(list, rows):
                for i, value in added:
                    row.insert(i, value)
                for i, change in changes:
                    row[i] = None if row[i] is None else change(row[i])
                yield tuple(row)

    def _found(self, name: str) -> RelDataType:
        return self.table.found_type.types[self.positions[name]]

    def duckdb_query(self, row_type: RelDataType) -> str | None:
        query, values = self.table.duckdb_query(), []
        for i, (name, type) in enumerate(zip(row_type.names, row_type.types, strict=True)):
            if name not in self.positions:
                constant = self.constants.get(name)
                value = "NULL" if constant is None else text_literal(str(constant))
            elif type.types and uniting.widener(self._found(name), type):
                return None
            else:
                value, own = f"c{self.positions[name]}", self._found(name)
                if own.name == "DECIMAL" and type.name == "DOUBLE":
                    # By way of its text, a decimal becomes the nearest float, as in Python.
                    value = f"CAST({value} AS VARCHAR)"
                value = "NULL" if own is types.NULL else value
            values.append(f"CAST({value} AS {type_name(type)}) AS c{i}")
        aliases = ", ".join(f"c{i}" for i in range(len(self.positions)))
        return query and f"SELECT {', '.join(values)} FROM ({query}) AS file({aliases})"


class FilePart(FileTable):
    """One file of a set, with the columns of the whole set."""

    def __init__(self, member: _Member, row_type: RelDataType) -> None:
        super().__init__(member.table.path)
        self._member, self._row_type = member, row_type
        #: The file by itself, where each column is in it, and the values of the other columns.
        self.file, self.positions, self.constants = member.table, member.positions, member.constants

    @property
    def row_type(self) -> RelDataType:
        return self._row_type

    def statistics(self) -> Statistics:
        return Statistics(self.file.statistics().rows)

    def scan_fields(self, fields: Sequence[int]) -> Generator[Row, None, None]:
        return self._member.rows(self._row_type, fields)

    def duckdb_query(self) -> str | None:
        return self._member.duckdb_query(self._row_type)


class _Union:
    """What one version of each of the files has in common with the rest."""

    def __init__(self, tables: list[FileTable], root: Path) -> None:
        spelled: dict[str, str] = {}
        self.members = [_Member(table, root, spelled) for table in tables]
        first, columns = self.members[0], dict[str, RelDataType]()
        for member in self.members:
            _check_names(member, first)
            for name, type in zip(member.positions, member.table.found_type.types, strict=True):
                if not (united := uniting.widest(columns.get(name, type), type)):
                    problem = f'column "{name}" is {type}, but earlier files have {columns[name]}'
                    hint = f"give types={{{name!r}: 'varchar'}}, or leave the file out"
                    raise DataError(f"{member.table.path}: {problem}", hint)
                columns[name] = united
        for key in first.constants:
            columns[key] = self._settle_folders(key)
        self.row_type = with_text_for_unknown(types.row_of(columns, columns.values()))

    def _settle_folders(self, key: str) -> RelDataType:
        """Folders name whole numbers, dates or text. As in a CSV file, `007` is text."""
        texts = {member.constants[key] for member in self.members} - {None}
        for spelling in (spellings.numbers.INTEGERS, spellings.dates.ISO[0]):
            if texts and all(map(spelling.fits, texts)):
                with contextlib.suppress(ValueError):
                    values = {text: spelling.parse(text) for text in texts}
                    for member in self.members:
                        member.constants[key] = values.get(member.constants[key])
                    return spelling.type.with_nullable(True)
        return types.VARCHAR.with_nullable(True)

    @functools.cached_property
    def duckdb_query(self) -> str | None:
        queries = [member.duckdb_query(self.row_type) for member in self.members]
        is_possible = all(queries) and len(queries) <= _MAX_BRANCHES
        return " UNION ALL ".join(filter(None, queries)) if is_possible else None

    @functools.cached_property
    def statistics(self) -> Statistics:
        parts = [(member, member.table.statistics()) for member in self.members]
        columns = {}
        for field, name in enumerate(self.row_type.names):
            own = [(_statistics_of(name, member, part), part.rows or 0) for member, part in parts]
            columns[field] = uniting.statistics(own, self.row_type.types[field])
        return Statistics(sum(part.rows or 0 for _, part in parts), columns)


def _statistics_of(name: str, member: _Member, whole: Statistics) -> ColumnStatistics:
    if name in member.positions:
        return whole.columns.get(member.positions[name], ColumnStatistics())
    return column_statistics([member.constants.get(name)], 1)


def _check_names(member: _Member, first: _Member) -> None:
    differences = [(member.constants, first.constants)]
    # A JSON record leaves out the keys that it has no value for, and so may a whole file.
    if not (isinstance(member.table, JsonTable) and isinstance(first.table, JsonTable)):
        differences.append((member.positions, first.positions))
    for own, wanted in differences:
        odd = [f'lacks the column "{name}"' for name in wanted if name not in own]
        odd += [f'has a column "{name}"' for name in own if name not in wanted]
        if odd:
            problem = f"{member.table.path} {' and '.join(odd[:3])}, unlike {first.table.path}"
            raise DataError(problem, "the files of one table must have the same columns")
