"""An answer and its reference, rewritten so that equal rows mean a right answer."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.nodes import FieldOrder, Filter, RelNode, fields_of
from planner.rewriting.layers import VERBATIM
from planner.rewriting.ordering import with_order_fields
from rex.calls import aggregate_call
from rex.functions.aggregates import MIN
from rex.functions.ranking import RANK
from rex.nodes import TRUE
from rex.windows import over

_UNORDERED = ("MAP", "MULTISET")


def places_by_name(answer: Sequence[str], reference: Sequence[str]) -> list[int]:
    """For each column of the reference, the answer's of that name; or else the next that is left.

    >>> places_by_name(["EXPR$0", "Genre"], ["genre", "books"])
    [1, 0]
    """
    given, wanted = ([name.casefold() for name in names] for names in (answer, reference))
    named = {
        name: given.index(name)
        for name in wanted
        if given.count(name) == wanted.count(name) == 1 and not name.startswith("expr$")
    }
    others = (i for i in range(len(given)) if i not in named.values())
    return [named[name] if name in named else next(others) for name in wanted]


def with_columns(plan: RelNode, places: Sequence[int]) -> RelNode:
    fields, names = fields_of(plan), plan.row_type.names
    return construct.project(
        plan, [fields[i] for i in places], [names[i] for i in places], settings=VERBATIM
    )


def is_ordered(plan: RelNode) -> bool:
    return bool(with_order_fields(plan)[1])


def without_order(plan: RelNode) -> RelNode:
    """The same rows, in a plan that promises no order."""
    return Filter(plan, TRUE) if is_ordered(plan) else plan


def without_duplicates(plan: RelNode) -> RelNode:
    """Each row once, where it first comes in the plan's order."""
    keyed, order = with_order_fields(plan)
    if not order:
        return construct.distinct(plan)
    rank = over(aggregate_call(RANK), order=construct.sort_keys(keyed, order))
    ranked = construct.project(keyed, [*fields_of(keyed)[: plan.width], rank], settings=VERBATIM)
    first = aggregate_call(MIN, fields_of(ranked)[-1])
    grouped = construct.aggregate(ranked, range(plan.width), [first])
    return _sorted(grouped, [FieldOrder(plan.width, False, False)], plan.width)


def with_ties_broken(plan: RelNode, descending: bool) -> RelNode:
    """The plan's rows in one of the orders that it allows.

    Two rows that it leaves open come one way round with `descending`, and the other without. So a
    plan that is in the wanted order both times is in it for a reason, and not by luck.
    """
    keyed, order = with_order_fields(plan)
    types = plan.row_type.types
    ties = (i for i, type in enumerate(types) if type.name not in _UNORDERED)
    return _sorted(
        keyed, [*order, *(FieldOrder(i, descending, descending) for i in ties)], len(types)
    )


def _sorted(plan: RelNode, order: Sequence[FieldOrder], width: int) -> RelNode:
    return with_columns(construct.sort(plan, construct.sort_keys(plan, order)), range(width))
