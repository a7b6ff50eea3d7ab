"""What it takes for a plan to give a row: one row of each table, and conditions on them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from planner.nodes import (
    Aggregate,
    AsofJoin,
    Correlate,
    Filter,
    Join,
    Minus,
    Project,
    RelNode,
    RepeatUnion,
    SetOp,
    TableScan,
    Union,
    Values,
    fields_of,
)
from planner.nodes.joins import keeps_right, pads_left
from planner.tables import TableDescription
from rex.calls import call, conjuncts
from rex.casts import cast
from rex.compiler import evaluate
from rex.errors import Error
from rex.fields import ordinals, rewriter, shift, substitute
from rex.nodes import (
    AGGREGATE,
    CORRELATED,
    LOCAL,
    VOLATILE,
    WINDOW,
    RexAggregate,
    RexCall,
    RexNode,
    RexOver,
)

_MAX_OUTLINES = 12
_MAX_TABLES = 60
_MAX_CONDITIONS = 300
_MAX_SIZE = 2_000
_MAX_DEPTH = 40
_OPAQUE = AGGREGATE | CORRELATED | LOCAL | VOLATILE | WINDOW
#: Of a single row, each of these gives its argument.
_PASSING = {"SUM", "$SUM0", "MIN", "MAX", "AVG", "ANY_VALUE", "SINGLE_VALUE", "MEDIAN"}

Fields = tuple[RexNode | None, ...]


class Outline(NamedTuple):
    """One way to a row. Its expressions read the rows of `tables`, laid side by side.

    It is a guide, and may be wrong: it takes each group to have one row, and omits what it cannot
    say. Only running the plans decides anything.
    """

    tables: tuple[TableDescription, ...] = ()
    #: The plan's fields. None for one that no expression gives, such as a count.
    fields: Fields = ()
    conditions: tuple[RexNode, ...] = ()
    #: Conditions that need not hold, such as those of a CASE.
    branches: tuple[RexNode, ...] = ()
    #: Runs of `tables` whose rows may, or must, be missing: the far sides of outer and anti joins.
    optional: tuple[range, ...] = ()

    @property
    def width(self) -> int:
        return sum(len(table.row_type.types) for table in self.tables)


def outlines(plan: RelNode) -> list[Outline]:
    """The ways to a row of a plan that has no sub-queries. A UNION has one for each input."""
    done: dict[RelNode, list[Outline]] = {}
    for rel in plan.walk():
        ways = _outlines(rel, [done[input] for input in rel.inputs])
        done[rel] = _spread([way for way in ways if not _is_dead_end(way)] or ways)
    return done[plan]


def _spread(ways: list[Outline]) -> list[Outline]:
    count = min(len(ways), _MAX_OUTLINES)
    return [ways[i * len(ways) // count] for i in range(count)]


def _is_dead_end(way: Outline) -> bool:
    try:
        return any(not evaluate(x) for x in way.conditions if not x.refs and not x.flags)
    except Error:
        return False


def _outlines(rel: RelNode, inputs: list[list[Outline]]) -> list[Outline]:
    match rel:
        case TableScan(table) if not table.is_transient:
            return [Outline((table,), fields_of(rel))]
        case Values(rows=rows) if rows:
            return [Outline(fields=row) for row in rows]
        case Union() | RepeatUnion():
            return [way for ways in inputs for way in ways]
        case SetOp():
            ways = inputs[0]
            for others in inputs[1:]:
                ways = _spread([_agreeing(rel, a, b) for a, b in itertools.product(ways, others)])
            return ways
        case Join() | AsofJoin() | Correlate():
            return [_joined(rel, a, b) for a, b in itertools.product(*inputs)]
    return [_through(rel, way) for way in (inputs[0] if inputs else [Outline()])]


def _through(rel: RelNode, way: Outline) -> Outline:
    match rel:
        case Filter():
            return _requiring(way, rel.expressions)
        case Project(_, exprs):
            return _branching(way, exprs)._replace(fields=tuple(_over(way, x) for x in exprs))
        case Aggregate(_, keys, calls):
            fields = (*(way.fields[key] for key in keys), *(_over(way, x) for x in calls))
            return way._replace(fields=fields)
    keeps_fields = rel.inputs and rel.inputs[0].row_type is rel.row_type
    return way if keeps_fields else way._replace(fields=(None,) * rel.width)


def _over(way: Outline, expr: RexNode) -> RexNode | None:
    """An expression over a plan's fields, as one over its tables."""
    if expr.flags & (AGGREGATE | WINDOW):
        expr = rewriter(_of_one_row)(expr)
    read = {i: field for i in ordinals(expr.refs) if (field := way.fields[i])}
    if expr.flags & _OPAQUE or len(read) < expr.refs.bit_count():
        return None
    if expr.size > _MAX_SIZE or any(x.size > _MAX_SIZE for x in read.values()):
        return None
    result = substitute(expr, read)
    return result if result.depth <= _MAX_DEPTH else None


def _of_one_row(expr: RexNode) -> RexNode | None:
    found = expr.call if isinstance(expr, RexOver) else expr
    if isinstance(found, RexAggregate) and found.function.name in _PASSING:
        return cast(found.arguments[0], found.type.with_nullable(True))
    return None


def _known(way: Outline, exprs: Iterable[RexNode]) -> list[RexNode]:
    return [found for expr in exprs if (found := _over(way, expr))]


def _requiring(way: Outline, conditions: Sequence[RexNode]) -> Outline:
    parts = [part for condition in conditions for part in conjuncts(condition)]
    required = (*way.conditions, *_known(way, parts))[:_MAX_CONDITIONS]
    # Of a condition that cannot be said as a whole, some tests may be.
    unsaid = [x for x in parts if not _over(way, x) or "CASE" in map(_name, x.walk())]
    return _branching(way, unsaid)._replace(conditions=required)


def _name(expr: RexNode) -> str:
    return expr.op.name if isinstance(expr, RexCall) else ""


def _branching(way: Outline, exprs: Iterable[RexNode]) -> Outline:
    tests = [x for expr in exprs for x in expr.walk() if _name(x) and x.type.name == "BOOLEAN"]
    branches = dict.fromkeys([*way.branches, *_known(way, tests[-_MAX_CONDITIONS:])])
    return way._replace(branches=tuple(branches)[:_MAX_CONDITIONS])


def _beside(left: Outline, right: Outline, spare_left: bool, spare_right: bool) -> Outline:
    start, end, by = len(left.tables), len(left.tables) + len(right.tables), left.width
    if end > _MAX_TABLES:
        return left._replace(fields=left.fields + (None,) * len(right.fields))
    optional = [*left.optional, *(range(x.start + start, x.stop + start) for x in right.optional)]
    return Outline(
        left.tables + right.tables,
        (*left.fields, *(x and shift(x, by) for x in right.fields)),
        (*left.conditions, *(shift(x, by) for x in right.conditions)),
        (*left.branches, *(shift(x, by) for x in right.branches)),
        (*optional, *[range(start)] * spare_left, *[range(start, end)] * spare_right),
    )


def _joined(join: Join | AsofJoin | Correlate, left: Outline, right: Outline) -> Outline:
    needs_right = join.kind in ("inner", "right", "semi", "asof")
    way = _requiring(_beside(left, right, pads_left(join.kind), not needs_right), join.expressions)
    if keeps_right(join.kind):
        return way
    return way._replace(fields=(*left.fields, None)[: join.width])


def _agreeing(rel: SetOp, left: Outline, right: Outline) -> Outline:
    way = _beside(left, right, False, isinstance(rel, Minus))
    pairs = zip(way.fields[: rel.width], way.fields[rel.width :], strict=True)
    equal = [call("=", a, b) for a, b in pairs if a and b and a.type.family == b.type.family]
    return way._replace(fields=left.fields, conditions=(*way.conditions, *equal))
