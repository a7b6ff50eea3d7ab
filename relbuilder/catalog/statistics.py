"""The statistics that ANALYZE or the user has given, on top of each table's own."""

from __future__ import annotations

from planner.tables import Statistics, Table, version_of
from relbuilder.catalog.namespaces import Path
from rex.types import RelDataType


class GivenStatistics:
    def __init__(self) -> None:
        self._given: dict[Path, tuple[RelDataType, object, Statistics]] = {}

    def give(self, name: Path, table: Table, statistics: Statistics) -> None:
        self._given[name] = table.row_type, version_of(table), statistics

    def of(self, name: Path, table: Table) -> Statistics:
        own = table.statistics()
        row_type, version, given = self._given.get(name, (None, None, own))
        if given is own or row_type is not table.row_type:
            return own
        # After a write, what was learnt of the columns is still a fair guess, but not the size.
        is_current = version == version_of(table) and given.rows is not None
        return Statistics(given.rows if is_current else own.rows, {**own.columns, **given.columns})
