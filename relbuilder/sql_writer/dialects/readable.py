"""What the dialects for people share: names, constants, and casts only where they matter."""

from __future__ import annotations

import abc
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from planner.nodes import RelNode
from relbuilder.sql_writer.dialect import Dialect
from relbuilder.sql_writer.dialects.keywords import keywords
from relbuilder.sql_writer.fragments import ATOM, LINE_BREAK, MARK, SUM, Sql
from rex import types
from rex.calls import is_comparison
from rex.casts import cast
from rex.functions.table import constant
from rex.nodes import FALLIBLE, RexAggregate, RexCall, RexLiteral, RexNode, RexSubQuery
from rex.text import quoted
from rex.types import RelDataType

_PLAIN_NAME = re.compile("[A-Za-z_][A-Za-z0-9_]*")
_ONLY_OVERFLOW = frozenset({"+", "-", "*", "ABS", "ROUND"})


class ReadableDialect(Dialect):
    """The defaults are those of standard SQL."""

    for_people = True
    sub_queries = frozenset({"SCALAR", "EXISTS", "IN", "SOME"})
    quote = '"'
    #: What precedes the number of a parameter, if it can have one.
    numbered_parameter = ""
    #: A division by zero or a bad cast is an error there too, and so must stay guarded.
    raises_errors = True

    def adapted(self, plan: RelNode) -> RelNode:
        """The plan to write in place of one to which the database would give another meaning."""
        return plan

    def finished(self, sql: str) -> str:
        return sql

    def is_plain(self, name: str) -> bool:
        """Whether a name means itself without quotes."""
        return bool(_PLAIN_NAME.fullmatch(name)) and name.upper() not in keywords()

    def quoted(self, name: str) -> str:
        if self.is_plain(name):
            return name
        if MARK in name or not name:
            raise self.lacks(f"the name {name!r}")
        return enclosed(name, self.quote)

    def path(self, names: Sequence[str]) -> str:
        return ".".join(map(self.quoted, names))

    def cast(self, text: str, type: RelDataType) -> str:
        """The database's own cast, which is not always ours."""
        return f"CAST({text} AS {self.type_name(type)})"

    def literal(self, value: Any, type: RelDataType) -> Sql:
        constant = self.constant(value, type)
        if type.name in types.UNTYPED or (value is not None and self.keeps_type(value, type)):
            return constant
        return Sql(self.cast(constant.text, type))

    def constant(self, value: Any, type: RelDataType) -> Sql:
        if value is None:
            return Sql("NULL")
        if type.name == "BOOLEAN":
            return Sql("TRUE" if value else "FALSE")
        if type.name in types.STRINGS or type.name == "SYMBOL":
            return self.text(value)
        if type.name in types.EXACT:
            text = f"{Decimal(value):.{type.fraction_digits}f}"
        elif type.name in types.APPROXIMATE and math.isfinite(value):
            text = repr(value).upper() if "e" in repr(value) else f"{value!r}E0"
        else:
            return Sql(self.special(value, type))
        return Sql(text, SUM if text[0] == "-" else ATOM)

    def keeps_type(self, value: Any, type: RelDataType) -> bool:
        """Whether the constant, as it is written, behaves as a value of that type does."""
        if type.name in types.INTEGERS:
            return type.name == ("INTEGER" if abs(value) < 2**31 else "BIGINT")
        return bool(type.scale) if type.name == "DECIMAL" else type.name != "REAL"

    def text(self, value: str) -> Sql:
        if MARK in value:
            raise self.lacks("text with the character NUL")
        return Sql(enclosed(value, "'"))

    @abc.abstractmethod
    def special(self, value: Any, type: RelDataType) -> str:
        """A constant that is not text, a truth or a finite number."""

    def typed_parameter(self, parameter: Sql, type: RelDataType) -> Sql:
        return parameter if type.name in types.UNTYPED else Sql(self.cast(parameter.text, type))

    def operands(
        self, call: RexCall | RexAggregate, explicit: tuple[RexNode, ...]
    ) -> tuple[RexNode, ...]:
        """A CHAR is compared without its padding, whether or not the database keeps that."""
        if not isinstance(call, RexCall) or not is_comparison(call):
            return explicit
        for operand in explicit:
            self.require_comparable(operand.type)
        return tuple(self._unpadded(x) if x.type.name == "CHAR" else x for x in explicit)

    def _unpadded(self, text: RexNode) -> RexNode:
        if isinstance(text, RexLiteral) and text.value is not None:
            return RexLiteral(text.value.rstrip(" "), types.VARCHAR)
        return text if self.pads else cast(text, types.VARCHAR)

    def may_fail(self, expr: RexNode) -> bool:
        """An overflow does not count: a guard around each sum would bury the query."""
        return self.raises_errors and any(map(_is_hazard, expr.walk(FALLIBLE)))

    def puts_nulls_first(self, descending: bool) -> bool:
        return descending


def enclosed(text: str, quote: str) -> str:
    return quoted(text, quote).replace("\n", LINE_BREAK)


def is_rounded(cast: RexCall) -> bool:
    """Whether the operand of a cast has been rounded to the scale of the result."""
    (value,) = cast.operands
    if not isinstance(value, RexCall) or value.op.name != "ROUND":
        return False
    places = constant(value.operands[1]) if value.operands[1:] else 0
    return places is not None and places <= cast.type.fraction_digits


def _is_hazard(expr: RexNode) -> bool:
    if isinstance(expr, RexSubQuery):
        return expr.kind == "SCALAR" and expr.plan.max_rows > 1
    if not isinstance(expr, RexCall) or expr.op.name in _ONLY_OVERFLOW:
        return False
    return expr.op.can_fail(expr)
