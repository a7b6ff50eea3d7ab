"""RelaX's data-set files: groups of tables, with descriptions and sample queries."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from planner.names import matching
from planner.nodes import Values
from relbuilder.adapters.memory import MemoryTable
from relbuilder.adapters.text import read_text
from relbuilder.algebra.extensions import read_algebra
from relbuilder.algebra.tables import read_table
from relbuilder.algebra.tokens import COMMENT, TABLE, WORD, Source
from rex import types
from rex.errors import ProgrammingError, Span, unknown_name
from rex.types import RelDataType

if TYPE_CHECKING:
    from relbuilder.connection import Connection

_SPACE = re.compile(rf"(?:[\s\ufeff]+|{COMMENT})*+", re.DOTALL)
_KEY = r"(?P<key>[A-Za-z]+)(?P<language>@[\w-]+)?[ \t]*"
_HEADER = re.compile(rf"{_KEY}(?::(?![=-])(?P<line>[^\n]*)|\[\[(?P<block>.*?)\]\])", re.DOTALL)
_EXAMPLE = re.compile(r"example(?P<language>Sql|RelAlg|Bags)\s*-\s*(?=\{)", re.IGNORECASE)
_DEFINITION = re.compile(rf"(?P<name>{WORD})\s*=\s*")
_TABLE = re.compile(TABLE, re.DOTALL)
# A definition runs up to a line that starts the next entry, outside of brackets and quotes.
_ENTRY = rf"\n(?=[ \t]*(?:{WORD}\s*=|[A-Za-z]+(?:@[\w-]+)?[ \t]*(?::|\[\[)|example\w+\s*-\s*\{{))"
_PIECE = re.compile(rf"{COMMENT}|'[^'\n]*'|\"[^\"\n]*\"|[(){{}}]|(?P<entry>{_ENTRY})", re.DOTALL)


@attrs.define
class Dataset:
    """One group of a file. `headers` has every header as written, such as `description@de`."""

    name: str
    headers: dict[str, str] = attrs.field(factory=dict)
    sql_examples: list[str] = attrs.field(factory=list)
    algebra_examples: list[str] = attrs.field(factory=list)
    #: Where the text defines each table.
    definitions: dict[str, Span] = attrs.field(factory=dict, repr=False)

    @property
    def description(self) -> str:
        return self._header("description")

    @property
    def category(self) -> str:
        return self._header("category")

    @property
    def tables(self) -> list[str]:
        return list(self.definitions)

    def _header(self, key: str) -> str:
        others = (text for name, text in self.headers.items() if name.startswith(f"{key}@"))
        return self.headers.get(key) or self.headers.get(f"{key}@en") or next(others, "")


def read_datasets(text_or_path: str | os.PathLike[str]) -> list[Dataset]:
    """The groups of a RelaX data-set file, in order."""
    text, groups = _text(text_or_path), list[Dataset]()
    at = _skip(text, 0)
    while at < len(text):
        header = _HEADER.match(text, at)
        key = header["key"].lower() + (header["language"] or "") if header else ""
        value = (header["line"] or header["block"] or "").strip() if header else ""
        last = groups[-1] if groups else None
        if key.partition("@")[0] == "group" and (
            not last or last.definitions or key in last.headers
        ):
            if value in (group.name for group in groups):
                raise ProgrammingError(f'two groups are named "{value}"', at=Span(text, at, at + 5))
            groups.append(Dataset(value))
        elif not groups:
            groups.append(Dataset(""))
        group = groups[-1]
        if header:
            group.headers[key], end = value, header.end()
        elif example := _EXAMPLE.match(text, at):
            end = _closing_brace(text, example.end()) + 1
            is_sql = example["language"].lower() == "sql"
            examples = group.sql_examples if is_sql else group.algebra_examples
            examples.append(text[example.end() + 1 : end - 1].strip())
        elif definition := _DEFINITION.match(text, at):
            if definition["name"] in group.definitions:
                place = Span(text, *definition.span("name"))
                raise ProgrammingError(f"{definition['name']} is defined twice", at=place)
            end = _definition_end(text, definition.end())
            group.definitions[definition["name"]] = Span(text, definition.end(), end)
        else:
            hint = "expected a header such as group: name, or a table such as R = {...}"
            raise ProgrammingError("this is not part of a data set", hint, Span(text, at, at + 1))
        at = _skip(text, end)
    if not groups:
        raise ProgrammingError("the data set is empty", "it starts with a line such as group: name")
    return groups


def load_dataset(
    db: Connection, text_or_path: str | os.PathLike[str], group: str | None
) -> Dataset:
    """Registers all the tables of a group, or else none."""
    groups = read_datasets(text_or_path)
    names = [each.name for each in groups]
    found = [0] if group is None else matching(str(group), names, True)
    if not found:
        raise unknown_name("group", str(group), names)
    tables = dict(_tables(type(db)(), groups[found[0]].definitions))
    for name, table in tables.items():
        _add(db, name, table, tables)
    return groups[found[0]]


def _tables(
    scratch: Connection, definitions: Mapping[str, Span]
) -> Iterator[tuple[str, MemoryTable]]:
    with scratch:
        for name, (text, start, end) in definitions.items():
            source = Source(text, start, end)
            written = _TABLE.match(source.plain)
            if written and _skip(source.plain, written.end()) == len(source.plain):
                values = read_table(source, *written.span(), types.BIGINT).rel
                assert isinstance(values, Values)
                table = _table(values.type, [tuple(x.value for x in row) for row in values.rows])
            else:
                plan = read_algebra(source, scratch.catalog)
                table = _table(plan.row_type, scratch.execute(plan).fetchall())
            _add(scratch, name, table, definitions)
            yield name, table


def _add(db: Connection, name: str, table: MemoryTable, names: Iterable[str]) -> None:
    """To RelaX `R` and `r` are two tables, where `register` would replace one by the other."""
    if sum(other.casefold() == name.casefold() for other in names) == 1:
        db.register(name, table)
    else:
        db.catalog.put(db.catalog.schema(()).tables, name, table, undoable=False)


def _table(row_type: RelDataType, rows: list[tuple[object, ...]]) -> MemoryTable:
    """A table that is a set says so by a key, which spares its every scan a δ."""
    is_set = not any(type.types for type in row_type.types) and len(set(rows)) == len(rows)
    return MemoryTable(row_type, rows, unique=[tuple(range(len(row_type.types)))] * is_set)


def _text(given: str | os.PathLike[str]) -> str:
    if not isinstance(given, str | os.PathLike):
        raise ProgrammingError(f"a data set is text or a path, not a {type(given).__name__}")
    if isinstance(given, str) and re.search(r"[\n{]|^\s*$|^group:", given):
        return re.sub(r"\r\n?", "\n", given)
    return read_text(Path(given))


def _skip(text: str, at: int) -> int:
    found = _SPACE.match(text, at)
    return found.end() if found else at


def _closing_brace(text: str, start: int) -> int:
    depth = 0
    for piece in _PIECE.finditer(text, start):
        depth += (piece[0] == "{") - (piece[0] == "}")
        if not depth:
            return piece.start()
    raise ProgrammingError("this { is never closed", at=Span(text, start, start + 1))


def _definition_end(text: str, start: int) -> int:
    depth = 0
    for piece in _PIECE.finditer(text, start):
        depth += (piece[0] in ("(", "{")) - (piece[0] in (")", "}"))
        if not depth and piece["entry"]:
            return piece.start()
        if not depth and piece[0] == "}" and _DEFINITION.match(text, _skip(text, piece.end())):
            return piece.end()
    return len(text)
