"""A plan evaluated operator by operator, with the table that each one gives."""

from __future__ import annotations

import textwrap
from typing import Any, NamedTuple

import attrs

from planner import construct
from planner.correlation import finished, free_accesses, owner, rebinder, variable_of
from planner.explain import operator_text
from planner.nodes import Correlate, Join, RelNode, RepeatUnion, TableScan, TableSpool, fields_of
from planner.nodes.replacing import replaced
from planner.tables import TableDescription
from relbuilder.connection import Connection
from relbuilder.logical_plans import logical_plan
from relbuilder.notebook import Displayed
from relbuilder.plan_diff.field_names import FieldNames
from relbuilder.row_formats import as_table, row_count
from relbuilder.teaching.listing import Listing
from relbuilder.teaching.queries import Query, read_query
from rex.calls import aggregate_call
from rex.errors import DataError, NotSupportedError, ProgrammingError
from rex.functions.aggregates import COUNT
from rex.literals import literal
from rex.nodes import (
    TRUE,
    VOLATILE,
    RexCorrelVariable,
    RexFieldAccess,
    fresh_serial,
)

# Under a LIMIT, a recursion need not end.
_MAX_RECURSIVE_ROWS = 100_000


@attrs.frozen(repr=False)
class Intermediate(Displayed):
    """What one operator gives."""

    rel: RelNode
    #: Its line of plan text, with names for ordinals.
    label: str
    columns: tuple[str, ...]
    #: The first rows, of `count` in all.
    rows: list[tuple[Any, ...]]
    #: None if the operator fails when it is evaluated alone, or never ends. The note says which.
    count: int | None
    note: str = ""

    def __repr__(self) -> str:
        lines = [self.note] * bool(self.note)
        if self.rows or self.count is not None:
            lines += as_table(self.columns, self.rows, counted=False)
        if self.count is not None:
            first = f"the first {len(self.rows)} of " * (len(self.rows) < self.count)
            lines.append(f"({first}{row_count(self.count)})")
        return f"{self.label}\n" + textwrap.indent("\n".join(lines), "  ")


class _Context(NamedTuple):
    """What lies around an operator, outermost first."""

    #: The operators whose variables it can read.
    binders: tuple[RelNode, ...] = ()
    #: The recursions whose step it is part of.
    recursions: tuple[RepeatUnion, ...] = ()


def evaluate(
    db: Connection,
    query: Query,
    limit: int = 20,
    *,
    language: str | None = None,
    bags: bool = False,
) -> Listing[Intermediate]:
    """Each operator in the order of `plan.walk(sub_queries=True)`, with its first `limit` rows.

    One in a correlated sub-query is shown for all the outer values at once, which come first in
    its rows. One in the step of a recursion is shown for all the rounds at once.
    """
    if not isinstance(limit, int) or limit < 0:
        raise ProgrammingError(f"the limit is a number of rows, not {limit!r}")
    plan = read_query(db, query, language, bags)
    names, contexts = FieldNames(plan), _contexts(plan)
    tables = Listing[Intermediate]()
    for rel in plan.walk(sub_queries=True):
        label = operator_text(rel, names.terms(rel, lambda _: "…"))
        whole, notes = _standing_alone(rel, contexts[rel])
        if rel.flags & VOLATILE:
            notes.append("Its random values are drawn anew for this table.")
        try:
            rows, count = _rows(db, whole, limit)
            notes += [f"It has over {_MAX_RECURSIVE_ROWS:,} rows."] * (count is None)
        except (DataError, NotSupportedError) as error:
            # Something above may guard it, so this is not yet an error of the query.
            if rel is plan:
                raise
            rows, count, notes = [], None, [f"Evaluated alone, it fails: {error}"]
        columns = tuple(whole.row_type.names)
        tables.append(Intermediate(rel, label, columns, rows, count, " ".join(notes)))
    return tables


def _rows(db: Connection, plan: RelNode, limit: int) -> tuple[list[tuple[Any, ...]], int | None]:
    with db.execute(plan) as cursor:
        rows = cursor.fetchmany(limit + 1)
    if len(rows) <= limit:
        return rows, len(rows)
    may_not_end = any(isinstance(rel, RepeatUnion) for rel in plan.walk())
    if may_not_end:
        plan = construct.sort(plan, fetch=literal(_MAX_RECURSIVE_ROWS + 1))
    [(count,)] = db.execute(construct.aggregate(plan, (), [aggregate_call(COUNT)])).fetchall()
    return rows[:limit], None if may_not_end and count > _MAX_RECURSIVE_ROWS else count


def _contexts(plan: RelNode) -> dict[RelNode, _Context]:
    """An operator that is in several places gets the context of one of them."""
    contexts = {plan: _Context()}
    for rel in reversed(plan.walk(sub_queries=True)):
        around = inside = contexts[rel]
        if variable_of(rel) is not None:
            inside = around._replace(binders=(*around.binders, rel))
        elif isinstance(rel, RepeatUnion):
            inside = around._replace(recursions=(*around.recursions, rel))
        inner = rel.inputs[1:] if isinstance(rel, Correlate | RepeatUnion) else ()
        for input in rel.inputs:
            contexts.setdefault(input, inside if input in inner else around)
        for sub_plan in rel.sub_plans():
            contexts.setdefault(sub_plan, inside)
    return contexts


def _standing_alone(rel: RelNode, context: _Context) -> tuple[RelNode, list[str]]:
    """A plan for the rows of `rel` that needs nothing from around it, and what those rows are."""
    plan, notes = logical_plan(rel.input if isinstance(rel, TableSpool) else rel), []
    own = plan.width
    for binder in reversed(context.binders):
        plan = _for_each_outer_row(plan, binder)
    if outer := plan.row_type.names[: plan.width - own]:
        notes.append(f"For each {' and '.join(outer)}.")
    for recursion in reversed(context.recursions):
        if isinstance(recursion.step, TableSpool):
            fed = _with_table(plan, recursion.step.table, logical_plan(recursion))
            notes += ["All the rounds of the recursion together."] * (fed is not plan)
            plan = fed
    return finished(plan), notes


def _for_each_outer_row(plan: RelNode, binder: RelNode) -> RelNode:
    """The plan beside each set of values that it reads from the row of `binder`."""
    variable = variable_of(binder)
    accesses = [access for access in free_accesses(plan) if owner(access) == variable]
    if variable is None or not accesses:
        return plan
    source, *others = map(logical_plan, binder.inputs)
    if len(accesses[0].record.type.types) > source.width:
        source = Join(source, others[0], TRUE, "inner")
    names = {access.index: f"outer.{access.name}" for access in accesses}
    fields = [fields_of(source)[index] for index in names]
    values = construct.distinct(construct.project(source, fields, list(names.values())))
    row, places = RexCorrelVariable(fresh_serial(), values.row_type), list(names)
    moved = rebinder(variable, lambda access: RexFieldAccess(row, places.index(access.index)))
    return construct.correlate(values, moved.plan(plan), "inner", row.id)


def _with_table(plan: RelNode, table: TableDescription, rows: RelNode) -> RelNode:
    """The plan with `rows` in place of a working table, unless it fills that table itself."""

    def replacement(rel: RelNode) -> RelNode | None:
        match rel:
            case TableScan(read) if read == table:
                return construct.convert(rows, rel.row_type)
            case RepeatUnion(_, TableSpool(_, filled)) if filled == table:
                return rel
        return None

    return replaced(plan, replacement)
