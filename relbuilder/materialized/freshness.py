"""Whether the tables that a view was computed from are still as they were."""

from __future__ import annotations

import hashlib
import time
import weakref
from collections import Counter
from collections.abc import Hashable, Iterable
from datetime import timedelta

from planner.nodes import RelNode, TableFunctionScan, TableScan
from planner.tables import ScannableTable, Table, TableDescription, version_of
from relbuilder.adapters.files.table import FileTable
from relbuilder.batching import batched
from relbuilder.catalog import Catalog, Path
from rex.errors import Error
from rex.functions.table import Operator
from rex.nodes import DYNAMIC, RexCall


def tables_of(plan: RelNode) -> list[TableDescription]:
    scans = (rel for rel in plan.walk(sub_queries=True) if isinstance(rel, TableScan))
    return [scan.table for scan in scans if not scan.table.is_transient]


def digest(table: Table) -> str | None:
    """Text that any process gets from a table for as long as it is unchanged. None if unseen."""
    version = version_of(table)
    if version is None:
        return None
    found = hashlib.sha256()
    if isinstance(table, FileTable):
        options = sorted(getattr(table, "options", {}).items())
        found.update(repr((table, options, version)).encode())
    elif isinstance(table, ScannableTable):
        for chunk in batched(map(tuple, table.scan()), 10_000):
            found.update(ascii(chunk).encode())
    else:
        return None
    return found.hexdigest()


class Sources:
    """The state of a plan's tables at one moment."""

    def __init__(
        self, plan: RelNode, catalog: Catalog, moment: float, digests: dict[Path, str | None]
    ) -> None:
        self._catalog, self.moment, self.digests = catalog, moment, digests
        self._tables = tables_of(plan)
        self._seen: dict[Path, tuple[weakref.ref[Table], Hashable]] = {}
        #: The writes of this connection that the rows have. Those that another made have none.
        self._writes = Counter[Path]()
        calls = [call.op for call in _dynamic_calls(plan)]
        sources = _table_functions(plan)
        #: What the plan reads besides tables: the clock, or whatever a table function does.
        self._outside = next((op.name for op in calls if op in sources or op.is_built_in), "")
        #: A user's function, which may not be the same in another process.
        self._code = next((op.name for op in calls if not op.is_built_in), "")

    @staticmethod
    def now(plan: RelNode, catalog: Catalog, unseen: str = "") -> Sources:
        """`unseen` names anything else that may go out of date with no sign of it."""
        sources = Sources(plan, catalog, time.time(), {})
        sources._code, sources._writes = "", catalog.writes.copy()
        sources._outside = sources._outside or unseen
        for description in sources._tables:
            table = catalog.table(description)
            sources._seen[description.name] = weakref.ref(table), version_of(table)
            if isinstance(table, FileTable):
                sources.digests[description.name] = digest(table)
        return sources

    def digest_all(self) -> None:
        """Makes it fit for another process, in which a table may be such as never to match.

        That is so if it has changed meanwhile, or has writes that a rollback may yet undo.
        """
        unsaved = self._catalog.transactions.unsaved
        for description in self._tables:
            table, name = self._catalog.table(description), description.name
            version = version_of(table)
            is_same = self._seen.get(name) == (weakref.ref(table), version)
            is_pending = version is None and self._writes[name] and unsaved
            if name not in self.digests:
                self.digests[name] = digest(table) if is_same and not is_pending else "changed"

    def why_stale(self, max_staleness: timedelta | None) -> str:
        unseen = self._outside or self._code
        for description in self._tables:
            name = description.name
            try:
                table = self._catalog.table(description)
                version = version_of(table)
                is_same = self._is_same(name, table, version)
            except Error:
                is_same = False
            if not is_same or (
                version is None and self._writes[name] != self._catalog.writes[name]
            ):
                return f"it is stale: {name[-1]} has changed since it was refreshed"
            if version is None:
                unseen = name[-1]
        if unseen and max_staleness is None:
            return f"{unseen} may change unseen, and the view has no max_staleness"
        if unseen and max_staleness is not None:
            age = time.time() - self.moment
            if not 0 <= age <= max_staleness.total_seconds():
                return f"it is stale: it was refreshed more than {max_staleness} ago"
        return ""

    def _is_same(self, name: Path, table: Table, version: Hashable) -> bool:
        reference, seen = self._seen.get(name, (lambda: None, None))
        if reference() is table:
            return seen == version
        if name not in self.digests:
            return False
        # Another object, as in another process, may stand for the same data.
        known = self.digests[name]
        is_same = known == digest(table) and (version is None) == (known is None)
        self._seen[name] = weakref.ref(table), version if is_same else object()
        return is_same


def _table_functions(plan: RelNode) -> set[Operator]:
    scans = (x for x in plan.walk(sub_queries=True) if isinstance(x, TableFunctionScan))
    return {x.invocation.op for x in scans if isinstance(x.invocation, RexCall)}


def _dynamic_calls(plan: RelNode) -> Iterable[RexCall]:
    for rel in plan.walk(sub_queries=True) if plan.flags & DYNAMIC else ():
        for part in (part for expr in rel.expressions for part in expr.walk(DYNAMIC)):
            if isinstance(part, RexCall) and part.op.flags & DYNAMIC:
                yield part
