"""The physical operators of the Python engine, under Calcite's names."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import ClassVar

from planner import nodes
from planner.nodes.base import Terms
from planner.nodes.core import list_text
from planner.tables import Row, TableDescription
from rex.interning import node
from rex.types import RelDataType


class Enumerable(nodes.RelNode):
    """An operator that runs as generated Python."""

    convention: ClassVar[str] = "Enumerable"


class PythonOperator(Enumerable):
    """The base for an operator of your own, which is logical and physical at once.

    Declare it with `@node`, and give it a method `rows`. That takes an iterator of tuples for
    each input, and yields rows. Unless you override `derive_row_type`, they are of the first
    input's type. The optimizer moves nothing through it.
    """

    convention: ClassVar[str] = ""
    rows: ClassVar[Callable[..., Iterable[Row]]]


@node
class CustomScan(PythonOperator):
    """The base for a `TranslatableTable`'s own node.

    Declare it with `@node`, with fields for what the table's rules push into it. Its method
    `rows` takes the table. By then the parameters in its expressions have become literals.
    Unless you override `derive_row_type`, its rows are the table's.
    """

    table: TableDescription

    def derive_row_type(self) -> RelDataType:
        return self.table.row_type

    def as_logical(self) -> nodes.RelNode | None:
        """Standard operators with its rows, for other forms. Override it if you add fields."""
        return nodes.TableScan(self.table) if len(self.field_values()) == 1 else None

    def terms(self) -> Terms:
        own = super().terms()
        return [(name, list_text(x) if isinstance(x, tuple) else x) for name, x in own]


class Skipped(Enumerable):
    """Never in a plan: it stands for an operator with nothing to do, such as a needless sort."""


class EnumerableTableScan(Enumerable, nodes.TableScan):
    """Asks a `ProjectableTable` for only the fields that are read."""


class EnumerableValues(Enumerable, nodes.Values):
    """Constant rows."""


class EnumerableCalc(Enumerable, nodes.Calc):
    """Streams, unless it has window calls, which wait for all the rows."""


class EnumerableHashJoin(Enumerable, nodes.Join):
    """Files the right rows by key, and streams the left ones past them."""


class EnumerableMergeJoin(Enumerable, nodes.Join):
    """Both inputs come in key order, so it holds only the right rows of one key."""


class EnumerableNestedLoopJoin(Enumerable, nodes.Join):
    """Holds the right rows, and tries each of them with each left row."""


class EnumerableAsofJoin(Enumerable, nodes.AsofJoin):
    """Sorts the right rows of each key, and finds the nearest by bisection."""


class EnumerableCorrelate(Enumerable, nodes.Correlate):
    """What on the right does not depend on the left row is computed once."""


class EnumerableAggregate(Enumerable, nodes.Aggregate):
    """Hashes, in one pass for all grouping sets."""


class EnumerableSort(Enumerable, nodes.Sort):
    """A Sort with keys and no `fetch`. Ties keep their order."""


class EnumerableLimit(Enumerable, nodes.Sort):
    """A Sort with no keys. It stops its input as soon as it has enough."""


class EnumerableLimitSort(Enumerable, nodes.Sort):
    """A Sort with keys and a `fetch`. It holds little more than the rows that it will give."""


class EnumerableUnion(Enumerable, nodes.Union):
    """Streams its inputs, one after another."""


class EnumerableIntersect(Enumerable, nodes.Intersect):
    """Counts the rows of the other inputs, and streams the first."""


class EnumerableMinus(Enumerable, nodes.Minus):
    """Counts the rows of the other inputs, and streams the first."""


class EnumerableRepeatUnion(Enumerable, nodes.RepeatUnion):
    """Streams, so a LIMIT above ends a recursion that has no end of its own."""


class EnumerableTableSpool(Enumerable, nodes.TableSpool):
    """Names the working table, which the recursion above it fills."""


class EnumerableUncollect(Enumerable, nodes.Uncollect):
    """Streams."""


class EnumerableSample(Enumerable, nodes.Sample):
    """Draws for each row, in either mode."""


class EnumerableTableFunctionScan(Enumerable, nodes.TableFunctionScan):
    """Streams the rows that its call gives."""


class EnumerableMatch(Enumerable, nodes.Match):
    """Sorts each partition, and searches it by backtracking."""


class EnumerableCombine(Enumerable, nodes.Combine):
    """One row, with the rows of each query in an array."""
