"""The part of a database's dialect in which it gives our rows, and our errors, for all values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from planner import nodes
from planner.conditions import equated_fields
from planner.nodes import RelNode
from relbuilder.sql_writer.checking import can_write
from relbuilder.sql_writer.dialects.standard import Standard
from relbuilder.sql_writer.fragments import Sql
from rex import types
from rex.calls import is_call, is_comparison
from rex.conversions import integer_range
from rex.functions.comparison import COMPARISONS, EQUALS
from rex.functions.conversion import CAST
from rex.functions.logic import TESTS
from rex.functions.spellings import arguments
from rex.functions.table import Computed, constant
from rex.nodes import (
    AGGREGATE,
    CORRELATED,
    DYNAMIC,
    FALLIBLE,
    LOCAL,
    RECURSIVE,
    SUB_QUERY,
    VOLATILE,
    WINDOW,
    RexAggregate,
    RexCall,
    RexLiteral,
    RexNode,
)
from rex.types import RelDataType

#: They ask only whether there is a value.
_BLIND = frozenset({"IS NULL", "IS NOT NULL", "COUNT"})
_ARITHMETIC = frozenset({"+", "-", "*", "/", "MOD", "ABS", "FLOOR", "CEIL", "ROUND"})
_FOREIGN = SUB_QUERY | CORRELATED | VOLATILE | LOCAL | RECURSIVE
#: Databases parse and plan by recursion, and MySQL and SQLite join no more than 60 tables.
_MAX_DEPTH, _MAX_EXPRESSION_DEPTH, _MAX_OPERANDS, _MAX_WIDTH = 40, 24, 100, 1000


class Exact(Standard):
    """To be mixed into a database's dialect. Whatever is not listed here is refused."""

    operators: ClassVar[tuple[type[RelNode], ...]] = (
        *(nodes.Filter, nodes.Project, nodes.Join, nodes.Aggregate, nodes.Sort, nodes.Union),
    )
    functions = frozenset(
        {*COMPARISONS, *(test.name for test in TESTS), *_BLIND, *_ARITHMETIC - {"ROUND"}}
        | {"IS DISTINCT FROM", "IS NOT DISTINCT FROM", "NOT", "NULLIF", "CAST", "EXTRACT"}
        | {"||", "LIKE", "SUBSTRING", "LEFT", "CHAR_LENGTH", "TRIM", "POSITION"}
        | {"SUM", "$SUM0", "AVG", "MIN", "MAX", "COUNTIF", "BOOL_AND", "BOOL_OR"}
    )
    #: It raises our errors, and can be made to keep a call from the rows that a plan keeps from it.
    fences = False
    has_windows = False
    #: It keeps text as UTF-8, whose bytes are in the order of the code points.
    is_unicode = True

    def runs(self, rel: RelNode) -> bool:
        """Whether it gives an operator our meaning, if it has the inputs."""
        if not isinstance(rel, self.operators) or rel.depth > _MAX_DEPTH or rel.width > _MAX_WIDTH:
            return False
        if isinstance(rel, nodes.Join) and rel.kind == "left_mark":
            return False
        refused = _FOREIGN | (0 if self.has_windows else WINDOW)
        for expr in rel.expressions:
            if expr.flags & refused or expr.depth > _MAX_EXPRESSION_DEPTH:
                return False
            if any(len(part.operands) > _MAX_OPERANDS for part in expr.walk()):
                return False
        return len(rel.inputs) <= _MAX_OPERANDS and can_write(rel, self)

    def is_plain(self, name: str) -> bool:
        """Each release reserves more words."""
        return False

    def compares_alike(self, type: RelDataType) -> bool:
        # A month is 30 days to PostgreSQL.
        is_known = self.is_unicode or type.family != "STRING"
        return is_known and not type.types and type.name not in types.INTERVALS

    def constant(self, value: Any, type: RelDataType) -> Sql:
        if value is not None and not isinstance(value, int):
            self.require_comparable(type)
        return super().constant(value, type)

    def typed_parameter(self, parameter: Sql, type: RelDataType) -> Sql:
        self.type_name(type)
        self.require_comparable(type)
        return parameter

    def is_bound(self, call: RexCall) -> bool:
        """It is computed before the query is sent, even if no row needs it: so it must not fail.

        That a date near today might leave the calendar does not count.
        """
        if call.refs or not call.flags & DYNAMIC or call.flags & (WINDOW | AGGREGATE):
            return False
        parts = (x for x in call.walk(FALLIBLE) if isinstance(x, RexCall) and x.op.can_fail(x))
        return all(x.op.name in ("+", "-") and x.type.family == "DATE" for x in parts)

    def may_fail(self, expr: RexNode) -> bool:
        return self.fences and bool(expr.flags & FALLIBLE and expr.refs)

    def spelling(self, function: Computed, call: RexNode) -> str:
        if function.name not in self.functions or not self._is_exact(function.name, call):
            raise self.lacks(f"this call of {function.name}")
        return super().spelling(function, call)

    def _is_exact(self, name: str, call: RexNode) -> bool:
        given = arguments(call)
        if name in _BLIND:
            return True
        if not all(self.compares_alike(x.type) or x.type.name == "SYMBOL" for x in given):
            return False
        if isinstance(call, RexAggregate):
            return name not in ("SUM", "$SUM0", "AVG") or given[0].type.family == "NUMBER"
        assert isinstance(call, RexCall)
        # A planner computes what reads no row even if a CASE guards it.
        if call.op.can_fail(call) and not (self.fences and call.refs):
            return False
        if name in _ARITHMETIC:
            return _is_exact_arithmetic(call)
        if name == "LIKE":
            return constant(given[1]) is not None and given[0].type.name != "CHAR" and not given[2:]
        # Each has its own idea of when the padding of a CHAR counts.
        pads = any(x.type.name == "CHAR" and not _is_unpadded(x) for x in given)
        return not pads or name == "CAST" or is_comparison(call)

    def conversion(self, call: RexCall, source: RelDataType, target: RelDataType) -> str | None:
        """Each reads and prints other text than we do, and rounds floats in its own way."""
        match source.family, target.family:
            case "NUMBER", "NUMBER":
                is_exact = source.name in types.EXACT or target.name == "DOUBLE"
                is_exact &= target.name != "REAL"
            case "NUMBER", "STRING":
                is_exact = source.name in types.INTEGERS and target.precision is None
            case "DATE", "DATE":
                is_exact = {source.name, target.name} == {"DATE", "TIMESTAMP"}
            case families:
                is_exact = families in (("STRING", "STRING"), ("BOOLEAN", "NUMBER"))
        is_exact |= source.name in types.UNTYPED
        return super().conversion(call, source, target) if is_exact else None

    def possible(self, keys: Sequence[Any], type: RelDataType) -> list[Any]:
        """Those of the keys that a column of that type can hold there."""
        keys = [key for key in keys if key is not None]
        if type.name in types.INTEGERS:
            low, high = integer_range(type)
            return [key for key in keys if low <= key <= high]
        if type.name == "DECIMAL":
            step, limit = 10**type.fraction_digits, 10**type.whole_digits
            return [x for x in keys if -limit < x < limit and step % x.as_integer_ratio()[1] == 0]
        return keys


def listed_field(join: nodes.Join) -> int | None:
    """The field, if all that a join does is to look for it in a list of keys of its kind."""
    if join.kind != "semi" or join.right.width != 1 or not is_call(join.condition, EQUALS):
        return None
    for field, _ in equated_fields([join.condition], join.left.width):
        names = {join.left.row_type.types[field].name, join.right.row_type.types[0].name}
        if len(names) == 1 or names <= types.INTEGERS:
            return field
    return None


def _is_unpadded(text: RexNode) -> bool:
    return isinstance(text, RexLiteral) and not (text.value or "").endswith(" ")


def _is_exact_arithmetic(call: RexCall) -> bool:
    if call.type.family != "NUMBER" or any(x.type.family != "NUMBER" for x in call.operands):
        return False
    if call.type.name in types.APPROXIMATE:
        # Where we have an infinity, a NaN or a zero, they have an error or a NULL.
        return call.type.name == "DOUBLE" and call.op.name in "+-*/" and _are_moderate(call)
    if call.type.name != "DECIMAL" or call.op.name in ("FLOOR", "CEIL", "ROUND"):
        return True
    scales = [x.type.fraction_digits for x in call.operands]
    scale = sum(scales) if call.op.name == "*" else max(scales)
    return call.op.name != "/" and scale <= call.type.fraction_digits


def _are_moderate(call: RexCall) -> bool:
    def is_moderate(x: RexNode) -> bool:
        if isinstance(x, RexLiteral):
            return not x.value or 1e-38 < abs(x.value) < 1e38
        return (x.operands[0] if is_call(x, CAST) else x).type.name in types.EXACT

    return all(map(is_moderate, call.operands))
