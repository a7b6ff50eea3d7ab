"""The factories for a file and for a folder of files."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import unquote, urlsplit

from planner.tables import Table
from relbuilder.adapters import CsvTable, FolderSchema, file_table
from relbuilder.adapters.csv import options as csv
from relbuilder.adapters.files import formats
from relbuilder.adapters.files.paths import reading
from relbuilder.adapters.json import table as json
from relbuilder.catalog import Schema, SchemaFactory, TableFactory
from relbuilder.model.columns import declared_columns
from relbuilder.model.csv_flavors import CsvFilterableTable, CsvTranslatableTable
from relbuilder.model.document import Part
from rex.errors import NotSupportedError

_FLAVORS: dict[str, Callable[[CsvTable], Table]] = {
    "SCANNABLE": lambda table: table,
    "FILTERABLE": CsvFilterableTable,
    "TRANSLATABLE": CsvTranslatableTable,
}
_OPTIONS = [*{**csv.Options.__annotations__, **json.Options.__annotations__}, "format"]
_ALIASES = {"separator": "delimiter"}


class _FileFactory:
    defaults: ClassVar[Mapping[str, Any]] = {}

    def _options(self, part: Part, *own: str) -> dict[str, Any]:
        """Every other key is an option of the readers, which may be written in camel case."""
        options = dict(self.defaults)
        for key in part.names():
            if key not in (*own, "flavor", "baseDirectory"):
                name = _ALIASES.get(key) or re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower()
                options[name] = part[key].value()
                if name not in _OPTIONS:
                    raise part.unknown_key(key, [*own, "flavor", *_OPTIONS])
        with part.reporting():
            formats.check_options(options)
        return options


class FileTableFactory(_FileFactory, TableFactory):
    """Takes `file`, which may be a pattern, `flavor`, and the readers' options."""

    def create(self, name: str, operand: Mapping[str, Any]) -> Table:
        part = Part.of(operand)
        options = self.file_options(part)
        with part["file"].reporting():
            return _flavored(file_table(part["file"].path(), **options), _flavor(part))

    def file_options(self, part: Part, *own: str) -> dict[str, Any]:
        options = self._options(part, "file", "columns", *own)
        if typed := {x.name: x.type for x in declared_columns(part["columns"]) if x.type}:
            options["types"] = typed | options.get("types", {})
        return options


class FolderSchemaFactory(_FileFactory, SchemaFactory):
    """Takes `directory`, `tables` that lie elsewhere, `flavor`, and the readers' options."""

    def create(self, name: str, operand: Mapping[str, Any]) -> Schema:
        part = Part.of(operand)
        options, listed = self._options(part, "directory", "tables"), {}
        for table in part["tables"].items():
            with table["url"].reporting():
                path, own = _local(table["url"]), self._options(table, "name", "url")
                listed[table["name"].text()] = file_table(path, **options | own)
        if listed and not part["directory"]:
            return _Files(Schema(), listed, _flavor(part))
        path = part["directory"].path()
        with part["directory"].reporting(), reading(path):
            os.scandir(path).close()
        return _Files(FolderSchema(path, **options), listed, _flavor(part))


class CsvTableFactory(FileTableFactory):
    """Calcite's, to which an empty cell of text is the empty string."""

    defaults: ClassVar[Mapping[str, Any]] = {"nulls": ()}


class CsvSchemaFactory(FolderSchemaFactory):
    defaults = CsvTableFactory.defaults


class _Files(Schema):
    """A folder's tables and some others, in one flavor."""

    def __init__(self, folder: Schema, listed: Mapping[str, Table], flavor: str) -> None:
        self._folder, self._listed, self._flavor = folder, listed, flavor
        self._below = functools.cache(lambda schema: _Files(schema, {}, flavor))

    @property
    def version(self) -> Any:
        return self._changes, self._folder.version

    def tables(self) -> Mapping[str, Table]:
        tables = {**self._folder.tables(), **self._listed}
        return {name: _flavored(table, self._flavor) for name, table in tables.items()}

    def schemas(self) -> Mapping[str, Schema]:
        return {name: self._below(schema) for name, schema in self._folder.schemas().items()}


def _flavor(part: Part) -> str:
    return part["flavor"].choice(_FLAVORS, "SCANNABLE")


def _flavored(table: Table, flavor: str) -> Table:
    return _FLAVORS[flavor](table) if isinstance(table, CsvTable) else table


def _local(url: Part) -> Path:
    parts = urlsplit(url.text())
    if parts.scheme == "file":
        return url.document.folder / unquote(parts.netloc.removeprefix("localhost") + parts.path)
    if parts.netloc:
        raise NotSupportedError("only local files can be read", "download it first")
    return url.path()
