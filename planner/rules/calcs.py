"""Making one Calc of a run of Filters and Projects, and taking it apart again."""

from __future__ import annotations

from planner import construct
from planner.construct.rows import merged_exprs
from planner.matching import rule
from planner.nodes import Calc, Filter, Project, RelNode, fields_of
from rex.calls import and_
from rex.nodes import SUB_QUERY, TRUE, WINDOW


def _as_calc(rel: RelNode) -> Calc | None:
    # A Calc has no variable through which a sub-query could see its row.
    if any(expr.flags & SUB_QUERY for expr in rel.expressions):
        return None
    match rel:
        case Filter(source, condition):
            return Calc(source, fields_of(source), source.row_type.names, condition)
        case Project(source, exprs, names):
            return Calc(source, exprs, names)
    return rel if isinstance(rel, Calc) else None


def _merged(rel: RelNode) -> RelNode | None:
    above, below = _as_calc(rel), rel.inputs[0]
    assert isinstance(below, Calc)
    # A window below must see the rows that the condition above drops.
    if not above or (above.condition is not TRUE and any(x.flags & WINDOW for x in below.exprs)):
        return None
    bloat = construct.STANDARD.bloat
    merged = merged_exprs([*above.exprs, above.condition], below.as_project(), bloat)
    if merged is None:
        return None
    return Calc(below.input, merged[:-1], above.names, and_([below.condition, merged[-1]]))


@rule(Filter)
def filter_to_calc(rel: Filter) -> RelNode | None:
    """Filter(R, p) = Calc(R, the fields of R, p)

    >>> show("SELECT * FROM sale WHERE qty > 1")
    Calc(expr#0..2=[{inputs}], expr#3=[1], expr#4=[>($t1, $t3)], proj#0..2=[{exprs}], $condition=[$t4])
      Scan(sale)
    """  # noqa: E501
    return _as_calc(rel)


@rule(Project)
def project_to_calc(rel: Project) -> RelNode | None:
    """Project(R, e) = Calc(R, e, TRUE)

    >>> show("SELECT -qty AS debit FROM sale")
    Calc(expr#0..2=[{inputs}], expr#3=[-($t1)], debit=[$t3])
      Scan(sale)
    """
    return _as_calc(rel)


@rule(Calc, Calc)
def calc_merge(rel: Calc) -> RelNode | None:
    """Calc(Calc(R, e, p), f, q) = Calc(R, f[e], p AND q[e])

    >>> show("SELECT -qty AS debit FROM sale WHERE qty > 1", "FILTER_TO_CALC PROJECT_TO_CALC")
    Calc(expr#0..2=[{inputs}], expr#3=[-($t1)], expr#4=[1], expr#5=[>($t1, $t4)], debit=[$t3], $condition=[$t5])
      Scan(sale)
    """  # noqa: E501
    return _merged(rel)


@rule(Filter, Calc)
def filter_calc_merge(rel: Filter) -> RelNode | None:
    """Filter(Calc(R, e, p), q) = Calc(R, e, p AND q[e])

    >>> show("SELECT * FROM (SELECT qty FROM sale) WHERE qty > 1", "PROJECT_TO_CALC")
    Calc(expr#0..2=[{inputs}], expr#3=[1], expr#4=[>($t1, $t3)], qty=[$t1], $condition=[$t4])
      Scan(sale)
    """
    return _merged(rel)


@rule(Project, Calc)
def project_calc_merge(rel: Project) -> RelNode | None:
    """Project(Calc(R, e, p), f) = Calc(R, f[e], p)

    >>> show("SELECT emp FROM sale WHERE qty > 1", "FILTER_TO_CALC")
    Calc(expr#0..2=[{inputs}], expr#3=[1], expr#4=[>($t1, $t3)], emp=[$t0], $condition=[$t4])
      Scan(sale)
    """
    return _merged(rel)


@rule(Calc)
def calc_remove(rel: Calc) -> RelNode | None:
    """Calc(R, the fields of R, TRUE) = R

    >>> show("SELECT emp AS seller, qty, price FROM sale", "PROJECT_TO_CALC")
    Scan(sale)
    """
    return rel.input if rel.condition is TRUE and rel.exprs == fields_of(rel.input) else None


@rule(Calc)
def calc_split(rel: Calc) -> RelNode | None:
    """Calc(R, e, p) = Project(Filter(R, p), e)

    >>> show("SELECT emp FROM sale WHERE qty > 1", "FILTER_TO_CALC PROJECT_CALC_MERGE")
    Project(emp=[$0])
      Filter(condition=[>($1, 1)])
        Scan(sale)
    """
    return rel.as_project()
