"""The physical operators of the DuckDB convention, and which logical ones have one."""

from __future__ import annotations

from planner import nodes
from planner.nodes import RelNode
from planner.tables import ScannableTable
from planner.volcano.conventions import Converter
from relbuilder.engines.execution import FindTable
from rex.interning import node


@node
class DuckDBToEnumerableConverter(Converter):
    """The rows of a query that DuckDB runs."""

    input: RelNode


@node
class EnumerableToDuckDBConverter(Converter):
    """The rows of the Python engine, which DuckDB reads as Arrow."""

    input: RelNode


def _physical(logical: type[RelNode]) -> type[RelNode]:
    name = f"DuckDB{logical.__name__}"
    subclass = type(name, (logical,), {"convention": "DuckDB", "__module__": __name__})
    # Pickle finds a class by its name in its module.
    globals()[name] = subclass
    return subclass


_PHYSICAL: dict[type[RelNode], type[RelNode]] = {
    logical: _physical(logical)
    for logical in (
        nodes.Aggregate,
        nodes.AsofJoin,
        nodes.Calc,
        nodes.Correlate,
        nodes.Exchange,
        nodes.Filter,
        nodes.Intersect,
        nodes.Join,
        nodes.Minus,
        nodes.Project,
        nodes.RepeatUnion,
        nodes.Sample,
        nodes.Sort,
        nodes.TableScan,
        nodes.TableSpool,
        nodes.Uncollect,
        nodes.Union,
        nodes.Values,
    )
}


def supports(rel: RelNode, find_table: FindTable) -> bool:
    """Whether DuckDB gives this one logical operator its meaning, whatever its inputs."""
    from relbuilder.sql_writer import DUCKDB, can_write

    if type(rel) not in _PHYSICAL or not can_write(rel, DUCKDB):
        return False
    if isinstance(rel, nodes.TableScan) and not rel.table.is_transient:
        return isinstance(find_table(rel.table), ScannableTable)
    return True


def physical_class(rel: RelNode) -> type[RelNode]:
    """The class of the same operator, run by DuckDB."""
    return _PHYSICAL[type(rel)]
