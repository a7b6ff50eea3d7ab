"""Arrays of evenly spaced values. In FROM they stand for a table."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Sequence
from typing import Any

from rex import intervals, types
from rex.duckdb_sql.names import text_literal
from rex.errors import DataError
from rex.functions.limits import MAX_ELEMENTS, check_length, too_long
from rex.functions.parameters import INTEGRAL, INTERVAL, TIMESTAMP, optional
from rex.functions.spellings import NOT_IN_DUCKDB
from rex.functions.table import documented, scalar
from rex.functions.time_units import add_months, as_timestamp, from_timestamp
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType

_NO_STEP = "the step of a series cannot be zero"


def _steps(name: str, start: int, stop: int, step: int) -> range:
    if not step:
        raise DataError(_NO_STEP)
    if name == "GENERATE_SERIES":
        stop += 1 if step > 0 else -1
    check_length(name, -((start - stop) // step), MAX_ELEMENTS)
    return range(start, stop, step)


def _duckdb_integers(call: RexCall) -> str:
    name = call.op.name
    slots = [f"CAST({{{i}}} AS BIGINT)" for i in range(len(call.operands))]
    start, stop, step = ["0", *slots, "1"] if len(slots) == 1 else [*slots, "1"][:3]
    short_by = 0 if name == "GENERATE_SERIES" else f"sign({step})"
    distance = f"(CAST({stop} AS HUGEINT) - {start} - {short_by})"
    return (
        f"CASE WHEN {step} = 0 AND {distance} IS NOT NULL THEN error({text_literal(_NO_STEP)})"
        f" WHEN {distance} // nullif({step}, 0) >= {MAX_ELEMENTS}"
        f" THEN error({text_literal(too_long(name, MAX_ELEMENTS))})"
        f" ELSE {name}({start}, {stop}, {step}) END"
    )


def _moments_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    is_zoned = any(operand.type.name == types.ZONED for operand in operands)
    return types.array_of(types.TIMESTAMP_TZ if is_zoned else types.TIMESTAMP)


def _series(name: str, reach: str, *aliases: str) -> None:
    def integers(first: int, stop: int | None = None, step: int = 1) -> list[int]:
        return list(_steps(name, *((0, first) if stop is None else (first, stop)), step))

    def moments(call: RexCall) -> Callable[..., list[Any]]:
        restore = from_timestamp(call.type.element)

        def between(first: Any, last: Any, step: Any) -> list[Any]:
            start, stop, size = as_timestamp(first), as_timestamp(last), intervals.ticks(step)
            if isinstance(step, datetime.timedelta):
                ticks = _steps(name, 0, intervals.ticks(stop - start), size)
                return [restore(start + tick * intervals.MICROSECOND) for tick in ticks]
            months = (stop.year - start.year) * 12 + stop.month - start.month
            reached = (add_months(start, n) for n in _steps("GENERATE_SERIES", 0, months, size))
            inside = (x for x in reached if (x <= stop if size > 0 else x >= stop))
            return [restore(x) for x in inside if x != stop or name == "GENERATE_SERIES"]

        return between

    doc = f"""The integers from a start {reach}, by a step. The start is 0 if only one is given.

    >>> evaluate("{name}(1, 4), {name}(10, 0, -5)")
    {integers(1, 4), integers(10, 0, -5)}
    """
    moments_doc = f"""The timestamps from a start {reach}, by a step.

    >>> evaluate("CARDINALITY({name}(DATE '2024-01-01', DATE '2024-01-08', INTERVAL '1' DAY))")
    ({len(integers(1, 8))},)
    """
    scalar(
        name,
        (INTEGRAL, optional(INTEGRAL), optional(INTEGRAL)),
        types.array_of(types.BIGINT),
        called=(name, *aliases),
        sql={"duckdb": _duckdb_integers},
    )(documented(doc, integers))
    scalar(
        name,
        (TIMESTAMP, TIMESTAMP, INTERVAL),
        _moments_type,
        per_call=True,
        called=(name, *aliases),
        sql=NOT_IN_DUCKDB,
    )(documented(moments_doc, moments))


_series("GENERATE_SERIES", "up to and including a stop", "GENERATE_ARRAY", "SEQUENCE")
_series("RANGE", "up to but not including a stop")
