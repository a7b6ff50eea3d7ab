"""What a search decides, and the plan that follows from it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Literal

import attrs

from planner.nodes import RelNode
from planner.volcano.conventions import Convention, Offer
from rex.traversal import postorder

#: A member of a group, or one of the two enforcers.
Role = Literal["member", "converter", "sort"]

_inputs_of, _order_of = attrgetter("inputs"), attrgetter("order")


@attrs.define(eq=False, repr=False)
class Choice:
    """An offer that won, and the choices for its inputs. Like a plan, it is a DAG."""

    convention: Convention
    offer: Offer
    role: Role
    inputs: tuple[Choice, ...]
    #: With that of its inputs.
    cost: float

    def walk(self) -> list[Choice]:
        """Every choice, inputs first, and a shared one once."""
        return postorder([self], _inputs_of)

    def physical(self) -> RelNode:
        choices = self.walk()
        uses = Counter(chain.from_iterable(map(_inputs_of, choices)))
        built: dict[Choice, RelNode] = {}
        shared: set[RelNode] = set()
        for choice in choices:
            inputs = [*map(built.__getitem__, choice.inputs)]
            if choice.role == "converter":
                built[choice] = choice.offer.algorithm(*inputs)
            else:
                built[choice] = choice.convention.build(choice.offer, inputs, shared)
            if uses[choice] > 1:
                shared.add(built[choice])
        return built[self]

    def logical(self) -> RelNode:
        """The members that were chosen, without algorithms or enforcers."""
        built: dict[Choice, RelNode] = {}
        for choice in self.walk():
            inputs = [built[input] for input in choice.inputs]
            is_member = choice.role == "member"
            built[choice] = choice.offer.rel.with_inputs(inputs) if is_member else inputs[0]
        return built[self]


def only_choice(operators: Sequence[RelNode], convention: Convention) -> Choice | None:
    """If there is just one way to run each operator, there is nothing to estimate or to search.

    Inputs come first, and the root last.
    """
    chosen: dict[RelNode, Choice] = {}
    for rel in operators:
        offers = list(convention.offers(rel, ()))
        if len(offers) != 1 or any(map(_order_of, offers[0].needs)):
            return None
        inputs = tuple(map(chosen.__getitem__, rel.inputs))
        chosen[rel] = Choice(convention, offers[0], "member", inputs, 0)
    return chosen[operators[-1]]
