"""Powers, logarithms and angles. An operand outside the domain is an error, and NaN gives NaN."""

from __future__ import annotations

import math
from collections.abc import Callable

from rex import types
from rex.calls import call
from rex.errors import DataError
from rex.functions.dialects import general, in_dialects
from rex.functions.parameters import FLOAT, optional
from rex.functions.spellings import refusing
from rex.functions.table import Operator, documented, macro, scalar
from rex.nodes import RexNode
from rex.type_system import TypeSystem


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
