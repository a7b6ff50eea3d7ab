"""The bits and the factors of integers. A negative one has the bits of its two's complement."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence

from rex import types
from rex.calls import call
from rex.casts import cast
from rex.errors import DataError
from rex.functions.parameters import BYTES, INT, NUMBER, Parameter
from rex.functions.spellings import NOT_IN_DUCKDB, clamped, refusing
from rex.functions.table import Accumulator, aggregate, documented, macro, scalar
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType

_BITS = Parameter("integer", types.INTEGERS, types.BIGINT, types.STRINGS)


def _widest(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    integers = [operand.type for operand in operands if operand.type.name in types.INTEGERS]
    return system.least_restrictive(integers) or types.BIGINT


def _bitwise(symbol: str, word: str, combine: Callable[[int, int], int], which: str) -> None:
    doc = f"""The bits that {which} of the two integers have.

    >>> evaluate("BIT{word}(12, 10)")
    ({combine(12, 10)},)
    """
    aggregate_doc = f"""The bits that {which} of the values have.

    >>> evaluate("BIT_{word}(x)", x=[12, 10, None])
    ({combine(12, 10)},)
    """
    infix = f"{{0}} {symbol} {{1}}"
    scalar(
        symbol,
        (_BITS, _BITS),
        _widest,
        per_call=True,
        fails=False,
        called=(symbol, f"BIT{word}", *["XOR"] * (word == "XOR")),
        sql={"": infix, "duckdb": "xor({0}, {1})" if word == "XOR" else infix},
    )(documented(doc, lambda _: combine))
    aggregate(f"BIT_{word}", (_BITS,), _widest, per_call=True, ignores_duplicates=word != "XOR")(
        documented(aggregate_doc, lambda _: Accumulator(None, combine))
    )


_bitwise("&", "AND", operator.and_, "all")
_bitwise("|", "OR", operator.or_, "any")
_bitwise("^", "XOR", operator.xor, "an odd number")


@scalar("~", (_BITS,), _widest, fails=False, called=("~", "BITNOT"), sql={"": "~{0}"})
def BITNOT(number: int) -> int:
    """Each bit flipped.

    >>> evaluate("BITNOT(5)")
    (-6,)
    """
    return ~number


def _shifted_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    return _widest(operands[:1], system)


_NEGATIVE_SHIFT = "bits cannot be shifted by a negative count"


def _places(count: int) -> int:
    if count < 0:
        raise DataError(_NEGATIVE_SHIFT, "shift them the other way")
    return min(count, 64)


_DUCKDB_PLACES = clamped("{1}", 0, 64)


@scalar(
    "<<",
    (_BITS, INT),
    _shifted_type,
    checked=True,
    called=("<<", "LEFTSHIFT", "SHIFTLEFT"),
    sql={
        "": "{0} << {1}",
        # DuckDB's own refuses a negative number.
        "duckdb": refusing(
            "{1} < 0",
            _NEGATIVE_SHIFT,
            f"{{0}} * (CAST(1 AS HUGEINT) << {_DUCKDB_PLACES})",
        ),
    },
)
def SHIFT_LEFT(number: int, count: int) -> int:
    """Doubled so many times. Overflow is an error.

    >>> evaluate("3 << 2")
    (12,)
    """
    return number << _places(count)


@scalar(
    ">>",
    (_BITS, INT),
    _shifted_type,
    called=(">>", "RIGHTSHIFT", "SHIFTRIGHT"),
    sql={
        "": "{0} >> {1}",
        "duckdb": refusing(
            "{1} < 0", _NEGATIVE_SHIFT, f"CAST({{0}} AS HUGEINT) >> {_DUCKDB_PLACES}"
        ),
    },
)
def SHIFT_RIGHT(number: int, count: int) -> int:
    """Halved so many times, and rounded down.

    >>> evaluate("13 >> 2, -13 >> 2")
    (3, -4)
    """
    return number >> _places(count)


@scalar(
    "BIT_COUNT",
    (_BITS,),
    types.BIGINT,
    fails=False,
    called=("BIT_COUNT", "BITCOUNT"),
    sql={"duckdb": "bit_count(CAST({0} AS BIGINT))"},
)
def BIT_COUNT(number: int) -> int:
    """How many of its 64 bits are set.

    >>> evaluate("BIT_COUNT(7), BIT_COUNT(-1)")
    (3, 64)
    """
    return (number % 2**64).bit_count()


@scalar(
    "BIT_COUNT",
    (BYTES,),
    types.BIGINT,
    fails=False,
    called=("BIT_COUNT", "BITCOUNT"),
    sql=NOT_IN_DUCKDB,
)
def BIT_COUNT_OF_BYTES(data: bytes) -> int:
    """How many bits are set.

    >>> evaluate("BIT_COUNT(x'ff01')")
    (9,)
    """
    return int.from_bytes(data).bit_count()


@macro("BIT_COUNT", (NUMBER,), ("BIT_COUNT", "BITCOUNT"))
def BIT_COUNT_OF_NUMBER(system: TypeSystem, number: RexNode) -> RexNode:
    """That of its whole part.

    >>> evaluate("BIT_COUNT(7.9)")
    (3,)
    """
    return call(BIT_COUNT, cast(number, types.BIGINT), system=system)


def _on_hugeints(call: RexCall) -> str:
    return f"{call.op.name}(CAST({{0}} AS HUGEINT), CAST({{1}} AS HUGEINT))"


@scalar("GCD", (_BITS, _BITS), _widest, checked=True, sql={"duckdb": _on_hugeints})
def GCD(a: int, b: int) -> int:
    """The greatest common divisor.

    >>> evaluate("GCD(12, -18)")
    (6,)
    """
    return math.gcd(a, b)


@scalar("LCM", (_BITS, _BITS), types.BIGINT, checked=True, sql={"duckdb": _on_hugeints})
def LCM(a: int, b: int) -> int:
    """The least common multiple.

    >>> evaluate("LCM(12, 18)")
    (36,)
    """
    return math.lcm(a, b)


_NO_FACTORIAL = "FACTORIAL takes 0 to 20"


@scalar(
    "FACTORIAL",
    (INT,),
    types.BIGINT,
    sql={
        "duckdb": refusing(
            "{0} NOT BETWEEN 0 AND 20", _NO_FACTORIAL, "factorial(CAST({0} AS INTEGER))"
        )
    },
)
def FACTORIAL(number: int) -> int:
    """The product of the integers from 1 to that one.

    >>> evaluate("FACTORIAL(5)")
    (120,)
    """
    if not 0 <= number <= 20:
        raise DataError(f"{_NO_FACTORIAL}, not {number}")
    return math.factorial(number)
