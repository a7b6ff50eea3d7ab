"""The dialects that `to_sql` writes."""

from __future__ import annotations

import functools

from relbuilder.sql_writer.dialects.default import Default
from relbuilder.sql_writer.dialects.readable import ReadableDialect

__all__ = ["ReadableDialect", "dialect_named"]


def dialect_named(name: str | None) -> ReadableDialect:
    if name:
        raise Default().lacks(name)
    return Default()
