"""The names of a connection: its schemas, tables, views and functions."""

from relbuilder.catalog.catalog import Catalog, Index, Path, Schema, View

__all__ = ["Catalog", "Index", "Path", "Schema", "View"]
