"""How a plan is stored in a snapshot."""

from __future__ import annotations

from typing import Any

from syrupy.extensions.amber import AmberSnapshotExtension

from planner.nodes import RelNode


class PlanExtension(AmberSnapshotExtension):
    """Keeps plan text in the test module's `.ambr` file, beside its other snapshots."""

    def serialize(self, data: Any, **kwargs: Any) -> str:
        # Stored as it is, a builder or a string of SQL would go on passing whatever the plan is.
        if not isinstance(data, RelNode):
            raise TypeError(
                f"plan_snapshot takes a plan, not a {type(data).__name__};"
                " call build(), db.plan(sql) or db.optimize(query)"
            )
        return super().serialize(data, **kwargs).rstrip("\n")
