"""Choosing the engine that runs each operator.

Dynamic programming finds, from the leaves up, the least cost of having each operator's rows in
each engine. The choices are then read off from the root down.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from planner import nodes
from planner.nodes import RelNode
from relbuilder.engines.costs import DUCKDB, PYTHON, Costs
from relbuilder.engines.dependencies import free_variables
from rex.nodes import VOLATILE

_ENGINES = (PYTHON, DUCKDB)
# A fragment is a connected part of the plan that one engine runs. It computes its shared
# operators once, but shares nothing with other fragments; and it calls those below it.
_MAX_RUNS = 4
_MAX_NESTED_FRAGMENTS = 12

Placement = Mapping[RelNode, str]


def place(
    operators: Sequence[RelNode], duckdb_supports: Callable[[RelNode], bool], costs: Costs
) -> Placement:
    """The engine for each of a plan's operators, which are listed inputs first."""
    only_python = {rel for rel in operators if not duckdb_supports(rel)}
    while True:
        placement = _cheapest(operators, only_python, costs)
        unsound = _unsound(operators, placement)
        if not unsound:
            return placement
        # With all that lies above it in Python, an operator has one reader and runs once.
        for rel in operators:
            if not unsound.isdisjoint(rel.inputs):
                unsound.add(rel)
                only_python.add(rel)


def _cheapest(operators: Sequence[RelNode], only_python: set[RelNode], costs: Costs) -> Placement:
    uses = Counter([input for rel in operators for input in rel.inputs])
    in_order: set[RelNode] = set()
    totals: dict[RelNode, dict[str, float]] = {}

    def handing(rel: RelNode, engine: str, to: str, reader: RelNode | None) -> float:
        if engine == to:
            return 0.0
        loses_order = to == DUCKDB and reader in in_order and _passes_order(reader)
        is_tied = isinstance(rel, nodes.TableSpool) or free_variables(rel)
        return math.inf if loses_order or (is_tied and reader) else costs.transfer(rel, to)

    for rel in operators:
        if _gives_order(rel) or (_passes_order(rel) and rel.inputs[0] in in_order):
            in_order.add(rel)
        totals[rel] = dict.fromkeys(_ENGINES, math.inf)
        for engine in (PYTHON,) if rel in only_python else _ENGINES:
            totals[rel][engine] = costs.operator(rel, engine) + sum(
                min(totals[x][own] + handing(x, own, engine, rel) for own in _ENGINES) / uses[x]
                for x in rel.inputs
            )

    placement: dict[RelNode, str] = {}
    readers: dict[RelNode, list[tuple[str, RelNode | None]]] = defaultdict(list)
    readers[operators[-1]].append((PYTHON, None))
    for rel in reversed(operators):
        delivered = {
            engine: total + max(handing(rel, engine, *reader) for reader in readers[rel])
            for engine, total in totals[rel].items()
        }
        placement[rel] = min(_ENGINES, key=delivered.__getitem__)
        for input in rel.inputs:
            readers[input].append((placement[rel], rel))
    return placement


def _gives_order(rel: RelNode) -> bool:
    """A recursion counts too: it may have no end, and only a LIMIT in its engine can stop it."""
    if isinstance(rel, nodes.Sort | nodes.SortExchange):
        return bool(rel.order)
    return isinstance(rel, nodes.RepeatUnion)


def _passes_order(rel: RelNode | None) -> bool:
    is_limit = isinstance(rel, nodes.Sort) and not rel.order
    return is_limit or isinstance(rel, nodes.Project | nodes.Filter | nodes.Calc)


def _unsound(operators: Sequence[RelNode], placement: Placement) -> set[RelNode]:
    """The operators that would run too often, too deep down, or apart from their variables."""
    # Each operator's runs, told apart by the fragments through which they are reached.
    paths: dict[RelNode, set[tuple[RelNode, ...]]] = defaultdict(set, {operators[-1]: {()}})
    unsound: set[RelNode] = set()
    for rel in reversed(operators):
        own = paths.pop(rel, set())
        allowed = 1 if rel.flags & VOLATILE else _MAX_RUNS if rel.inputs else math.inf
        is_deep = any(len(path) > _MAX_NESTED_FRAGMENTS for path in own)
        if is_deep or len(own) > allowed:
            unsound.add(rel)
            own = {()}
        for input in rel.inputs:
            if placement[input] == placement[rel]:
                paths[input] |= own
            else:
                paths[input] |= {(*path, input) for path in own}
                if free_variables(input) or isinstance(input, nodes.TableSpool):
                    unsound.add(input)
    return unsound
