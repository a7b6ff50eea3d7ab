"""A table or a view of a database, which others may alter at any time."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Hashable
from typing import TYPE_CHECKING

from planner.tables import Statistics
from relbuilder.adapters.databases.database import Path
from relbuilder.adapters.databases.layouts import Layout
from relbuilder.adapters.modifiable import Changes, ModifiableTable
from rex.errors import DatabaseError, ProgrammingError
from rex.stopping import checkpoint
from rex.types import RelDataType

if TYPE_CHECKING:
    from relbuilder.adapters.databases.engine import JdbcEngine

_SECONDS_TO_KEEP_STATISTICS = 60


class DatabaseTable(ModifiableTable):
    """It is checked against the database on its first use after each `doubt`."""

    is_trusted = True
    engine: JdbcEngine

    def __init__(self, engine: JdbcEngine, path: Path) -> None:
        self.engine, self.database, self.path = engine, engine.database, path
        self.store = engine.writer
        self._signature: Hashable = None
        self._layout = Layout(())
        self._row_type, self._keys = self._layout.row_type, self._layout.keys
        self._is_in_doubt = True
        self._statistics: tuple[float, Statistics] | None = None

    def __repr__(self) -> str:
        return f"<DatabaseTable {'.'.join(self.path)} of {self.database.address}>"

    def doubt(self) -> None:
        self._is_in_doubt = True

    def forget_statistics(self) -> None:
        self._statistics = None

    def _check(self) -> None:
        if not self._is_in_doubt:
            return
        signature = self.database.signature(self.path)
        if signature is None:
            raise ProgrammingError(f'no table "{self.path[1]}" in {self.database.address} any more')
        if signature != self._signature:
            self._layout = layout = self.database.layout(self.path)
            self._row_type, self._keys, self._statistics = layout.row_type, layout.keys, None
        self._signature, self._is_in_doubt = signature, False

    @property
    def layout(self) -> Layout:
        """As it was when a statement last checked it."""
        if self._signature is None:
            self._check()
        return self._layout

    @property
    def row_type(self) -> RelDataType:
        self._check()
        return self._row_type

    @property
    def keys(self) -> tuple[tuple[int, ...], ...]:
        self._check()
        return self._keys

    @property
    def jsonb(self) -> tuple[int, ...]:
        """The columns whose text does not compare as their values do."""
        return tuple(i for i, x in enumerate(self.layout.columns) if x.declared.startswith("jsonb"))

    @property
    def table_type(self) -> str:
        return self.database.table_type(self.path)

    @property
    def fills(self) -> range:  # type: ignore[override]
        return range(len(self.layout.columns))

    def modify(self, changes: Changes) -> int:
        count = self.engine.writer.modify(self, changes)
        if self._statistics and count > (self._statistics[1].rows or 0):
            self.forget_statistics()
        return count

    def statistics(self) -> Statistics:
        known, now = self._statistics, time.monotonic()
        if not known or now - known[0] > _SECONDS_TO_KEEP_STATISTICS:
            known = now, Statistics()
            # A user may be allowed to read some of a table, and not its statistics.
            with contextlib.suppress(DatabaseError):
                known = now, self.database.statistics(self.path, self.layout)
            checkpoint()
            self._statistics = known
        return known[1]
