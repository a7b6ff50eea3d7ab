"""Dates and times from their fields, and to and from counts since 1970."""

from __future__ import annotations

import datetime

from rex import types
from rex.calls import call
from rex.casts import cast
from rex.errors import DataError
from rex.functions.dialects import general
from rex.functions.parameters import ANY, DATE, FLOAT, INT, INTEGRAL, TIMESTAMP, Parameter, optional
from rex.functions.spellings import NOT_IN_DUCKDB, refusing
from rex.functions.table import documented, macro, scalar
from rex.functions.time_units import (
    EPOCH,
    OUT_OF_RANGE,
    add_microseconds,
    duckdb_moment,
)
from rex.literals import flag, literal
from rex.nodes import RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType


@scalar(
    "MAKE_DATE",
    (INT, INT, INT),
    types.DATE,
    called=("MAKE_DATE", "DATE_FROM_PARTS", "DATE"),
    sql={"duckdb": refusing("{0} NOT BETWEEN 1 AND 9999", OUT_OF_RANGE, "make_date({*})")},
)
def MAKE_DATE(year: int, month: int, day: int) -> datetime.date:
    """The date with that year, month and day.

    >>> print(*evaluate("MAKE_DATE(2024, 2, 29)"))
    2024-02-29
    """
    try:
        return datetime.date(year, month, day)
    except (ValueError, OverflowError):
        raise DataError(f"there is no date {year}-{month}-{day}") from None


@scalar(
    "MAKE_TIME", (INT, INT, FLOAT), types.TIME, called=("MAKE_TIME", "MAKETIME"), sql=NOT_IN_DUCKDB
)
def MAKE_TIME(hour: int, minute: int, second: float) -> datetime.time:
    """The time with that hour, minute and second.

    >>> print(*evaluate("MAKE_TIME(13, 45, 1.5)"))
    13:45:01.500000
    """
    try:
        return datetime.time(hour, minute, *divmod(round(second * 1e6), 10**6))
    except (ValueError, OverflowError):
        raise DataError(f"there is no time {hour}:{minute}:{second}") from None


@macro("MAKE_TIMESTAMP", (INT, INT, INT, INT, INT, FLOAT))
def MAKE_TIMESTAMP(system: TypeSystem, *fields: RexNode) -> RexNode:
    """The timestamp with that year, month, day, hour, minute and second.

    >>> print(*evaluate("MAKE_TIMESTAMP(2024, 2, 29, 13, 45, 0)"))
    2024-02-29 13:45:00
    """
    date = call(MAKE_DATE, *fields[:3], system=system)
    return general(system, "+", date, call(MAKE_TIME, *fields[3:], system=system))


def _converting(name: str, type: RelDataType, shown: str) -> None:
    doc = f"""`CAST(x AS {type.name})`.

    >>> print(*evaluate("{name}('2024-02-29 13:45:00')"))
    {shown}
    """
    macro(name, (ANY,))(documented(doc, lambda _, value: cast(value, type)))


_converting("DATE", types.DATE, "2024-02-29")
_converting("TIME", types.TIME, "13:45:00")
_converting("DATETIME", types.TIMESTAMP, "2024-02-29 13:45:00")
_converting("TO_DATE", types.DATE, "2024-02-29")


def _since_1970(unit: str, size: int, field: str, *aliases: str) -> None:
    def from_count(count: int) -> datetime.datetime:
        return add_microseconds(EPOCH, count * size)

    def to_count(system: TypeSystem, moment: RexNode) -> RexNode:
        return general(system, "EXTRACT", flag(field), moment)

    from_doc = f"""The timestamp so many {unit} after 1970 began.

    >>> print(*evaluate("TIMESTAMP_{unit.upper()}(86400000)"))
    {from_count(86400000)}
    """
    to_doc = f"""The number of {unit} since 1970 began.

    >>> evaluate("UNIX_{unit.upper()}(TIMESTAMP '1970-01-01 00:01:00')")
    ({60 * 10**6 // size},)
    """
    name, moment = f"TIMESTAMP_{unit.upper()}", f"make_timestamp(CAST({{0}} AS BIGINT) * {size})"
    scalar(
        name,
        (INTEGRAL,),
        types.TIMESTAMP,
        called=(name, *aliases),
        sql={"duckdb": lambda call: duckdb_moment(call, moment)},
    )(documented(from_doc, from_count))
    name = f"UNIX_{unit.upper()}"
    macro(name, (TIMESTAMP,), (name, *[field] * (field == "EPOCH_MS")))(
        documented(to_doc, to_count)
    )


_since_1970("seconds", 10**6, "EPOCH", "FROM_UNIXTIME")
_since_1970("millis", 1000, "EPOCH_MS", "EPOCH_MS")
_since_1970("micros", 1, "EPOCH_US", "MAKE_TIMESTAMP")


@macro("UNIX_TIMESTAMP", (optional(TIMESTAMP),), ("UNIX_TIMESTAMP", "UNIXEPOCH"))
def UNIX_TIMESTAMP(system: TypeSystem, moment: RexNode | None = None) -> RexNode:
    """The number of seconds from the start of 1970 to a timestamp, or to now.

    >>> evaluate("UNIX_TIMESTAMP('1970-01-02')")
    (86400,)
    """
    return general(system, "UNIX_SECONDS", moment or general(system, "CURRENT_TIMESTAMP"))


@macro("TO_TIMESTAMP", (Parameter("number", types.NUMBERS, types.BIGINT),))
def FROM_EPOCH(system: TypeSystem, seconds: RexNode) -> RexNode:
    """The instant so many seconds after 1970 began.

    >>> print(*evaluate("TO_TIMESTAMP(86400.5)"))
    1970-01-02 00:00:00.500000+00:00
    """
    count = general(
        system, "ROUND", general(system, "*", seconds, cast(literal(10**6), types.BIGINT))
    )
    return cast(general(system, "TIMESTAMP_MICROS", cast(count, types.BIGINT)), types.TIMESTAMP_TZ)


@macro("UNIX_DATE", (DATE,))
def UNIX_DATE(system: TypeSystem, date: RexNode) -> RexNode:
    """The number of days since 1970 began.

    >>> evaluate("UNIX_DATE(DATE '1970-02-01')")
    (31,)
    """
    return general(system, "-", date, literal(EPOCH.date()))


@macro("DATE_FROM_UNIX_DATE", (INT,))
def DATE_FROM_UNIX_DATE(system: TypeSystem, days: RexNode) -> RexNode:
    """The date so many days after 1970 began.

    >>> print(*evaluate("DATE_FROM_UNIX_DATE(31)"))
    1970-02-01
    """
    return general(system, "+", literal(EPOCH.date()), days)
