"""What the planner knows of tables. A plan holds a `TableDescription`, never a `Table`."""

from __future__ import annotations

import abc
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from rex.interning import Node, node
from rex.types import RelDataType

if TYPE_CHECKING:
    from planner.matching import Rule
    from planner.nodes import RelNode
    from rex.nodes import RexNode

Row = Sequence[Any]


@node
class TableDescription(Node):
    """A table as a plan sees it. The connection that runs the plan finds the table by name."""

    name: tuple[str, ...]
    row_type: RelDataType
    #: Sets of fields on which no two rows agree, with NULL counting as a value.
    keys: tuple[tuple[int, ...], ...] = ()
    #: The working table of the enclosing RepeatUnion of this name.
    is_transient: bool = False

    def __repr__(self) -> str:
        return f"[{', '.join(self.name)}]"


@attrs.frozen
class ColumnStatistics:
    """Estimates for one column. None where nothing is known."""

    distinct: float | None = None
    null_fraction: float | None = None
    low: Any = None
    high: Any = None


@attrs.frozen
class Statistics:
    """Estimates. They guide the choice of a plan, and never justify a rewrite."""

    rows: float | None = None
    columns: Mapping[int, ColumnStatistics] = attrs.field(factory=dict)
    #: Estimates a column's distinct values, at some cost. It is asked if nothing above tells.
    count_distinct: Callable[[int], float | None] | None = attrs.field(
        default=None, kw_only=True, eq=False, repr=False
    )


class Table(abc.ABC):
    """A source of rows."""

    #: The `relbuilder.Engine` that holds it, and can run operators on it.
    engine: Any = None
    #: Whether its rows are known to fit its type, so that they need no check.
    is_trusted: ClassVar[bool] = False
    #: Whether its rows keep coming, so that only `SELECT STREAM` can read it.
    is_stream: ClassVar[bool] = False

    @property
    @abc.abstractmethod
    def row_type(self) -> RelDataType:
        """The names and types of its columns, as a ROW."""

    @property
    def keys(self) -> tuple[tuple[int, ...], ...]:
        """Keys that the source enforces. The optimizer relies on them for right answers."""
        return ()

    def statistics(self) -> Statistics:
        """What it can estimate of its rows. By default, nothing."""
        return Statistics()

    def as_it_is_now(self) -> Table:
        """What a statement that starts now will read, however late its rows are fetched."""
        return self


def version_of(table: Table) -> Hashable:
    """A table may have a `version`, which changes whenever its rows do. None if it has not."""
    return getattr(table, "version", None)


class ScannableTable(Table):
    """A table that yields whole rows."""

    @abc.abstractmethod
    def scan(self) -> Iterable[Row]:
        """Its rows, with values of the Python classes that stand for their SQL types.

        If what it returns has `close`, that is called however the query ends. If it has `cancel`,
        the thread that cancels the query calls that.
        """


class ProjectableTable(ScannableTable):
    """A table that gains from being asked for only some of its columns."""

    @abc.abstractmethod
    def scan_fields(self, fields: Sequence[int]) -> Iterable[Row]:
        """Its rows, cut to these fields in this order. With no fields, as many empty rows."""

    def scan(self) -> Iterable[Row]:
        return self.scan_fields(range(len(self.row_type.types)))


class FilterableTable(ProjectableTable):
    """A table that gains from knowing which rows are wanted."""

    @abc.abstractmethod
    def takes(self, condition: RexNode) -> bool:
        """Whether it will leave out every row for which this is not TRUE. Nobody checks again."""

    @abc.abstractmethod
    def scan_where(self, filters: Sequence[RexNode], fields: Sequence[int]) -> Iterable[Row]:
        """The rows that pass the conditions that it took, cut to these fields.

        The conditions read the whole row, and their parameters have become literals.
        """

    def scan_fields(self, fields: Sequence[int]) -> Iterable[Row]:
        return self.scan_where((), fields)


class TranslatableTable(Table):
    """A table whose scan becomes a node of its own, which its own rules then improve."""

    #: They run after the optimizer's, until none applies.
    rules: Sequence[Rule] = ()

    @abc.abstractmethod
    def to_rel(self, description: TableDescription) -> RelNode:
        """A plan that gives all its rows and columns. Most often it is a `CustomScan`."""
