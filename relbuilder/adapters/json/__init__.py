"""JSON and JSON Lines: `records` cuts a file into objects, and `shapes` finds their types."""

from relbuilder.adapters.json.table import JsonTable

__all__ = ["JsonTable"]
