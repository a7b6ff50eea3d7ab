"""`col` and `lit`: expressions with Python's operators, resolved by the step that takes them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

from relbuilder.builder import operators
from relbuilder.builder.frames import Scope
from relbuilder.builder.operators import Make
from rex.errors import ProgrammingError
from rex.nodes import RexNode
from rex.traversal import postorder

if TYPE_CHECKING:
    from relbuilder.builder.calls import AggCall

_EQUALS, _DIFFERS = operators.named("="), operators.named("<>")


class Expr:
    """An expression that is not yet tied to a relation.

    Operators mean what they mean in Python: `/` is true division, `//` and `%` round down,
    `+` joins strings, and `== None` tests for NULL. `&`, `|` and `~` are AND, OR and NOT.

    >>> rows(b.scan("emp").filter((col("sal") / 3 > 13) & (col("dept") != None)).project("name"))
    [('Bob',), ('Cy',)]
    """

    #: Its name as a column, and its direction as a sort key.
    alias: str | None = None
    descending: bool = False
    nulls_come_first: bool | None = None
    _depth = 1
    _operands: Sequence[Any] = ()

    def __init__(self, make: Make, *operands: Any) -> None:
        self._make, self._operands = make, operands
        for x in operands:
            if isinstance(x, Expr):
                self._depth = max(self._depth, x._depth + 1)
                if x.descending or x.nulls_come_first is not None:
                    raise ProgrammingError(
                        "a sort direction would be lost inside an expression",
                        'put it last, as in (col("a") + 1).desc()',
                    )

    def _resolve(self, scope: Scope, done: dict[Expr, RexNode]) -> RexNode:
        """A part that is used twice is resolved once, which keeps one RAND() one."""
        if self._depth == 1:
            return self._make(scope, *self._operands)
        operands = []
        for part in self._parts():
            if isinstance(part, Expr):
                if part not in done:
                    done[part] = part._resolve(scope, done)
                part = done[part]
            operands.append(part)
        return self._make(scope, *operands)

    def _reads_column(self) -> bool:
        return self._make is not operators.constant or isinstance(self._operands[0], RexNode)

    def _parts(self) -> Sequence[Any]:
        """The operands; of `a | b | c`, all three, so that a long chain takes linear time."""
        if self._make is not operators.both and self._make is not operators.either:
            return self._operands
        parts, pending = [], [self]
        while pending:
            expr = pending.pop()
            if isinstance(expr, Expr) and expr._make is self._make:
                pending += expr._operands[::-1]
            else:
                parts.append(expr)
        return parts

    def _with(self, **marks: Any) -> Self:
        marked = object.__new__(type(self))
        marked.__dict__ = self.__dict__ | marks
        return marked

    def __bool__(self) -> NoReturn:
        raise ProgrammingError(
            "a col() expression has no truth value in Python, which `and`, `or`, `not`, `in` and "
            "a chained comparison need",
            "write (a > 1) & (b < 2), (a > 1) | (b < 2), ~a, a.isin(...) or a.between(1, 5), "
            "with the parentheses",
        )

    def __iter__(self) -> NoReturn:
        self.__bool__()

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Expr:  # type: ignore[override]
        return self.is_null() if other is None else Expr(_EQUALS, self, operand(other))

    def __ne__(self, other: object) -> Expr:  # type: ignore[override]
        return self.is_not_null() if other is None else Expr(_DIFFERS, self, operand(other))

    @staticmethod
    def _binary(make: Make) -> tuple[Callable[[Expr, Any], Expr], Callable[[Expr, Any], Expr]]:
        return (lambda a, b: Expr(make, a, operand(b)), lambda b, a: Expr(make, operand(a), b))

    # Python itself turns `1 < x` into `x > 1`.
    __lt__ = _binary(operators.named("<"))[0]
    __le__ = _binary(operators.named("<="))[0]
    __gt__ = _binary(operators.named(">"))[0]
    __ge__ = _binary(operators.named(">="))[0]
    __add__, __radd__ = _binary(operators.add)
    __sub__, __rsub__ = _binary(operators.named("-"))
    __mul__, __rmul__ = _binary(operators.named("*"))
    __truediv__, __rtruediv__ = _binary(operators.true_divide)
    __floordiv__, __rfloordiv__ = _binary(operators.floor_divide)
    __mod__, __rmod__ = _binary(operators.modulo)
    __pow__, __rpow__ = _binary(operators.named("POWER"))

    def __and__(self, other: Any) -> Expr:
        return Expr(operators.both, self, truth(other))

    def __rand__(self, other: Any) -> Expr:
        return Expr(operators.both, truth(other), self)

    def __or__(self, other: Any) -> Expr:
        return Expr(operators.either, self, truth(other))

    def __ror__(self, other: Any) -> Expr:
        return Expr(operators.either, truth(other), self)

    def __invert__(self) -> Expr:
        return self.call("NOT")

    def __neg__(self) -> Expr:
        return self.call("-")

    def __abs__(self) -> Expr:
        return self.call("ABS")

    def __getitem__(self, key: Any) -> Expr:
        """A field of a ROW, a value of a MAP, or an element of an ARRAY: as in Python, from 0."""
        return Expr(operators.item, self, operand(key))

    def call(self, function: str, *others: Any) -> Expr:
        """Any SQL function, with this as its first operand.

        >>> rows(b.scan("dept").project(col("title").call("SUBSTRING", 1, 2)))
        [('Sa',), ('Op',)]
        """
        return Expr(operators.named(checked_name(function)), self, *map(operand, others))

    def is_null(self) -> Expr:
        """Whether it is NULL.

        >>> rows(b.scan("emp").filter(col("dept").is_null()).project("name"))
        [('Di',)]
        """
        return self.call("IS NULL")

    def is_not_null(self) -> Expr:
        """Whether it is not NULL.

        >>> len(rows(b.scan("emp").filter(col("dept").is_not_null())))
        3
        """
        return self.call("IS NOT NULL")

    def between(self, low: Any, high: Any) -> Expr:
        """Whether it lies from `low` to `high`, both included.

        >>> rows(b.scan("emp").filter(col("sal").between(30, 40)).project("name"))
        [('Ada',), ('Bob',)]
        """
        return Expr(operators.between, self, operand(low), operand(high))

    def isin(self, *values: Any) -> Expr:
        """Whether it is among the values. As in SQL, None among them is UNKNOWN, never a match.

        >>> rows(b.scan("emp").filter(col("name").isin("Cy", "Di")).project("id"))
        [(3,), (4,)]
        """
        return Expr(operators.among, self, *map(operand, spread(values)))

    def like(self, pattern: Any, escape: Any = None) -> Expr:
        """Whether it matches a SQL pattern, in which `%` is any text and `_` any character.

        >>> rows(b.scan("emp").filter(col("name").like("_o%")).project("name"))
        [('Bob',)]
        """
        return self.call("LIKE", pattern, *([] if escape is None else [escape]))

    def cast(self, type: str) -> Expr:
        """The value as a SQL type.

        >>> rows(b.scan("dept").project(col("dept").cast("VARCHAR")))
        [('10',), ('20',)]
        """
        return Expr(operators.cast_to, self, checked_name(type))

    def as_(self, name: str) -> Self:
        """Names the column.

        >>> b.scan("emp").project((col("sal") * 12).as_("yearly")).build().row_type.names
        ('yearly',)
        """
        return self._with(alias=checked_name(name))

    def asc(self) -> Self:
        """As a sort key, smallest first, which is the default. NULL is the largest value.

        >>> rows(b.scan("emp").project("dept").sort(col("dept").asc()))
        [(10,), (10,), (20,), (None,)]
        """
        return self._with(descending=False)

    def desc(self) -> Self:
        """As a sort key, largest first.

        >>> rows(b.scan("emp").project("dept").sort(col("dept").desc()))
        [(None,), (20,), (10,), (10,)]
        """
        return self._with(descending=True)

    def nulls_first(self) -> Self:
        """As a sort key, NULLs first.

        >>> rows(b.scan("emp").project("dept").sort(col("dept").nulls_first()))
        [(None,), (10,), (10,), (20,)]
        """
        return self._with(nulls_come_first=True)

    def nulls_last(self) -> Self:
        """As a sort key, NULLs last.

        >>> rows(b.scan("emp").project("dept").sort(col("dept").desc().nulls_last()))
        [(20,), (10,), (10,), (None,)]
        """
        return self._with(nulls_come_first=False)

    def aggregate(self, function: str, *others: Any) -> AggCall:
        """Any aggregate or window function, with this as its first argument.

        >>> rows(b.scan("emp").aggregate([], col("sal").aggregate("MEDIAN")))
        [(35.0,)]
        """
        from relbuilder.builder.calls import AggCall

        return AggCall(checked_name(function), (self, *map(operand, others)))

    def count(self) -> AggCall:
        """The number of values that are not NULL.

        >>> rows(b.scan("emp").aggregate([], col("dept").count(), col("dept").count().distinct()))
        [(3, 2)]
        """
        return self.aggregate("COUNT")

    def sum(self) -> AggCall:
        """The total.

        >>> rows(b.scan("emp").aggregate([], col("sal").sum()))
        [(140,)]
        """
        return self.aggregate("SUM")

    def avg(self) -> AggCall:
        """The mean.

        >>> rows(b.scan("emp").aggregate([], col("sal").avg()))
        [(35.0,)]
        """
        return self.aggregate("AVG")

    mean = avg

    def min(self) -> AggCall:
        """The least value.

        >>> rows(b.scan("emp").aggregate([], col("sal").min()))
        [(20,)]
        """
        return self.aggregate("MIN")

    def max(self) -> AggCall:
        """The greatest value.

        >>> rows(b.scan("emp").aggregate([], col("sal").max()))
        [(50,)]
        """
        return self.aggregate("MAX")


class _Column(Expr):
    _make = staticmethod(Scope.column)

    def __init__(self, name: str) -> None:
        self._operands = (name,)

    def _resolve(self, scope: Scope, done: dict[Expr, RexNode]) -> RexNode:
        return scope.column(self._operands[0])


#: What the builder's expression methods return: resolved at once, unless it holds a `col`.
Value = RexNode | Expr
_SINGLE = (Expr, str, RexNode, bytes, dict)
_SHALLOW = 24


def col(name: str) -> Expr:
    """A column, as `name` or `alias.name`.

    >>> rows(b.scan("emp").as_("e").filter(col("e.id") == 1).project(col("name")))
    [('Ada',)]
    """
    return _Column(checked_name(name))


def lit(value: Any) -> Expr:
    """A constant. A list is an ARRAY, a dict a MAP and a tuple a ROW.

    It also gives Python's operators to a `RexNode`, such as `b.field(0)`.

    >>> rows(b.scan("dept").project(lit("x"), lit(2) * col("dept")))
    [('x', 20), ('x', 40)]
    """
    return Expr(operators.constant, value)


def checked_name(name: object) -> str:
    if not isinstance(name, str):
        raise ProgrammingError(f"a name is a string, not {name!r}")
    return name


def operand(value: Any) -> Value:
    """An expression, where any other Python value is a constant."""
    return value if isinstance(value, (Expr, RexNode)) else Expr(operators.constant, value)


def truth(value: Any) -> Value:
    """An expression that is to be a condition or a column."""
    if isinstance(value, Expr):
        return value
    if isinstance(value, bool):
        raise ProgrammingError(
            f"got the Python bool {value} in place of an expression; `b.field(...) == x` compares "
            "two objects, and does not make a condition",
            f'write col("name") == x or b.equals(b.field("name"), x); for a constant, lit({value})',
        )
    if isinstance(value, str):
        raise ambiguous(value)
    return operand(value)


def field_or_value(value: Any) -> Value:
    """An expression, in a place where a string can only be the name of a field."""
    if isinstance(value, int) and not isinstance(value, bool):
        raise ProgrammingError(
            f"is {value} a field or a number?", f"write b.field({value}) or lit({value})"
        )
    return col(value) if isinstance(value, str) else truth(value)


def ambiguous(text: str) -> ProgrammingError:
    return ProgrammingError(
        f"is {text!r} a column or a string?", f"write col({text!r}) or lit({text!r})"
    )


def spread(items: Sequence[Any]) -> list[Any]:
    """Arguments that were given one by one, or as a single list."""
    if len(items) != 1 or isinstance(items[0], _SINGLE) or not isinstance(items[0], Iterable):
        return [*items]
    return [*items[0]]


def as_expr(value: Value) -> Expr:
    return value if isinstance(value, Expr) else Expr(operators.resolved, value)


def resolve(value: Value, scope: Scope) -> RexNode:
    if not isinstance(value, Expr):
        return value
    done: dict[Expr, RexNode] = {}
    if value._depth > _SHALLOW:
        for part in postorder([value], _inner_parts)[:-1]:
            done[part] = part._resolve(scope, done)
    return value._resolve(scope, done)


def _inner_parts(expr: Expr) -> list[Expr]:
    return [part for part in expr._parts() if isinstance(part, Expr)]
