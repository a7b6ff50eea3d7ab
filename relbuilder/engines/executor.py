"""From a logical plan to a physical one, and from that to something that runs."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from planner.nodes import RelNode
from relbuilder.engines.execution import FindTable, Prepared
from relbuilder.engines.python import Program, in_python
from rex.errors import InternalError

if TYPE_CHECKING:
    from planner.metadata.query import MetadataQuery


class Executor:
    """The engines of one connection."""

    def __init__(self, engine: str, find_table: FindTable) -> None:
        self.engine, self._find_table = engine, find_table

    def physical(self, plan: RelNode, mq: MetadataQuery) -> RelNode:
        """The plan with an engine and an algorithm for each operator."""
        operators = plan.walk()
        uses = Counter([input for rel in operators for input in rel.inputs])
        shared: set[RelNode] = set()
        done: dict[RelNode, RelNode] = {}
        for rel in operators:
            done[rel] = in_python(rel, [done[input] for input in rel.inputs], shared)
            if uses[rel] > 1:
                shared.add(done[rel])
        return done[plan]

    def prepare(self, physical: RelNode) -> Prepared:
        return Program(physical, self._foreign)

    def _foreign(self, rel: RelNode) -> Prepared:
        raise InternalError(f"no engine runs {rel.name}")

    def close(self) -> None:
        """Frees what the engines hold."""
