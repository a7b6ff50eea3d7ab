"""The SQL that the engine writes. It has each of our types, and expects `sessions.SETTINGS`."""

from __future__ import annotations

from typing import Any, ClassVar

from relbuilder.adapters.arrow.rows import array_of_values
from relbuilder.engines.spark.values import CARRIERS, carried
from relbuilder.engines.spark.workers import GATHER, WorkerFunction
from relbuilder.sql_writer.dialects.spark import Spark
from relbuilder.sql_writer.dialects.standard import Standard
from relbuilder.sql_writer.fragments import Sql
from rex import types
from rex.functions.comparison import COMPARISONS
from rex.functions.spellings import arguments
from rex.functions.table import Computed, Spelling, Typed
from rex.nodes import FALLIBLE, RexCall, RexNode
from rex.types import RelDataType

#: These only compare or pass on their operands, so they work on a value's carrier too.
_CARRYING = frozenset(
    {*COMPARISONS, "IS NULL", "IS NOT NULL", "IS DISTINCT FROM", "IS NOT DISTINCT FROM", "NULLIF"}
    | {"COUNT", "MIN", "MAX", "GREATEST", "LEAST", "ANY_VALUE", "SINGLE_VALUE", "$SINGLE"}
    | {"LAG", "LEAD", "FIRST_VALUE", "LAST_VALUE", "NTH_VALUE"}
)


def _exactly(symbol: str) -> Spelling:
    def spell(call: RexCall) -> str | None:
        scales = [x.type.fraction_digits for x in call.operands if x.type.name in types.EXACT]
        scale = sum(scales) if symbol == "*" else max(scales, default=0)
        is_cut = call.type.name == "DECIMAL" and scale > call.type.fraction_digits
        return None if is_cut else f"{{0}} {symbol} {{1}}"

    return spell


class EngineSpark(Spark):
    aggregates = Spark.aggregates | {"COLLECT_LIST"}
    type_names: ClassVar = {
        **Spark.type_names,
        **{name: Spark.type_names[carrier.name] for name, carrier in CARRIERS.items()},
        types.ZONED: "TIMESTAMP_LTZ",
    }
    keeps_rows_whole = True
    spellings: ClassVar = {
        **Spark.spellings,
        **{symbol: _exactly(symbol) for symbol in "+-*"},
        "ATAN2": None,  # Spark's ignores the sign of a zero.
    }

    def quoted(self, name: str) -> str:
        return Standard.quoted(self, name)

    def type_name(self, type: RelDataType) -> str:
        if any(part.name in CARRIERS for part in type.types):
            raise self.lacks(f"a value of type {type}")
        return super().type_name(type)

    def constant(self, value: Any, type: RelDataType) -> Sql:
        if value is not None and type.name in CARRIERS:
            held = carried(array_of_values([value], type, ""), type)[0].as_py()
            return self.literal(held, CARRIERS[type.name])
        if value is not None and type.name == types.ZONED:
            return Sql(f"TIMESTAMP_LTZ '{value}'")
        return super().constant(value, type)

    def may_fail(self, expr: RexNode) -> bool:
        return bool(expr.flags & FALLIBLE)

    def spelling(self, function: Computed, call: RexNode) -> str:
        given = arguments(call)
        if isinstance(function, WorkerFunction):
            # Python is told how many rows there are only by way of an argument.
            return Typed(f"{function.name}({'{*}' if given else 'TRUE'})")
        if function is GATHER:
            fields = ", ".join(f"'c{i}', {{{i}}}" for i in range(len(given)))
            return Typed(f"COLLECT_LIST(NAMED_STRUCT({fields}))")
        template = super().spelling(function, call)
        written = (x for i, x in enumerate(given) if f"{{{i}}}" in template or "{*}" in template)
        reads_carrier = any(x.type.name in CARRIERS for x in written)
        # A FLOAT that overflows is an infinity there.
        may_overflow = (
            isinstance(call, RexCall) and call.type.name == "REAL" and call.op.can_fail(call)
        )
        if may_overflow or (reads_carrier and function.name not in _CARRYING):
            raise self.lacks(f"this call of {function.name}")
        # Spark has its own rules for the types of numbers, so each is cast to ours.
        return str(template) if call.type.family == "NUMBER" else template

    def conversion(self, call: RexCall, source: RelDataType, target: RelDataType) -> str | None:
        """Spark reads more text as a date or a float than we do, and makes NaN a NULL decimal."""
        if source.family == "STRING" and target.name in ("DATE", "DOUBLE"):
            return None
        if source.name in types.APPROXIMATE and target.name == "DECIMAL":
            return None
        return super().conversion(call, source, target)


SPARK = EngineSpark()
