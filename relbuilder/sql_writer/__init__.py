"""Plans as SQL, for every engine and source that takes it.

A statement is a sqlglot tree, which knows each dialect's way with joins, CTEs and limits. The
scalar expressions in it are leaves of final text, made from the function table's templates.
"""

from relbuilder.sql_writer.checking import can_write
from relbuilder.sql_writer.dialect import Dialect
from relbuilder.sql_writer.duckdb_dialect import DUCKDB
from relbuilder.sql_writer.fragments import Sql
from relbuilder.sql_writer.scope import Outside
from relbuilder.sql_writer.writer import write_sql

__all__ = ["DUCKDB", "Dialect", "Outside", "Sql", "can_write", "write_sql"]
