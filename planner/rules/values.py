"""Computing over constant rows while planning."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.matching import rule
from planner.metadata.keys import is_unique
from planner.nodes import Aggregate, Filter, Project, RelNode, Union, Values, fields_of
from planner.rewriting import partials
from rex.fields import first_fields, substitute
from rex.nodes import TRUE, WINDOW, RexLiteral, RexNode
from rex.simplify import Simplifier

# An engine computes a cell far faster than the planner does.
_MAX_CELLS = 1_000


def _computed(
    rel: RelNode, values: RelNode, condition: RexNode, exprs: Sequence[RexNode]
) -> RelNode | None:
    """None if a value is not known yet: it may be volatile, or an error that waits for a run."""
    assert isinstance(values, Values)
    if len(values.rows) * len(exprs) > _MAX_CELLS or rel.flags & WINDOW:
        return None
    simplifier, rows = Simplifier(fold=True), []
    for row in values.rows:
        passes = simplifier.simplify(substitute(condition, row), unknown_as=False)
        cells = [simplifier.simplify(substitute(x, row)) for x in exprs if passes is TRUE]
        known = [cell for cell in cells if isinstance(cell, RexLiteral)]
        if not isinstance(passes, RexLiteral) or len(known) < len(cells):
            return None
        if passes is TRUE:
            rows.append(known)
    return construct.values(rel.row_type, rows)


@rule(Filter, Values)
def filter_values_merge(rel: Filter) -> RelNode | None:
    """Filter(Values(rows), p) = Values(the rows that pass p)

    >>> show("SELECT * FROM (VALUES (1), (2), (3)) AS t (x) WHERE x > 1")
    Values(tuples=[[{ 2 }, { 3 }]])
    """
    return _computed(rel, rel.input, rel.condition, fields_of(rel))


@rule(Project, Values)
def project_values_merge(rel: Project) -> RelNode | None:
    """Project(Values(rows), e) = Values(e of each row)

    >>> show("SELECT x * 2 AS y FROM (VALUES (1), (2), (3)) AS t (x)")
    Values(tuples=[[{ 2 }, { 4 }, { 6 }]])
    """
    return _computed(rel, rel.input, TRUE, rel.exprs)


@rule(Project, (Filter, Values))
def project_filter_values_merge(rel: Project) -> RelNode | None:
    """Project(Filter(Values(rows), p), e) = Values(e of each row that passes p)

    >>> show("SELECT 6 % x AS y FROM (VALUES (0), (4)) AS t (x) WHERE x > 0")
    Values(tuples=[[{ 2 }]])
    """
    assert isinstance(rel.input, Filter)
    return _computed(rel, rel.input.input, rel.input.condition, rel.exprs)


@rule(Aggregate, Values)
def aggregate_values(rel: Aggregate) -> RelNode | None:
    """Aggregate(∅, no keys) = Values(each call of no rows)

    And Distinct(Values) is the Values with each row once.

    >>> show("SELECT COUNT(*), SUM(sal) FROM emp WHERE FALSE")
    Values(tuples=[[{ 0, null }]])
    """
    values = rel.input
    assert isinstance(values, Values)
    if rel.keys and not rel.calls and not rel.sets:
        rows = dict.fromkeys(tuple(row[key] for key in rel.keys) for row in values.rows)
        distinct = construct.values(rel.row_type, rows)
        # Literals that differ may be equal, as 0.0 and -0.0 are.
        return distinct if is_unique(distinct, first_fields(rel.width)) else None
    results = [x for x in map(partials.of_no_rows, rel.calls) if isinstance(x, RexLiteral)]
    if rel.keys or values.rows or len(results) < len(rel.calls):
        return None
    return construct.values(rel.row_type, [results])


@rule(Union, Values, Values)
def union_to_values(rel: Union) -> RelNode | None:
    """Values(a) ⊎ Values(b) = Values(a and b), and so for ∪ if no row comes twice

    >>> show("SELECT 1 + 1 AS x UNION ALL SELECT 2 + 2", "PROJECT_VALUES_MERGE")
    Values(tuples=[[{ 2 }, { 4 }]])
    """
    operands = [construct.cast_columns(x, rel.row_type.types) for x in rel.operands]
    merged = construct.set_operation(Union, operands, rel.all)
    return merged if isinstance(merged, Values) else None
