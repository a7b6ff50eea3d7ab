"""Importing this module declares every built-in function."""

from rex.functions import aggregates, arithmetic, comparison, conversion, logic, nested, ranking

__all__ = ["aggregates", "arithmetic", "comparison", "conversion", "logic", "nested", "ranking"]
