"""One SELECT, to which operators add clauses for as long as SQL's order of evaluation allows."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import NamedTuple

import attrs
from sqlglot import exp

from relbuilder.sql_writer.fragments import Sql, connected


class Stage(enum.IntEnum):
    """The last clause that a SELECT uses, in the order of their evaluation."""

    SCANNED = enum.auto()
    #: It drops rows: by a join, a WHERE, or the set operation that it reads.
    FILTERED = enum.auto()
    GROUPED = enum.auto()
    WINDOWED = enum.auto()
    ORDERED = enum.auto()
    LIMITED = enum.auto()
    #: Its columns change the number of rows, as UNNEST does, so nothing may be added.
    CLOSED = enum.auto()


class Ordering(NamedTuple):
    key: Sql
    descending: bool
    nulls_first: bool


@attrs.frozen(eq=False)
class Select:
    """The SQL for an operator. `computed`, `constant` and `opaque` are sets of its fields."""

    source: exp.Expr | None
    columns: tuple[Sql, ...]
    stage: Stage = Stage.SCANNED
    joins: tuple[exp.Join, ...] = ()
    where: tuple[Sql, ...] = ()
    group: tuple[str, ...] = ()
    having: tuple[Sql, ...] = ()
    order: tuple[Ordering, ...] = ()
    offset: Sql | None = None
    fetch: Sql | None = None
    #: Not just a column of the source.
    computed: int = 0
    #: Reads no column. As a key of GROUP BY or ORDER BY it could be taken for an ordinal.
    constant: int = 0
    #: Must not be copied or moved: it may fail, is volatile, has a window, or is long.
    opaque: int = 0
    #: Its WHERE may fail or is volatile, so it must not be merged with another.
    is_delicate: bool = False
    #: How deeply it nests other queries.
    depth: int = 0

    def tree(self, names: Sequence[str]) -> exp.Select:
        """The query, with those names for its columns. SQL needs one even if there are none."""
        columns = [
            exp.Alias(this=verbatim(sql), alias=identifier(name))
            if self.computed >> i & 1 or not sql.text.endswith(f'."{name}"')
            else verbatim(sql)
            for i, (sql, name) in enumerate(zip(self.columns, names, strict=True))
        ]
        keys = [
            exp.Ordered(this=verbatim(key), desc=descending or None, nulls_first=nulls_first)
            for key, descending, nulls_first in self.order
        ]
        return exp.Select(
            expressions=columns or [exp.Alias(this=exp.true(), alias=identifier(NO_COLUMN))],
            from_=self.source and exp.From(this=self.source),
            joins=list(self.joins) or None,
            where=exp.Where(this=conjunction(self.where)) if self.where else None,
            group=exp.Group(expressions=list(map(_text, self.group))) if self.group else None,
            having=exp.Having(this=conjunction(self.having)) if self.having else None,
            order=exp.Order(expressions=keys) if keys else None,
            limit=self.fetch and exp.Limit(expression=verbatim(self.fetch)),
            offset=self.offset and exp.Offset(expression=verbatim(self.offset)),
        )


#: The name of the column that a relation with no fields has in SQL.
NO_COLUMN = "present"


def _text(text: str) -> exp.Var:
    return exp.Var(this=text)


def verbatim(sql: Sql) -> exp.Var:
    """A leaf that every generator prints as it is."""
    return _text(sql.text)


def conjunction(terms: Sequence[Sql]) -> exp.Var:
    return verbatim(connected("AND", terms))


def identifier(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def table_alias(alias: str, columns: Sequence[str] = ()) -> exp.TableAlias:
    return exp.TableAlias(this=_text(alias), columns=list(map(identifier, columns)) or None)


def safe_names(names: Sequence[str]) -> list[str]:
    """Column names that are plain and differ in more than case, and are the given ones if so.

    >>> safe_names(["id", "ID", "a\\nb", "c1"])
    ['id', 'c1', 'c2', 'c3']
    """
    taken: set[str] = set()
    safe = []
    for i, name in enumerate(names):
        if not (name.isascii() and name.replace("$", "_").isidentifier() and len(name) < 60):
            name = f"c{i}"
        if name.lower() in taken:
            name = f"c{i}"
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        safe.append(name)
    return safe
