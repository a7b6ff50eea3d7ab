"""The engine that runs plans as SQL in an embedded DuckDB. It imports DuckDB on first use."""

from relbuilder.engines.duckdb.engine import DuckDBEngine
from relbuilder.engines.duckdb.operators import (
    DuckDBToEnumerableConverter,
    EnumerableToDuckDBConverter,
    physical_class,
    supports,
)

__all__ = [
    "DuckDBEngine",
    "DuckDBToEnumerableConverter",
    "EnumerableToDuckDBConverter",
    "physical_class",
    "supports",
]
