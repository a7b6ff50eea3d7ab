"""Joins and division as text."""

from __future__ import annotations

from planner import nodes
from planner.conditions import equal_fields
from planner.construct.by_name import Pairs
from planner.names import unique_names
from planner.nodes.joins import keeps_right
from relbuilder.algebra import phrases
from relbuilder.algebra.parts import Part
from relbuilder.algebra.relations import naturally_joined, same_names
from rex import types
from rex.calls import conjuncts, is_call
from rex.functions.comparison import EQUALS


def joined(left: Part, sign: str, on: str | None, right: Part, has_right: bool) -> Part:
    operator = sign if on is None else f"{sign}_{{{on}}}"
    first = left.text if left.infix == operator and on is None else left.operand
    second = f"({right.text})" if on and " " in right.text else right.operand
    second = right.text if right.text.startswith("lateral (") and not right.infix else second
    pair = left._replace(text=f"{first} {operator} {second}", infix=operator)
    if not has_right:
        return pair
    places = (*left.places, *(len(left.columns) + place for place in right.places))
    return pair._replace(columns=left.columns + right.columns, places=places)


def natural_join(
    rel: nodes.Join, left: Part, right: Part, seen: list[int], by_position: bool
) -> Part | None:
    """The join with no condition, if it equates just the columns of the same name.

    `seen` are the fields that are read further up.
    """
    terms, has_right = conjuncts(rel.condition), keeps_right(rel.kind)
    if rel.kind in ("right", "full", "left_mark") or (has_right and by_position):
        return None
    for term in terms:
        if not is_call(term, EQUALS) or term.operands[0].type.name in types.APPROXIMATE:
            return None
        if not term.operands[0].type.is_like(term.operands[1].type):
            return None
    equated = [(left.places[a], right.places[b]) for a, b in equal_fields(rel)]
    partners = {b: a for a, b in equated}
    if not 0 < len(terms) == len(partners) == len(set(partners.values())):
        return None
    if sorted(equated) != same_names(left.columns, right.columns):
        return None
    width = rel.left.width
    if rel.kind == "left" and any(right.places[i - width] in partners for i in seen if i >= width):
        return None
    pair = joined(left, phrases.JOINS[rel.kind], None, right, False)
    if not has_right:
        return pair
    others = (i for i in range(len(right.columns)) if i not in partners)
    moved = partners | {place: i for i, place in enumerate(others, len(left.columns))}
    return pair._replace(
        columns=naturally_joined(left.columns, right.columns, rel.kind),
        places=(*left.places, *(moved[place] for place in right.places)),
    )


def divided(left: Part, right: Part, pairs: Pairs) -> Part:
    """`÷` pairs columns by name, so the divisor's are called as their partners are."""
    left = left.in_order()
    left = left.renamed(dict(enumerate(unique_names(left.names))))
    right = right.in_order().renamed({b: left.columns[a].name for a, b in pairs})
    shared = {a for a, _ in pairs}
    kept = (column for i, column in enumerate(left.columns) if i not in shared)
    return joined(left, "÷", None, right, False).giving(kept)
