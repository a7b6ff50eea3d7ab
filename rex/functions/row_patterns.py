"""The operators of MATCH_RECOGNIZE. They have a meaning only inside a Match."""

from __future__ import annotations

from rex import types
from rex.errors import NotSupportedError
from rex.functions.parameters import ANY, INT, optional
from rex.functions.table import ALWAYS, NEVER, Nulls, Operator, Returns, Signature, same_as
from rex.nodes import LOCAL


def _only_in_a_match(*_: object) -> None:
    raise NotSupportedError("MATCH_RECOGNIZE can be planned, but not yet run")


def _operator(
    name: str,
    signature: Signature = (ANY, ...),
    returns: Returns = types.NULL,
    nulls: Nulls = ALWAYS,
) -> Operator:
    return Operator(
        name, signature, _only_in_a_match, returns=returns, nulls=nulls, flags=LOCAL, sql={"": None}
    )


CONCATENATION = _operator("")
ALTERNATION = _operator("|")
QUANTIFIER = _operator("PATTERN_QUANTIFIER")
PERMUTE = _operator("PATTERN_PERMUTE")
EXCLUDE = _operator("PATTERN_EXCLUDE")
SKIP_TO = {end: _operator(f"SKIP TO {end}") for end in ("FIRST", "LAST")}
NAVIGATION = {
    name: _operator(name, (ANY, optional(INT)), same_as(0))
    for name in ("PREV", "NEXT", "FIRST", "LAST", "FINAL", "RUNNING")
}
CLASSIFIER = _operator("CLASSIFIER", (), types.sized("VARCHAR", 2000), NEVER)
MATCH_NUMBER = _operator("MATCH_NUMBER", (), types.BIGINT, NEVER)
CURSOR = _operator("CURSOR")
DESCRIPTOR = _operator("DESCRIPTOR")
WINDOWING = {name: _operator(name) for name in ("TUMBLE", "HOP", "SESSION")}
