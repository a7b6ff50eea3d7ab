"""Computing over constant rows while planning."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.matching import rule
from planner.nodes import Filter, Project, RelNode, Values, fields_of
from rex.fields import substitute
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
