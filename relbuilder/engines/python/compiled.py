"""Expressions as functions of a row, for operators that are written by hand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from planner.tables import Row
from relbuilder.engines.python.keys import hash_key
from relbuilder.engines.python.pipeline import tuple_of
from rex.compiler import Compiler
from rex.fields import fields_used, ordinals
from rex.nodes import TRUE, RexNode
from rex.values import Context

OfRow = Callable[[Row], Any]


class Functions:
    """Compiles functions for one run of a statement."""

    def __init__(self, context: Context) -> None:
        self.compiler = Compiler()
        self.compiler.namespace["context"] = context

    def define(self, parameters: str, code: str) -> Callable[..., Any]:
        name = self.compiler.name("function")
        return self.compiler.run(f"def {name}({parameters}): return {code}")[name]  # type: ignore[no-any-return]

    def code(self, expr: RexNode) -> str:
        """Code for its value, in a function whose parameter is `row`."""
        return self.compiler.value(expr, {i: f"row[{i}]" for i in ordinals(fields_used([expr]))})

    def value(self, expr: RexNode) -> OfRow:
        return self.define("row", self.code(expr))

    def values(self, exprs: Sequence[RexNode], condition: RexNode = TRUE) -> OfRow:
        """It gives a tuple; or None for a row that does not pass the condition."""
        values = tuple_of(map(self.code, exprs))
        if condition is TRUE:
            return self.define("row", values)
        return self.define("row", f"{values} if {self.code(condition)} else None")

    def key(self, exprs: Sequence[RexNode]) -> OfRow:
        """It gives a dictionary key, equal for the rows that GROUP BY would put together."""
        types = [expr.type for expr in exprs]
        return self.define("row", hash_key(self.compiler, map(self.code, exprs), types))
