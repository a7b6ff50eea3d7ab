"""The bound on values that a small query can make as large as it likes."""

from __future__ import annotations

from rex.errors import DataError

MAX_CHARACTERS = 100_000_000
MAX_ELEMENTS = 10_000_000


def too_long(function: str, limit: int) -> str:
    return f"the result of {function} would be longer than {limit:,}"


def check_length(function: str, length: int, limit: int = MAX_CHARACTERS) -> None:
    if length > limit:
        raise DataError(too_long(function, limit), "ask for less, or build it in parts")
