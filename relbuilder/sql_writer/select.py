"""One SELECT, to which operators add clauses for as long as SQL's order of evaluation allows."""

from __future__ import annotations

import enum
from typing import NamedTuple

from relbuilder.sql_writer.fragments import Ordering, Sql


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


class Select(NamedTuple):
    """The SQL for an operator. `computed` to `pinned` are sets of its fields."""

    #: The first item of FROM, with its alias.
    source: str | None
    columns: tuple[Sql, ...]
    stage: Stage = Stage.SCANNED
    joins: tuple[str, ...] = ()
    where: tuple[Sql, ...] = ()
    #: None if it does not group. With no keys, all rows are one group.
    group: tuple[str, ...] | None = None
    having: tuple[Sql, ...] = ()
    order: tuple[Ordering, ...] = ()
    offset: Sql | None = None
    fetch: Sql | None = None
    #: Not just a column of the source.
    computed: int = 0
    #: Reads no column. As a key of GROUP BY or ORDER BY it could be taken for an ordinal.
    constant: int = 0
    #: Must not be copied or moved: it is pinned, may fail, or is long.
    opaque: int = 0
    #: Must not even become the key or the argument of an aggregate, as a window must not.
    pinned: int = 0
    #: Its WHERE may fail or is volatile, so it must not be merged with another.
    is_delicate: bool = False
    #: How deeply it nests other queries.
    depth: int = 0
    #: What precedes the name of a column of `source`.
    qualifier: str = ""
    #: The columns that `*` stands for.
    star: tuple[Sql, ...] = ()
    #: The query that `source` is, if that needs no SELECT around it if nothing is added.
    whole: str | None = None

    @property
    def is_bare(self) -> bool:
        """Whether it gives the rows of its source as they are, but for order and limit."""
        return self.columns == self.star and not (self.joins or self.where) and self.group is None
