"""Making a copy of a view: by running its query, or from a table that is said to hold it."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from planner import construct
from planner.materialization import NORMALIZE, Link, with_parts
from planner.nodes import Join, RelNode, Sort
from relbuilder.catalog import Catalog, Path
from relbuilder.materialized.freshness import Sources
from relbuilder.materialized.links import LinkFinder
from relbuilder.materialized.using import expanded
from relbuilder.materialized.view import Copy, Effort, MaterializedView, core_of, table_of_rows
from rex.errors import OperationalError, ProgrammingError
from rex.literals import literal
from rex.nodes import TRUE

if TYPE_CHECKING:
    import pyarrow


class TooLarge(OperationalError):
    """A view has more rows than it was allowed."""


class Computer:
    def __init__(self, catalog: Catalog, rows_of: Callable[[RelNode], pyarrow.Table]) -> None:
        self._catalog, self._rows_of, self._links = catalog, rows_of, LinkFinder(catalog)
        #: Whether the query that is being planned is ours, and not a user's.
        self.is_busy = False

    def rows_of(self, plan: RelNode) -> pyarrow.Table:
        was_busy, self.is_busy = self.is_busy, True
        try:
            return self._rows_of(plan)
        finally:
            self.is_busy = was_busy

    def links(self, plan: RelNode) -> frozenset[Link]:
        return self._links.holding(plan, lambda x: not self.rows_of(x).num_rows)

    def start(self, view: MaterializedView) -> tuple[RelNode, Sources]:
        """What is to be stored of a view, and the state of its tables."""
        try:
            core = expanded(core_of(view.plan), self._catalog, (view,))
            return core, Sources.now(core, self._catalog)
        except ProgrammingError:
            # If a file has changed its columns, the catalog knows now, and plans the view again.
            core = expanded(core_of(view.plan), self._catalog, (view,))
            return core, Sources.now(core, self._catalog)

    def computed(self, view: MaterializedView, max_rows: int | None) -> tuple[Copy, pyarrow.Table]:
        began, (core, sources) = time.monotonic(), self.start(view)
        plan = with_parts(core)
        others = {x: x.read_at for x in self._catalog.materialized.values()}
        rows = self.rows_of(
            plan if max_rows is None else Sort(plan, (), None, literal(max_rows + 1))
        )
        if max_rows is not None and rows.num_rows > max_rows:
            raise TooLarge(f"it has more than {max_rows:,} rows")
        read = tuple(x.name for x, before in others.items() if x.read_at != before)
        links, table = self.links(NORMALIZE(plan)), table_of_rows(rows, plan.row_type)
        name, effort = view.definition.name, Effort(rows.nbytes, time.monotonic() - began, read)
        return Copy(name, core, plan, rows.num_rows, links, sources, lambda: table, effort), rows

    def taken_from(self, table: Path, view: MaterializedView) -> Copy:
        """Nothing shows how old those rows are, so the copy lasts only its max_staleness."""
        core, scan = self.start(view)[0], self._catalog.scan(table)[1]
        if scan.width != core.width:
            problem = f"the query has {core.width} column(s), and {table[-1]} has {scan.width}"
            raise ProgrammingError(problem)
        sources = Sources.now(Join(core, scan, TRUE, "inner"), self._catalog, unseen=table[-1])
        rows = self.rows_of(construct.convert(scan, core.row_type))
        held, name = table_of_rows(rows, core.row_type), view.definition.name
        effort = Effort(rows.nbytes)
        return Copy(name, core, core, rows.num_rows, frozenset(), sources, lambda: held, effort)
