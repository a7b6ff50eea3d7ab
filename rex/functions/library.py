"""Importing this module declares every built-in function."""

from rex.functions import (  # noqa: F401
    aggregates,
    arithmetic,
    clock,
    collecting,
    comparison,
    conditional,
    conversion,
    date_arithmetic,
    date_fields,
    interval_arithmetic,
    logic,
    maths,
    nested,
    patterns,
    randomness,
    ranking,
    row_patterns,
    statistics,
    substrings,
    text,
)
