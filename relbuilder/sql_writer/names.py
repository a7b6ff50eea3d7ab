"""What a statement calls its tables, its columns and its CTEs."""

from __future__ import annotations

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from relbuilder.sql_writer.dialect import Dialect
from relbuilder.sql_writer.fragments import MARK, Sql

_MAX_BYTES = 60
# In a sub-query, DuckDB reads `t1.a` as a field of a column `t1`, if there is one.
_ALIAS = re.compile(r"t\d+", re.IGNORECASE)
_QUALIFIER = re.compile(f"{MARK}c(\\d+){MARK}")
_PLACE = re.compile(f"{MARK}([ac])(\\d+){MARK}")


class Names:
    """For an engine: every source has an alias, and every column is qualified by it."""

    def __init__(self, dialect: Dialect) -> None:
        self._quoted, self._serials = dialect.quoted, itertools.count(1)

    def fresh(self, prefix: str) -> str:
        """A name for a CTE."""
        return f"{prefix}{next(self._serials)}"

    def source(self, table: str | None = None) -> tuple[str, str]:
        """For an item of FROM: the text that follows it, and that which precedes its columns."""
        alias = self.fresh("t")
        return f" AS {alias}", f"{alias}."

    def qualify(self, *texts: str) -> None:
        """Notes that the sources of the columns in these texts must be named with them."""

    def is_named(self, column: Sql, name: str) -> bool:
        """Whether a column of a source has that name already."""
        return column.text.partition(".")[2] == self._quoted(name)

    def inner(self, names: Sequence[str]) -> list[str]:
        """Column names that every database takes and tells apart: the given ones, if they are.

        >>> from relbuilder.sql_writer import DUCKDB
        >>> Names(DUCKDB).inner(["id", "ID", "a\\nb", "c1"])
        ['id', 'c1', 'c2', 'c3']
        """
        if _are_plain(tuple(names)):
            return list(names)
        taken: set[str] = set()
        safe = []
        for i, name in enumerate(names):
            if not self._is_safe(name) or name.lower() in taken:
                name = f"c{i}"
            while name.lower() in taken:
                name += "_"
            taken.add(name.lower())
            safe.append(name)
        return safe

    def _is_safe(self, name: str) -> bool:
        return _is_plain(name)


def _is_plain(name: str) -> bool:
    is_word = name.isascii() and name.replace("$", "_").isidentifier()
    return is_word and len(name) < _MAX_BYTES and not _ALIAS.fullmatch(name)


@functools.lru_cache(maxsize=256)
def _are_plain(names: tuple[str, ...]) -> bool:
    """Those of a wide table are asked for by every query that reads it."""
    return all(map(_is_plain, names)) and len(set(map(str.lower, names))) == len(names)


class NaturalNames(Names):
    """For a person: a qualifier only where it is needed, and an alias only if a name repeats.

    That is known only at the end. Until `resolved`, the text holds a mark for each.
    """

    def __init__(self, dialect: Dialect, taken: Iterable[str]) -> None:
        super().__init__(dialect)
        self._taken = {name.lower() for name in taken}
        self._tables: list[str | None] = []
        self._qualified: set[int] = set()
        self._counts: Counter[str] = Counter()

    def fresh(self, prefix: str) -> str:
        while True:
            self._counts[prefix] += 1
            if (name := f"{prefix}{self._counts[prefix]}") not in self._taken:
                return name

    def source(self, table: str | None = None) -> tuple[str, str]:
        number = len(self._tables)
        self._tables.append(table)
        return f"{MARK}a{number}{MARK}", f"{MARK}c{number}{MARK}"

    def qualify(self, *texts: str) -> None:
        self._qualified.update(map(int, _QUALIFIER.findall("".join(texts))))

    def is_named(self, column: Sql, name: str) -> bool:
        found = _QUALIFIER.match(column.text)
        return found is not None and column.text[found.end() :] == self._quoted(name)

    def _is_safe(self, name: str) -> bool:
        is_tidy = name.isprintable() and name == name.strip() and max(name, default="") < "\ud800"
        return is_tidy and 0 < len(name.encode()) < _MAX_BYTES

    def resolved(self, text: str) -> str:
        numbers = dict.fromkeys(int(n) for kind, n in _PLACE.findall(text) if kind == "a")
        uses = Counter((self._tables[number] or "").lower() for number in numbers)
        words = {}
        for number in numbers:
            table, is_qualified = self._tables[number], number in self._qualified
            if table and not is_qualified:
                words[number] = "", ""
            elif table and uses[table.lower()] == 1:
                words[number] = "", f"{self._quoted(table)}."
            else:
                initial = table[0].lower() if table and re.match("[A-Za-z]", table) else "t"
                alias = self.fresh(initial)
                words[number] = f" AS {alias}", f"{alias}." * is_qualified
        return _PLACE.sub(lambda place: words[int(place[2])][place[1] == "c"], text)
