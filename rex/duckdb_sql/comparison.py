"""Comparisons in DuckDB's SQL."""

from __future__ import annotations

from collections.abc import Callable

from rex import types
from rex.duckdb_sql.names import compares_alike, type_name
from rex.literals import retyped
from rex.nodes import RexCall, RexLiteral


def comparison(symbol: str) -> Callable[[RexCall], str | None]:
    def spelling(call: RexCall) -> str | None:
        if not compares_alike(call.operands[0].type):
            return None
        scale = max(operand.type.fraction_digits for operand in call.operands)
        common = types.decimal(types.MAX_PRECISION, scale)
        for side, operand in enumerate(call.operands):
            is_wider = scale and operand.type.whole_digits > common.whole_digits
            if is_wider and not (isinstance(operand, RexLiteral) and retyped(operand, common)):
                return _beyond_common_type(symbol, side, type_name(common))
        return f"{{0}} {symbol} {{1}}"

    return spelling


def _beyond_common_type(symbol: str, side: int, common: str) -> str:
    """DuckDB casts both to one DECIMAL. A number too large for that is larger than the other."""
    wide, other = f"{{{side}}}", f"{{{1 - side}}}"
    narrowed = f"TRY_CAST({wide} AS {common})"
    if symbol in ("=", "<>"):
        # A conjunction, so that a join can still hash on its first term.
        has_null = f"{wide} IS NULL OR {other} IS NULL"
        same = f"{narrowed} = {other} AND ({narrowed} IS NOT NULL OR {has_null})"
        return same if symbol == "=" else f"NOT ({same})"
    if "DISTINCT" in symbol:
        same = f"{narrowed} IS NOT DISTINCT FROM {other} AND ({wide} IS NULL) = ({other} IS NULL)"
        return same if "NOT" in symbol else f"NOT ({same})"

    def compare(a: str, b: str) -> str:
        return f"{b} {symbol} {a}" if side else f"{a} {symbol} {b}"

    by_sign = f"CASE WHEN {other} IS NOT NULL THEN {compare(f'sign({wide})', '0')} END"
    return f"COALESCE({compare(narrowed, other)}, {by_sign})"
