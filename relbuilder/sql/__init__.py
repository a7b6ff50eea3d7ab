"""The front door for SQL: tokens are rewritten, sqlglot parses them, and the tree becomes a plan."""

from relbuilder.sql.statement import Statement, parse, parse_one

__all__ = ["Statement", "parse", "parse_one"]
