"""The front door for SQL: we rewrite tokens, sqlglot parses them, and the tree becomes a plan."""

from relbuilder.sql.statement import Statement, parse, parse_one

__all__ = ["Statement", "parse", "parse_one"]
