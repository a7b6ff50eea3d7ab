"""The names of a connection: its schemas, tables, views and functions."""

from relbuilder.catalog.catalog import Catalog
from relbuilder.catalog.namespaces import Index, Mounted, Namespace, Path, View
from relbuilder.catalog.schemas import ModifiableSchema, Schema, SchemaFactory, TableFactory

__all__ = [
    "Catalog",
    "Index",
    "ModifiableSchema",
    "Mounted",
    "Namespace",
    "Path",
    "Schema",
    "SchemaFactory",
    "TableFactory",
    "View",
]
