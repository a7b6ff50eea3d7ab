"""Whether the tables that a view was computed from are still as they were."""

from __future__ import annotations

import hashlib
import itertools
import time
import weakref
from collections.abc import Hashable, Iterable
from datetime import timedelta

from planner.nodes import RelNode, TableScan
from planner.tables import ScannableTable, Table, TableDescription
from relbuilder.adapters.columnar import FileTable
from relbuilder.catalog import Catalog, Path
from rex.errors import Error
from rex.functions.table import FUNCTIONS, Operator
from rex.nodes import DYNAMIC, RexCall


def tables_of(plan: RelNode) -> list[TableDescription]:
    scans = (rel for rel in plan.walk(sub_queries=True) if isinstance(rel, TableScan))
    return [scan.table for scan in scans if not scan.table.is_transient]


def digest(table: Table) -> str | None:
    """Text that any process gets from a table for as long as it is unchanged. None if unseen."""
    version = getattr(table, "version", None)
    if version is None:
        return None
    found = hashlib.sha256()
    if isinstance(table, FileTable):
        options = sorted(getattr(table, "options", {}).items())
        found.update(repr((table, options, version)).encode())
    elif isinstance(table, ScannableTable):
        rows = iter(table.scan())
        while chunk := list(map(tuple, itertools.islice(rows, 10_000))):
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
        self._writes = {table.name: catalog.writes[table.name] for table in self._tables}
        calls = [call.op for call in _dynamic_calls(plan)]
        #: What the plan reads besides tables: the clock, or else code that a process may change.
        self._clock = next((op.name for op in calls if _is_built_in(op)), "")
        self._code = next((op.name for op in calls if not _is_built_in(op)), "")

    @staticmethod
    def now(plan: RelNode, catalog: Catalog, unseen: str = "") -> Sources:
        """`unseen` names anything else that may go out of date with no sign of it."""
        sources = Sources(plan, catalog, time.time(), {})
        sources._code = unseen
        for description in sources._tables:
            table = catalog.table(description)
            sources._seen[description.name] = weakref.ref(table), getattr(table, "version", None)
            if isinstance(table, FileTable):
                sources.digests[description.name] = digest(table)
        return sources

    def digest_all(self) -> None:
        """Makes it fit for another process. One that has changed meanwhile will never match."""
        for description in self._tables:
            table, name = self._catalog.table(description), description.name
            if name not in self.digests:
                is_same = self._seen.get(name) == (
                    weakref.ref(table),
                    getattr(table, "version", None),
                )
                self.digests[name] = digest(table) if is_same else "changed"

    def why_stale(self, max_staleness: timedelta | None) -> str:
        unseen = self._clock or self._code
        for description in self._tables:
            name = description.name
            try:
                table = self._catalog.table(description)
                version = getattr(table, "version", None)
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
        is_same = self.digests[name] == digest(table) and (version is None) == (
            not self.digests[name]
        )
        self._seen[name] = weakref.ref(table), version if is_same else object()
        return is_same


def _is_built_in(op: Operator) -> bool:
    return any(op in overloads for overloads in FUNCTIONS.values())


def _dynamic_calls(plan: RelNode) -> Iterable[RexCall]:
    for rel in plan.walk(sub_queries=True) if plan.flags & DYNAMIC else ():
        for part in (part for expr in rel.expressions for part in expr.walk(DYNAMIC)):
            if isinstance(part, RexCall) and part.op.flags & DYNAMIC:
                yield part
