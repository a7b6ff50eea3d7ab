"""Plans as SQL: for people to read, and for every engine and source that takes it.

Operators add clauses to a `Select` for as long as SQL allows, and then nest it. Expressions are
final text, made from templates. A `Dialect` knows all in which databases differ.
"""

from relbuilder.sql_writer.checking import can_write
from relbuilder.sql_writer.dialect import Dialect
from relbuilder.sql_writer.engine_dialect import DUCKDB
from relbuilder.sql_writer.fragments import Sql
from relbuilder.sql_writer.scope import Outside
from relbuilder.sql_writer.statement import to_sql
from relbuilder.sql_writer.writer import write_sql

__all__ = ["DUCKDB", "Dialect", "Outside", "Sql", "can_write", "to_sql", "write_sql"]
