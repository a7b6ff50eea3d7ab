"""A column of a CSV file: its name, and the one spelling that fits all its cells."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from planner.names import unique_names
from relbuilder.adapters.csv import spellings
from relbuilder.adapters.csv.layout import Layout
from relbuilder.adapters.csv.options import Options, SharedTypes
from relbuilder.adapters.csv.spellings.spelling import Spelling
from relbuilder.adapters.text import Source
from rex import types
from rex.duckdb_sql.names import text_literal, type_name
from rex.errors import DataError, unknown_name
from rex.types import RelDataType

# SQL's names, and those of Calcite's CSV adapter.
_TYPES = {
    **dict.fromkeys(
        ("string", "varchar", "char", "text", "character", "charactervarying"), types.VARCHAR
    ),
    **dict.fromkeys(("boolean", "bool"), types.BOOLEAN),
    **dict.fromkeys(("tinyint", "byte"), types.TINYINT),
    **dict.fromkeys(("smallint", "short"), types.SMALLINT),
    **dict.fromkeys(("integer", "int"), types.INTEGER),
    **dict.fromkeys(("bigint", "long"), types.BIGINT),
    **dict.fromkeys(("double", "float", "doubleprecision"), types.DOUBLE),
    "real": types.REAL,
    "date": types.DATE,
    "time": types.TIME,
    "timestamp": types.TIMESTAMP,
    **dict.fromkeys(
        ("timestamptz", "timestampwithlocaltimezone", types.ZONED.lower()), types.TIMESTAMP_TZ
    ),
    "uuid": types.UUID,
}
_GROUPED = re.compile(r"\d[^\d,]\d{3},\d")
#: Gives the line of each cell. It is called only when one is needed, since that may take time.
Lines = Callable[[], Sequence[int]]


class Column:
    """Learns its type from the cells that it is shown, and then reads them."""

    def __init__(
        self, name: str, declared: RelDataType | None, source: Source, options: Options
    ) -> None:
        self.name, self.declared, self.source, self.options = name, declared, source, options
        self.is_text = declared is not None and declared.family == "STRING"
        #: The spellings that fit so far. None if the column is text, or is empty as yet.
        self.spellings: list[Spelling] = []
        self.is_empty = True
        #: Each cell that changed `spellings`, and its line. All other cells fitted when met.
        self._witnesses: dict[str, int] = {}
        self._nulls = frozenset(options.get("nulls", [""]))
        self._missing = self._nulls | {""} if "nulls" in options else spellings.MISSING
        self._is_tidy = True

    @property
    def expected(self) -> list[str]:
        """Patterns, such that a cell that matches them all would teach it nothing."""
        if self.is_text:
            return []
        patterns = [f"|{spelling.pattern}" for spelling in self.spellings] or [""]
        if self._is_tidy or self.is_empty:
            return patterns
        blanks, missing = f"[{spellings.BLANKS}]*", "|".join(map(re.escape, sorted(self._missing)))
        return [f"{blanks}(?:{missing}{pattern}){blanks}" for pattern in patterns]

    def observe(self, cells: Sequence[str], lines: Lines) -> bool:
        """Takes in more cells. True if those before them must be shown again."""
        if self.is_text:
            return False
        odd = set(cells) - {""}
        if self.spellings:
            odd = set().union(*[itertools.filterfalse(s.fits, odd) for s in self.spellings])
        if not odd:
            return False
        trimmed = {cell.strip(spellings.BLANKS) for cell in odd}
        self.is_empty = self.is_empty and trimmed == {""}
        values = trimmed - self._missing
        self._is_tidy = self._is_tidy and values == odd
        if self.spellings:
            values = {v for v in values if not all(s.fits(v) for s in self.spellings)}
        if not values:
            return False
        for cell, line in zip(cells, lines(), strict=True):
            if (value := cell.strip(spellings.BLANKS)) in values:
                self._witnesses.setdefault(value, line)
        before, self.spellings = self.spellings, self._fitting(self._witnesses)
        if not self.spellings and self.declared:
            raise self._misfit()
        self.is_text = not self.spellings
        return bool(before and self.spellings) and not set(self.spellings) <= set(before)

    def _fitting(self, cells: Iterable[str]) -> list[Spelling]:
        return spellings.fitting(list(cells), self.options, self.declared)

    def _misfit(self) -> DataError:
        cells = list(self._witnesses)
        bad = next((cell for cell in cells if not self._fitting([cell])), cells[-1])
        hint = "mend it, or give types=, nulls=, decimal= or date_format="
        return self._unreadable(bad, self._witnesses[bad], hint)

    def _unreadable(self, cell: str, line: int, hint: str = "") -> DataError:
        problem = f'cannot read {cell[:80]!r} in column "{self.name}" as {self.type}'
        return self.source.error(line, problem, hint)

    def settle(self, preferred: Iterable[str]) -> None:
        """Chooses among the spellings that fit, by the options that the file's others imply."""
        if len(chosen := [s for s in self.spellings if s.option in preferred]) == 1:
            self.spellings = chosen
        if len(self.spellings) > 1 or any(s.is_doubtful for s in self.spellings):
            raise self.doubt()

    @property
    def is_forced(self) -> bool:
        """Whether only its declared size keeps `1.234` from being a fraction, not a thousand."""
        if not self.declared or self.declared.family != "NUMBER" or len(self.spellings) != 1:
            return False
        return len(spellings.fitting(self._witnesses, self.options, types.DOUBLE)) > 1

    def too_many_places(self) -> DataError:
        cell = next(c for c in self._witnesses if "." in c or "," in c)
        hint = f"declare more places, or give {self.spellings[0].option} if these are thousands"
        return self._unreadable(cell, self._witnesses[cell], hint)

    def forget_cells(self) -> None:
        self._witnesses.clear()

    def doubt(self) -> DataError:
        cell = next((c for c in self._witnesses if not c.lstrip("-").isdigit()), "")
        problem = f'{cell!r} in column "{self.name}" can be read in more than one way'
        choices = " or ".join(spelling.option for spelling in self.spellings)
        hint = f"give {choices}, or types={{{self.name!r}: 'varchar'}} to keep the text"
        return self.source.error(self._witnesses[cell], problem, hint)

    @property
    def is_surely_number(self) -> bool:
        """`1,2` may be a list or a code. `1.234,5` is not."""
        return bool(self.declared) or any(map(_GROUPED.search, self._witnesses))

    @property
    def type(self) -> RelDataType:
        found = self.spellings[0].type if self.spellings else types.VARCHAR
        return (self.declared or found).with_nullable(True)

    @property
    def found_type(self) -> RelDataType:
        return (
            types.NULL if self.is_empty and "" in self._nulls and not self.declared else self.type
        )

    def values(self, cells: Sequence[str], lines: Lines) -> Sequence[Any]:
        if self.type.family == "STRING":
            nulls = self._nulls
            return cells if nulls.isdisjoint(cells) else [None if c in nulls else c for c in cells]
        if not self.spellings:
            return [None] * len(cells)
        parse, read = self.spellings[0].parse, dict.fromkeys(cells)
        if self._is_tidy and "nulls" not in self.options:
            read.pop("", None)
            # A failure is met again below, where its cell is known.
            with contextlib.suppress(ValueError, ArithmeticError, DataError):
                return list(map(dict(zip(read, map(parse, read), strict=True)).get, cells))
        for cell in read:
            if (trimmed := cell.strip(spellings.BLANKS)) not in self._missing:
                try:
                    read[cell] = parse(trimmed)
                except (ValueError, ArithmeticError, DataError):
                    raise self._unreadable(cell, lines()[cells.index(cell)]) from None
        return list(map(read.get, cells))

    def sql(self, cell: str) -> str:
        """DuckDB's `values`, from its SQL for the text of a cell, which is NULL if empty."""
        if self.type.family == "STRING":
            return cell if self._nulls == {""} else _null_if(f"coalesce({cell}, '')", self._nulls)
        if not self._is_tidy or "nulls" in self.options:
            cell = _null_if(f"trim({cell}, '{spellings.BLANKS}')", self._missing)
        value = self.spellings[0].sql(cell) if self.spellings else "NULL"
        return f"CAST({value} AS {type_name(self.type)})"


def _null_if(text: str, nulls: frozenset[str]) -> str:
    listed = ", ".join(map(text_literal, sorted(nulls)))
    return f"CASE WHEN {text} NOT IN ({listed}) THEN {text} END" if nulls else text


def columns_of(layout: Layout, source: Source, options: Options) -> list[Column]:
    """A column for each cell of the header, which may declare a type: `EMPNO:int`."""
    wanted, declared = [], []
    for number, cell in enumerate(layout.header, 1):
        name, _, suffix = cell.rpartition(":")
        type = _type_named(suffix) if name else None
        # A decimal with no sizes takes them from its cells.
        is_typed = type or (name and suffix.lower() in ("decimal", "numeric"))
        wanted.append((name.strip() if is_typed else cell) or f"column{number}")
        declared.append(type)
    names = unique_names(wanted)
    for name, type in declared_types(options.get("types", {}), names, source.path).items():
        declared[names.index(name)] = type
    return [Column(name, type, source, options) for name, type in zip(names, declared, strict=True)]


def declared_types(
    given: Mapping[str, str | RelDataType], columns: Sequence[str], path: Path
) -> dict[str, RelDataType]:
    """What the option `types` says of these columns."""
    declared = {}
    for name, type in given.items():
        is_sized = not isinstance(type, RelDataType) or type.name == "DECIMAL"
        spelled = str(type if is_sized else cast("RelDataType", type).name)
        if not (found := _type_named(spelled)):
            raise unknown_name("type", spelled, [*_TYPES, "decimal(p, s)"])
        if name in columns:
            declared[name] = found
        elif not isinstance(given, SharedTypes):
            raise unknown_name("column", str(name), columns, str(path))
    return declared


def _type_named(name: str) -> RelDataType | None:
    name = name.lower().replace(" ", "")
    if sizes := re.fullmatch(r"(?:decimal|numeric)\((\d{1,2})(?:[,/](\d{1,2}))?\)", name):
        return types.decimal(*map(int, sizes.groups("0")))
    return _TYPES.get(re.sub(r"(char|character|varying|time|timestamp)\(\d+\)$", r"\1", name))
