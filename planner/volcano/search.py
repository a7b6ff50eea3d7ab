"""Finding the cheapest plan in a memo, from the root down.

A goal is a group and the traits that a reader asks of it. The best plan for a goal is made of the
best plans for the goals of its inputs, so each goal is solved once and remembered. The cheapest
plan so far is a limit on the others, and a branch is dropped as soon as it costs as much.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from planner.metadata.order import sort_order
from planner.metadata.query import MetadataQuery
from planner.nodes import Sort
from planner.recursion import Recursive
from planner.volcano.choices import Choice, Role
from planner.volcano.conventions import Convention, Offer, Traits
from planner.volcano.costs import CostModel
from planner.volcano.memo import Group, Memo
from rex.errors import ProgrammingError

Goal = tuple[Group, Traits]


class _Candidate(NamedTuple):
    """Tried in the order of its first two fields, so that a tie goes to the plan as written."""

    is_rewrite: bool
    own_cost: float
    role: Role
    offer: Offer


class Search:
    """A group that has a home is computed only there, and in no special order."""

    def __init__(
        self,
        memo: Memo,
        conventions: Sequence[Convention],
        cost_model: CostModel,
        mq: MetadataQuery,
        homes: Mapping[Group, Convention],
    ) -> None:
        self._memo, self._conventions, self._homes = memo, conventions, homes
        self._cost_model, self._mq = cost_model, mq
        #: For each goal, its best plan; or else a limit under which it has none.
        self._known: dict[Goal, Choice | float] = {}
        self._choices: dict[tuple[Offer, tuple[Choice, ...]], Choice] = {}
        self._open: set[Goal] = set()
        self._cycles: set[Goal] = set()
        self._provisional: list[Goal] = []

    def best(self, group: Group, traits: Traits, limit: float) -> Recursive[Choice | None]:
        """The cheapest plan for a goal, unless that costs `limit` or more."""
        if traits.order and sort_order(group.plan)[: len(traits.order)] == traits.order:
            # Every member gives this order unasked.
            traits = traits._replace(order=())
        goal = group, traits
        known = self._known.get(goal)
        if isinstance(known, Choice):
            return known
        if goal in self._open:
            # A plan that holds itself is never the cheapest.
            self._cycles.add(goal)
            return None
        if known is not None:
            if limit <= known:
                return None
            # The second try is the last, or ever higher limits would take quadratic time.
            limit = math.inf

        self._open.add(goal)
        winner = None
        for _, cost, role, offer in self._candidates(group, traits):
            inputs: list[Choice] = []
            for position, need in enumerate(offer.needs):
                if cost >= limit:
                    break
                below = (
                    self._memo.group_of(offer.rel.inputs[position]) if role == "member" else group
                )
                sharers = below.uses if role == "member" and below.is_shared else 1
                choice = yield self.best(below, need, (limit - cost) * sharers)
                cost += choice.cost / sharers if choice else math.inf
                inputs.append(choice)
            if cost < limit:
                winner, limit = Choice(traits.convention, offer, role, tuple(inputs), cost), cost
        if winner:
            # Two goals that have the same best plan share it.
            winner = self._choices.setdefault((winner.offer, winner.inputs), winner)
        self._close(goal, winner or limit)
        return winner

    def _close(self, goal: Goal, outcome: Choice | float) -> None:
        """What is found inside a cycle lacks the plans that go round it, so it is not kept."""
        self._known[goal] = outcome
        self._open.remove(goal)
        self._cycles.discard(goal)
        if not self._cycles:
            while self._provisional:
                self._known.pop(self._provisional.pop(), None)
        elif not goal[0].is_shared:
            self._provisional.append(goal)

    def _candidates(self, group: Group, traits: Traits) -> list[_Candidate]:
        """The cheapest first: the sooner a good plan is found, the more it prunes."""
        found = []
        for role, offer in self._offers(group, traits):
            cost = self._cost_model(offer.rel, offer.algorithm, self._mq)
            if not (isinstance(cost, int | float) and cost >= 0):
                what = f"the cost model gave {cost!r} for {offer.algorithm.__name__}"
                raise ProgrammingError(what, "a cost is a number, 0 or more")
            cost += traits.convention.surcharge(offer, role == "converter", self._mq)
            if role == "converter":
                cost += offer.needs[0].convention.surcharge(offer, True, self._mq)
            is_rewrite = role == "member" and offer.rel is not group.plan
            found.append(_Candidate(is_rewrite, cost, role, offer))
        return sorted(found, key=lambda candidate: candidate[:2]) if len(found) > 1 else found

    def _offers(self, group: Group, traits: Traits) -> Iterator[tuple[Role, Offer]]:
        convention, order, is_native = traits
        home = self._homes.get(group)
        if home is None or (home is convention and not order):
            for member in group.members:
                for offer in convention.offers(member, order):
                    yield "member", offer
        if order:
            for offer in convention.offers(Sort(group.plan, order), ()):
                if not offer.needs[0].order:
                    yield "sort", offer
        for source in () if is_native else self._conventions:
            if source is not convention and (converter := convention.converter(group.plan, source)):
                yield "converter", Offer(group.plan, converter, (Traits(source, order, True),))
