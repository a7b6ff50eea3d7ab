"""A materialized view: a query with a name, and maybe a copy of its rows."""

from __future__ import annotations

import contextlib
import datetime
import functools
import time
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from planner import construct
from planner.materialization import NORMALIZE, Link, Materialization
from planner.nodes import RelNode, Sort, TableScan
from planner.tables import Table, TableDescription
from relbuilder.adapters import arrow
from relbuilder.adapters.columnar import ColumnarTable
from relbuilder.adapters.memory import MemoryTable
from relbuilder.catalog import Catalog, Path, View
from relbuilder.engines.dependencies import is_ordered
from relbuilder.materialized.freshness import Sources, tables_of
from rex.errors import Error, ProgrammingError
from rex.interning import node
from rex.stopping import checkpoint
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow

#: Up to this many values are held as tuples, which the Python engine reads at no cost.
_MAX_PLAIN_VALUES = 100_000


class DamagedViewWarning(UserWarning):
    """A stored view cannot be read, so its queries are answered from the tables."""


class Superseded(Exception):
    """Another process has just removed the rows that were about to be read."""


class Definition(NamedTuple):
    """What a user said of a view. With no `sql`, it was given as a plan."""

    name: Path
    sql: str | None = None
    dialect: str | None = None
    #: Where the names in its SQL are looked for.
    schema: Path = ()
    columns: tuple[str, ...] = ()
    max_staleness: datetime.timedelta | None = None


@node
class StoredRows(TableDescription):
    """The copy of a view, as opposed to the view: only the optimizer scans it."""

    of: RelNode | None = None


def core_of(plan: RelNode) -> RelNode:
    """The part of a view that is stored. Stored rows have no order, so a final sort is not."""
    while is_ordered(plan) and len(plan.inputs) == 1:
        if isinstance(plan, Sort) and plan.expressions:
            break
        plan = plan.inputs[0]
    return plan


def table_of_rows(data: pyarrow.Table, row_type: RelDataType) -> Table:
    batches = [arrow.conform(batch, row_type) for batch in data.to_batches()]
    if data.num_rows * data.num_columns > _MAX_PLAIN_VALUES:
        return ColumnarTable.of_batches(batches, row_type)
    return MemoryTable(row_type, (x for b in batches for x in arrow.batch_to_rows(b, row_type)))


class Effort(NamedTuple):
    """What a copy took: memory as Arrow, time, and the other views that it was computed from."""

    bytes: int = 0
    seconds: float = 0.0
    views: tuple[str, ...] = ()


class Copy:
    """The rows of a view at one moment. Its first columns are those of `core`."""

    def __init__(
        self,
        name: Path,
        core: RelNode,
        plan: RelNode,
        rows: int,
        links: frozenset[Link],
        sources: Sources,
        load: Callable[[], Table],
        effort: Effort,
    ) -> None:
        self.core, self.plan, self.rows, self.links, self.sources = core, plan, rows, links, sources
        self.scan = TableScan(StoredRows(name, plan.row_type, of=plan))
        self.load, self.effort = functools.cache(load), effort
        self.for_planner: Materialization | None = None

    @functools.cached_property
    def is_whole_answer(self) -> bool:
        """Whether `reader` can stand for `core` wherever that is found, and gains by it."""
        return bool(self.core.inputs) and is_ordered(self.core) == is_ordered(self.reader)

    @functools.cached_property
    def reader(self) -> RelNode:
        """A plan with the rows of `core`, in their order."""
        rows = construct.select(self.scan, range(self.core.width))
        rows = construct.convert(rows, self.core.row_type)
        return (
            Sort(rows, self.core.order) if isinstance(self.core, Sort) and self.core.order else rows
        )


class MaterializedView(Table):
    """Queries scan it by name. When they are optimized, it becomes its copy or else its query."""

    table_type = "MATERIALIZED VIEW"

    def __init__(
        self, definition: Definition, query: Callable[[], RelNode], catalog: Catalog
    ) -> None:
        self.definition, self._query, self._catalog = definition, View(query), catalog
        self.copy: Copy | None = None
        #: Why it has no copy.
        self.lack = "it has not been refreshed"
        #: When a plan last read it, by `time.monotonic`.
        self.read_at = 0.0

    @functools.cached_property
    def name(self) -> str:
        return ".".join(self.definition.name)

    @property
    def plan(self) -> RelNode:
        return self._catalog.plan_of(self._query, self.definition.name)

    @property
    def row_type(self) -> RelDataType:
        # Looking at a file whose columns have changed makes the catalog plan its views anew.
        with contextlib.suppress(Error):
            for table in tables_of(self.plan):
                self._catalog.table(table)
        return self.plan.row_type

    @property
    def rows(self) -> int | None:
        """How many are stored."""
        return self.copy.rows if self.copy else None

    @property
    def obstacle(self) -> str:
        """Why its stored rows cannot be used now. Empty if they can."""
        if self.copy is None:
            return self.lack
        if stale := self.copy.sources.why_stale(self.definition.max_staleness):
            return stale
        try:
            self.copy.load()
        except Superseded:
            return "another process has just refreshed or dropped it"
        except Error as error:
            checkpoint()  # To be cancelled is no damage.
            self.report_damage(error.message)
            return self.lack
        return ""

    def report_damage(self, what: str) -> None:
        self.copy, self.lack = None, f"it is damaged: {what}"
        advice = "Its queries read the tables until it is refreshed"
        message = f'the materialized view "{self.name}" is damaged: {what}. {advice}.'
        warnings.warn(message, DamagedViewWarning, stacklevel=2)

    def stored_table(self, description: TableDescription) -> Table:
        """What a plan that was optimized earlier reads now."""
        is_own = self.copy and self.copy.scan.table is description
        if obstacle := self.obstacle if is_own else "it has been replaced":
            problem = f'this plan reads the materialized view "{self.name}", but {obstacle}'
            raise ProgrammingError(problem, "run the query or its logical plan instead")
        assert self.copy
        self.read_at = time.monotonic()
        return self.copy.load()

    def for_planner(self, obstacle: Callable[[MaterializedView], str]) -> Materialization:
        copy = self.copy
        assert copy
        if copy.for_planner is None:
            plan, why = NORMALIZE(copy.plan), functools.partial(obstacle, self)
            copy.for_planner = Materialization(
                self.name, plan, copy.scan, copy.rows, copy.links, why
            )
        return copy.for_planner

    def __repr__(self) -> str:
        return f"<materialized view {self.name}: {self.obstacle or f'{self.rows} row(s)'}>"
