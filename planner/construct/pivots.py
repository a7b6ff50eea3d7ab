"""Constructors that turn rows into columns, and columns into rows."""

from __future__ import annotations

from collections.abc import Sequence

from planner.construct import joins, rows
from planner.construct.settings import Settings
from planner.nodes import RelNode, fields_of
from rex import types
from rex.calls import and_, call, is_not_null, is_true, or_
from rex.casts import cast_exactly
from rex.errors import ProgrammingError
from rex.fields import fields_used
from rex.literals import literal
from rex.nodes import RexAggregate, RexLiteral, RexNode


def _matches(axes: Sequence[RexNode], values: Sequence[RexNode], settings: Settings) -> RexNode:
    if len(values) != len(axes):
        raise ProgrammingError(f"{len(values)} value(s) are given for {len(axes)} axis column(s)")
    return and_(call("=", *pair, system=settings.system) for pair in zip(axes, values, strict=True))


def pivoted_calls(
    calls: Sequence[RexAggregate],
    axes: Sequence[RexNode],
    entries: Sequence[Sequence[RexNode]],
    settings: Settings,
) -> list[RexAggregate]:
    """For each entry, a copy of each call that sees only the rows whose axes have its values."""
    copies = []
    for values in entries:
        for each in calls:
            wanted = and_([_matches(axes, values, settings), *filter(None, [each.filter])])
            copies.append(each.replace(filter=is_true(wanted) if wanted.type.nullable else wanted))
    return copies


def unpivot(
    input: RelNode,
    include_nulls: bool,
    measures: Sequence[str],
    axes: Sequence[str],
    entries: Sequence[tuple[Sequence[RexNode], Sequence[RexNode]]],
    settings: Settings,
) -> RelNode:
    """A row for each row and entry: the other fields, the entry's literals, then its columns."""
    for labels, columns in entries:
        if len(labels) != len(axes) or len(columns) != len(measures):
            counts = f"{len(axes)} literal(s) and {len(measures)} column(s)"
            raise ProgrammingError(f"each entry of an unpivot needs {counts}")
    constants = [[x for x in labels if isinstance(x, RexLiteral)] for labels, _ in entries]
    if any(len(row) != len(axes) for row in constants):
        raise ProgrammingError("the labels of an unpivot must be literals")
    # Rows are told apart by their labels; where those cannot do it, by a number.
    is_plain = len(set(map(tuple, constants))) == len(entries) and not any(
        x.value is None for row in constants for x in row
    )
    keyed = constants if is_plain else [[*row, literal(i)] for i, row in enumerate(constants)]
    table = rows.inferred_values([*axes, *[None] * (not is_plain)], keyed, settings)
    joined = joins.join(input, table, "inner", settings=settings)
    refs, used = fields_of(joined), fields_used(x for _, columns in entries for x in columns)
    start = 0 if is_plain else len(axes)
    tests = [_matches(refs[input.width + start :], row[start:], settings) for row in keyed]
    chosen = []
    for m in range(len(measures)):
        arms = (
            x for test, (_, columns) in zip(tests, entries, strict=True) for x in (test, columns[m])
        )
        chosen.append(call("CASE", *arms, literal(None), system=settings.system))
    kept = [ref for ref in refs[: input.width + len(axes)] if not ref.refs & used]
    names = [*[None] * (len(kept) - len(axes)), *axes, *measures]
    rel = rows.project(joined, [*kept, *chosen], names, settings=settings)
    if include_nulls:
        return rel
    refs = fields_of(rel)
    rel = rows.filter(rel, [or_(map(is_not_null, refs[len(kept) :]))], settings=settings)
    if len(measures) > 1 or refs[-1].type is types.NULL:
        return rel
    known = cast_exactly(refs[-1], refs[-1].type.with_nullable(False))
    return rows.project(rel, [*refs[:-1], known], settings=settings)
