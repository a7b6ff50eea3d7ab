"""The builder's methods that make row expressions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from planner.names import member
from relbuilder.builder import operators
from relbuilder.builder.calls import field_at, key_value
from relbuilder.builder.columns import (
    Expr,
    Value,
    ambiguous,
    as_expr,
    checked_name,
    field_or_value,
    resolve,
    spread,
    truth,
)
from relbuilder.builder.operators import Make
from relbuilder.builder.stack import Stack
from relbuilder.type_names import parse_type
from rex import types
from rex.casts import literal_like
from rex.errors import ProgrammingError
from rex.literals import flag
from rex.nodes import RexCorrelVariable, RexDynamicParam, RexLiteral, RexNode


class Expressions(Stack):
    """Expressions read the stack as it is when they are made; with a `col`, when they are used."""

    def _apply(self, make: Make, operands: Sequence[Any], *extras: Any) -> Value:
        scope = self._scope(self._frames[-1:])
        is_beside_column = any(
            x._reads_column() if isinstance(x, Expr) else not isinstance(x, RexLiteral)
            for x in operands
            if isinstance(x, RexNode | Expr)
        )
        parts = []
        for each in operands:
            if isinstance(each, str) and not is_beside_column:
                raise ambiguous(each)
            parts.append(
                each if isinstance(each, RexNode | Expr) else operators.constant(scope, each)
            )
        if any(isinstance(part, Expr) for part in parts):
            return Expr(make, *parts, *extras)
        return make(scope, *parts, *extras)

    def literal(self, value: Any, type: str | None = None) -> RexNode:
        """A constant. Unless a type is given, it follows from the Python value.

        >>> b.literal(1), b.literal("a"), b.literal(2.5), b.literal(None), b.literal(1, "BIGINT")
        (1, 'a', 2.5E0:DOUBLE, null:NULL, 1:BIGINT)
        """
        constant = operators.constant(self._scope(()), value)
        if type is None:
            return constant
        wanted = parse_type(type, self.db.dialect)
        typed = flag(value) if wanted is types.SYMBOL and isinstance(value, str) else None
        if isinstance(constant, RexLiteral):
            typed = typed or literal_like(constant, wanted) or constant
        if typed is None or not typed.type.is_like(wanted):
            raise ProgrammingError(f"{value!r} is not a literal of type {wanted}", "use cast()")
        return typed

    def parameter(self, index: int, type: str | None = None) -> RexNode:
        """A `?`, numbered from 0. With no type, it takes that of what it is compared with.

        >>> one = b.scan("emp").filter(col("id") == b.parameter(0)).project("name")
        >>> one.execute([2]).fetchall()
        [('Bob',)]
        """
        given = types.UNKNOWN if type is None else parse_type(type, self.db.dialect)
        return RexDynamicParam(index, given.with_nullable(True))

    def field(self, *path: Any) -> RexNode:
        """A reference to a field, which is named or counted from 0.

        - `field(name)`: of the top relation; the first of that name.
        - `field(input_count, input, name)`: of one of the top inputs, numbered as in their join.
        - `field(alias, name)`, `field(input_count, alias, name)`: by a relation's alias.
        - `field(record, name)`: of a ROW or a correlation variable.

        >>> b.scan("emp").field("sal"), b.scan("dept").field(2, 1, "title"), b.field(2, "emp", "id")
        ($3, $5, $0)
        """
        match path:
            case (str() | int() as name,):
                return self._field(1, [0], None, name)
            case int(count), int(input), str() | int() as name:
                self._input(count, input)
                return self._field(count, [input], None, name)
            case str(alias), str(name):
                return self._field(1, [0], alias, name)
            case int(count), str(alias), str(name):
                return self._field(count, range(count - 1, -1, -1), alias, name)
            case RexNode() as record, str() | int() as name:
                return member(record, name, ignores_case=True)
            case Expr() as record, str() | int() as name:
                return self.field(resolve(record, self._scope(self._top())), name)
        raise ProgrammingError(f"field() does not take {path}", "see help(RelBuilder.field)")

    def _field(
        self, count: int, inputs: Sequence[int], alias: str | None, name: str | int
    ) -> RexNode:
        scope = self._scope(self._top(count))
        if isinstance(name, int):
            return field_at(scope, name, inputs[0])
        for input in inputs:
            frame = scope.inputs[input]
            if found := frame.positions(alias, name, scope.dialect.ignores_case):
                if len({frame.names[position] for position in found}) > 1:
                    raise ProgrammingError(f'the column "{name}" is ambiguous', "spell it exactly")
                return scope.refs(input)[found[0]]
        searched = self._scope([scope.inputs[input] for input in inputs])
        raise searched.unknown(name if alias is None else f"{alias}.{name}")

    def dot(self, record: Value, name: str | int) -> Value:
        """A field of a ROW, whose name must match exactly.

        >>> b.dot(b.literal((1, "a")), "EXPR$1")
        ROW(1, 'a').EXPR$1
        """
        return self._apply(lambda _, resolved: member(resolved, name, False), [record])

    def fields(self, which: Any = 1, input: int = 0) -> list[RexNode]:
        """All fields of the top relation, or of one of the top `which`; or those in a list.

        >>> b.scan("dept").fields(), b.fields(["title"]), b.scan("dept").fields(2, 1)
        ([$0, $1], [$1], [$2, $3])
        """
        if not isinstance(which, int):
            return [self.field(name) for name in spread([which])]
        self._input(which, input)
        return list(self._scope(self._top(which)).refs(input))

    def variable(self) -> RexCorrelVariable:
        """The correlation variable for the current row of the top relation.

        >>> v = b.scan("dept").variable()
        >>> rows(b.scan("emp").filter(col("sal") > b.field(v, "dept") * lit(2) + 20)
        ...       .join("semi", variables=[v]))
        [(10, 'Sales')]
        """
        return self._top()[0].variable()

    def call(self, operator: str, *operands: Any, type: str | None = None) -> Value:
        """Applies a SQL operator or function, such as "+", "UPPER", "NOT LIKE" or "CASE".

        With a `type`, the call has that type and its operands stay just as they are.

        >>> b.scan("emp").call("UPPER", b.field("name"))
        UPPER($1)
        """
        name = checked_name(operator)
        make = (
            operators.named(name)
            if type is None
            else operators.typed(name, parse_type(type, self.db.dialect))
        )
        return self._apply(make, spread(operands))

    def and_(self, *conditions: Any) -> Value:
        """All of the conditions. Of none, TRUE.

        >>> b.scan("emp").and_(b.is_null(b.field("dept")), b.equals(b.field("id"), 4))
        AND(IS NULL($2), =($0, 4))
        """
        return self._apply(operators.both, list(map(truth, spread(conditions))))

    def or_(self, *conditions: Any) -> Value:
        """Any of the conditions. Of none, FALSE.

        >>> b.scan("emp").or_(b.is_null(b.field("dept")), b.equals(b.field("id"), 1))
        OR(IS NULL($2), =($0, 1))
        """
        return self._apply(operators.either, list(map(truth, spread(conditions))))

    def not_(self, condition: Value) -> Value:
        """The opposite.

        >>> b.scan("emp").not_(b.is_null(b.field("dept")))
        NOT(IS NULL($2))
        """
        return self._apply(operators.named("NOT"), [truth(condition)])

    def is_null(self, value: Any) -> Value:
        """Whether the value is NULL.

        >>> b.scan("emp").is_null(b.field("dept"))
        IS NULL($2)
        """
        return self._apply(operators.named("IS NULL"), [value])

    def is_not_null(self, value: Any) -> Value:
        """Whether the value is not NULL.

        >>> b.scan("emp").is_not_null(b.field("dept"))
        IS NOT NULL($2)
        """
        return self._apply(operators.named("IS NOT NULL"), [value])

    def equals(self, a: Any, b: Any) -> Value:
        """SQL's `a = b`, which is UNKNOWN if either is NULL.

        >>> b.scan("emp").equals(b.field("id"), 1)
        =($0, 1)
        """
        return self.call("=", a, b)

    def not_equals(self, a: Any, b: Any) -> Value:
        """`a <> b`.

        >>> b.scan("emp").not_equals(b.field("id"), 1)
        <>($0, 1)
        """
        return self.call("<>", a, b)

    def less_than(self, a: Any, b: Any) -> Value:
        """`a < b`.

        >>> b.scan("emp").less_than(b.field("id"), 1)
        <($0, 1)
        """
        return self.call("<", a, b)

    def less_than_or_equal(self, a: Any, b: Any) -> Value:
        """`a <= b`.

        >>> b.scan("emp").less_than_or_equal(b.field("id"), 1)
        <=($0, 1)
        """
        return self.call("<=", a, b)

    def greater_than(self, a: Any, b: Any) -> Value:
        """`a > b`.

        >>> b.scan("emp").greater_than(b.field("id"), 1)
        >($0, 1)
        """
        return self.call(">", a, b)

    def greater_than_or_equal(self, a: Any, b: Any) -> Value:
        """`a >= b`.

        >>> b.scan("emp").greater_than_or_equal(b.field("id"), 1)
        >=($0, 1)
        """
        return self.call(">=", a, b)

    def is_distinct_from(self, a: Any, b: Any) -> Value:
        """`a <> b`, with NULL as one more value.

        >>> rows(b.scan("emp").filter(b.is_distinct_from(col("dept"), 10)).project("id"))
        [(3,), (4,)]
        """
        return self._apply(operators.distinct_from, [a, b])

    def is_not_distinct_from(self, a: Any, b: Any) -> Value:
        """`a = b`, with NULL as one more value.

        >>> rows(b.scan("emp").filter(b.is_not_distinct_from(col("dept"), None)).project("id"))
        [(4,)]
        """
        return self._apply(operators.not_distinct_from, [a, b])

    def between(self, value: Any, low: Any, high: Any) -> Value:
        """Whether the value lies from `low` to `high`, both included.

        >>> b.scan("emp").between(b.field("id"), 1, 3)
        SEARCH($0, Sarg[[1..3]])
        """
        return self._apply(operators.between, [value, low, high])

    def cast(self, value: Any, type: str) -> Value:
        """The value as a SQL type. It stays nullable, unless the type says NOT NULL.

        >>> b.scan("emp").cast(b.field("dept"), "BIGINT")
        CAST($2):BIGINT
        """
        return self._apply(operators.cast_to, [value], checked_name(type))

    def alias(self, value: Any, name: str) -> Expr:
        """Names an expression, for `project` or `group_key`.

        >>> b.scan("emp").project(b.alias("sal", "pay")).build().row_type.names
        ('pay',)
        """
        return as_expr(field_or_value(value)).as_(name)

    def desc(self, key: Any) -> Expr:
        """A sort key, largest first. NULL is the largest value.

        >>> rows(b.scan("dept").sort(b.desc("dept")))
        [(20, 'Ops'), (10, 'Sales')]
        """
        return as_expr(key_value(key)).desc()

    def nulls_first(self, key: Any) -> Expr:
        """A sort key with NULLs first.

        >>> rows(b.scan("emp").sort(b.nulls_first("dept")).project("name"))[0]
        ('Di',)
        """
        return as_expr(key_value(key)).nulls_first()

    def nulls_last(self, key: Any) -> Expr:
        """A sort key with NULLs last.

        >>> rows(b.scan("emp").sort(b.nulls_last(b.desc("dept"))).project("name"))[0]
        ('Cy',)
        """
        return as_expr(key_value(key)).nulls_last()
