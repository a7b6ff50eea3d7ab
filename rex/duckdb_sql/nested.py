"""Making nested values in DuckDB's SQL, and reaching into them."""

from __future__ import annotations

from rex import types
from rex.duckdb_sql.casts import converted
from rex.duckdb_sql.names import struct_of
from rex.functions.table import Typed
from rex.nodes import RexCall, RexLiteral


def _slots(call: RexCall) -> list[str]:
    return [f"{{{i}}}" for i in range(len(call.operands))]


def make_row(call: RexCall) -> str:
    return struct_of(call.type.names, _slots(call))


def make_map(call: RexCall) -> str | None:
    """DuckDB refuses a key that is NULL or repeated, so the keys must be seen to be neither."""
    keys = {key.value for key in call.operands[::2] if isinstance(key, RexLiteral)} - {None}
    if len(keys) * 2 != len(call.operands) or call.type.types[0].name in types.APPROXIMATE:
        return None
    slots = _slots(call)
    return f"map([{', '.join(slots[::2])}], [{', '.join(slots[1::2])}])"


def array_item(call: RexCall) -> str:
    """To DuckDB, a negative position counts from the end."""
    position = call.operands[1]
    if isinstance(position, RexLiteral) and (position.value or 0) > 0:
        return Typed("list_extract({0}, {1})")
    return Typed("list_extract({0}, CASE WHEN {1} > 0 THEN {1} END)")


def map_item(call: RexCall) -> str | None:
    stored, given = call.operands[0].type.types[0], call.operands[1].type
    key = "{1}"
    if stored.family == given.family == "STRING":
        key = converted(key, given, types.VARCHAR.with_nullable(True))
        if stored.name == "CHAR":
            key = f"{key} || repeat(' ', {stored.digits} - length({key}))"
    elif not {stored.name, given.name} <= types.INTEGERS and (
        stored.types or not stored.is_like(given)
    ):
        return None
    return Typed(f"map_extract_value({{0}}, {key})")
