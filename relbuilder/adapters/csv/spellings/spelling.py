"""One way to write the values of a type."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

import attrs

from rex.types import RelDataType


@attrs.frozen
class Spelling:
    """The cells that `pattern` matches, and how Python and DuckDB each read them as `type`."""

    type: RelDataType
    #: In the syntax that Python's `re` and Arrow's RE2 share, which has no look-ahead.
    pattern: str
    parse: Callable[[str], Any] = attrs.field(eq=False)
    #: From the SQL for a cell, the SQL for what a CAST to `type` reads rightly.
    sql: Callable[[str], str] = attrs.field(eq=False, default=str)
    #: The option that asks for this spelling, if the same cells could be read in another.
    option: str = ""
    #: Whether it must be asked for. A year of two digits could lie in any century.
    is_doubtful: bool = False

    @functools.cached_property
    def fits(self) -> Callable[[str], object]:
        return re.compile(self.pattern, re.ASCII).fullmatch
