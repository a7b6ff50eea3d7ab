"""What it costs to run an operator on each engine, and to move rows between them."""

from __future__ import annotations

from typing import ClassVar

from planner import nodes
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode
from planner.volcano import row_steps
from relbuilder.engines.duckdb import DuckDBToEnumerableConverter, EnumerableToDuckDBConverter
from relbuilder.engines.python import nodes as python


class ValueConversion(RelNode):
    """Never in a plan. It asks for the cost of reading a table that suits the other engine.

    The answer is for all the columns, and the planner takes the share of those that are read.
    """

    convention: ClassVar[str] = ""


def prefer_duckdb(rel: RelNode, algorithm: type[RelNode], mq: MetadataQuery) -> float:
    """As few operators in Python as there can be; and then as few converters."""
    if algorithm in (DuckDBToEnumerableConverter, EnumerableToDuckDBConverter):
        return 1.0
    return 10.0 if issubclass(algorithm, python.Enumerable) else 0.0


# The figures are constants, so a plan never depends on the machine.
#: Writing SQL, having DuckDB plan it, and fetching a first batch.
_DUCKDB_START = 2000.0
#: Turning one value from Arrow into Python, or back.
_PER_VALUE = 0.15
_TO_START: dict[type[RelNode], float] = {
    DuckDBToEnumerableConverter: _DUCKDB_START,
    EnumerableToDuckDBConverter: _DUCKDB_START / 4,
    ValueConversion: _DUCKDB_START / 2,
}


def microseconds(rel: RelNode, algorithm: type[RelNode], mq: MetadataQuery) -> float:
    """The default cost model: estimated running time, with that of compiling."""
    if algorithm in _TO_START:
        return _TO_START[algorithm] + _PER_VALUE * mq.row_count(rel) * max(rel.width, 1)
    if algorithm.convention == "DuckDB":
        return _to_compile_in_duckdb(rel) + 0.002 * row_steps(rel, algorithm, mq)
    return 0.0 if algorithm is python.Skipped else 50 + 0.06 * _python_steps(rel, algorithm, mq)


def _to_compile_in_duckdb(rel: RelNode) -> float:
    match rel:
        case nodes.Values(_, rows):
            # Constants travel as SQL text.
            return 200 + 20 * len(rows) * rel.width
        case nodes.RepeatUnion():
            return 200 + _DUCKDB_START
    return 200


def _python_steps(rel: RelNode, algorithm: type[RelNode], mq: MetadataQuery) -> float:
    if algorithm is python.EnumerableLimit:
        return mq.row_count(rel)
    steps = row_steps(rel, algorithm, mq)
    # A merge saves memory, and hardly any time.
    return steps * 0.99 if algorithm is python.EnumerableMergeJoin else steps
