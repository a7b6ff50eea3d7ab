"""The engine that runs plans as SQL in an embedded DuckDB. It imports DuckDB on first use."""

from relbuilder.engines.duckdb.engine import DuckDBEngine

__all__ = ["DuckDBEngine"]
