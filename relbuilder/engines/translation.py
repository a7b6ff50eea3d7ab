"""Scans that their tables take over: by a node of their own, or by taking filters and columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from planner import construct
from planner.comparisons import Comparison, plain_terms
from planner.hep import HepPlanner
from planner.matching import Rule, rule
from planner.metadata.columns import table_column, table_rows
from planner.metadata.query import MetadataQuery, estimate_rows
from planner.metadata.selectivity import selectivity
from planner.nodes import Filter, Project, RelNode, TableScan
from planner.nodes.base import Terms
from planner.nodes.core import list_text
from planner.passes.trimming import trim_fields
from planner.tables import FilterableTable, Row, Table, TableDescription, TranslatableTable
from planner.tracing import Step, check_rewrite
from relbuilder.adapters.columnar import only_fields
from relbuilder.engines.python.nodes import CustomScan
from rex.calls import and_
from rex.fields import fields_used, ordinals, positions, remap
from rex.interning import node
from rex.nodes import CORRELATED, FALLIBLE, VOLATILE, RexNode
from rex.types import RelDataType


@node
class BindableTableScan(CustomScan):
    """Some fields of those rows of a `FilterableTable` that pass the filters that it took."""

    filters: tuple[RexNode, ...]
    projects: tuple[int, ...]

    def derive_row_type(self) -> RelDataType:
        return only_fields(self.table.row_type, self.projects)

    def as_logical(self) -> RelNode:
        kept = construct.filter(TableScan(self.table), self.filters)
        return construct.select(kept, self.projects)

    def terms(self) -> Terms:
        yield "table", self.table
        if self.filters:
            yield "filters", list_text(self.filters)
        if self.row_type is not self.table.row_type:
            yield "projects", list_text(self.projects)

    def rows(self, table: FilterableTable) -> Iterable[Row]:
        # A parameter that is NULL equals nothing, and no table should have to know that.
        if any(x and x.is_never_true for x in map(Comparison.of, self.filters)):
            return ()
        return table.scan_where(self.filters, self.projects)


@estimate_rows.register
def _custom_rows(rel: CustomScan, mq: MetadataQuery) -> float:
    statistics = mq.statistics(rel.table)
    taken = and_(rel.filters if isinstance(rel, BindableTableScan) else ())
    share = selectivity(taken, lambda field: table_column(rel.table, field, statistics))
    return table_rows(statistics) * share


@rule(Project, BindableTableScan)
def project_table_scan(rel: Project) -> RelNode | None:
    """The table is asked for only the fields that are read."""
    scan = rel.input
    assert isinstance(scan, BindableTableScan)
    return narrowed(rel, scan.projects, lambda read: scan.replace(projects=read), force=True)


def narrowed(
    rel: Project,
    fields: Sequence[int],
    scan_of: Callable[[tuple[int, ...]], RelNode],
    force: bool = False,
) -> RelNode | None:
    """A Project of a scan of `fields`, over a scan of only those that it reads."""
    used = ordinals(fields_used(rel.exprs))
    if len(used) == len(fields):
        return None
    exprs = [remap(expr, positions(used)) for expr in rel.exprs]
    scan = scan_of(tuple([fields[i] for i in used]))
    return construct.project(scan, exprs, rel.names, force=force)


def _filter_rule(tables: Mapping[TableDescription, FilterableTable]) -> Rule:
    @rule(Filter, BindableTableScan)
    def filter_table_scan(rel: Filter) -> RelNode | None:
        """The table is offered each condition, and the filter keeps those that it declines."""
        scan, taken, kept = rel.input, list[RexNode](), list[RexNode]()
        assert isinstance(scan, BindableTableScan)
        for term in plain_terms(rel.condition):
            # A condition that may fail stays behind those that could be guarding it.
            stays = term.flags & (VOLATILE | CORRELATED | (FALLIBLE if kept else 0))
            offered = remap(term, scan.projects)
            if not stays and tables[scan.table].takes(offered):
                taken.append(offered)
            else:
                kept.append(term)
        if not taken:
            return None
        return construct.filter(scan.replace(filters=(*scan.filters, *taken)), kept)

    return filter_table_scan


def _reads_custom_scan(rel: RelNode) -> bool:
    """A rule can take over only a Project that lies directly on its scan."""
    return any(isinstance(input, CustomScan) for input in rel.inputs)


def translated(
    plan: RelNode, tables: Mapping[TableScan, Table], mq: MetadataQuery, steps: list[Step] | None
) -> RelNode:
    """The plan with those tables' own nodes, once their rules have run."""
    nodes: dict[RelNode, RelNode] = {}
    rules: list[Rule] = []
    filterable: dict[TableDescription, FilterableTable] = {}
    for scan, table in tables.items():
        if isinstance(table, TranslatableTable):
            nodes[scan] = table.to_rel(scan.table)
            check_rewrite(f"{type(table).__name__}.to_rel", scan, nodes[scan])
            rules += table.rules
        elif isinstance(table, FilterableTable):
            nodes[scan] = BindableTableScan(scan.table, (), tuple(range(scan.width)))
            filterable[scan.table] = table
    if not nodes:
        return plan
    if filterable:
        rules += [_filter_rule(filterable), project_table_scan]
    original, plan = plan, plan.transform(lambda rel: nodes.get(rel, rel))
    if steps is not None:
        steps.append(Step("translate_tables", original, plan))
    planner = HepPlanner(list(dict.fromkeys(rules)), check=True)
    plan = planner.optimize(plan, mq, steps)
    if (narrowed := trim_fields(plan, _reads_custom_scan)) is not plan:
        if steps is not None:
            steps.append(Step("trim_fields", plan, narrowed))
        plan = planner.optimize(narrowed, mq, steps)
    return construct.convert(plan, original.row_type)
