"""What SQLite computes just as we do, on the values that `storage` gives it."""

from __future__ import annotations

from typing import Any, ClassVar

from planner import nodes
from relbuilder.sql_writer.dialects.sqlite import SQLite
from relbuilder.sql_writer.exact import Exact
from relbuilder.sql_writer.fragments import Sql
from rex import types
from rex.nodes import RexAggregate, RexCall
from rex.types import RelDataType

#: A float tells apart the decimals of up to so many digits.
FLOAT_DIGITS = 15


def _sum(call: RexAggregate) -> str | None:
    type, total = call.arguments[0].type, "SUM({0})"
    if type.name == "DOUBLE":
        # It has NULL for NaN. As text, that is above all numbers and equal to itself, as ours is.
        total = "COALESCE(SUM({0}), CASE WHEN COUNT({0}) > 0 THEN 'NaN' END)"
    elif type.name == "DECIMAL":
        if call.distinct:
            return None
        # In two parts, so that neither overflows.
        units = f"CAST(ROUND({{0}} * {10**type.fraction_digits}) AS INTEGER)"
        parts = f"SUM({units} / 100000000), SUM({units} % 100000000)"
        total = f"relbuilder_decimal({parts}, {type.fraction_digits})"
    return total if call.function.name == "SUM" else f"COALESCE({total}, 0)"


class ExactSQLite(Exact, SQLite):
    """A longer DECIMAL is only carried, as a number or as text."""

    operators = (*Exact.operators, nodes.Intersect, nodes.Minus)
    joins: ClassVar = {k: word for k, word in SQLite.joins.items() if k not in ("right", "full")}
    spellings: ClassVar = {
        **SQLite.spellings,
        **dict.fromkeys(("SUM", "$SUM0"), _sum),
        "AVG": "COALESCE(AVG({0}), CASE WHEN COUNT({0}) > 0 THEN 'NaN' END)",
        # They are not in every build.
        **dict.fromkeys(("FLOOR", "CEIL"), None),
    }

    def __init__(self, is_unicode: bool) -> None:
        self.is_unicode = is_unicode

    def compares_alike(self, type: RelDataType) -> bool:
        is_long = type.name == "DECIMAL" and type.digits > FLOAT_DIGITS
        return not is_long and super().compares_alike(type)

    def constant(self, value: Any, type: RelDataType) -> Sql:
        if type.name == "DOUBLE" and value is not None:
            # It may misread the last digit of a float.
            is_round = value == value and abs(value) < 2**40 and (value * 8).is_integer()
            return (
                super().constant(value, type) if is_round else Sql(f"relbuilder_float('{value}')")
            )
        if type.name == "CHAR" and value is not None:
            value = value.rstrip(" ")
        if type.name == "VARCHAR" and value and "\0" in value:
            return Sql(f"CAST(X'{value.encode().hex()}' AS TEXT)")
        return super().constant(value, type)

    def conversion(self, call: RexCall, source: RelDataType, target: RelDataType) -> str | None:
        if target.name == "CHAR" and source.name not in types.UNTYPED:
            return None
        return super().conversion(call, source, target)
