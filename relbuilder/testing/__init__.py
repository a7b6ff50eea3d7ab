"""Tests of plans. pytest loads `plugin` by itself, wherever relbuilder is installed."""

from typing import TYPE_CHECKING

from relbuilder import lazy_names

if TYPE_CHECKING:
    from relbuilder.testing.explaining import differences as differences
    from relbuilder.testing.shapes import expect as expect
    from relbuilder.testing.snapshots import PlanSnapshot as PlanSnapshot

# Loaded on first use, because every run of pytest imports this package.
_HOMES = {"differences": ".explaining", "expect": ".shapes", "PlanSnapshot": ".snapshots"}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)
    __getattr__ = lazy_names.loader(__name__, _HOMES)
