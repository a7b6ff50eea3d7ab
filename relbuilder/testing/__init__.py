"""Tests of plans. pytest loads `plugin` by itself, wherever relbuilder is installed."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from relbuilder.testing.explaining import differences as differences
    from relbuilder.testing.shapes import expect as expect
    from relbuilder.testing.snapshots import PlanSnapshot as PlanSnapshot

# Loaded on first use, because every run of pytest imports this package.
_HOMES = {"differences": "explaining", "expect": "shapes", "PlanSnapshot": "snapshots"}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
