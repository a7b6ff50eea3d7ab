"""A plan as SQL statements, with gaps for what is known only when it runs."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping, Sequence

from planner import nodes
from planner.nodes import RelNode
from planner.volcano import Converter
from relbuilder.engines.dependencies import free_variables
from relbuilder.engines.gaps import WithGaps, filled
from relbuilder.engines.operators import own_inputs
from relbuilder.sql_writer import DUCKDB, write_sql
from rex.nodes import WINDOW
from rex.traversal import postorder

# DuckDB plans by recursion, and in more than linear time. A deeper plan is cut into statements.
_MAX_DEPTH = 48
# More constants than this are read sooner from Arrow than from SQL.
_MAX_CELLS = 300


class Script(WithGaps[RelNode]):
    """`steps` fill temporary tables, and then `query` gives the rows."""

    def __init__(self, plan: RelNode) -> None:
        super().__init__(DUCKDB)
        operators = postorder([plan], own_inputs)
        self.row_type = plan.row_type
        self.converters = [x for x in operators if isinstance(x, Converter)]
        #: Whether DuckDB is sure to read its one input once, so that it may be a stream.
        self.is_pipeline = all(map(_reads_once, operators))
        self.steps: list[str] = []
        self._tables: dict[RelNode, str] = {}
        for rel, spent in _stages(operators).items():
            name = f"stage{len(self.steps)}"
            drops = "".join(f"; DROP TABLE {self._tables[old]}" for old in spent)
            sql = f"CREATE TEMPORARY TABLE {name} AS {write_sql(rel, DUCKDB, self)}{drops}"
            self.steps.append(sql)
            self._tables[rel] = name
        self.query = write_sql(plan, DUCKDB, self)

    def readable(self) -> str:
        """The statements, with a name for each input and `?` for each parameter."""
        fillings = [
            ".".join(gap.table.name)
            if isinstance(gap, nodes.TableScan)
            else f"input{number}"
            if isinstance(gap, RelNode)
            else "?"
            for number, gap in enumerate(self.gaps)
        ]
        return filled(";\n".join([*self.steps, self.query]), fillings.__getitem__)

    def relation(self, rel: RelNode) -> str | None:
        if rel not in self._tables and (
            isinstance(rel, Converter)
            or (isinstance(rel, nodes.TableScan) and not rel.table.is_transient)
            or (isinstance(rel, nodes.Values) and len(rel.rows) * max(rel.width, 1) > _MAX_CELLS)
        ):
            self._tables[rel] = self.gap(rel)
        return self._tables.get(rel)


#: Planning writes the script to learn whether it can, and preparing then finds it here.
script_of = functools.lru_cache(maxsize=1)(Script)


def _reads_once(rel: RelNode) -> bool:
    """DuckDB may rewrite windows, grouping sets and DISTINCT calls to read an input twice."""
    if isinstance(rel, nodes.Aggregate):
        return not rel.sets and not any(call.distinct for call in rel.calls)
    return len(rel.inputs) < 2 and not any(expr.flags & WINDOW for expr in rel.expressions)


def _stages(operators: Sequence[RelNode]) -> Mapping[RelNode, Sequence[RelNode]]:
    """The operators to compute into tables, each with the stages that it is the last to read."""
    if operators[-1].depth <= _MAX_DEPTH:
        return {}
    uses = Counter([input for rel in operators for input in own_inputs(rel)])
    depths: dict[RelNode, int] = {}
    staged: dict[RelNode, list[RelNode]] = {}
    for rel in operators[:-1]:
        inputs = own_inputs(rel)
        depths[rel] = 1 + max((depths[input] for input in inputs), default=0)
        # A CTE is shared only within its statement.
        is_due = depths[rel] >= _MAX_DEPTH or (uses[rel] > 1 and inputs)
        if is_due and not free_variables(rel) and not isinstance(rel, nodes.TableSpool):
            staged[rel], depths[rel] = [], 1
    last_readers = {
        part: stage
        for stage in (*staged, operators[-1])
        for part in postorder(stage.inputs, lambda x: () if x in staged else own_inputs(x))
        if part in staged
    }
    for part, reader in last_readers.items():
        staged.get(reader, []).append(part)
    return staged
