"""Windows of time as GROUP BY keys."""

from __future__ import annotations

import datetime

from rex.calls import call
from rex.errors import DataError
from rex.functions.parameters import DURATION, TIMESTAMP
from rex.functions.table import UNSUPPORTED, macro, scalar
from rex.nodes import RexNode
from rex.type_system import TypeSystem


@scalar(
    "$TUMBLE",
    (TIMESTAMP, DURATION),
    lambda operands, _: TIMESTAMP.adapt(operands[0].type),
    called=("TUMBLE", "TUMBLE_START"),
    sql={"": UNSUPPORTED},
)
def TUMBLE(moment: datetime.datetime, size: datetime.timedelta) -> datetime.datetime:
    """The start of the window that holds the moment. Windows of that size follow on from 1970.

    >>> evaluate("TUMBLE(TIMESTAMP '2024-05-01 10:47:00', INTERVAL '15' MINUTE)")
    (datetime.datetime(2024, 5, 1, 10, 45),)
    """
    if size <= datetime.timedelta():
        raise DataError("the size of a window must be positive")
    return moment - (moment - datetime.datetime(1970, 1, 1, tzinfo=moment.tzinfo)) % size


@macro("TUMBLE_END", (TIMESTAMP, DURATION))
def TUMBLE_END(system: TypeSystem, moment: RexNode, size: RexNode) -> RexNode:
    """The end of that window, which is the start of the next.

    >>> evaluate("TUMBLE_END(TIMESTAMP '2024-05-01 10:47:00', INTERVAL '15' MINUTE)")
    (datetime.datetime(2024, 5, 1, 11, 0),)
    """
    return call("+", call(TUMBLE, moment, size, system=system), size, system=system)
