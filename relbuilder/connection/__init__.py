"""The connection and its cursor, after PEP 249."""

from planner.nodes import RelNode
from relbuilder.connection.connection import Connection, connect
from relbuilder.connection.cursor import Cursor
from relbuilder.connection.type_objects import (
    BINARY,
    DATETIME,
    NUMBER,
    ROWID,
    STRING,
    Binary,
    Date,
    DateFromTicks,
    Time,
    TimeFromTicks,
    Timestamp,
    TimestampFromTicks,
)
from relbuilder.notebook import plan_svg

RelNode.painter = plan_svg

__all__ = [
    "BINARY",
    "DATETIME",
    "NUMBER",
    "ROWID",
    "STRING",
    "Binary",
    "Connection",
    "Cursor",
    "Date",
    "DateFromTicks",
    "Time",
    "TimeFromTicks",
    "Timestamp",
    "TimestampFromTicks",
    "connect",
]
