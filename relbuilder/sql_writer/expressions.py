"""Row expressions as SQL."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from relbuilder.sql_writer import fragments, templates
from relbuilder.sql_writer.dialect import Dialect
from relbuilder.sql_writer.fragments import ATOM, COMPARISON, FALSE, TRUE, Sql, case, connected
from rex import search, types
from rex.calls import conjuncts, is_call
from rex.casts import cast, explicit_operands
from rex.functions.comparison import SEARCH
from rex.functions.logic import AND, CASE, COALESCE, IS_TRUE, OR
from rex.functions.table import Typed
from rex.literals import retyped
from rex.nodes import (
    DYNAMIC,
    FALLIBLE,
    VOLATILE,
    RexCall,
    RexCorrelVariable,
    RexDynamicParam,
    RexFieldAccess,
    RexInputRef,
    RexLambda,
    RexLambdaRef,
    RexLiteral,
    RexNode,
    RexOver,
)
from rex.types import RelDataType

# Databases parse by recursion too, and some take cubic time in the depth.
MAX_DEPTH = 64
MAX_SIZE = 500_000

#: The columns of each correlation variable.
Variables = Mapping[int, Sequence[Sql]]


class Expressions:
    """Writes the expressions of one operator, whose input's fields are `fields`.

    SQL lets a database evaluate AND, OR and COALESCE in any order and only CASE lazily. So an
    operand that may fail is put inside a CASE on those before it.
    """

    def __init__(
        self,
        dialect: Dialect,
        fields: Sequence[Sql],
        variables: Variables,
        parameter: Callable[[RexNode], Sql],
    ) -> None:
        self.dialect, self.fields = dialect, fields
        self._variables, self._parameter = variables, parameter
        self._lambda_names: dict[str, str] = {}
        self._lambda_depth = 0

    def value(self, expr: RexNode) -> Sql:
        if isinstance(expr, RexInputRef):
            return self.fields[expr.index]
        self._check_size(expr)
        match expr:
            case RexLiteral(value, type):
                return self.dialect.literal(value, type)
            case RexCall():
                return self._call(expr)
            case RexDynamicParam():
                return self._parameter(expr)
            case RexFieldAccess(RexCorrelVariable(id), index):
                return self._variables[id][index]
            case RexFieldAccess(record, index):
                return self.dialect.field(self.value(record), record.type, index)
            case RexOver():
                from relbuilder.sql_writer.aggregates import window_call

                return window_call(expr, self)
            case RexLambda():
                return self._lambda(expr)
            case RexLambdaRef(name):
                return Sql(self._lambda_names[name])
        raise self.dialect.lacks(f"a {expr.__class__.__name__}")

    def test(self, condition: RexNode) -> Sql:
        """SQL that is TRUE just when `condition` is. FALSE and UNKNOWN may swap."""
        self._check_size(condition)
        if is_call(condition, IS_TRUE):
            return self.test(condition.operands[0])
        if is_call(condition, AND):
            return connected("AND", self.tests(conjuncts(condition)))
        if is_call(condition, OR):
            *first, last = map(self.test, condition.operands)
            if _is_guarded(condition.operands):
                return case([(test, TRUE) for test in first], last)
            return connected("OR", [*first, last])
        return self.value(condition)

    def tests(self, terms: Sequence[RexNode]) -> list[Sql]:
        """Conditions that all hold just when `terms` do, in whatever order they are evaluated."""
        written = list(map(self.test, terms))
        if not _is_guarded(terms):
            return written
        count = 1 + max(i for i, term in enumerate(terms) if term.flags & FALLIBLE)
        *guards, last = written[:count]
        guarded = case([(_fill("{0} IS NOT TRUE", guard), FALSE) for guard in guards], last)
        # The harmless guards also stand alone, where they can be pushed down or hashed.
        alone = [x for i, x in enumerate(written) if _is_harmless(terms[i]) or i >= count]
        return [*alone, guarded._replace(copies=guarded.copies * 2)]

    def filled(self, text: str, operands: Sequence[RexNode], more: Sequence[Sql] = ()) -> Sql:
        """A template filled with `operands`, and after them with `more`."""
        template = templates.parse(text)
        values = []
        for i, operand in enumerate(operands):
            repeats = template.repeats(i)
            if repeats > 1 and operand.flags & VOLATILE:
                raise self.dialect.lacks(f"{operand}, which would be evaluated twice,")
            if template.hides_errors and not _is_harmless(operand):
                raise self.dialect.lacks(f"{operand}, whose errors would be hidden,")
            values.append(self.value(operand) if repeats else fragments.NULL)
        return template.fill([*values, *more])

    def typed(self, result: Sql, template: str, type: RelDataType) -> Sql:
        """The result of a template as `type`. Dialects have their own rules for result types."""
        name = self.dialect.type_name(type)
        is_cast = template.startswith("CAST(") and template.endswith(f" AS {name})")
        if isinstance(template, Typed) or type.name == "BOOLEAN":
            return result
        if is_cast and result.precedence == ATOM:
            return result
        return Sql(f"CAST({result.text} AS {name})", ATOM, result.copies)

    def _check_size(self, expr: RexNode) -> None:
        if expr.depth > MAX_DEPTH or expr.size > MAX_SIZE:
            raise self.dialect.lacks("an expression of this size")

    def _call(self, call: RexCall) -> Sql:
        op = call.op
        if op is AND or op is OR:
            return self._connective(call)
        if op is SEARCH:
            return self._search(call)
        is_fixed = op.flags & (DYNAMIC | VOLATILE) == DYNAMIC
        if is_fixed and all(isinstance(x, RexLiteral) for x in call.operands):
            return self._parameter(call)
        if op.flags & DYNAMIC:
            raise self.dialect.lacks(f"this call of {op.name}")
        operands = explicit_operands(call)
        if op is CASE:
            arms = zip(
                map(self.test, operands[:-1:2]), map(self.value, operands[1::2]), strict=True
            )
            return case(arms, self.value(operands[-1]))
        if op is COALESCE:
            return self._coalesce(operands)
        if operands != call.operands:
            call = RexCall(op, operands, call.type, call.serial)
        template = self.dialect.spelling(op, call)
        return self.typed(self.filled(template, operands), template, call.type)

    def _connective(self, call: RexCall) -> Sql:
        word, operands = call.op.name, call.operands
        if not _is_guarded(operands):
            return connected(word, map(self.value, operands))
        if not any(operand.type.nullable for operand in operands[:-1]):
            decides = "{0}" if word == "OR" else "NOT {0}"
            arms = [
                (self.filled(decides, [x]), TRUE if word == "OR" else FALSE) for x in operands[:-1]
            ]
            return case(arms, self.value(operands[-1]))
        slots = _slots(operands)
        arm = "WHEN {} THEN TRUE" if word == "OR" else "WHEN NOT {} THEN FALSE"
        whens = " ".join(map(arm.format, slots[:-1]))
        return self.filled(f"CASE {whens} ELSE {f' {word} '.join(slots)} END", operands)

    def _coalesce(self, operands: Sequence[RexNode]) -> Sql:
        if not _is_guarded(operands):
            return self.filled("COALESCE({*})", operands)
        *first, last = _slots(operands)
        whens = " ".join(f"WHEN {slot} IS NOT NULL THEN {slot}" for slot in first)
        return self.filled(f"CASE {whens} ELSE {last} END", operands)

    def _search(self, call: RexCall) -> Sql:
        found = search.search_of(call)
        assert found is not None
        operand, sarg, type = found
        is_in = sarg.points is not None
        points = sarg.points if is_in else (~sarg).points
        if operand.type.name in ("CHAR", "REAL"):
            operand = cast(operand, types.VARCHAR if operand.type.name == "CHAR" else types.DOUBLE)
        if type.name in types.STRINGS:
            type = types.VARCHAR
        values = self._points(points or (), type, operand.type)
        if not values:
            if operand.flags & VOLATILE:
                raise self.dialect.lacks(f"{operand}, which would be evaluated twice,")
            return self.value(search.expand(search.Search(operand, sarg, type)))
        tested = self.value(operand)
        word = "IN" if is_in else "NOT IN"
        text = f"{tested.within(COMPARISON + 1)} {word} ({', '.join(values)})"
        result = Sql(text, COMPARISON, tested.copies)
        if sarg.null_as is None or not operand.type.nullable:
            return result
        return _fill("{0} IS NOT FALSE" if sarg.null_as else "{0} IS TRUE", result)

    def _points(self, points: Sequence[object], type: RelDataType, like: RelDataType) -> list[str]:
        """The values of an IN list, written so that the column is not the one to be cast."""
        if type.name in types.INTEGERS and like.name in types.INTEGERS:
            return list(map(str, points))
        if type.name not in types.EXACT or like.name not in types.EXACT:
            return [self.dialect.literal(point, type).text for point in points]
        fitted = filter(None, (retyped(RexLiteral(point, type), like) for point in points))
        return [self.value(constant).text for constant in fitted]

    def _lambda(self, function: RexLambda) -> Sql:
        outer, self._lambda_depth = self._lambda_names, self._lambda_depth + 1
        names = {x.name: f"p{self._lambda_depth}_{i}" for i, x in enumerate(function.parameters)}
        self._lambda_names = outer | names
        body = self.value(function.body)
        self._lambda_names, self._lambda_depth = outer, self._lambda_depth - 1
        return self.dialect.function(list(names.values()), body)


def _fill(template: str, operand: Sql) -> Sql:
    return templates.parse(template).fill([operand])


def _slots(operands: Sequence[RexNode]) -> list[str]:
    return [f"{{{i}}}" for i in range(len(operands))]


def _is_harmless(expr: RexNode) -> bool:
    return not expr.flags & (FALLIBLE | VOLATILE)


def _is_guarded(operands: Sequence[RexNode]) -> bool:
    """Whether one of the operands may fail for a row that an earlier one has settled."""
    return any(operand.flags & FALLIBLE for operand in operands[1:])
