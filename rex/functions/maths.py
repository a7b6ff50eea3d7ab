"""Functions of numbers. An operand outside a function's domain is an error, and NaN gives NaN."""

from __future__ import annotations

import decimal
import math
from collections.abc import Callable, Sequence
from typing import Any

from rex import types
from rex.calls import call
from rex.casts import cast
from rex.conversions import identity
from rex.errors import DataError
from rex.functions.arithmetic import ROUND, to_places
from rex.functions.dialects import general, in_dialects
from rex.functions.parameters import FLOAT, INT, NUMBER, optional
from rex.functions.spellings import NOT_IN_DUCKDB, refusing
from rex.functions.table import Operator, constant, documented, macro, scalar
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
    sql={"duckdb": _duckdb_truncate, "postgres": "TRUNC({*})"},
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


def _real(
    name: str,
    function: Callable[..., float],
    meaning: str,
    *example: float,
    undefined: str = "",
    aliases: tuple[str, ...] = (),
) -> Operator:
    """Declare a function of DOUBLEs. `undefined` says in DuckDB's SQL where `function` raises."""

    def evaluate(*numbers: float) -> float:
        try:
            return function(*numbers)
        except (ValueError, ArithmeticError):
            written = f"{name}({', '.join(map(repr, numbers))})"
            raise DataError(f"{written} is undefined or too large", "guard it with CASE") from None

    doc = f"""{meaning}

    >>> evaluate("ROUND({name}({", ".join(map(str, example))}), 4)")
    ({round(function(*example), 4)},)
    """
    guarded = refusing(undefined, f"{name} is undefined or too large here", f"{name}({{*}})")
    declare = scalar(
        name,
        (FLOAT,) * len(example),
        types.DOUBLE,
        per_call=True,
        fails=bool(undefined),
        called=(name, *aliases),
        sql={"duckdb": guarded} if undefined else {},
    )
    return declare(documented(doc, lambda _: evaluate if undefined else function))


def _overflows(name: str) -> str:
    return f"isfinite({{0}}) AND isinf({name}({{0}}))"


_BEYOND_ONE = "abs({0}) > 1 AND NOT isnan({0})"
_NO_POWER = (
    "isfinite({0}) AND isfinite({1}) AND CASE WHEN {0} = 0 THEN {1} < 0"
    " ELSE NOT isfinite(power({0}, {1})) END"
)

POWER = _real(
    "POWER",
    math.pow,
    "The first to the power of the second.",
    2,
    10,
    undefined=_NO_POWER,
    aliases=("POW",),
)
SQRT = _real("SQRT", math.sqrt, "The square root.", 2, undefined="{0} < 0")
_real("CBRT", math.cbrt, "The cube root.", -8)
_real("EXP", math.exp, "*e* to that power.", 1, undefined=_overflows("exp"))
LN = _real("LN", math.log, "The logarithm to base *e*.", 10, undefined="{0} <= 0")
LOG10 = _real("LOG10", math.log10, "The logarithm to base 10.", 1000, undefined="{0} <= 0")
_real("LOG2", math.log2, "The logarithm to base 2.", 8, undefined="{0} <= 0")
_real("SIN", math.sin, "The sine of an angle in radians.", 1, undefined="isinf({0})")
_real("COS", math.cos, "The cosine of an angle in radians.", 1, undefined="isinf({0})")
_real("TAN", math.tan, "The tangent of an angle in radians.", 1, undefined="isinf({0})")
_real("COT", lambda x: 1 / math.tan(x), "The cotangent.", 1, undefined="isinf({0}) OR {0} = 0")
_real("ASIN", math.asin, "The angle with that sine.", 1, undefined=_BEYOND_ONE)
_real("ACOS", math.acos, "The angle with that cosine.", 0, undefined=_BEYOND_ONE)
_real("ATAN", math.atan, "The angle with that tangent.", 1)
_real("ATAN2", math.atan2, "The angle of the point with that `y` and `x`.", 1, -1)
_real("SINH", math.sinh, "The hyperbolic sine.", 1, undefined=_overflows("sinh"))
_real("COSH", math.cosh, "The hyperbolic cosine.", 1, undefined=_overflows("cosh"))
_real("TANH", math.tanh, "The hyperbolic tangent.", 1)
_real("ASINH", math.asinh, "The inverse of SINH.", 1)
_real("ACOSH", math.acosh, "The inverse of COSH.", 2, undefined="{0} < 1")
_real(
    "ATANH", math.atanh, "The inverse of TANH.", 0.5, undefined=f"abs({{0}}) = 1 OR {_BEYOND_ONE}"
)
_real("DEGREES", math.degrees, "An angle in radians, in degrees.", 1)
_real("RADIANS", math.radians, "An angle in degrees, in radians.", 180)


def _logarithm(system: TypeSystem, number: RexNode, base: RexNode) -> RexNode:
    # LOG10 is exact for the powers of ten, so LOG(10, 1000) is just 3.
    return general(system, "/", *(call(LOG10, x, system=system) for x in (number, base)))


@macro("LOG", (FLOAT, optional(FLOAT)))
def LOG(system: TypeSystem, first: RexNode, number: RexNode | None = None) -> RexNode:
    """`LOG(x)` is to base 10, and `LOG(base, x)` to that base.

    >>> evaluate("LOG(1000), LOG(2, 8)")
    (3.0, 3.0)
    """
    return _logarithm(system, number, first) if number else call(LOG10, first, system=system)


@macro("LOG", (FLOAT, optional(FLOAT)), in_dialects("mysql spark", "LOG"))
def NATURAL_LOG(system: TypeSystem, first: RexNode, number: RexNode | None = None) -> RexNode:
    """`LOG(x)` is to base *e*, and `LOG(base, x)` to that base.

    >>> evaluate("LOG(EXP(2)), LOG(2, 8)", dialect="mysql")
    (2.0, 3.0)
    """
    return _logarithm(system, number, first) if number else call(LN, first, system=system)


@macro("LOG", (FLOAT, optional(FLOAT)), in_dialects("calcite bigquery tsql", "LOG"))
def LOG_BASE_LAST(system: TypeSystem, number: RexNode, base: RexNode | None = None) -> RexNode:
    """`LOG(x)` is to base *e*, and `LOG(x, base)` to that base.

    >>> evaluate("LOG(EXP(2)), LOG(8, 2)", dialect="calcite")
    (2.0, 3.0)
    """
    return _logarithm(system, number, base) if base else call(LN, number, system=system)


@scalar("PI", (), types.DOUBLE, fails=False, niladic=True, sql={"": "PI()"})
def PI() -> float:
    """The ratio of a circle's circumference to its diameter.

    >>> evaluate("PI()")
    (3.141592653589793,)
    """
    return math.pi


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
