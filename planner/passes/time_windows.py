"""TUMBLE, HOP and SESSION as ordinary operators, which every engine runs."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Sequence

from planner import construct
from planner.names import unique_names
from planner.nodes import (
    Aggregate,
    Filter,
    Join,
    Project,
    RelNode,
    TableFunctionScan,
    Values,
    fields_of,
)
from planner.nodes.sessions import Sessions
from rex import types
from rex.calls import aggregate_call, call, is_call, is_not_null
from rex.errors import ProgrammingError
from rex.fields import rewriter
from rex.functions.aggregates import MAX
from rex.functions.row_patterns import DESCRIPTOR, GROUP_WINDOWS, WINDOWING
from rex.functions.table import constant
from rex.functions.time_windows import as_offset
from rex.literals import literal
from rex.nodes import LOCAL, TRUE, RexCall, RexInputRef, RexNode, SortKey
from rex.simplify import Simplifier
from rex.windows import over

MAX_WINDOWS_PER_ROW = 100_000
_USAGE = {
    "TUMBLE": "TUMBLE takes a time, a size, and perhaps an offset",
    "HOP": "HOP takes a time, a slide, a size, and perhaps an offset",
    "SESSION": "SESSION takes a time, as a table function perhaps keys, and a gap",
}


def as_window_calls(rel: Sessions) -> RelNode:
    """A session's number is the count of the long gaps up to it."""
    fields = fields_of(rel.input)
    time, keys = fields[rel.time], [fields[key] for key in rel.keys]
    before = over(aggregate_call("LAG", time), keys, [SortKey(time)])
    goes_on = call("<", time, call("+", before, rel.gap))
    marked = _beside(rel.input, fields, [call("CASE", goes_on, literal(0), literal(1))])
    number = over(aggregate_call("SUM", fields_of(marked)[-1]), keys, [SortKey(time)])
    numbered = _beside(marked, fields, [number])
    session = [*keys, fields_of(numbered)[-1]]
    first, last = (over(aggregate_call(name, time), session) for name in ("MIN", "MAX"))
    return _beside(numbered, fields, [first, call("+", last, rel.gap)])


Sessionize = Callable[[Sessions], RelNode]


def lower_time_windows(plan: RelNode, sessionize: Sessionize = as_window_calls) -> RelNode:
    """An equal plan with no window over time. It must have no sub-queries."""
    if not plan.flags & LOCAL:
        return plan

    def lower(rel: RelNode) -> RelNode:
        match rel:
            case TableFunctionScan((input,), RexCall(op, operands)) if op in WINDOWING.values():
                windows = _table_function(op.name, input, operands, sessionize)
                return construct.convert(windows, rel.row_type)
            case Project() if _calls(rel, "HOP"):
                return _group_by_hop(rel)
            case Aggregate(Project() as below) if _calls(below, "SESSION"):
                return construct.convert(_group_by_session(rel, below, sessionize), rel.row_type)
        return rel

    lowered = plan.transform(lower)
    for rel in lowered.walk():
        for name in GROUP_WINDOWS:
            if _calls(rel, name):
                hint = f"group by it, or read from TABLE({name}(TABLE t, DESCRIPTOR(time), ...))"
                raise ProgrammingError(f"{name} gives a window only as a key of GROUP BY", hint)
    return lowered


def _calls(rel: RelNode, name: str) -> list[RexCall]:
    parts = (part for expr in rel.expressions for part in expr.walk(LOCAL))
    return list(dict.fromkeys(x for x in parts if is_call(x, GROUP_WINDOWS[name])))


def _beside(input: RelNode, kept: Sequence[RexNode], added: Sequence[RexNode]) -> Project:
    names = unique_names([*input.row_type.names[: len(kept)], *[None] * len(added)])
    return Project(input, (*kept, *added), names)


def _lengths(name: str, given: Sequence[RexNode], count: int) -> list[RexNode]:
    """`count` positive intervals, and then the offset, if there is one."""
    if not count <= len(given) <= count + (name != "SESSION"):
        raise ProgrammingError(_USAGE[name])
    lengths = [Simplifier(fold=True).simplify(x) for x in given]
    lengths[count:] = map(as_offset, lengths[count:])
    for position, length in enumerate(lengths):
        value = constant(length)
        if not isinstance(value, datetime.timedelta):
            hint = "write one such as INTERVAL '5' MINUTE; for months, group by FLOOR(t TO MONTH)"
            problem = f"the lengths of {name} are constant intervals of days to seconds"
            raise ProgrammingError(f"{problem}, not {length}", hint)
        if position < count and value <= datetime.timedelta():
            raise ProgrammingError(f"the lengths of {name} must be positive")
    return lengths


def _table_function(
    name: str, input: RelNode, operands: Sequence[RexNode], sessionize: Sessionize
) -> RelNode:
    """A row with no time is in no window."""
    fields, (time,), rest = fields_of(input), operands[0].operands, operands[1:]
    if time.type.nullable:
        input = Filter(input, is_not_null(time))
    if name == "SESSION":
        keys = rest[0].operands if is_call(rest[0], DESCRIPTOR) else ()
        (gap,) = _lengths(name, rest[is_call(rest[0], DESCRIPTOR) :], 1)
        return _sessions(input, time, keys, gap, sessionize)
    if name == "HOP":
        slide, size, *offset = _lengths(name, rest, 2)
        input, start = _hops(input, time, slide, size, *offset)
    else:
        size, *offset = _lengths(name, rest, 1)
        start = call("TUMBLE", time, size, *offset)
    return _beside(input, fields, [start, call("+", start, size)])


def _hops(
    input: RelNode, time: RexNode, slide: RexNode, size: RexNode, *offset: RexNode
) -> tuple[RelNode, RexNode]:
    """Each row once for each of its windows, and the start of that window.

    Windows are counted on from the last that ended, so that a stream can tell which are over.
    """
    count, odd = divmod(constant(size), constant(slide))
    count += bool(odd)
    if count > MAX_WINDOWS_PER_ROW:
        problem = f"HOP would put each row in {count:,} windows, past the limit of"
        raise ProgrammingError(f"{problem} {MAX_WINDOWS_PER_ROW:,}", "give a longer slide")
    steps = [[literal(constant(slide) * step)] for step in range(1, count + 1)]
    table: Values = construct.values(types.row_of(["$hop"], [types.DURATION]), steps)
    rel: RelNode = Join(input, table, TRUE)
    step = fields_of(rel)[-1]
    start = call("+", call("TUMBLE", call("-", time, size), slide, *offset), step)
    keeps = [call("<=", start, time)] if odd else []
    if time.type.nullable:
        only_once = call("=", step, table.rows[0][0])
        keeps = [call("CASE", is_not_null(time), *keeps or [TRUE], only_once)]
    return construct.filter(rel, keeps), start


def _group_by_hop(project: Project) -> RelNode:
    input, starts = project.input, dict[RexNode, RexNode]()
    for hop in _calls(project, "HOP"):
        input, starts[hop] = _hops(input, _time(hop), *_lengths("HOP", hop.operands[1:], 2))
    return Project(input, tuple(map(rewriter(starts.get), project.exprs)), project.names)


def _time(window: RexCall) -> RexNode:
    time = window.operands[0]
    if time.type.name not in types.TIMESTAMPS:
        name = window.op.name.removeprefix("$")
        raise ProgrammingError(f"the time of {name} is a TIMESTAMP, not {time.type}", "cast it")
    return time


def _sessions(
    input: RelNode, time: RexNode, keys: Sequence[RexNode], gap: RexNode, sessionize: Sessionize
) -> RelNode:
    if not all(isinstance(x, RexInputRef) for x in (time, *keys)):
        raise ProgrammingError("a DESCRIPTOR names columns, not expressions")
    at, *by = (x.refs.bit_length() - 1 for x in (time, *keys))
    return sessionize(Sessions(input, at, tuple(by), gap))


def _group_by_session(rel: Aggregate, below: Project, sessionize: Sessionize) -> RelNode:
    """The other keys tell apart the sessions.

    The end becomes a key too: it is by the end that a stream knows a session to be over.
    """
    session, *others = _calls(below, "SESSION")
    own = below.exprs.index(session) if session in below.exprs else -1
    if others or rel.sets or own not in rel.keys:
        raise ProgrammingError("GROUP BY takes one SESSION, as a key outside any grouping sets")
    time, (gap,) = _time(session), _lengths("SESSION", session.operands[1:], 1)
    timed = below.replace(exprs=tuple(time if x is session else x for x in below.exprs))
    fields = fields_of(timed)
    keys = [fields[key] for key in rel.keys if key != own]
    sessions = _sessions(timed, fields[own], keys, gap, sessionize)
    start, end = fields_of(sessions)[-2:]
    bounded = _beside(sessions, [start if x.index == own else x for x in fields], [end])
    grouped = rel.replace(input=bounded, keys=(*rel.keys, below.width))
    results, count = list[RexNode](fields_of(grouped)), len(rel.keys)
    last = call("-", results.pop(count), gap)
    for position, each in enumerate(rel.calls, count):
        reads = [below.exprs[x.refs.bit_length() - 1] for x in each.operands[:2] if x.refs]
        if each.function is MAX and reads == [time]:
            results[position] = last
    return Project(grouped, tuple(results), rel.row_type.names)
