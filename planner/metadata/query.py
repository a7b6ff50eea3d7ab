"""Estimates. They depend on statistics, so they are remembered for one optimization only."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from planner.metadata import bounds
from planner.metadata.columns import DEFAULT_ROWS, Column, table_column, table_rows
from planner.metadata.facts import deep_inputs
from planner.metadata.keys import is_unique
from planner.metadata.origins import Source, is_padded, sources
from planner.metadata.selectivity import fan_out, selectivity
from planner.nodes import (
    Aggregate,
    Calc,
    Correlate,
    Filter,
    Intersect,
    Join,
    Project,
    RelNode,
    RepeatUnion,
    Sample,
    Sort,
    TableModify,
    TableScan,
    Uncollect,
    Union,
    Values,
)
from planner.nodes.joins import keeps_right, pads_left
from planner.sharing import KeyList
from planner.tables import Statistics, TableDescription
from rex.calls import conjuncts
from rex.fields import field_set, first_fields
from rex.nodes import RexNode

if TYPE_CHECKING:
    from planner.materialization import ViewIndex

#: Estimates stop here, so that products of them stay finite.
MAX_ROWS = 1e30
#: What a FETCH that is a parameter is taken to be.
_PAGE = 100
_ELEMENTS = _ROUNDS = _ROWS_PER_GROUP = 10


class MetadataQuery:
    """The estimates for one optimization. They guide choices, and never justify a rewrite.

    To change an estimate, subclass this. To give one for a new kind of operator, use
    `estimate_rows.register`.
    """

    #: The materialized views that the plan may be answered from.
    views: ViewIndex | None = None
    #: If it is a dict, it is given the reason why each view that was tried might go unused.
    view_notes: dict[str, str] | None = None

    def __init__(
        self, statistics: Callable[[TableDescription], Statistics] = lambda _: Statistics()
    ) -> None:
        self._fetch = statistics
        self._statistics: dict[TableDescription, Statistics] = {}
        self._rows: dict[RelNode, float] = {}
        self._originals: dict[RelNode, RelNode] = {}
        self._columns: dict[tuple[RelNode, int], Column] = {}

    def statistics(self, table: TableDescription) -> Statistics:
        """Those of a table, fetched once."""
        if table not in self._statistics:
            self._statistics[table] = Statistics() if table.is_transient else self._fetch(table)
        return self._statistics[table]

    def row_count(self, rel: RelNode) -> float:
        """At least 1, unless the plan is proven empty."""
        rows = self._rows
        if rel not in rows:
            for below in deep_inputs(rel, rows.__contains__):
                self.row_count(below)
            rows[rel] = min(max(estimate_rows(rel, self), 1), bounds.max_rows(rel), MAX_ROWS)
        return rows[rel]

    def assume(self, rel: RelNode, rows: float) -> None:
        """Takes this for its row count, from one who knows more than its operators show."""
        self._rows[rel] = rows

    def assume_same(self, rel: RelNode, original: RelNode) -> None:
        """Gives a rewrite the estimates of its original, so that their costs can be compared."""
        self.assume(rel, self.row_count(original))
        self._originals[rel] = original

    def selectivity(self, rel: RelNode, condition: RexNode) -> float:
        """The fraction of the rows of `rel` for which a condition is TRUE."""
        return selectivity(condition, functools.partial(self.column, rel))

    def distinct_count(self, rel: RelNode, fields: Iterable[int]) -> float:
        """The number of groups that these fields make."""
        fields, rows = list(fields), self.row_count(rel)
        if fields and is_unique(rel, field_set(fields)):
            return rows
        # The columns of one table have no more combinations than it has rows.
        by_source: dict[float, float] = {}
        for column in (self.column(rel, field) for field in fields):
            count = column.distinct
            if column.is_guess:
                count = min(count, max(column.source_rows / _ROWS_PER_GROUP, _ROWS_PER_GROUP))
            before = by_source.get(column.source_rows, 1)
            by_source[column.source_rows] = min(before * count, max(column.source_rows, count))
        return min(math.prod(by_source.values()), max(rows, 1))

    def column(self, rel: RelNode, field: int) -> Column:
        """The estimates for one field of an operator."""
        known, path = self._columns, []
        place = rel, field
        while place not in known:
            original = self._originals.get(place[0])
            below = [Source(original, place[1])] if original else sources(*place)
            if below and not (below[0].is_derived and len(below) > 1):
                path.append((place, below[0].is_derived))
                place = below[0].rel, below[0].field
            else:
                known[place] = self._first_column(*place)
        column = known[place]
        for place, is_derived in reversed(path):
            if is_derived:
                column = column._replace(span=None, is_guess=True)
            column = known[place] = self._passed_on(column, *place)
        return column

    def _first_column(self, rel: RelNode, field: int) -> Column:
        if isinstance(rel, TableScan):
            return table_column(rel.table, field, self.statistics(rel.table))
        return Column.unknown(max(self.row_count(rel), 1))

    def _passed_on(self, column: Column, rel: RelNode, field: int) -> Column:
        """What an operator leaves of the estimate for a column of its input."""
        if isinstance(rel, KeyList):
            # Its values were picked from those that they will meet, however few its table has.
            return column._replace(domain=MAX_ROWS, share=1, span=None)
        column = column.padded() if is_padded(rel, field) else column
        distinct, domain = min(column.distinct, max(self.row_count(rel), 1)), column.domain
        if isinstance(rel, Filter) and rel.condition.refs >> field & 1:
            own = (term for term in conjuncts(rel.condition) if term.refs == 1 << field)
            domain = max(domain * math.prod(selectivity(x, lambda _: column) for x in own), 1)
        if distinct == column.distinct and domain == column.domain:
            return column
        share = column.share * domain / column.domain
        return column._replace(distinct=min(distinct, domain), domain=domain, share=share)


@functools.singledispatch
def estimate_rows(rel: RelNode, mq: MetadataQuery) -> float:
    """The row count of one operator. Ask `mq.row_count`, which remembers and bounds it."""
    rows = [*map(mq.row_count, rel.inputs)]
    match rel:
        case Project():
            return rows[0]
        case TableScan(table):
            return table_rows(mq.statistics(table))
        case Filter(source, condition) | Calc(source, _, _, condition):
            return rows[0] * mq.selectivity(source, condition)
        case Join():
            return _join_rows(rel, mq, *rows)
        case KeyList(Aggregate(source, (key,))):
            # Unlike what people group by, the keys of a join seldom repeat.
            return mq.column(source, key).distinct
        case Aggregate(source):
            return sum(mq.distinct_count(source, keys) for keys in rel.grouping_sets)
        case Sort(offset=offset, fetch=fetch):
            left = rows[0] - bounds.row_count(offset, 0, 0)
            return min(left, bounds.row_count(fetch, math.inf, _PAGE))
        case Values():
            return len(rel.rows)
        case Union():
            return sum(rows)
        case Intersect():
            return min(rows)
        case Correlate(kind=kind):
            return rows[0] * (rows[1] if keeps_right(kind) else 0.5)
        case Sample(rate=rate):
            return rows[0] * float(rate)
        case Uncollect():
            return rows[0] * _ELEMENTS
        case RepeatUnion():
            return rows[0] + rows[1] * _ROUNDS
        case TableModify():
            return 1
    return rows[0] if rows else DEFAULT_ROWS


def _join_rows(join: Join, mq: MetadataQuery, lefts: float, rights: float) -> float:
    width = join.left.width

    def column(field: int) -> Column:
        return (
            mq.column(join.left, field) if field < width else mq.column(join.right, field - width)
        )

    terms = conjuncts(join.condition)
    rows = lefts * fan_out(join.kind, terms, column, ~first_fields(width), rights)
    return max(rows, rights) if pads_left(join.kind) else rows
