"""Keeping a connection's views in step with a folder that other processes write to as well."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING

from planner.tables import Table
from relbuilder.catalog import Catalog
from relbuilder.materialized import records
from relbuilder.materialized.folder import Record, ViewFolder
from relbuilder.materialized.naming import add_view, query_of, remove_view
from relbuilder.materialized.view import (
    Copy,
    DamagedViewWarning,
    MaterializedView,
    Superseded,
    table_of_rows,
)
from rex.errors import DataError, Error, NotSupportedError, ProgrammingError
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow


class Storage:
    def __init__(self, folder: ViewFolder, catalog: Catalog) -> None:
        self.folder, self._catalog = folder, catalog
        self._known: dict[Path, tuple[Hashable, MaterializedView | None]] = {}
        #: For views whose functions or schemas are not here yet: what is left to do.
        self._waiting: dict[Path, Callable[[], None]] = {}
        self._tried_at = -1

    def save(self, view: MaterializedView, copy: Copy | None, rows: pyarrow.Table | None) -> None:
        mark = self.folder.write(records.record_of(view, copy), rows)
        manifest = self.folder.manifest_of(view.definition.name)
        self._known[manifest] = mark, view
        self._waiting.pop(manifest, None)

    def forget(self, view: MaterializedView) -> None:
        self.folder.remove(view.definition.name)
        manifest = self.folder.manifest_of(view.definition.name)
        self._known.pop(manifest, None)
        self._waiting.pop(manifest, None)

    def synchronize(self) -> None:
        """Takes up what others have created, refreshed and dropped."""
        marks = self.folder.changed_manifests()
        for manifest in sorted({*marks, *self._known}) if marks is not None else ():
            mark, old = self._known.get(manifest, (None, None))
            if marks is not None and marks.get(manifest) != mark:
                self._known[manifest] = marks.get(manifest), None
                self._waiting.pop(manifest, None)
                if old:
                    remove_view(old, self._catalog, undoable=False)
                if manifest in marks:
                    self._waiting[manifest] = functools.partial(self._open, manifest)
                    self._tried_at = -1
        if self._waiting and self._tried_at != self._catalog.version:
            for manifest, step in list(self._waiting.items()):
                with contextlib.suppress(ProgrammingError):
                    step()
                    del self._waiting[manifest]
            self._tried_at = self._catalog.version

    def _open(self, manifest: Path) -> None:
        damage = ""
        try:
            record = self.folder.read(manifest)
        except (DataError, NotSupportedError) as error:
            is_damaged = isinstance(error, DataError)
            rescued = self.folder.rescued_definition(manifest) if is_damaged else None
            if rescued is None:
                warnings.warn(f"a view is left out: {error}", DamagedViewWarning, stacklevel=2)
                return
            record, damage = {"definition": rescued, "copy": None}, error.message
        catalog, written = self._catalog, record["definition"]
        definition = records.definition_of(written)
        plan = None if definition.sql else records.plan_of(written["query"]["plan"], catalog)
        view = MaterializedView(definition, query_of(definition, plan, catalog), catalog)
        if stored := record["copy"]:
            load = functools.partial(self._table, manifest, stored)
            view.copy = records.copy_of(stored, definition.name, catalog, load)
        add_view(view, catalog, undoable=False)
        self._known[manifest] = self._known[manifest][0], view
        if damage:
            view.report_damage(damage)

    def _table(self, manifest: Path, stored: Record, row_type: RelDataType) -> Table:
        try:
            return table_of_rows(self.folder.rows(stored), row_type)
        except DataError:
            with contextlib.suppress(Error):
                if not manifest.exists() or self.folder.read(manifest)["copy"] != stored:
                    raise Superseded from None
            raise
