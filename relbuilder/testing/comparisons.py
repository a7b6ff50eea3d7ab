"""Which failed `==` the plugin explains."""

from __future__ import annotations

import sys
from collections.abc import Callable

from planner.nodes import RelNode


def failed_comparison(
    left: object, right: object, search: bool
) -> tuple[str, Callable[[], str]] | None:
    """A headline, and a function that gives the rest. None if plans have no part in it."""
    # That module needs syrupy, which comparing two plans does not.
    if snapshots := sys.modules.get("relbuilder.testing.snapshots"):
        for side in (left, right):
            if isinstance(side, snapshots.PlanSnapshot) and (mismatch := side.mismatch):
                return mismatch.headline, lambda: mismatch.explain(search)
    if isinstance(left, RelNode) and isinstance(right, RelNode) and left is not right:
        from relbuilder.testing.explaining import differences

        return "the two plans differ", lambda: differences(left, right, search=search)
    return None
