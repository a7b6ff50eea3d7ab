"""The words that need quotes to be names, in at least one dialect."""

from __future__ import annotations

import functools

_MORE = """
    ANALYSE ARRAY ASYMMETRIC AT AUTHORIZATION AUTOINCREMENT BINARY BOTH CAST COLLATION CONCURRENTLY
    CONNECT CURRENT CURRENT_CATALOG CURRENT_ROLE CURRENT_SCHEMA DEFERRABLE DO EXCLUDE FREEZE GROUP
    INITIALLY INTERVAL ISNULL LAST MAP MATCH_CONDITION MEASURES MEMBER MINUS MULTISET NOTHING
    NOTNULL NULLS ONLY ORDER OVERLAPS PLACING PRIOR RAISE SESSION_USER SIMILAR START STREAM
    SYMMETRIC SYSDATE SYSTEM_USER TOP TRANSACTION UNKNOWN USER VALUE VARIADIC VERBOSE WITHIN WITHOUT
"""


@functools.cache
def keywords() -> frozenset[str]:
    from sqlglot import Dialect

    words = set(_MORE.split())
    for dialect in map(Dialect.get_or_raise, ("", "duckdb", "mysql")):
        words.update(dialect.tokenizer_class.KEYWORDS, dialect.generator_class.RESERVED_KEYWORDS)
    return frozenset(map(str.upper, words))
