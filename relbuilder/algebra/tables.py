"""Tables written out in braces: a line of columns, and a line for each row."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from planner import construct
from planner.names import unique_names
from planner.nodes import Values
from relbuilder.algebra import meanings
from relbuilder.algebra.relations import Column, Relation
from relbuilder.algebra.tokens import COMMENT, QUOTED, STRING, Source, quoted, unquoted
from relbuilder.type_names import type_text
from rex import types
from rex.conversions import converter
from rex.errors import Error, ProgrammingError
from rex.literals import converted, literal
from rex.nodes import RexLiteral
from rex.type_system import DEFAULT
from rex.types import RelDataType

#: The relation that has just one row, from which to project constants.
ONE_ROW = "{()}"

_BARE = r"""[^\s,;'"{}]"""
_NAME = rf"""(?:{QUOTED}|[^\s,;:.'"{{}}]+)"""
_GAP = rf"(?P<line>\n)|(?P<gap>{COMMENT}|[^\S\n]+|[,;])"
_HEADING = re.compile(
    rf"{_GAP}|(?P<name>{_NAME}(?:\.{_NAME})?)"
    rf"(?:[ \t]*:[ \t]*(?P<type>{STRING}|\w+(?:\([\d, ]+\))?))?|(?P<stray>.)",
    re.DOTALL,
)
_CELL = re.compile(rf"{_GAP}|{STRING}|{QUOTED}|{_BARE}+|(?P<stray>.)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}")
_RELAX_TYPES = {"string": types.VARCHAR, "date": types.DATE, "boolean": types.BOOLEAN}


class _Cell(NamedTuple):
    text: str
    start: int

    @property
    def kind(self) -> str:
        if self.text.lower() in ("null", "true", "false"):
            return "null" if self.text.lower() == "null" else "boolean"
        if _NUMBER.fullmatch(self.text):
            return "number"
        return "date" if _DATE.fullmatch(self.text) else "string"


def read_table(
    source: Source, start: int, end: int, whole: RelDataType = types.INTEGER
) -> Relation:
    """The table in `source.plain[start:end]`. Whole numbers have at least the type `whole`."""
    if "".join(source.plain[start:end].split()) == ONE_ROW:
        return Relation(construct.ONE_ROW, (Column("ZERO"),))
    headings = next(_lines(source, _HEADING, start + 1, end - 1), None)
    if headings is None:
        raise ProgrammingError("a table needs a line that names its columns")
    rows = []
    for line in _lines(source, _CELL, headings[-1].end(), end - 1):
        if len(line) != len(headings):
            raise ProgrammingError(
                f"this row has {len(line)} value(s), and the table {len(headings)} column(s)",
                "put quotes around text with spaces, and write null for a missing value",
                source.span(line[0].start(), line[-1].end()),
            )
        rows.append([_Cell(found[0], found.start()) for found in line])
    typed = [
        _column(source, heading, [row[i] for row in rows], whole)
        for i, heading in enumerate(headings)
    ]
    paths = [list(map(unquoted, re.findall(_NAME, heading["name"]))) for heading in headings]
    columns = tuple(Column(name, tuple(qualifiers)) for *qualifiers, name in paths)
    row_type = types.row_of(unique_names(x.name for x in columns), [type for type, _ in typed])
    values = construct.values(row_type, zip(*(cells for _, cells in typed), strict=True))
    return Relation(values, columns)


def _lines(
    source: Source, pattern: re.Pattern[str], start: int, end: int
) -> Iterator[list[re.Match[str]]]:
    line: list[re.Match[str]] = []
    for found in pattern.finditer(source.plain, start, end):
        if found["stray"]:
            raise ProgrammingError(
                f"unexpected {found[0]} in a table", at=source.span(*found.span())
            )
        if found["line"] and line:
            yield line
            line = []
        elif not found["line"] and not found["gap"]:
            line.append(found)
    if line:
        yield line


def _column(
    source: Source, heading: re.Match[str], cells: Sequence[_Cell], whole: RelDataType
) -> tuple[RelDataType, list[RexLiteral]]:
    """Without a declared type, the first value decides."""
    place, kinds = heading.span(), [cell.kind for cell in cells]
    try:
        name = unquoted(heading["type"] or next((x for x in kinds if x != "null"), "?"))
        if name == "?":
            hint = f"declare it, as in {heading['name']}:number"
            raise ProgrammingError("no value shows the type of this column", hint)
        type = None if name.lower() == "number" else _declared(name)
        values = []
        for cell, kind in zip(cells, kinds, strict=True):
            place = cell.start, cell.start + len(cell.text)
            values.append(literal(None) if kind == "null" else _value(cell.text, type))
    except Error as error:
        raise error.locate(source.span(*place)) from None
    type = type or DEFAULT.least_restrictive([whole, *(x.type for x in values)])
    assert type is not None
    if type.name == "DECIMAL" and name.lower() == "number":
        numbers = [x.value for x in values if x.value is not None]
        digits = max(Decimal(x).adjusted() + 1 for x in numbers)
        type = DEFAULT.decimal(max(digits, 1), type.fraction_digits)
        type = type if type.whole_digits >= digits else types.DOUBLE
    return type.with_nullable("null" in kinds or not cells or type is types.NULL), values


def _declared(name: str) -> RelDataType:
    return _RELAX_TYPES.get(name.lower()) or meanings.type_named(name)


def _value(text: str, type: RelDataType | None) -> RexLiteral:
    if type is None and _NUMBER.fullmatch(unquoted(text)):
        return meanings.number(unquoted(text))
    if type is not None and type.name == "DATE" and _DATE.fullmatch(text):
        text = "-".join(part.zfill(2) for part in text.split("-"))
    if type is None or (value := converted(literal(unquoted(text)), type)) is None:
        raise ProgrammingError(
            f"{text} is not a {type or 'number'}, as its column is",
            "correct it, or declare the column as name:string",
        )
    return value


def _cell_text(value: RexLiteral) -> str | None:
    """A value as a table has it, if it reads back the same."""
    if value.value is None:
        return "null"
    text = converted(value, types.VARCHAR) if converter(value.type, types.VARCHAR) else None
    if text is None:
        return None
    spelled = value.value if value.type.family == "STRING" else text.value
    if value.type.family == "STRING" or not re.fullmatch(r"[\w.+-]+", spelled):
        spelled = quoted(spelled, "'")
    back = converted(literal(unquoted(spelled)), value.type)
    return spelled if back and repr(back.value) == repr(value.value) else None


def table_text(values: Values, names: Sequence[str]) -> str | None:
    """The table in braces, under these written names; None if it has a value with no such text."""
    rows = [list(map(_cell_text, row)) for row in values.rows]
    if any(None in row for row in rows):
        return None
    headings = []
    for i, (name, type) in enumerate(zip(names, values.type.types, strict=True)):
        declared = type_text(type.with_nullable(False))
        declared = {"VARCHAR": "string", "INTEGER": "number"}.get(declared, declared)
        is_plain = declared in ("string", "number", "DATE", "BOOLEAN")
        if is_plain and any(row[i] != "null" for row in rows):
            headings.append(name)
        elif re.fullmatch(r"\w+(?:\([\d, ]+\))?", declared):
            headings.append(f"{name}:{declared.lower()}")
        else:
            headings.append(f"{name}:{quoted(declared, chr(39))}")
    lines = [", ".join(headings), *(", ".join(map(str, row)) for row in rows)]
    return "{" + "\n  ".join(["", *lines]) + "\n}" if rows else f"{{{lines[0]}}}"
