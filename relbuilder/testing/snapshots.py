"""The `plan_snapshot` fixture. Syrupy stores, updates and prunes its text."""

from __future__ import annotations

import copy
from typing import Any

from syrupy.assertion import SnapshotAssertion
from syrupy.extensions.amber import AmberSnapshotExtension

from relbuilder.connection import Connection
from relbuilder.testing import records
from relbuilder.testing.mismatches import Contents, Mismatch
from relbuilder.testing.plan_text import Detail
from relbuilder.testing.trials import Trial, check_part
from rex.errors import unknown_name


class PlanExtension(AmberSnapshotExtension):
    """Keeps text as it is in the test module's `.ambr` file, beside its other snapshots."""

    def serialize(self, data: Any, **kwargs: Any) -> str:
        return str(data)


class PlanSnapshot:
    """Equals a query that is as it was when it was stored. Call it to say what to hold."""

    def __init__(self, snapshot: SnapshotAssertion) -> None:
        self._snapshot = snapshot
        self._db: Connection | None = None
        self._parts: tuple[str, ...] = ()
        self._detail = Detail()
        self._name: str | None = None
        #: Why the last comparison failed.
        self.mismatch: Mismatch | None = None

    def __call__(
        self, *what: Connection | str, name: str | None = None, **detail: bool
    ) -> PlanSnapshot:
        """A snapshot with these settings changed. This one stays as it is.

        `what` is a connection, which lets the query be SQL, and the parts to hold: "logical",
        "optimized", "physical", "rules", "sql", "sql:postgres" or the like, and "rows". With no
        parts it holds the optimized plan if it has a connection, and else the plan as given.
        `detail` is `names`, `types`, `estimates` and `shape`.
        """
        changed = copy.copy(self)
        changed._db = next((x for x in what if isinstance(x, Connection)), self._db)
        changed._parts = tuple(x for x in what if not isinstance(x, Connection)) or self._parts
        changed._name = name or self._name
        for part in changed._parts:
            check_part(part)
        for option in detail:
            if option not in Detail._fields:
                raise unknown_name("option", option, Detail._fields, "plan_snapshot")
        changed._detail = self._detail._replace(**detail)
        return changed

    def __eq__(self, query: object) -> bool:
        __tracebackhide__ = True
        trial = Trial(query, self._db, "plan_snapshot")
        parts = self._parts or ("optimized" if self._db else "logical",)
        now = Contents(trial, {x: _storable(trial.text(x, self._detail)) for x in parts})
        matches = self._snapshot(extension_class=PlanExtension, name=self._name) == now.text
        result = self._snapshot.executions[self._snapshot.num_executions - 1]
        key = result.snapshot_location, result.snapshot_name
        self.mismatch = None
        if not matches:
            stored = None if result.recalled_data is None else str(result.recalled_data)
            if result.exception and stored is None:
                raise result.exception
            record = records.find(*key, stored) if stored else None
            self.mismatch = Mismatch(result.snapshot_name, now, stored, record)
        elif result.updated or (
            self._snapshot.update_snapshots and not records.find(*key, now.text)
        ):
            records.add(*key, now.text, now.record())
        return matches

    def assert_match(self, query: object, search: bool = True) -> None:
        """`assert query == self`, for code whose assertions pytest does not rewrite."""
        __tracebackhide__ = True
        if self != query and self.mismatch:
            raise AssertionError(f"{self.mismatch.headline}\n\n{self.mismatch.explain(search)}")

    def __repr__(self) -> str:
        return "plan_snapshot"


def _storable(text: str) -> str:
    """Syrupy's files are UTF-8, and reading them turns a carriage return into a new line."""
    return text.replace("\r", "\\r").encode(errors="backslashreplace").decode()
