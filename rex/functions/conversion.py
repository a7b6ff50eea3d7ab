"""CAST and TRY_CAST. The type to convert to is the call's own."""

from __future__ import annotations

from typing import Any

from rex import conversions
from rex.conversions import Convert
from rex.duckdb_sql import casts as duckdb
from rex.errors import DataError, ProgrammingError
from rex.functions.parameters import ANY
from rex.functions.table import PARTIAL, UNSUPPORTED, same_as, scalar
from rex.nodes import RexCall


def _converter(call: RexCall) -> Convert:
    source = call.operands[0].type
    convert = conversions.converter(source, call.type)
    if convert is None:
        raise ProgrammingError(f"cannot cast {source} to {call.type}")
    return convert


def _can_fail(call: RexCall) -> bool:
    _converter(call)
    return conversions.can_fail(call.operands[0].type, call.type)


@scalar(
    "CAST",
    (ANY,),
    same_as(0),
    per_call=True,
    fails=_can_fail,
    called=("$CAST",),
    sql={"duckdb": duckdb.cast, "": UNSUPPORTED},
)
def CAST(call: RexCall) -> Convert:
    """The value as another type. Text that is not of that type is an error, as is an overflow.

    >>> evaluate("CAST(2.7 AS INTEGER), CAST(' 12 ' AS INTEGER), CAST(1.5 AS VARCHAR)")
    (2, 12, '1.5')
    """
    return _converter(call)


@scalar(
    "TRY_CAST",
    (ANY,),
    same_as(0),
    nulls=PARTIAL,
    per_call=True,
    fails=lambda call: _converter(call) is None,
    called=("$TRY_CAST",),
    sql={"duckdb": duckdb.try_cast, "": UNSUPPORTED},
)
def TRY_CAST(call: RexCall) -> Convert:
    """As CAST, but NULL where that is an error.

    >>> evaluate("TRY_CAST('12' AS INTEGER), TRY_CAST('twelve' AS INTEGER)")
    (12, None)
    """
    convert = _converter(call)

    def attempt(value: Any) -> Any:
        try:
            return convert(value)
        except (DataError, ValueError, ArithmeticError):
            return None

    return attempt
