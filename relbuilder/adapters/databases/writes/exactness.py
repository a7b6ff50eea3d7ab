"""Refusing the values that a column would round or replace without a word."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

from relbuilder.adapters.databases.layouts import Column
from rex.errors import DataError


def requiring(fits: Callable[[Any], bool], column: Column) -> Callable[[Any], Any]:
    def checked(value: Any) -> Any:
        if not fits(value):
            raise DataError(
                f'column "{column.name}" is {column.declared}, which cannot hold {value} exactly',
                "store NULL in its place"
                if isinstance(value, float) and not math.isfinite(value)
                else "round it yourself, with ROUND or FLOOR(... TO SECOND), or widen the column",
            )
        return value

    return checked


def whole_ticks(column: Column, default_digits: int) -> Callable[[Any], Any]:
    """For a time whose declaration says how many digits a second has."""
    size = re.search(r"\((\d)\)", column.declared)
    tick = 10 ** (6 - (int(size[1]) if size else default_digits))
    return requiring(lambda time: time.microsecond % tick == 0, column)
