"""The walk over a plan, which writes each operator once and makes a CTE of a shared one."""

from __future__ import annotations

import functools
from collections import ChainMap, Counter
from collections.abc import Callable, Sequence

from planner import nodes
from planner.nodes import RelNode
from relbuilder.engines.dependencies import free_variables
from relbuilder.sql_writer import clauses, joins, sets
from relbuilder.sql_writer.dialect import Dialect
from relbuilder.sql_writer.scope import Outside, Scope
from relbuilder.sql_writer.select import Select, safe_names
from rex.nodes import TRUE, VOLATILE, WINDOW
from rex.traversal import postorder

# Gives the SQL for one use of an operator. Each use of a shared one needs an alias of its own.
Use = Callable[[], Select]
_MAX_REPEATED_DEPTH = 4


def write_sql(plan: RelNode, dialect: Dialect, outside: Outside, pretty: bool = False) -> str:
    """A query with the plan's rows and order, and its columns under names that may differ.

    Raises `NotSupportedError` if the dialect cannot give the plan's meaning.
    """
    scope = Scope(dialect, outside)
    select = _Writer(plan, outside).write(scope, plan)
    return scope.text(scope.completed(select.tree(safe_names(plan.row_type.names))), pretty)


class _Writer:
    def __init__(self, plan: RelNode, outside: Outside) -> None:
        self._relation = functools.cache(outside.relation)
        operators = postorder([plan], self._inputs)
        self._uses = Counter([input for rel in operators for input in self._inputs(rel)])
        self._written: ChainMap[RelNode, Use] = ChainMap()

    def write(self, scope: Scope, root: RelNode) -> Select:
        """Writes all under `root` that `scope` has the variables for.

        The rest lies under a Correlate or a RepeatUnion, which writes it in a scope of its own.
        """
        outer = self._written
        self._written = written = outer.new_child()
        for rel in postorder([root], lambda rel: () if rel in outer else self._inputs(rel)):
            if rel not in outer and free_variables(rel) <= scope.known:
                written[rel] = self._use_of(scope, rel)
        self._written = outer
        return written[root]()

    def _inputs(self, rel: RelNode) -> Sequence[RelNode]:
        return () if self._relation(rel) else rel.inputs

    def _use_of(self, scope: Scope, rel: RelNode) -> Use:
        if table := self._relation(rel):
            return functools.partial(scope.read, table, safe_names(rel.row_type.names), True)
        if isinstance(rel, nodes.TableScan):
            names = safe_names(rel.row_type.names)
            return functools.partial(scope.read, scope.working_tables[rel.table], names)
        inputs = rel.inputs[:1] if isinstance(rel, _BINDERS) else rel.inputs
        select = write_operator(scope, rel, [self._written[x]() for x in inputs], self.write)
        if self._uses[rel] < 2:
            return lambda: select
        names = safe_names(rel.row_type.names)
        name = scope.define(select.tree(names), materialized=not _is_plain_scan(rel))
        return functools.partial(scope.read, name, names)


_BINDERS = (nodes.Correlate, nodes.RepeatUnion)


def _is_plain_scan(rel: RelNode) -> bool:
    """Whether it only picks from a table. To keep a copy of that costs more than it saves."""
    if rel.depth > _MAX_REPEATED_DEPTH or rel.flags & (VOLATILE | WINDOW):
        return False
    while isinstance(rel, nodes.Filter | nodes.Project | nodes.Calc):
        rel = rel.input
    return isinstance(rel, nodes.TableScan)


def write_operator(
    scope: Scope,
    rel: RelNode,
    inputs: Sequence[Select],
    write: Callable[[Scope, RelNode], Select],
) -> Select:
    """One operator over its inputs. `write` is for an input that needs a scope of its own."""
    match rel:
        case nodes.Project(input, exprs):
            return clauses.projected(scope, inputs[0], input, exprs)
        case nodes.Filter(input, condition):
            return clauses.filtered(scope, inputs[0], input, condition)
        case nodes.Join():
            return joins.joined(scope, inputs[0], inputs[1], rel)
        case nodes.Aggregate():
            return clauses.aggregated(scope, inputs[0], rel)
        case nodes.Sort():
            return clauses.sorted_and_limited(scope, inputs[0], rel)
        case nodes.Values():
            return clauses.values(scope, rel)
        case nodes.SetOp():
            return sets.combined(scope, inputs, rel)
        case nodes.Calc(input, exprs, _, condition):
            select = inputs[0]
            if condition is not TRUE:
                select = clauses.filtered(scope, select, input, condition)
            return clauses.projected(scope, select, input, exprs)
        case nodes.Correlate():
            return joins.correlated(scope, inputs[0], rel, write)
        case nodes.AsofJoin():
            return joins.asof_joined(scope, inputs[0], inputs[1], rel)
        case nodes.RepeatUnion():
            return sets.repeated(scope, inputs[0], rel, write)
        case nodes.Uncollect():
            return clauses.unnested(scope, inputs[0], rel)
        case nodes.Sample():
            return clauses.sampled(scope, inputs[0], rel)
        case nodes.TableSpool() | nodes.Exchange() if not isinstance(rel, nodes.SortExchange):
            return inputs[0]
    raise scope.dialect.lacks(rel.name)
