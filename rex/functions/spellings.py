"""Pieces from which a function's `sql` templates are made."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from rex.duckdb_sql.names import compares_alike, text_literal
from rex.functions.table import UNSUPPORTED, Spelling
from rex.nodes import RexAggregate, RexCall, RexNode

#: For a function that DuckDB lacks, or has with another meaning.
NOT_IN_DUCKDB: Mapping[str, Spelling] = {"duckdb": UNSUPPORTED}


def spelled(spelling: Spelling, call: Any) -> str | None:
    """The template that a spelling gives for one call."""
    return spelling(call) if callable(spelling) else spelling


def arguments(call: Any) -> tuple[RexNode, ...]:
    return call.arguments if isinstance(call, RexAggregate) else call.operands


def refusing(condition: str, message: str, value: str) -> Callable[[RexCall], str]:
    """`value`, but in DuckDB an error where `condition` holds and no operand is NULL."""

    def spell(call: RexCall) -> str:
        nullable = (i for i, operand in enumerate(call.operands) if operand.type.nullable)
        present = "".join(f" AND {{{i}}} IS NOT NULL" for i in nullable if len(call.operands) > 1)
        return (
            f"CASE WHEN ({condition}){present} THEN error({text_literal(message)}) ELSE {value} END"
        )

    return spell


def clamped(number: str, low: int, high: int) -> str:
    """The nearest number in that range, or NULL. DuckDB takes many counts in only 32 bits."""
    ends = f"WHEN {number} < {low} THEN {low} WHEN {number} > {high} THEN {high}"
    return f"CASE {ends} ELSE {number} END"


def by_count(spellings: Mapping[int, Spelling]) -> Callable[[Any], str | None]:
    """A spelling for each number of operands. Any other number is UNSUPPORTED."""
    return lambda call: spelled(spellings.get(len(arguments(call))), call)


def if_comparable(template: str) -> Callable[[Any], str | None]:
    """The template, unless DuckDB would order or equate an operand's values otherwise."""
    return lambda call: template if all(compares_alike(x.type) for x in call.operands) else None
