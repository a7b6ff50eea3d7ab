"""Keeping a grouping from making the groups that a join is about to drop."""

from __future__ import annotations

from planner import construct
from planner.conditions import equal_fields, equated_fields
from planner.matching import rule
from planner.metadata.origins import Source, sources
from planner.metadata.query import MetadataQuery
from planner.nodes import Aggregate, Join, RelNode, SetOp
from planner.rewriting.filtering import NARROWS_RIGHT
from planner.sharing import is_cheap
from rex.calls import conjuncts, equals, is_call
from rex.functions.comparison import EQUALS
from rex.traversal import postorder

#: The largest share of the groups that may survive, and the fewest rows, for it to pay.
_MAX_SHARE, _MIN_ROWS = 0.1, 1_000


@rule(Join, RelNode, Aggregate)
def join_reduce_aggregate(rel: Join, mq: MetadataQuery) -> RelNode | None:
    """R ⋈(a = k) Aggregate(S, k) = R ⋈(a = k) Aggregate(S ⋉(k = t) T, k), where T has every a

    T is a filtered scan within R. A decorrelated sub-query then groups only the rows that some
    outer row asks about, and R itself need not be stored.

    >>> show(
    ...     "SELECT * FROM (SELECT * FROM dept WHERE id < 3)"
    ...     " JOIN (SELECT emp, MAX(qty) AS n FROM sale GROUP BY emp) ON id = emp"
    ... )
    Join(condition=[=($0, $3)], joinType=[inner])
      Filter(condition=[<($0, 3)])
        Scan(dept)
      Aggregate(group=[{0}], n=[MAX($1)])
        Join(condition=[=($0, $3)], joinType=[semi])
          Scan(sale)
          Project(id=[$0])
            Filter(condition=[<($0, 3)])
              Scan(dept)
    """
    grouped = rel.right
    assert isinstance(grouped, Aggregate)
    input = grouped.input
    is_reduced = isinstance(input, Join) and input.kind == "semi"
    if rel.kind not in NARROWS_RIGHT or grouped.sets or is_reduced:
        return None
    # Not IS NOT DISTINCT FROM: an outer join within R may add a NULL that T does not have.
    terms = [term for term in conjuncts(rel.condition) if is_call(term, EQUALS)]
    for a, k in equated_fields(terms, rel.left.width):
        is_key = k < len(grouped.keys)
        if is_key and (reduced := _reduced(input, grouped.keys[k], Source(rel.left, a), mq)):
            return rel.with_inputs([rel.left, grouped.with_inputs([reduced])])
    return None


def _reduced(input: RelNode, key: int, wanted: Source, mq: MetadataQuery) -> RelNode | None:
    if mq.row_count(input) < _MIN_ROWS:
        return None
    scans = [at for at in postorder([wanted], supersets) if is_cheap(at.rel)]
    best = min(scans, key=lambda at: mq.row_count(at.rel), default=None)
    if best is None or mq.row_count(best.rel) > _MAX_SHARE * mq.distinct_count(input, [key]):
        return None
    values = construct.select(best.rel, [best.field])
    lefts, (value,) = construct.join_fields(input, values)
    return Join(input, values, equals(lefts[key], value), "semi")


def supersets(at: Source) -> list[Source]:
    """Fields below that have every value, other than NULL, that this one has."""
    if is_cheap(at.rel) or isinstance(at.rel, SetOp):
        return []
    found = [each for each in sources(at.rel, at.field) if not each.is_derived]
    if isinstance(at.rel, Join) and at.rel.kind in ("inner", "semi"):
        left, right = at.rel.inputs
        for a, b in equal_fields(at.rel):
            pair = [Source(left, a), Source(right, b)]
            found += pair if found[0] in pair else []
    return found
