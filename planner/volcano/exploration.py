"""Filling a memo. A rule's result joins the group of what it matched, and replaces nothing."""

from __future__ import annotations

import itertools
import warnings
from collections import deque
from collections.abc import Iterator

from planner import construct
from planner.matching import Rule, RuleIndex, Shape
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode
from planner.rewriting.layers import VERBATIM
from planner.tracing import check_rewrite, fired
from planner.volcano.memo import Memo
from rex.stopping import checkpoint

_RECENT = 20
_ANY = Shape(RelNode)


class BudgetWarning(UserWarning):
    """Rules were still finding plans when the budget ran out. The plan is right all the same."""


class Exploration:
    """Tries each rule on each plan in the memo that has its shape, once."""

    def __init__(self, memo: Memo, rules: RuleIndex, mq: MetadataQuery) -> None:
        self._memo, self._rules, self._mq = memo, rules, mq
        self._reach = max([_height(rule.shape) for rule in rules.rules], default=0)
        self._tried: set[tuple[Rule, RelNode]] = set()
        self._recent: deque[str] = deque(maxlen=_RECENT)
        #: The rule that made each member that the original plan lacks.
        self.origins: dict[RelNode, Rule] = {}

    def run(self, budget: int) -> None:
        """Until no rule finds anything new, or `budget` matches have been looked at."""
        for step, (rule, member, binding) in enumerate(self._matches()):
            checkpoint()
            if step == budget:
                names = ", ".join(sorted(set(self._recent))) or "no rule"
                message = f"the search stopped after {budget:,} steps: {names} kept firing"
                warnings.warn(message, BudgetWarning, stacklevel=2)
                return
            if (rule, binding) not in self._tried:
                self._tried.add((rule, binding))
                self._fire(rule, member, binding)

    def _matches(self) -> Iterator[tuple[Rule, RelNode, RelNode]]:
        """In rounds, so that a rule that never ends cannot starve the others."""
        while self._memo.changed:
            for member in self._affected():
                for rule in self._rules[type(member)]:
                    for binding in self._bindings(member, rule.shape):
                        yield rule, member, binding

    def _affected(self) -> list[RelNode]:
        """The members that have changed, and those near enough above for a rule to see it."""
        level, self._memo.changed = self._memo.changed, []
        affected = dict.fromkeys(level)
        for _ in range(self._reach):
            groups = dict.fromkeys(map(self._memo.group_of, level))
            level = [reader for group in groups for reader in group.readers]
            affected.update(dict.fromkeys(level))
        return list(affected)

    def _bindings(self, member: RelNode, shape: Shape) -> Iterator[RelNode]:
        """The plans that have this shape and `member` on top. It recurses on the shape alone."""
        if isinstance(member, shape.kind) and len(member.inputs) >= len(shape.inputs):
            shapes = itertools.chain(shape.inputs, itertools.repeat(_ANY))
            for inputs in itertools.product(*map(self._input_bindings, member.inputs, shapes)):
                yield member.with_inputs(inputs)

    def _input_bindings(self, input: RelNode, shape: Shape) -> list[RelNode]:
        group = self._memo.group_of(input)
        if shape == _ANY:
            return [group.plan]
        if group.is_shared:
            # To rewrite it for one reader would compute it twice.
            return []
        return [plan for member in group.members for plan in self._bindings(member, shape)]

    def _fire(self, rule: Rule, member: RelNode, binding: RelNode) -> None:
        if (result := fired(rule, binding, self._mq)) is not None:
            check_rewrite(rule.name, binding, result)
            # A rule may rename a field or find it NOT NULL, but any member must suit any reader.
            result = construct.convert(result, binding.row_type, settings=VERBATIM)
            if added := self._memo.add(result, member):
                self.origins.update(dict.fromkeys(added, rule))
                self._recent.append(rule.name)


def _height(shape: Shape) -> int:
    return max([1 + _height(input) for input in shape.inputs], default=0)
