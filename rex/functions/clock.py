"""The time at which the statement began, and time zones. The session's zone is UTC."""

from __future__ import annotations

import datetime
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from rex import types
from rex.conversions import converter, identity
from rex.errors import DataError, ProgrammingError
from rex.functions.dialects import general
from rex.functions.parameters import INT, TEXT, TIMESTAMP, optional
from rex.functions.spellings import NOT_IN_DUCKDB
from rex.functions.table import constant, documented, macro, scalar
from rex.functions.time_units import OUT_OF_RANGE
from rex.nodes import DYNAMIC, RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType


def _now(name: str, type_name: str, meaning: str, *aliases: str) -> None:
    def result(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
        if type_name == "DATE":
            return types.DATE
        digits = constant(operands[0]) if operands else system.time_precision
        if digits not in range(10):
            raise ProgrammingError(f"the precision of {name} is a constant from 0 to 9")
        is_plain = type_name == types.ZONED and system.dialect in ("calcite", "mysql", "sqlite")
        return types.sized("TIMESTAMP" if is_plain else type_name, min(digits, 6))

    def evaluation(call: RexCall) -> Callable[..., Any]:
        convert = converter(types.TIMESTAMP_TZ, call.type) or identity
        return lambda context, *_: convert(context.now)

    doc = f"""{meaning}, the same throughout a statement.

    >>> evaluate("{name} = {name}")
    (True,)
    """
    scalar(
        name,
        () if type_name == "DATE" else (optional(INT),),
        result,
        per_call=True,
        fails=False,
        flags=DYNAMIC,
        niladic=True,
        called=(name, *aliases),
        sql={"": lambda call: f"{name}({{0}})" if call.operands else name},
    )(documented(doc, evaluation))


_now("CURRENT_DATE", "DATE", "Today", "CURDATE", "TODAY", "UTC_DATE")
_now("CURRENT_TIME", "TIME", "The time of day", "CURTIME", "UTC_TIME")
_now("LOCALTIME", "TIME", "The time of day")
_now("CURRENT_TIMESTAMP", types.ZONED, "This instant", "NOW", "STATEMENT_TIMESTAMP")
_now("LOCALTIMESTAMP", "TIMESTAMP", "The date and time", "UTC_TIMESTAMP", "GETDATE", "SYSDATE")


@functools.lru_cache(maxsize=256)
def _zone(name: str) -> datetime.tzinfo:
    import zoneinfo

    if name.upper() in ("UTC", "GMT", "Z"):
        return datetime.UTC
    if offset := re.fullmatch("([-+])([01]?[0-9])(?::?([0-5][0-9]))?", name):
        size = datetime.timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return datetime.timezone(-size if offset[1] == "-" else size)
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = "name one as in 'Europe/Paris', or give an offset such as '+01:00'"
        raise DataError(f"no time zone {name[:80]!r}", hint) from None


def _other_kind(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    type = operands[0].type
    name = "TIMESTAMP" if type.name == types.ZONED else types.ZONED
    return types.sized(name, type.precision if type.name in types.TIMESTAMPS else 6)


@scalar(
    "AT TIME ZONE",
    (TIMESTAMP, TEXT),
    _other_kind,
    sql={"": "{0} AT TIME ZONE {1}", **NOT_IN_DUCKDB},
)
def AT_TIME_ZONE(moment: datetime.datetime, name: str) -> datetime.datetime:
    """The instant at which the zone's clocks show a timestamp; or what they show at an instant.

    A time that the clocks show twice, or skip, is read as the later instant. An offset such as
    `+02:00` is east of Greenwich.

    >>> print(*evaluate("TIMESTAMP '2024-07-01 12:00:00' AT TIME ZONE 'Europe/Paris'"))
    2024-07-01 10:00:00+00:00
    """
    zone = _zone(name)
    try:
        if moment.tzinfo:
            return moment.astimezone(zone).replace(tzinfo=None, fold=0)
        readings = (moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
        return max(reading.astimezone(datetime.UTC) for reading in readings)
    except OverflowError:
        raise DataError(OUT_OF_RANGE) from None


@macro("TIMEZONE", (TEXT, TIMESTAMP))
def TIMEZONE(system: TypeSystem, zone: RexNode, moment: RexNode) -> RexNode:
    """AT TIME ZONE, with the zone first.

    >>> print(*evaluate("TIMEZONE('+02:00', TIMESTAMP '2024-07-01 12:00:00')"))
    2024-07-01 10:00:00+00:00
    """
    return general(system, "AT TIME ZONE", moment, zone)


@macro("CONVERT_TZ", (TIMESTAMP, TEXT, TEXT))
def CONVERT_TZ(system: TypeSystem, moment: RexNode, source: RexNode, target: RexNode) -> RexNode:
    """What the clocks of the second zone show when those of the first show that timestamp.

    >>> print(*evaluate("CONVERT_TZ(TIMESTAMP '2024-07-01 12:00:00', 'UTC', 'Asia/Tokyo')"))
    2024-07-01 21:00:00
    """
    return general(system, "AT TIME ZONE", general(system, "AT TIME ZONE", moment, source), target)
