"""Which sources the rows of a plan come from."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from planner.nodes import Join, RelNode
from planner.sharing import KeyList
from rex.traversal import postorder


class Home(Protocol):
    def runs(self, rel: RelNode) -> bool:
        """Whether it can run this operator, if it has the inputs."""

    def takes_keys(self, semi_join: RelNode) -> bool:
        """Whether it runs this semi-join, if it is sent the right input."""


class Homes:
    """The source of each scan that has one. All other rows are local, and their home is None."""

    def __init__(self, scans: Mapping[RelNode, Home]) -> None:
        self.scans = scans
        self._known: dict[RelNode, frozenset[Home | None]] = {}

    def of(self, plan: RelNode) -> frozenset[Home | None]:
        known = self._known
        for rel in postorder([plan], lambda rel: () if rel in known else rel.inputs):
            if rel not in known:
                below = [
                    known[input] for input in (rel.inputs[:1] if is_key_list(rel) else rel.inputs)
                ]
                known[rel] = frozenset().union(*below) or frozenset([self.scans.get(rel)])
        return known[plan]

    def one(self, plan: RelNode) -> Home | None:
        """The source of all its rows. None if they are local, or of several sources."""
        first, *others = self.of(plan)
        return None if others else first


def is_key_list(rel: RelNode) -> bool:
    """Whether it is a semi-join that `send_keys` has added."""
    return isinstance(rel, Join) and isinstance(rel.right, KeyList)
