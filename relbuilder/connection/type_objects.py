"""The constructors and type objects that PEP 249 asks for."""

import datetime

from rex import types

Date = datetime.date
Time = datetime.time
Timestamp = datetime.datetime
Binary = bytes
DateFromTicks = datetime.date.fromtimestamp
TimestampFromTicks = datetime.datetime.fromtimestamp


def TimeFromTicks(ticks: float) -> datetime.time:
    """The local time of day, so many seconds after the epoch."""
    return TimestampFromTicks(ticks).time()


class TypeGroup(frozenset[str]):
    """Equal to the type code, in a cursor's description, of any type in the group."""

    def __eq__(self, other: object) -> bool:
        return other in self if isinstance(other, str) else self is other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = frozenset.__hash__


STRING = TypeGroup(types.STRINGS)
BINARY = TypeGroup(types.BINARIES)
NUMBER = TypeGroup(types.NUMBERS)
DATETIME = TypeGroup(types.DATETIMES)
ROWID = TypeGroup()
