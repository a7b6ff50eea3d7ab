"""Signs, whole parts and tests of numbers."""

from __future__ import annotations

import decimal
import math
from collections.abc import Callable, Sequence
from typing import Any

from rex import types
from rex.casts import cast
from rex.conversions import identity
from rex.errors import DataError
from rex.functions.arithmetic import ROUND, to_places
from rex.functions.dialects import general
from rex.functions.parameters import FLOAT, INT, NUMBER, optional
from rex.functions.spellings import NOT_IN_DUCKDB
from rex.functions.table import constant, macro, scalar
from rex.literals import literal
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType
from rex.values import EXACT_ARITHMETIC

Evaluation = Callable[..., Any]


def _number_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    return operands[0].type if operands[0].type.family == "NUMBER" else types.DOUBLE


def _whole_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    type = _number_type(operands, system)
    return types.decimal(type.digits) if type.name == "DECIMAL" else type


@scalar(
    "ABS",
    (NUMBER,),
    _number_type,
    per_call=True,
    checked=True,
    fails=lambda call: call.type.name in types.INTEGERS,
)
def ABS(call: RexCall) -> Evaluation:
    """The number without its sign.

    >>> evaluate("ABS(-2), ABS(-2.50)")
    (2, Decimal('2.50'))
    """
    return EXACT_ARITHMETIC.abs if call.type.name == "DECIMAL" else abs


@scalar(
    "SIGN",
    (NUMBER,),
    _whole_type,
    fails=False,
    sql={
        "duckdb": lambda call: (
            "sign({0})"
            if call.type.name in types.EXACT
            else "CASE WHEN isnan({0}) THEN {0} ELSE sign({0}) END"
        )
    },
)
def SIGN(number: Any) -> Any:
    """-1, 0 or 1, as the number is negative, zero or positive.

    >>> evaluate("SIGN(-7), SIGN(0), SIGN(2.5e0)")
    (-1, 0, 1.0)
    """
    return type(number)((number > 0) - (number < 0)) if number == number else number


def _to_whole(call: RexCall, whole: Callable[[Any], int]) -> Evaluation:
    if call.type.name in types.APPROXIMATE:
        return lambda x: math.copysign(whole(x), x) if math.isfinite(x) else x
    return identity if call.type.name in types.INTEGERS else lambda x: decimal.Decimal(whole(x))


def _unless_whole(template: str) -> Callable[[RexCall], str]:
    # DuckDB would take an integer through DOUBLE, and lose digits.
    return lambda call: "{0}" if call.type.name in types.INTEGERS else template


@scalar(
    "FLOOR",
    (NUMBER,),
    _whole_type,
    per_call=True,
    fails=False,
    sql={"duckdb": _unless_whole("floor({0})")},
)
def FLOOR(call: RexCall) -> Evaluation:
    """The greatest whole number that is not greater.

    >>> evaluate("FLOOR(-1.5), FLOOR(1.5e0)")
    (Decimal('-2'), 1.0)
    """
    return _to_whole(call, math.floor)


@scalar(
    "CEIL",
    (NUMBER,),
    _whole_type,
    per_call=True,
    fails=False,
    called=("CEIL", "CEILING"),
    sql={"duckdb": _unless_whole("ceil({0})")},
)
def CEIL(call: RexCall) -> Evaluation:
    """The least whole number that is not less.

    >>> evaluate("CEIL(-1.5), CEIL(1.5e0)")
    (Decimal('-1'), 2.0)
    """
    return _to_whole(call, math.ceil)


def _truncated_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    type = _number_type(operands, system)
    if type.name != "DECIMAL" or not system.widens:
        return type
    places = constant(operands[1]) if operands[1:] else 0
    scale = min(max(places, 0), type.fraction_digits) if isinstance(places, int) else type.scale
    return system.decimal(type.whole_digits, scale or 0)


def _duckdb_truncate(call: RexCall) -> str | None:
    if len(call.operands) == 1:
        return _unless_whole("trunc({0})")(call)
    # On a float DuckDB cuts the binary value, so 0.29 would become 0.28.
    places = constant(call.operands[1])
    return "trunc({0}, {1})" if call.type.name == "DECIMAL" and places in range(39) else None


@scalar(
    "TRUNCATE",
    (NUMBER, optional(INT)),
    _truncated_type,
    checked=True,
    fails=lambda call: call.type.name == "REAL",
    called=("TRUNCATE", "TRUNC"),
    sql={"duckdb": _duckdb_truncate},
)
def TRUNCATE(number: Any, places: int = 0) -> Any:
    """Cut towards zero, to that many decimal places.

    >>> evaluate("TRUNCATE(-1.259, 2), TRUNC(1.9), TRUNCATE(1299, -2)")
    (Decimal('-1.25'), Decimal('1'), 1200)
    """
    return to_places(number, places, decimal.ROUND_DOWN)


def _duckdb_round_even(call: RexCall) -> str | None:
    if call.type.name != "DOUBLE" or any(constant(places) != 0 for places in call.operands[1:]):
        return None
    return "CASE WHEN abs({0} - trunc({0})) = 0.5 THEN round({0} / 2) * 2 ELSE round({0}) END"


@scalar(
    "ROUND_EVEN",
    (NUMBER, optional(INT)),
    ROUND.returns,
    checked=True,
    called=("ROUND_EVEN", "BROUND"),
    sql={"duckdb": _duckdb_round_even},
)
def ROUND_EVEN(number: Any, places: int = 0) -> Any:
    """Rounded to that many decimal places, with a half going to the even neighbour.

    >>> evaluate("ROUND_EVEN(2.5e0), ROUND_EVEN(3.5e0), ROUND_EVEN(0.125, 2)")
    (2.0, 4.0, Decimal('0.12'))
    """
    return to_places(number, places, decimal.ROUND_HALF_EVEN)


@scalar(
    "IS_NAN",
    (FLOAT,),
    types.BOOLEAN,
    fails=False,
    called=("IS_NAN", "ISNAN"),
    sql={"duckdb": "isnan({0})"},
)
def IS_NAN(number: float) -> bool:
    """Whether it is NaN.

    >>> evaluate("ISNAN(CAST('NaN' AS DOUBLE)), ISNAN(1)")
    (True, False)
    """
    return math.isnan(number)


@scalar(
    "IS_INF",
    (FLOAT,),
    types.BOOLEAN,
    fails=False,
    called=("IS_INF", "ISINF"),
    sql={"duckdb": "isinf({0})"},
)
def IS_INF(number: float) -> bool:
    """Whether it is an infinity.

    >>> evaluate("ISINF(CAST('-Infinity' AS DOUBLE)), ISINF(1)")
    (True, False)
    """
    return math.isinf(number)


@scalar("ISFINITE", (FLOAT,), types.BOOLEAN, fails=False)
def ISFINITE(number: float) -> bool:
    """Whether it is neither an infinity nor NaN.

    >>> evaluate("ISFINITE(CAST('NaN' AS DOUBLE)), ISFINITE(1)")
    (False, True)
    """
    return math.isfinite(number)


@macro("DIV", (NUMBER, NUMBER), ("DIV", "/INT"))
def DIV(system: TypeSystem, dividend: RexNode, divisor: RexNode) -> RexNode:
    """The quotient, cut towards zero to a whole number.

    >>> evaluate("-7 DIV 2, 7.5 DIV 0.2")
    (-3, 37)
    """
    given = [dividend.type, divisor.type]
    if all(type.name in types.INTEGERS for type in given):
        return general(system, "/", dividend, divisor)
    if all(type.name in types.EXACT for type in given):
        # As whole numbers of their smallest unit, so that no float comes between.
        unit = literal(10 ** max(type.fraction_digits for type in given))
        dividend, divisor = (
            cast(
                general(system, "*", cast(x, types.decimal(38, x.type.fraction_digits)), unit),
                types.BIGINT,
            )
            for x in (dividend, divisor)
        )
    return cast(general(system, "/", dividend, divisor), types.BIGINT)


@scalar("WIDTH_BUCKET", (FLOAT, FLOAT, FLOAT, INT), types.BIGINT, checked=True, sql=NOT_IN_DUCKDB)
def WIDTH_BUCKET(number: float, start: float, end: float, count: int) -> int:
    """Which of `count` equal buckets from `start` to `end` holds it: 0 before, `count + 1` after.

    >>> evaluate("WIDTH_BUCKET(35, 0, 100, 10), WIDTH_BUCKET(100, 0, 100, 10)")
    (4, 11)
    """
    if count < 1 or start == end or math.isnan(number) or not math.isfinite(end - start):
        raise DataError("WIDTH_BUCKET needs a number, two finite bounds that differ, and a count")
    place = (number - start) * count / (end - start)
    return 0 if place < 0 else int(min(place, count)) + 1
