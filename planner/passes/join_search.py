"""Finding a cheap order for joins. A set of leaves is an `int`, with a bit for each.

Dynamic programming finds the best bushy tree that has no cross product (Moerkotte and Neumann,
"Analysis of Two Existing and One New Dynamic Programming Algorithm"). While the graph is too large
for that, the two parts with the smallest join are joined greedily.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from planner.metadata.query import MAX_ROWS
from rex.fields import ordinals
from rex.stopping import checkpoint

#: The most connected sets that dynamic programming is asked to plan, and the most parts.
_MAX_SETS, _MAX_PARTS = 160, 12


class Tree(NamedTuple):
    """A leaf, or a join of two trees. Its cost is the rows that are made, stored and compared."""

    cost: float
    rows: float
    leaves: int
    #: The set of the classes of equal fields that it has a field of.
    classes: int
    inputs: tuple[Tree, ...] = ()


class Edge(NamedTuple):
    """A condition, which applies at the first join that has all these leaves."""

    leaves: int
    selectivity: float
    #: For an equality that can be hashed, the leaves of one of its sides.
    key_side: int = 0


class Attachment(NamedTuple):
    """How the right input of a left, semi, anti or mark join is joined."""

    needs: int
    fan_out: float
    has_key: bool


class JoinSearch:
    def __init__(
        self,
        classes: Sequence[Sequence[tuple[float, int]]],
        edges: Sequence[Edge],
        attachments: dict[int, Attachment],
    ) -> None:
        """Each of `classes` lists the divisor and the leaf of fields that are all equal."""
        self.classes = [sorted(members) for members in classes]
        self.edges, self.attachments = edges, attachments
        self._links = [edge.leaves for edge in edges]
        self._links += [leaf | attached.needs for leaf, attached in attachments.items()]
        self._rows: dict[int, float] = {}

    def best(self, parts: list[Tree]) -> Tree:
        joins: dict[tuple[int, int], Tree | None] = {}
        searched = False
        while len(parts) > 1:
            checkpoint()
            if not searched and 2 < len(parts) <= _MAX_PARTS and (found := self._exhaustive(parts)):
                parts, searched, joins = found, True, {}
                continue
            pairs = list(itertools.combinations(parts, 2))
            for a, b in pairs:
                if (a.leaves, b.leaves) not in joins:
                    joins[a.leaves, b.leaves] = self.join(a, b)
            options = [tree for a, b in pairs if (tree := joins[a.leaves, b.leaves])]
            options = options or [tree for a, b in pairs if (tree := self.join(a, b, cross=True))]
            chosen = min(options, key=_own_cost)
            parts = [part for part in parts if not part.leaves & chosen.leaves] + [chosen]
        return parts[0]

    def join(self, a: Tree, b: Tree, cross: bool = False) -> Tree | None:
        """None if the two cannot be joined; or, unless `cross`, if nothing links them."""
        if a.leaves in self.attachments:
            a, b = b, a
        leaves = a.leaves | b.leaves
        attached = self.attachments.get(b.leaves)
        if attached and (attached.needs & ~a.leaves or a.leaves in self.attachments):
            return None
        has_key = attached.has_key if attached else bool(a.classes & b.classes)
        if not has_key and not attached:
            edges = self.edges_between(a.leaves, b.leaves)
            if not edges and not cross:
                return None
            has_key = any(x.key_side in (x.leaves & a.leaves, x.leaves & b.leaves) for x in edges)
        rows = self._rows.get(leaves)
        if rows is None:
            rows = self._rows[leaves] = min(max(self._estimate(a, b, attached), 1), MAX_ROWS)
        work = min(a.rows, b.rows) if has_key else a.rows * b.rows
        return Tree(a.cost + b.cost + rows + work, rows, leaves, a.classes | b.classes, (a, b))

    def edges_between(self, a: int, b: int) -> list[Edge]:
        return [edge for edge in self.edges if self.applies(edge.leaves, a, b)]

    def applies(self, needs: int, a: int, b: int) -> bool:
        """Whether the join of `a` and `b` is the first to have the leaves that a term needs."""
        return not needs & ~(a | b) and bool(needs & b) and bool(needs & a or b in self.attachments)

    def _estimate(self, a: Tree, b: Tree, attached: Attachment | None) -> float:
        rows = a.rows * (attached.fan_out if attached else b.rows)
        for bit in _bits(a.classes & b.classes):
            members = self.classes[bit.bit_length() - 1]
            rows /= max(_least_divisor(members, a.leaves), _least_divisor(members, b.leaves))
        for edge in self.edges_between(a.leaves, b.leaves):
            rows *= edge.selectivity
        return rows

    def _exhaustive(self, parts: list[Tree]) -> list[Tree] | None:
        """The best tree for each connected group of parts. None if there are too many ways."""
        graph = _Graph([self._neighbours(part, parts) for part in parts])
        sets: list[int] = []
        for bit in _bits((1 << len(parts)) - 1):
            sets += graph.connected(bit, bit - 1)
            if len(sets) > _MAX_SETS:
                return None
        pairs = [(a, b) for a in sets for b in graph.complements(a)]
        pairs.sort(key=lambda pair: pair[0] | pair[1])
        best = {1 << i: part for i, part in enumerate(parts)}
        for a, b in pairs:
            left, right, rival = best.get(a), best.get(b), best.get(a | b)
            if not left or not right:
                continue
            if rival and left.cost + right.cost + rival.rows > rival.cost:
                continue  # It would lose even if the join itself took no work.
            tree = self.join(left, right)
            if tree and (rival is None or tree.cost < rival.cost):
                best[a | b] = tree
        found, covered = [], 0
        for members in sorted(best, key=int.bit_count, reverse=True):
            if not members & covered:
                found.append(best[members])
                covered |= members
        return found

    def _neighbours(self, part: Tree, parts: list[Tree]) -> int:
        linked = 0
        for link in self._links:
            linked |= link if link & part.leaves else 0
        return sum(
            1 << i
            for i, other in enumerate(parts)
            if other.leaves & linked or other.classes & part.classes
        )


def _least_divisor(members: Sequence[tuple[float, int]], leaves: int) -> float:
    for divisor, leaf in members:
        if leaf & leaves:
            return divisor
    return 1


def _own_cost(tree: Tree) -> float:
    return tree.cost - tree.inputs[0].cost - tree.inputs[1].cost


@functools.lru_cache(maxsize=4096)
def _bits(members: int) -> Sequence[int]:
    return [1 << i for i in ordinals(members)]


class _Graph(dict[int, int]):
    """The neighbours of each set of parts. It lists each touching pair of connected sets once."""

    def __init__(self, neighbours: list[int]) -> None:
        self.update({0: 0} | {1 << i: around for i, around in enumerate(neighbours)})

    def __missing__(self, members: int) -> int:
        first = members & -members
        found = self[members] = self[first] | self[members ^ first]
        return found

    def connected(self, start: int, barred: int) -> list[int]:
        """The connected sets that hold `start` and none of `barred`; cut short if too many."""
        if not self[start] & ~(barred | start):
            return [start]
        found = [(start, barred | start)]
        for members, barred in found:
            more = extra = self[members] & ~barred
            while extra and len(found) <= _MAX_SETS:
                found.append((members | extra, barred | more))
                extra = (extra - 1) & more
        return [members for members, _ in found]

    def complements(self, members: int) -> list[int]:
        barred = members | (members & -members) - 1
        near = self[members] & ~barred
        return [x for bit in _bits(near) for x in self.connected(bit, barred | near & bit - 1)]
