"""The operators of MATCH_RECOGNIZE and of windows over time. None has a value by itself."""

from __future__ import annotations

from rex import types
from rex.errors import ProgrammingError
from rex.functions.parameters import ANY, INT, optional
from rex.functions.table import ALWAYS, NEVER, STRICT, Nulls, Operator, Returns, Signature, same_as
from rex.nodes import LOCAL


def _not_runnable(*_: object) -> None:
    raise ProgrammingError("a part of a row pattern, or of a window over time, has no value here")


def _operator(
    name: str,
    signature: Signature = (ANY, ...),
    returns: Returns = types.NULL,
    nulls: Nulls = ALWAYS,
) -> Operator:
    return Operator(
        name, signature, _not_runnable, returns=returns, nulls=nulls, flags=LOCAL, sql={"": None}
    )


CONCATENATION = _operator("")
ALTERNATION = _operator("|")
QUANTIFIER = _operator("PATTERN_QUANTIFIER")
PERMUTE = _operator("PATTERN_PERMUTE")
EXCLUDE = _operator("PATTERN_EXCLUDE")
ANCHORS = {"^": _operator("PATTERN_START", ()), "$": _operator("PATTERN_END", ())}
SKIP_TO = {end: _operator(f"SKIP TO {end}") for end in ("FIRST", "LAST")}
NAVIGATION = {
    name: _operator(name, (ANY, optional(INT)), same_as(0))
    for name in ("PREV", "NEXT", "FIRST", "LAST", "FINAL", "RUNNING")
}
#: Its operand, if it has one, names the variable or subset whose last row is meant.
CLASSIFIER = _operator("CLASSIFIER", (optional(ANY),), types.sized("VARCHAR", 2000), NEVER)
MATCH_NUMBER = _operator("MATCH_NUMBER", (), types.BIGINT, NEVER)
CURSOR = _operator("CURSOR")
DESCRIPTOR = _operator("DESCRIPTOR")
GROUP_WINDOWS = {
    name: _operator(f"${name}", (ANY, ANY, ...), same_as(0), STRICT) for name in ("HOP", "SESSION")
}
WINDOWING = {name: _operator(name) for name in ("TUMBLE", "HOP", "SESSION")}
