"""How each operator of a physical plan is used: which fields, how often, and how deep down."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from planner import nodes
from planner.nodes import RelNode
from planner.nodes.joins import keeps_right
from planner.tables import TableDescription
from relbuilder.engines.python.nodes import Enumerable
from rex.fields import field_set, fields_used, first_fields, ordinals
from rex.nodes import CORRELATED, RECURSIVE, RexCorrelVariable, RexNode
from rex.traversal import postorder

# Generators that pull from each other use Python's stack, a few frames for each operator.
_MAX_HEIGHT = 64

#: The names, in generated code, of correlation variables and working tables.
Variables = frozenset[str]
_NONE: Variables = frozenset()


def variables_in(exprs: Iterable[RexNode]) -> Variables:
    parts = (part for expr in exprs for part in expr.walk(CORRELATED))
    return frozenset(f"cor{part.id}" for part in parts if isinstance(part, RexCorrelVariable))


def own_inputs(rel: RelNode) -> Sequence[RelNode]:
    """What lies under another engine's operator is that engine's concern."""
    return rel.inputs if isinstance(rel, Enumerable) else ()


class Usage:
    """What must be known of the whole plan before code is written for any part."""

    def __init__(self, plan: RelNode) -> None:
        self.operators = postorder([plan], own_inputs)
        #: The fields of each operator that something reads.
        self.needed = dict.fromkeys(self.operators, 0) | {plan: first_fields(plan.width)}
        #: The variables that each sub-plan reads and does not bind.
        self.free = dict.fromkeys(self.operators, _NONE)
        #: Sub-plans whose rows are kept: they are shared, or stay the same while a loop repeats.
        self.kept: set[RelNode] = set()
        #: Sub-plans that are run ahead of time, because they lie too deep to be pulled from.
        self.deep: dict[RelNode, None] = {}
        self._working_tables: dict[tuple[str, ...], str] = {}
        for rel in reversed(self.operators):
            for input, read in zip(own_inputs(rel), _reads(rel, self.needed[rel]), strict=False):
                self.needed[input] |= read
        if plan.flags & (CORRELATED | RECURSIVE):
            self._find_free_variables()
        uses = Counter([input for rel in self.operators for input in own_inputs(rel)])
        self.kept.update([rel for rel, count in uses.items() if count > 1])
        if plan.depth > _MAX_HEIGHT:
            self._find_deep_parts()

    def working_table(self, table: TableDescription) -> str:
        return self._working_tables.setdefault(table.name, f"work{len(self._working_tables)}")

    def bound_by(self, rel: RelNode) -> Variables:
        """The variable that an operator sets for its last input, if there is one."""
        match rel:
            case nodes.Correlate(variable=variable):
                return frozenset([f"cor{variable}"])
            case nodes.RepeatUnion(nodes.TableSpool(_, table)):
                return frozenset([self.working_table(table)])
        return _NONE

    def _find_free_variables(self) -> None:
        for rel in self.operators:
            inputs, bound = own_inputs(rel), self.bound_by(rel)
            free = variables_in(rel.expressions)
            if isinstance(rel, nodes.TableScan) and rel.table.is_transient:
                free = frozenset([self.working_table(rel.table)])
            if inputs:
                free = free.union(self.free[inputs[-1]] - bound, *map(self.free.get, inputs[:-1]))  # type: ignore[arg-type]
                self.kept.update(x for x in inputs[:-1] if self.free[x] != free)
                if self.free[inputs[-1]] != free | bound:
                    self.kept.add(inputs[-1])
            self.free[rel] = free

    def _find_deep_parts(self) -> None:
        heights: dict[RelNode, int] = {}
        for rel in self.operators:
            is_fused = isinstance(rel, nodes.Calc) and rel not in self.kept
            height = max([heights[input] for input in own_inputs(rel)], default=0) + (not is_fused)
            if height > _MAX_HEIGHT:
                self.deep[rel], height = None, 0
            heights[rel] = height
        self.kept.update(self.deep)


def _reads(rel: RelNode, needed: int) -> list[int]:
    """The fields of each input that it takes to give the `needed` ones."""
    match rel:
        case nodes.Calc(_, exprs, _, condition):
            return [fields_used([exprs[field] for field in ordinals(needed)]) | condition.refs]
        case nodes.Join() | nodes.AsofJoin() | nodes.Correlate():
            left = first_fields(rel.left.width)
            read = (needed if keeps_right(rel.kind) else needed & left) | fields_used(
                rel.expressions
            )
            if isinstance(rel, nodes.Correlate):
                read |= field_set(rel.required)
            return [read & left, read >> rel.left.width]
        case nodes.Aggregate(_, keys, calls):
            return [field_set(keys) | fields_used(calls[i] for i in ordinals(needed >> len(keys)))]
        case nodes.Sort(_, order):
            return [needed | field_set(key.index for key in order)]
        case nodes.Sample() | nodes.TableSpool() | nodes.Union(all=True):
            return [needed] * len(rel.inputs)
    return [first_fields(input.width) for input in rel.inputs]
