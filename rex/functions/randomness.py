"""Values that differ each time that they are asked for."""

from __future__ import annotations

import random
import uuid
from collections.abc import Callable

from rex import types
from rex.errors import DataError
from rex.functions.parameters import INT
from rex.functions.spellings import NOT_IN_DUCKDB, refusing
from rex.functions.table import scalar
from rex.nodes import DYNAMIC, VOLATILE, RexCall
from rex.values import Context

_NO_CHOICE = "the bound of RAND_INTEGER must be positive"
_RANDOM = {"duckdb": "random()", "postgres": "RANDOM()"}


@scalar("RAND", (), types.DOUBLE, fails=False, flags=VOLATILE, sql=_RANDOM)
def RAND() -> float:
    """A random number, at least 0 and less than 1.

    >>> evaluate("FLOOR(RAND())")
    (0.0,)
    """
    return random.random()


@scalar("RANDOM", (), types.DOUBLE, fails=False, flags=VOLATILE, sql={"": "RAND()", **_RANDOM})
def RANDOM() -> float:
    """The same as RAND.

    >>> evaluate("RANDOM() = RANDOM()")
    (False,)
    """
    return random.random()


def _seeded() -> Callable[[Context, int], random.Random]:
    """Gives one generator throughout a run of a statement, seeded when it is first used."""
    latest: tuple[Context, random.Random] | None = None

    def generator(context: Context, seed: int) -> random.Random:
        nonlocal latest
        if latest is None or latest[0] is not context:
            latest = context, random.Random(seed)
        return latest[1]

    return generator


@scalar(
    "RAND",
    (INT,),
    types.DOUBLE,
    per_call=True,
    fails=False,
    flags=VOLATILE | DYNAMIC,
    sql=NOT_IN_DUCKDB,
)
def SEEDED_RAND(_: RexCall) -> Callable[[Context, int], float]:
    """The next of a sequence of random numbers that is the same for the same seed.

    >>> evaluate("RAND(1) = RAND(1)")
    (True,)
    """
    generator = _seeded()
    return lambda context, seed: generator(context, seed).random()


def _below(bound: int, draw: Callable[[int], int]) -> int:
    if bound < 1:
        raise DataError(_NO_CHOICE)
    return draw(bound)


@scalar(
    "RAND_INTEGER",
    (INT,),
    types.INTEGER,
    checked=True,
    flags=VOLATILE,
    sql={"duckdb": refusing("{0} < 1", _NO_CHOICE, "CAST(floor(random() * {0}) AS INTEGER)")},
)
def RAND_INTEGER(bound: int) -> int:
    """A random integer, at least 0 and less than `bound`.

    >>> evaluate("RAND_INTEGER(1)")
    (0,)
    """
    return _below(bound, random.randrange)


@scalar(
    "RAND_INTEGER",
    (INT, INT),
    types.INTEGER,
    per_call=True,
    checked=True,
    flags=VOLATILE | DYNAMIC,
    sql=NOT_IN_DUCKDB,
)
def SEEDED_RAND_INTEGER(_: RexCall) -> Callable[[Context, int, int], int]:
    """`RAND_INTEGER(seed, bound)`: the next of a sequence that is the same for the same seed.

    >>> evaluate("RAND_INTEGER(1, 1000) = RAND_INTEGER(1, 1000)")
    (True,)
    """
    generator = _seeded()
    return lambda context, seed, bound: _below(bound, generator(context, seed).randrange)


@scalar("UUID", (), types.UUID, fails=False, flags=VOLATILE, called=("UUID", "GEN_RANDOM_UUID"))
def UUID() -> uuid.UUID:
    """A random UUID.

    >>> evaluate("UUID() = UUID()")
    (False,)
    """
    return uuid.uuid4()
