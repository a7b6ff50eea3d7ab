"""The ways in which a file may write values of each type, and which of them fit some cells."""

from __future__ import annotations

import uuid
from collections.abc import Collection, Iterator

import attrs

from relbuilder.adapters.csv.options import Options
from relbuilder.adapters.csv.spellings import dates, numbers
from relbuilder.adapters.csv.spellings.spelling import Spelling
from rex import types
from rex.conversions import converter
from rex.types import RelDataType

#: What is trimmed from a cell before it is read as anything but text.
BLANKS = " \t\xa0"
#: What stands for NULL, unless the column is text: there NA may be Namibia.
MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "\\N", "-"})
# A spreadsheet's errors. One would make its column text, whose MAX is not the largest number.
MISSING |= {"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}

_TRUTHS = Spelling(types.BOOLEAN, "(?i:true|false)", lambda cell: cell.lower() == "true")
# Undeclared, a column of F and T, or of NO alone, is as likely to be text.
_DECLARED_ONLY = (
    Spelling(
        types.BOOLEAN,
        "(?i:true|false|t|f|yes|no|y|n|1|0)",
        lambda cell: cell[0] in "tTyY1",
        lambda cell: f"lower({cell}[1]) IN ('t', 'y', '1')",
    ),
    Spelling(types.UUID, r"(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})", uuid.UUID),
)


def fitting(
    cells: Collection[str], options: Options, declared: RelDataType | None = None
) -> list[Spelling]:
    """The spellings that fit every cell. None: the cells are text. Several: they are ambiguous.

    >>> [str(spelling.type) for spelling in fitting(["1", "2,50"], {})]
    ['DECIMAL(18, 2)']
    >>> [spelling.option for spelling in fitting(["01/02/2024"], {})]
    ["date_format='%d/%m/%Y'", "date_format='%m/%d/%Y'"]
    """
    for rivals in _candidates(cells, options, declared):
        found = [s for s in rivals if s and all(map(s.fits, cells))]
        if declared:
            found = [s for spelling in found if (s := _as_declared(spelling, declared))]
        if found:
            return found
    return []


def _candidates(
    cells: Collection[str], options: Options, declared: RelDataType | None
) -> Iterator[list[Spelling | None]]:
    """Groups of spellings, the most likely first. Within a group, none is more likely."""
    if "date_format" in options:
        yield [dates.in_format(options["date_format"], cells)]
    if not declared:
        yield [numbers.INTEGERS]
    if not declared or declared.family == "NUMBER":
        # With no mark in them, numbers read the same whatever the decimal mark is.
        has_marks = any("." in cell or "," in cell for cell in cells)
        marks = options.get("decimal", ".," if has_marks else ".")
        yield [numbers.with_mark(mark, cells, declared) for mark in marks]
    for spelling in (*dates.ISO, *(_DECLARED_ONLY if declared else [_TRUTHS])):
        yield [spelling]
    if "date_format" not in options and all(map(dates.MAY_BE_DATE.match, cells)):
        yield [dates.in_format(format, cells) for format in dates.FORMATS]
        short = (dates.in_format(format, cells) for format in dates.SHORT_FORMATS)
        yield [spelling and attrs.evolve(spelling, is_doubtful=True) for spelling in short]


def _as_declared(spelling: Spelling, declared: RelDataType) -> Spelling | None:
    if spelling.type.is_like(declared):
        return spelling
    convert = converter(spelling.type, declared)
    if not convert or spelling.type.family != "DATE" or declared.name not in types.TIMESTAMPS:
        return None
    # DuckDB would read a cell with no offset in the time zone of the machine.
    is_zoned = spelling.type.name == types.ZONED
    source = "TIMESTAMPTZ" if is_zoned else "TIMESTAMP"
    return attrs.evolve(
        spelling,
        type=declared,
        parse=lambda cell: convert(spelling.parse(cell)),
        sql=lambda cell: (
            f"CAST({spelling.sql(cell)} AS {source})"
            + " AT TIME ZONE 'UTC'" * (is_zoned or declared.name == types.ZONED)
        ),
    )
