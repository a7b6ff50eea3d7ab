"""Row expressions as SQL."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from relbuilder.sql_writer import fragments, templates
from relbuilder.sql_writer.fragments import ATOM, COMPARISON, FALSE, TRUE, Sql, case, connected
from rex import search, types
from rex.calls import conjuncts, is_call, is_comparison
from rex.casts import cast, explicit_operands
from rex.functions.comparison import SEARCH
from rex.functions.conversion import CAST
from rex.functions.logic import AND, CASE, COALESCE, IS_TRUE, NOT, OR
from rex.functions.patterns import LIKE
from rex.functions.table import Typed
from rex.literals import converted, retyped
from rex.nodes import (
    DYNAMIC,
    LOCAL,
    VOLATILE,
    RexAggregate,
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
    RexPatternFieldRef,
    RexSubQuery,
)
from rex.type_system import DEFAULT
from rex.types import RelDataType

if TYPE_CHECKING:
    from relbuilder.sql_writer.scope import Scope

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

    def __init__(self, scope: Scope, fields: Sequence[Sql]) -> None:
        self.scope, self.dialect, self.fields = scope, scope.dialect, fields
        self._parameter = scope.outside.parameter
        self._lambda_names: dict[str, str] = {}
        self._lambda_depth = 0
        self._deep: dict[RexNode, Sql] = {}
        self._is_in_deep_part = False

    def value(self, expr: RexNode) -> Sql:
        if isinstance(expr, RexInputRef):
            return self.fields[expr.index]
        self._check_size(expr)
        if expr.depth > MAX_DEPTH and not self._is_in_deep_part:
            self._is_in_deep_part = True
            for part in expr.deep_parts():
                if not part.flags & LOCAL and not isinstance(part, RexAggregate):
                    self._deep[part] = self.value(part)
            self._is_in_deep_part = False
        if expr in self._deep:
            return self._deep[expr]
        match expr:
            case RexLiteral(value, type):
                return self.dialect.literal(value, type)
            case RexCall():
                return self._call(expr)
            case RexDynamicParam():
                return self.dialect.typed_parameter(self._parameter(expr), expr.type)
            case RexSubQuery():
                return self._sub_query(expr)
            case RexFieldAccess(RexCorrelVariable(id), index):
                return self.scope.variables[id][index]
            case RexFieldAccess(record, index):
                return self.dialect.field(self.value(record), record.type, index)
            case RexOver():
                from relbuilder.sql_writer.aggregates import window_call

                return window_call(expr, self)
            case RexPatternFieldRef(variable, index):
                if not self.dialect.is_ours:
                    raise self.dialect.lacks("the variables of a row pattern")
                prefix = "" if variable == "*" else f"{self.dialect.quoted(variable)}."
                return Sql(prefix + self.fields[index].text)
            case RexAggregate():
                from relbuilder.sql_writer.aggregates import aggregate_call

                return aggregate_call(expr, self)
            case RexLambda():
                return self._lambda(expr)
            case RexLambdaRef(name):
                return Sql(self._lambda_names[name])
        raise self.dialect.lacks(f"a {expr.__class__.__name__}")

    def loose(self, expr: RexNode) -> Sql:
        """As `value`, for a place that gives a constant or a parameter its type."""
        if isinstance(expr, RexLiteral):
            return self.dialect.constant(expr.value, expr.type)
        return self._parameter(expr) if isinstance(expr, RexDynamicParam) else self.value(expr)

    def test(self, condition: RexNode) -> Sql:
        """SQL that is TRUE just when `condition` is. FALSE and UNKNOWN may swap."""
        self._check_size(condition)
        if condition.depth > MAX_DEPTH:
            return self.value(condition)
        if is_call(condition, IS_TRUE):
            return self.test(condition.operands[0])
        if is_call(condition, AND):
            return connected("AND", self.tests(conjuncts(condition)))
        if is_call(condition, OR):
            *first, last = map(self.test, condition.operands)
            if self._is_guarded(condition.operands):
                return case([(test, TRUE) for test in first], last)
            return connected("OR", [*first, last])
        return self.value(condition)

    def tests(self, terms: Sequence[RexNode]) -> list[Sql]:
        """Conditions that all hold just when `terms` do, in whatever order they are evaluated."""
        written = list(map(self.test, terms))
        if not self._is_guarded(terms):
            return written
        count = 1 + max(i for i, term in enumerate(terms) if self.dialect.may_fail(term))
        *guards, last = written[:count]
        guarded = case([(_fill("{0} IS NOT TRUE", guard), FALSE) for guard in guards], last)
        # The harmless guards also stand alone, where they can be pushed down or hashed.
        delicate = self.dialect.is_delicate
        alone = [x for i, x in enumerate(written) if i >= count or not delicate(terms[i])]
        return [*alone, guarded._replace(copies=guarded.copies * 2)]

    def operands(self, call: RexCall | RexAggregate) -> tuple[RexNode, ...]:
        """The operands, with the casts that the dialect would not make as we do."""
        if self.dialect.is_ours:
            return call.operands if isinstance(call, RexCall) else call.arguments
        return self.dialect.operands(call, explicit_operands(call))

    def natural_type(self, call: RexCall | RexAggregate) -> RelDataType | None:
        """The type that a number has by default, if the plan's own would give other values."""
        if not self.dialect.takes_default_types or call.type.family != "NUMBER":
            return None
        if isinstance(call, RexAggregate):
            if call.function.order == "argument" or call.function.window:
                return None
            name, type = (
                call.function.name,
                call.function.result_type(call.arguments, DEFAULT, True),
            )
        elif call.op.name.endswith("CAST") or not call.op.checked:
            return None
        else:
            name, type = call.op.name, call.op.result_type(call.operands, DEFAULT)
        if (type.name, type.fraction_digits) == (call.type.name, call.type.fraction_digits):
            return None
        if type.name in types.APPROXIMATE and call.type.name == "DECIMAL":
            raise self.dialect.lacks(f"{name} with an exact DECIMAL result")
        return type if type.family == "NUMBER" else None

    def converted(self, value: Sql, source: RelDataType, target: RelDataType) -> Sql:
        return Expressions(self.scope, [value]).value(cast(RexInputRef(0, source), target))

    def filled(
        self,
        text: str,
        operands: Sequence[RexNode],
        more: Sequence[Sql] = (),
        write: Callable[[RexNode], Sql] | None = None,
    ) -> Sql:
        """A template filled with `operands`, and after them with `more`."""
        template = templates.parse(text)
        values = []
        for i, operand in enumerate(operands):
            repeats = template.repeats(i)
            if repeats > 1 and operand.flags & VOLATILE:
                raise self.dialect.lacks(f"{operand}, which would be evaluated twice,")
            if template.hides_errors and self.dialect.is_delicate(operand):
                raise self.dialect.lacks(f"{operand}, whose errors would be hidden,")
            values.append((write or self.value)(operand) if repeats else fragments.NULL)
        return template.fill([*values, *more])

    def typed(self, result: Sql, template: str, type: RelDataType) -> Sql:
        """The result of a template as `type`. Dialects have their own rules for result types."""
        if isinstance(template, Typed) and self.dialect.for_people:
            return result
        name = self.dialect.type_name(type)
        is_cast = template.startswith("CAST(") and template.endswith(f" AS {name})")
        if isinstance(template, Typed) or type.name == "BOOLEAN":
            return result
        if is_cast and result.precedence == ATOM:
            return result
        return Sql(f"CAST({result.text} AS {name})", ATOM, result.copies)

    def _check_size(self, expr: RexNode) -> None:
        if (expr.depth > MAX_DEPTH and not self.dialect.for_people) or expr.size > MAX_SIZE:
            raise self.dialect.lacks("an expression of this size")

    def _call(self, call: RexCall) -> Sql:
        op = call.op
        if self.dialect.is_bound(call):
            return self.dialect.typed_parameter(self._parameter(call), call.type)
        if op is AND or op is OR:
            return self._connective(call)
        if op is SEARCH:
            return self._search(call)
        dialect, operands = self.dialect, call.operands
        if op.flags & DYNAMIC and not dialect.for_people:
            if op.flags & VOLATILE or not all(isinstance(x, RexLiteral) for x in operands):
                raise dialect.lacks(f"this call of {op.name}")
            return self._parameter(call)
        if op is NOT and isinstance(operands[0], RexSubQuery) and operands[0].kind == "IN":
            return self._sub_query(operands[0], negated=True)
        if op is NOT and dialect.is_ours and is_call(operands[0], LIKE):
            template = dialect.spelling(LIKE, operands[0]).replace("LIKE", "NOT LIKE")
            return self.filled(template, operands[0].operands)._replace(precedence=COMPARISON)
        if op is CAST and dialect.for_people and call.type.is_like(operands[0].type):
            return self.value(operands[0])
        if op is CAST and dialect.for_people and call.type.family == "STRING":
            text = isinstance(operands[0], RexLiteral) and converted(operands[0], call.type)
            if text:
                return self.value(text)
        if natural := self.natural_type(call):
            return self.converted(self._call(call.replace(type=natural)), natural, call.type)
        operands = self.operands(call)
        if op is CASE:
            write = self._beside([*operands[1::2], operands[-1]], call.type)
            arms = zip(map(self.test, operands[:-1:2]), map(write, operands[1::2]), strict=True)
            return case(arms, write(operands[-1]))
        if op is COALESCE:
            return self._coalesce(operands, self._beside(operands, call.type))
        if operands != call.operands:
            call = RexCall(op, operands, call.type, call.serial)
        template = dialect.spelling(op, call)
        if dialect.for_people and is_comparison(call):
            a, b = map(self._beside(operands), operands)
            return dialect.compared(template, a, b, operands[0].type, op.name)
        return self.typed(self.filled(template, operands), template, call.type)

    def _beside(
        self, peers: Sequence[RexNode], type: RelDataType | None = None
    ) -> Callable[[RexNode], Sql]:
        """How to write values that are compared, or that are results of that type."""
        if not self.dialect.for_people:
            return self.value
        if type is None:
            is_known = not all(isinstance(x, RexDynamicParam) for x in peers)
            return self.loose if is_known and peers[0].type.name != "REAL" else self.value
        typed = [x for x in peers if not isinstance(x, RexLiteral) or x.value is not None]
        is_known = any(
            x.type.is_like(type) or x.type.family == type.family == "STRING"
            for x in typed
            if not isinstance(x, RexLiteral) or self.loose(x) == self.value(x)
        )
        if type.name in ("CHAR", "REAL") or not is_known:
            return self.value
        return lambda x: self.loose(x) if isinstance(x, RexLiteral) else self.value(x)

    def _sub_query(self, query: RexSubQuery, negated: bool = False) -> Sql:
        from relbuilder.sql_writer.sub_queries import sub_query

        return sub_query(query, self, negated)

    def _is_guarded(self, operands: Sequence[RexNode]) -> bool:
        """Whether one of the operands may fail for a row that an earlier one has settled."""
        return not self.dialect.is_ours and any(map(self.dialect.may_fail, operands[1:]))

    def _connective(self, call: RexCall) -> Sql:
        word, operands = call.op.name, call.operands
        if not self._is_guarded(operands):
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

    def _coalesce(self, operands: Sequence[RexNode], write: Callable[[RexNode], Sql]) -> Sql:
        if len(operands) == 1:
            return self.value(operands[0])
        if not self._is_guarded(operands):
            return self.filled("COALESCE({*})", operands, write=write)
        *first, last = _slots(operands)
        whens = " ".join(f"WHEN {slot} IS NOT NULL THEN {slot}" for slot in first)
        return self.filled(f"CASE {whens} ELSE {last} END", operands)

    def _search(self, call: RexCall) -> Sql:
        found = search.search_of(call)
        assert found is not None
        operand, sarg, type = found
        if self.dialect.for_people:
            self.dialect.require_comparable(operand.type)
        is_in = sarg.points is not None
        points = sarg.points if is_in else (~sarg).points
        if operand.type.name == "REAL" or (operand.type.name == "CHAR" and not self.dialect.pads):
            operand = cast(operand, types.VARCHAR if operand.type.name == "CHAR" else types.DOUBLE)
        if type.name in types.STRINGS:
            type = types.VARCHAR
        values = self._points(points or (), type, operand.type)
        if not values:
            return self._in_ranges(operand, search.expand(search.Search(operand, sarg, type)))
        word = "IN" if is_in else "NOT IN"
        result = self.dialect.among(self.value(operand), operand.type, ", ".join(values), word)
        if sarg.null_as is None or not operand.type.nullable:
            return result
        return _fill("{0} IS NOT FALSE" if sarg.null_as else "{0} IS TRUE", result)

    def _in_ranges(self, operand: RexNode, comparisons: RexNode) -> Sql:
        if self.dialect.for_people and is_call(comparisons, AND):
            match [
                (x.op.name, x.operands[-1]) for x in comparisons.operands if isinstance(x, RexCall)
            ]:
                case [(">=", low), ("<=", high)]:
                    tested = self.dialect.key(self.value(operand), operand.type, is_ordered=True)
                    ends = [self.loose(low).text, self.loose(high).text]
                    text = f"{tested.within(COMPARISON + 1)} BETWEEN {' AND '.join(ends)}"
                    return Sql(text, COMPARISON, tested.copies)
        if operand.flags & VOLATILE:
            raise self.dialect.lacks(f"{operand}, which would be evaluated twice,")
        return self.value(comparisons)

    def _points(self, points: Sequence[object], type: RelDataType, like: RelDataType) -> list[str]:
        """The values of an IN list, written so that the column is not the one to be cast."""
        if type.name in types.INTEGERS and like.name in types.INTEGERS:
            return list(map(str, points))
        if type.name not in types.EXACT or like.name not in types.EXACT:
            return [self.dialect.constant(point, type).text for point in points]
        fitted = filter(None, (retyped(RexLiteral(point, type), like) for point in points))
        return [self.loose(constant).text for constant in fitted]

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
