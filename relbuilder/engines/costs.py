"""What it costs to run an operator on each engine, and to move rows between them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar

from planner import nodes
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode
from planner.volcano import row_steps
from relbuilder.engines.operators import PYTHON, EngineConverter
from relbuilder.engines.python import nodes as python
from relbuilder.engines.spools import EnumerableSpool


class ValueConversion(RelNode):
    """Never in a plan. It asks for the cost of reading a table that suits the other engine.

    The answer is for all the columns, and the planner takes the share of those that are read.
    """

    convention: ClassVar[str] = ""


class KeptCopy(ValueConversion):
    """Likewise, for a copy of all the columns, which later queries find ready."""


def prefer_named_engine(rel: RelNode, algorithm: type[RelNode], mq: MetadataQuery) -> float:
    """As few operators in Python as there can be; and then as few converters."""
    if issubclass(algorithm, EngineConverter):
        return 1.0
    return 10.0 if issubclass(algorithm, python.Enumerable) else 0.0


# The figures are constants, so a plan never depends on the machine.
#: Writing SQL, having DuckDB plan it, and fetching a first batch.
_DUCKDB_START = 2000.0
#: Turning one value from Arrow into Python, or back.
_PER_VALUE = 0.06
_QUERIES_PER_COPY = 4
#: The rows that Python takes through an operator in the time that DuckDB takes to start.
_TINY = 5000
#: Python takes longer to read so many rows of Arrow than DuckDB takes to start.
_LARGE = 50_000
_NO_MORE_ROWS = (nodes.Filter, nodes.Project, nodes.Sort, nodes.Aggregate, nodes.SetOp)


def microseconds(rel: RelNode, algorithm: type[RelNode], mq: MetadataQuery) -> float:
    """The default cost model: estimated running time, with that of compiling.

    The engine of a table adds what happens on its side.
    """
    if algorithm is ValueConversion:
        return _DUCKDB_START / 8 + _conversion(rel, mq)
    if algorithm is KeptCopy:
        return 3 * _DUCKDB_START + _conversion(rel, mq) / _QUERIES_PER_COPY
    if issubclass(algorithm, EngineConverter):
        ends = algorithm.source, algorithm.target
        start = _DUCKDB_START * (1 if ends[0] == "DuckDB" else 1 / 4 if ends[1] == "DuckDB" else 0)
        return start + (_conversion(rel, mq) if PYTHON in ends else 0)
    if algorithm is EnumerableSpool:
        return _DUCKDB_START / 4
    if algorithm.convention == "DuckDB":
        return _to_compile_in_duckdb(rel) + 0.002 * row_steps(rel, algorithm, mq)
    if algorithm is python.Skipped or not issubclass(algorithm, python.Enumerable):
        return 0.0
    return 50 + 0.04 * _python_steps(rel, algorithm, mq)


def is_tiny(operators: Sequence[RelNode], mq: MetadataQuery) -> bool:
    """Whether Python would finish before DuckDB had started, even if every join kept every pair.

    Then nothing is worth estimating.
    """
    most: dict[RelNode, float] = {}
    for rel in operators:
        if isinstance(rel, (nodes.TableScan, nodes.Values)):
            most[rel] = mq.row_count(rel)
        elif isinstance(rel, _NO_MORE_ROWS):
            most[rel] = sum(map(most.__getitem__, rel.inputs))
        elif isinstance(rel, nodes.Join):
            most[rel] = (most[rel.left] + 1) * (most[rel.right] + 1)
        else:
            return False
        if most[rel] > _TINY:
            return False
    return sum(most.values()) < _TINY


def is_large(scans: Iterable[RelNode], mq: MetadataQuery) -> bool:
    """Of tables that suit DuckDB: whether it is the quicker, whatever is done with their rows."""
    return sum(map(mq.row_count, scans)) > _LARGE


def _conversion(rel: RelNode, mq: MetadataQuery) -> float:
    return _PER_VALUE * mq.row_count(rel) * max(rel.width, 1)


def _to_compile_in_duckdb(rel: RelNode) -> float:
    match rel:
        case nodes.Values(_, rows):
            # Constants travel as SQL text.
            return 200 + 20 * len(rows) * rel.width
        case nodes.TableScan():
            return 700
        case nodes.RepeatUnion():
            return 200 + _DUCKDB_START
    return 200


def _python_steps(rel: RelNode, algorithm: type[RelNode], mq: MetadataQuery) -> float:
    if algorithm is python.EnumerableLimit:
        return mq.row_count(rel)
    steps = row_steps(rel, algorithm, mq)
    # A merge saves memory, and hardly any time.
    return steps * 0.99 if algorithm is python.EnumerableMergeJoin else steps
