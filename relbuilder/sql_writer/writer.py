"""The walk over a plan, which writes each operator once and makes a CTE of a shared one."""

from __future__ import annotations

import functools
from collections import ChainMap, Counter
from collections.abc import Callable, Sequence

from planner import nodes
from planner.correlation import free_accesses, owner
from planner.metadata.facts import fact
from planner.nodes import RelNode
from planner.tables import TableDescription
from relbuilder.sql_writer import clauses, joins, patterns, sets, sources
from relbuilder.sql_writer.dialect import Dialect
from relbuilder.sql_writer.names import Names
from relbuilder.sql_writer.scope import Outside, Scope
from relbuilder.sql_writer.select import Select
from rex.calls import and_
from rex.nodes import RECURSIVE, SUB_QUERY, TRUE, VOLATILE, WINDOW, RexInputRef
from rex.traversal import postorder

# Gives the SQL for one use of an operator. Each use of a shared one needs an alias of its own.
Use = Callable[[], Select]
_MAX_REPEATED_DEPTH = 4
_MAX_REPEATED_WIDTH = 500
_MAX_REPEATED_SCANS = 4


def write_sql(plan: RelNode, dialect: Dialect, outside: Outside) -> str:
    """A query with the plan's rows and order, and its columns under names that may differ.

    Raises `NotSupportedError` if the dialect cannot give the plan's meaning.
    """
    scope = Scope(dialect, outside, Names(dialect), Writer(outside).write)
    return scope.completed(scope.text(scope.write(plan), scope.names.inner(plan.row_type.names)))


def _parts_of(rel: RelNode) -> Sequence[RelNode]:
    """Its inputs, and the plans of its sub-queries."""
    return [*rel.inputs, *rel.sub_plans()]


class Writer:
    def __init__(self, outside: Outside) -> None:
        self._relation = functools.cache(outside.relation)
        self._written: ChainMap[RelNode, Use] = ChainMap()

    def write(self, scope: Scope, root: RelNode) -> Select:
        """Writes all under `root` that `scope` has the variables for.

        The rest lies under what binds a variable, which writes it in a scope of its own.
        """
        outer = self._written
        self._written = written = outer.new_child()
        operators = postorder([root], lambda rel: () if rel in outer else self._parts(rel))
        operators = [rel for rel in operators if rel not in outer]
        uses = Counter([part for rel in operators for part in self._parts(rel)])
        for rel in reversed(operators):
            if uses[rel] > 1 and _is_written_anew(scope, rel, uses[rel]):
                uses.update(rel.inputs)
        for rel in operators:
            if _can_see(scope, rel):
                written[rel] = self._use_of(scope, rel, uses[rel])
        self._written = outer
        if root not in written:
            raise scope.dialect.lacks("a plan that reads a variable of some other plan")
        return written[root]()

    def _parts(self, rel: RelNode) -> Sequence[RelNode]:
        return () if self._relation(rel) else _parts_of(rel)

    def _use_of(self, scope: Scope, rel: RelNode, uses: int) -> Use:
        def reader(table: str, renames: bool = False) -> Use:
            names = scope.names.inner(rel.row_type.names)
            return functools.partial(scope.read, table, names, table, renames)

        table = self._relation(rel)
        if isinstance(rel, nodes.TableScan) and not table:
            return reader(scope.working_tables[rel.table])
        if table and not scope.outside.has_table_names:
            is_scan, names = isinstance(rel, nodes.TableScan), rel.row_type.names
            given = names if is_scan else scope.names.inner(names)
            return functools.partial(scope.read, table, given, None, not is_scan)
        if isinstance(rel, nodes.TableScan) and table and scope.dialect.for_people:
            return functools.partial(scope.read, table, rel.row_type.names, rel.table.name[-1])
        if table:
            return reader(table, renames=True)
        inputs = rel.inputs[:1] if isinstance(rel, _BINDERS) else rel.inputs
        readers = [self._written[input] for input in inputs]
        if uses > 1 and _is_written_anew(scope, rel, uses):
            return lambda: write_operator(scope, rel, [read() for read in readers])
        select = write_operator(scope, rel, [read() for read in readers])
        if uses < 2 or (scope.dialect.for_people and _is_one_plain_row(rel, select)):
            return lambda: select
        query = scope.text(select, scope.names.inner(rel.row_type.names))
        return reader(scope.define(query, materialized=not _is_plain_scan(rel)))


_BINDERS = (nodes.Correlate, nodes.RepeatUnion)


def _can_see(scope: Scope, rel: RelNode) -> bool:
    if rel.flags & RECURSIVE and not _working_tables(rel) <= scope.working_tables.keys():
        return False
    return all(owner(access) in scope.variables for access in free_accesses(rel))


@fact
def _working_tables(rel: RelNode) -> frozenset[TableDescription]:
    """Those that a plan reads and does not fill."""
    if isinstance(rel, nodes.TableScan) and rel.table.is_transient:
        return frozenset([rel.table])
    read = frozenset[TableDescription]().union(*map(_working_tables, _parts_of(rel)))
    if isinstance(rel, nodes.RepeatUnion) and isinstance(rel.seed, nodes.TableSpool):
        return read - {rel.seed.table} | _working_tables(rel.seed)
    return read


def _is_written_anew(scope: Scope, rel: RelNode, uses: int) -> bool:
    """In a CTE, these would be out of reach of the filters and joins that leave few rows."""
    if not scope.dialect.for_people:
        picks = isinstance(rel, nodes.Project) and all(type(x) is RexInputRef for x in rel.exprs)
        return picks and isinstance(rel.inputs[0], nodes.TableScan) and uses <= _MAX_REPEATED_SCANS
    if not isinstance(rel, nodes.Join):
        return False
    is_small = rel.width <= _MAX_REPEATED_WIDTH and all(input.width for input in rel.inputs)
    return rel.kind == "inner" and rel.condition is TRUE and is_small


def _is_one_plain_row(rel: RelNode, select: Select) -> bool:
    return select.source is None and not rel.flags & (VOLATILE | SUB_QUERY)


def _is_plain_scan(rel: RelNode) -> bool:
    """Whether it only picks from a table. To keep a copy of that costs more than it saves."""
    if rel.depth > _MAX_REPEATED_DEPTH or rel.flags & (VOLATILE | WINDOW):
        return False
    while isinstance(rel, nodes.Filter | nodes.Project | nodes.Calc):
        rel = rel.input
    return isinstance(rel, nodes.TableScan)


def write_operator(scope: Scope, rel: RelNode, inputs: Sequence[Select]) -> Select:
    """One operator over its inputs."""
    rel = scope.dialect.operator(rel)
    match rel:
        case nodes.Project(_, exprs):
            return clauses.projected(scope, inputs[0], rel.input, exprs, rel)
        case nodes.Filter(_, condition):
            select = inputs[0]
            for part in scope.dialect.implied(rel) + clauses.in_turn(scope, select, condition):
                select = clauses.filtered(scope, select, rel.replace(condition=part))
            return select
        case nodes.Join():
            if implied := scope.dialect.implied(rel):
                rel = rel.replace(condition=and_([*implied, rel.condition]))
            return joins.joined(scope, inputs[0], inputs[1], rel)
        case nodes.Aggregate():
            return clauses.aggregated(scope, inputs[0], rel)
        case nodes.Sort():
            return clauses.sorted_and_limited(scope, inputs[0], rel)
        case nodes.Values():
            return sources.values(scope, rel)
        case nodes.SetOp():
            return sets.combined(scope, inputs, rel)
        case nodes.Calc(input, exprs, _, condition):
            if condition is not TRUE:
                inputs = [write_operator(scope, nodes.Filter(input, condition), inputs)]
            return clauses.projected(scope, inputs[0], input, exprs)
        case nodes.Window():
            return clauses.projected(scope, inputs[0], rel.input, rel.as_project().exprs)
        case nodes.Correlate():
            return joins.correlated(scope, inputs[0], rel)
        case nodes.AsofJoin():
            return joins.asof_joined(scope, inputs[0], inputs[1], rel)
        case nodes.RepeatUnion():
            return sets.repeated(scope, inputs[0], rel)
        case nodes.Uncollect():
            return sources.unnested(scope, inputs[0], rel)
        case nodes.TableFunctionScan() if scope.dialect.is_ours:
            return patterns.called(scope, inputs, rel)
        case nodes.Match() if scope.dialect.is_ours:
            return patterns.matched(scope, inputs[0], rel)
        case nodes.Snapshot() if scope.dialect.is_ours:
            return patterns.snapshot(scope, inputs[0], rel)
        case nodes.Sample():
            return sources.sampled(scope, inputs[0], rel)
        case nodes.TableSpool() | nodes.Exchange() if not isinstance(rel, nodes.SortExchange):
            return inputs[0]
        case _ if scope.dialect.for_people and rel.name.endswith("Converter"):
            return inputs[0]
    raise scope.dialect.lacks(rel.name)
