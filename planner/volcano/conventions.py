"""Who runs an operator, and what a reader may ask of the way in which rows reach it."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from planner.metadata.query import MetadataQuery
from planner.nodes import FieldOrder, RelNode
from planner.sharing import Converter as Converter
from rex.interning import derived

Order = tuple[FieldOrder, ...]


class Traits(NamedTuple):
    """What a reader asks of an input. An enforcer, a converter or a sort, adds what is missing."""

    convention: Convention
    #: The rows must be sorted by these keys at least.
    order: Order = ()
    #: No converter may be on top.
    is_native: bool = False


class Offer(NamedTuple):
    """One way to run a logical operator. Only the offers that win are made into nodes."""

    rel: RelNode
    #: The class of the physical operator.
    algorithm: type[RelNode]
    #: For each input.
    needs: tuple[Traits, ...]


class Convention:
    """An engine, as the planner sees it. This one leaves operators logical; others subclass it."""

    #: The first part of its operators' names.
    name = "Logical"

    def offers(self, rel: RelNode, order: Order) -> Iterable[Offer]:
        """Its implementation rules: the ways to run `rel` that give the rows in `order`."""
        return [] if order else [self.offer(rel, type(rel))]

    def converter(self, rel: RelNode, source: Convention) -> type[RelNode] | None:
        """The class of operator that brings it the rows of `rel`, in order, from `source`."""
        return None

    def surcharge(self, offer: Offer, is_converter: bool, mq: MetadataQuery) -> float:
        """A cost that only it knows, on top of the cost model's. A converter pays at both ends."""
        return 0

    def build(self, offer: Offer, inputs: Sequence[RelNode], shared: Container[RelNode]) -> RelNode:
        """The physical operator. It may absorb an input that is not among the `shared`."""
        return offer.algorithm(*offer.rel.values_over(inputs))

    def offer(self, rel: RelNode, algorithm: type[RelNode]) -> Offer:
        """An offer that takes its inputs in this convention, and in any order."""
        return Offer(rel, algorithm, (self._any_order,) * len(rel.inputs))

    @derived
    def _any_order(self) -> Traits:
        return Traits(self)


LOGICAL = Convention()
