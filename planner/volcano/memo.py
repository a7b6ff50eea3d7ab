"""The memo: groups of operators that give the same rows.

A member of a group stands for every plan that can be made by picking any member for each of its
inputs. So ten joins with two forms each are 20 members, and not 1,024 plans.

Members are ordinary operators. Each group keeps the first plan that it was given, and its readers
have that plan as their input. This has two uses. Operators are interned, so one that is found
twice is one object. And metadata needs to know nothing of groups: it sees a finite plan, even
where groups form a cycle.
"""

from __future__ import annotations

from planner.metadata.order import sort_order
from planner.nodes import RelNode
from planner.sharing import is_cheap
from rex.traversal import postorder


class Group:
    """Operators with the same rows and exactly the same row type."""

    __slots__ = ("members", "merged_into", "number", "plan", "readers", "uses")

    def __init__(self, plan: RelNode, number: int) -> None:
        self.plan, self.number = plan, number
        self.members = [plan]
        #: The members, of any group, that have it as an input.
        self.readers: list[RelNode] = []
        #: How many times the original plan reads it. Each reader bears a share of its cost.
        self.uses = 1
        self.merged_into: Group | None = None

    @property
    def is_shared(self) -> bool:
        """Whether it must be computed once for all its readers."""
        return self.uses > 1 and not is_cheap(self.plan)


class Memo:
    """Starts with a group for each operator of a plan."""

    def __init__(self, plan: RelNode) -> None:
        self._groups: dict[RelNode, Group] = {}
        #: Members that are new, or whose group has grown. Exploration empties it.
        self.changed: list[RelNode] = plan.walk()
        for rel in self.changed:
            self._groups[rel] = Group(rel, len(self._groups))
            for input in rel.inputs:
                group = self._groups[input]
                group.readers.append(rel)
                group.uses = len(group.readers)

    def group_of(self, rel: RelNode) -> Group:
        group = self._groups[rel]
        while group.merged_into:
            group = self._groups[rel] = group.merged_into
        return group

    def add(self, plan: RelNode, equal: RelNode) -> list[RelNode]:
        """Notes that a plan has the rows of the member `equal`, and gives the new members."""
        group, added = self.group_of(equal), []
        for rel in postorder([plan], lambda rel: () if rel in self._groups else rel.inputs):
            if rel not in self._groups:
                member = self._canonical(rel)
                if member not in self._groups:
                    self._insert(member, group if rel is plan else None)
                    added.append(member)
                self._groups[rel] = self._groups[member]
        self._merge(group, self.group_of(plan))
        return added

    def _canonical(self, rel: RelNode) -> RelNode:
        return rel.with_inputs([self.group_of(input).plan for input in rel.inputs])

    def _insert(self, member: RelNode, group: Group | None) -> None:
        if group:
            group.members.append(member)
        self._groups[member] = group or Group(member, len(self._groups))
        for input in member.inputs:
            self.group_of(input).readers.append(member)
        self.changed.append(member)

    def _merge(self, one: Group, other: Group) -> None:
        """Two groups have a member in common, so they are one. Their readers may be, too."""
        pending = [(one.plan, other.plan)]
        while pending:
            kept, gone = sorted(map(self.group_of, pending.pop()), key=lambda group: group.number)
            # Sorted rows can stand for unsorted ones, but not the other way round.
            if kept is gone or sort_order(kept.plan) != sort_order(gone.plan):
                continue
            gone.merged_into = kept
            kept.members += gone.members
            kept.readers += gone.readers
            kept.uses = max(kept.uses, gone.uses)
            self.changed += kept.members
            for reader in gone.readers:
                twin = self._canonical(reader)
                self._groups.setdefault(twin, self.group_of(reader))
                pending.append((reader, twin))
