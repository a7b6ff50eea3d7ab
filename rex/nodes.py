"""Row expressions. Each has a type, and reads fields of its input by ordinal."""

from __future__ import annotations

import datetime
import decimal
import itertools
import operator
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Protocol

from rex import types
from rex.errors import ProgrammingError
from rex.interning import Node, node
from rex.sarg import Sarg
from rex.traversal import postorder
from rex.types import RelDataType

if TYPE_CHECKING:
    from rex.functions.table import AggregateFunction, Operator

MAX_DEPTH = 10_000
MAX_SIZE = 5_000_000
_SHALLOW = 24

# What an expression or plan holds, anywhere inside it. Kept as bits, so that asking is free.
SUB_QUERY = 1
WINDOW = 2
AGGREGATE = 4
CORRELATED = 8  # Mentions a correlation variable, bound or not.
VOLATILE = 16  # May differ each time that it is evaluated, as RAND() does.
FALLIBLE = 32  # May raise a DataError, so it must not move ahead of what guards it.
DYNAMIC = 64  # Known only when the statement runs, as `?` and CURRENT_DATE are.
LOCAL = 128  # Reads a lambda's parameter or a pattern's row.
RECURSIVE = 256  # Reads the working table of a recursion.

_VALUE_CLASSES: dict[str, type] = {
    **dict.fromkeys([*types.INTEGERS, types.YEAR_MONTH], int),
    **dict.fromkeys(types.APPROXIMATE, float),
    **dict.fromkeys([*types.STRINGS, "SYMBOL"], str),
    **dict.fromkeys(types.BINARIES, bytes),
    **dict.fromkeys(types.TIMESTAMPS, datetime.datetime),
    "BOOLEAN": bool,
    "DECIMAL": decimal.Decimal,
    "DATE": datetime.date,
    "TIME": datetime.time,
    "UUID": uuid.UUID,
    types.DAY_TIME: datetime.timedelta,
}

# Correlation variables and volatile calls get serial numbers. A finished plan numbers its own
# from 0; one under construction draws from here, so that the two never collide.
FIRST_FRESH_SERIAL = 1_000_000
fresh_serial = itertools.count(FIRST_FRESH_SERIAL).__next__


class RexNode(Node):
    """An expression over the fields of a row."""

    type: RelDataType
    operands: tuple[RexNode, ...] = ()
    #: Bit `i` is set if field `i` of the input is read.
    refs: int = 0
    flags: int = 0
    depth: int = 1
    #: The number of nodes, counting a shared one each time that it is used.
    size: int = 1

    def with_operands(self, operands: tuple[RexNode, ...]) -> RexNode:
        """The same operation on other operands, nullable if they now make it so."""
        return self

    def _summarize(self, operands: tuple[RexNode, ...], flags: int) -> None:
        refs, depth, size = 0, 0, 1
        for operand in operands:
            refs |= operand.refs
            flags |= operand.flags
            size += operand.size
            if operand.depth > depth:
                depth = operand.depth
        if depth >= MAX_DEPTH or size > MAX_SIZE:
            raise ProgrammingError(
                f"an expression may be {MAX_DEPTH:,} levels deep and have {MAX_SIZE:,} parts",
                "compute a part of it as a column, in an earlier step",
            )
        self.__dict__.update(operands=operands, refs=refs, flags=flags, depth=depth + 1, size=size)

    def walk(self, flags: int = 0) -> list[RexNode]:
        """Every sub-expression, operands first; with `flags`, those that have any of them."""
        if not flags:
            return postorder([self], lambda expr: expr.operands)
        if not self.flags & flags:
            return []
        return postorder([self], lambda expr: [x for x in expr.operands if x.flags & flags])

    def deep_parts(self) -> Sequence[RexNode]:
        """The sub-expressions too deep to recurse into, operands first. Nearly always none.

        A recursive function that remembers its results is safe at any depth if it is first
        called on each of these.
        """
        if self.depth <= _SHALLOW:
            return ()
        return postorder([self], lambda expr: [x for x in expr.operands if x.depth > _SHALLOW])

    def _no_operator(self, _: object) -> NoReturn:
        raise ProgrammingError(
            "Python's operators do not work on a RexNode",
            'write col("name") > 10, or lit(node) > 10, or b.call(">", node, 10)',
        )

    __lt__ = __le__ = __gt__ = __ge__ = _no_operator

    def __repr__(self) -> str:
        from rex.text import expression_text

        return expression_text(self)


@node
class RexInputRef(RexNode):
    """A field of the input. A join numbers the left input's fields first."""

    index: int
    type: RelDataType
    _kept = 4096

    def __attrs_post_init__(self) -> None:
        if self.index < 0:
            raise ProgrammingError(f"a field's ordinal cannot be {self.index}")
        self.__dict__["refs"] = 1 << self.index


@node
class RexLiteral(RexNode):
    """A constant. None is NULL; a `Sarg` is the second operand of SEARCH."""

    value: Any
    type: RelDataType

    @staticmethod
    def _identify(value: Any, type: RelDataType) -> Any:
        # Python equates 0.0 with -0.0, and NaN with nothing.
        return (repr(value), type, float) if value.__class__ is float else (value, type)

    def __attrs_post_init__(self) -> None:
        if self.value is None:
            valid = self.type.nullable
        else:
            valid = isinstance(self.value, (_VALUE_CLASSES.get(self.type.name, Sarg), Sarg))
        if not valid:
            raise ProgrammingError(f"{self.value!r} is not a value of {self.type.full_text}")


@node
class RexDynamicParam(RexNode):
    """A `?`, whose value is given when the statement runs."""

    index: int
    type: RelDataType
    flags = DYNAMIC


@node
class RexCall(RexNode):
    """An operator applied to operands. `serial` tells apart volatile calls that look alike."""

    op: Operator
    operands: tuple[RexNode, ...]
    type: RelDataType
    serial: int = 0

    def __attrs_post_init__(self) -> None:
        op = self.op
        op.check(self.operands)
        self._summarize(self.operands, op.flags | FALLIBLE if op.can_fail(self) else op.flags)

    def with_operands(self, operands: tuple[RexNode, ...]) -> RexNode:
        type = self.type
        if not type.nullable or type.types:
            type = self.op.retype(self, operands)
        return RexCall(self.op, operands, type, self.serial)


@node
class RexCorrelVariable(RexNode):
    """The current row of an enclosing operator, as a sub-query or a Correlate's right sees it."""

    id: int
    type: RelDataType
    flags = CORRELATED


@node
class RexFieldAccess(RexNode):
    """A field of a ROW value or of a correlation variable."""

    record: RexNode
    index: int

    def __attrs_post_init__(self) -> None:
        row = self.record.type
        if row.name != "ROW" or not 0 <= self.index < len(row.types):
            raise ProgrammingError(f"a value of type {row} has no field {self.index}")
        field = row.types[self.index]
        self.__dict__["type"] = field.with_nullable(field.nullable or row.nullable)
        self._summarize((self.record,), 0)

    @property
    def name(self) -> str:
        return self.record.type.names[self.index]

    def with_operands(self, operands: tuple[RexNode, ...]) -> RexNode:
        return RexFieldAccess(operands[0], self.index)


class Plan(Protocol):
    """All that an expression knows of a relational plan. `str` gives its text."""

    @property
    def row_type(self) -> RelDataType: ...
    @property
    def flags(self) -> int: ...
    @property
    def max_rows(self) -> float: ...


SubQueryKind = Literal["IN", "SOME", "EXISTS", "UNIQUE", "SCALAR", "ARRAY", "MULTISET", "MAP"]


@node
class RexSubQuery(RexNode):
    """A query used as a value. IN and SOME compare `operands` with each of its rows."""

    kind: SubQueryKind
    plan: Plan
    operands: tuple[RexNode, ...] = ()
    comparison: str = "="

    def __attrs_post_init__(self) -> None:
        self.__dict__["type"] = self._derive_type(self.plan.row_type)
        flags = SUB_QUERY | self.plan.flags & ~(WINDOW | LOCAL)
        if self.kind == "SCALAR" and self.plan.max_rows > 1:
            flags |= FALLIBLE
        self._summarize(self.operands, flags)

    def _derive_type(self, row: RelDataType) -> RelDataType:
        columns = row.types
        width = {"IN": len(self.operands), "SOME": len(self.operands), "SCALAR": 1, "MAP": 2}
        if len(columns) != width.get(self.kind, len(columns)):
            raise ProgrammingError(
                f"this sub-query must give {width[self.kind]} column(s), not {len(columns)}"
            )
        match self.kind:
            case "SCALAR":
                return columns[0].with_nullable(True)
            case "MAP":
                return types.map_of(*columns)
            case "ARRAY":
                return types.array_of(columns[0] if len(columns) == 1 else row)
            case "MULTISET":
                return types.multiset_of(columns[0] if len(columns) == 1 else row)
        compared = [*columns, *(x.type for x in self.operands)] if self.operands else []
        return types.BOOLEAN.with_nullable(any(type.nullable for type in compared))

    def with_operands(self, operands: tuple[RexNode, ...]) -> RexNode:
        return RexSubQuery(self.kind, self.plan, operands, self.comparison)


@node
class RexLambdaRef(RexNode):
    """A parameter of an enclosing lambda."""

    name: str
    type: RelDataType
    flags = LOCAL


@node
class RexLambda(RexNode):
    """A function written in place, as an operand of a higher-order function."""

    parameters: tuple[RexLambdaRef, ...]
    body: RexNode

    def __attrs_post_init__(self) -> None:
        parts = (*(parameter.type for parameter in self.parameters), self.body.type)
        self.__dict__["type"] = RelDataType("FUNCTION", types=parts)
        self._summarize((self.body,), LOCAL)

    def with_operands(self, operands: tuple[RexNode, ...]) -> RexNode:
        return RexLambda(self.parameters, operands[0])


@node
class RexPatternFieldRef(RexNode):
    """A field of the rows that a variable of MATCH_RECOGNIZE matched."""

    variable: str
    index: int
    type: RelDataType
    flags = LOCAL


@node
class SortKey(Node):
    """An expression to order by. NULL sorts high unless `nulls_first` differs from `descending`."""

    expr: RexNode
    descending: bool = False
    nulls_first: bool = False


@node
class RexAggregate(RexNode):
    """An aggregate function over expressions.

    It stands in a plan only inside a `RexOver`. Elsewhere it is what front doors hand to the
    `aggregate` constructor, which computes its operands in a Project.
    """

    function: AggregateFunction
    arguments: tuple[RexNode, ...]
    type: RelDataType
    distinct: bool = False
    filter: RexNode | None = None
    order: tuple[SortKey, ...] = ()
    #: WITHIN DISTINCT: of the rows that agree on these, one counts. They must agree on the values.
    distinct_keys: tuple[RexNode, ...] = ()
    approximate: bool = False
    ignore_nulls: bool = False

    def __attrs_post_init__(self) -> None:
        self.function.check(self.arguments)
        operands = self.arguments if self.filter is None else (*self.arguments, self.filter)
        self._summarize((*operands, *self.distinct_keys, *map(expr_of, self.order)), AGGREGATE)

    def with_operands(self, operands: tuple[RexNode, ...]) -> RexAggregate:
        rest, type = iter(operands), self.type
        arguments, filter = _take(rest, self.arguments), self.filter and next(rest)
        if not type.nullable and self.function.is_nullable(arguments, may_be_empty=False):
            type = type.with_nullable(True)
        return self.replace(
            arguments=arguments,
            type=type,
            filter=filter,
            distinct_keys=_take(rest, self.distinct_keys),
            order=self.order and _take_keys(rest, self.order),
        )


@node
class Bound(Node):
    """One end of a window frame. PRECEDING or FOLLOWING without an offset is UNBOUNDED."""

    side: Literal["PRECEDING", "CURRENT ROW", "FOLLOWING"]
    offset: RexNode | None = None


UNBOUNDED_PRECEDING = Bound("PRECEDING")
CURRENT_ROW = Bound("CURRENT ROW")
UNBOUNDED_FOLLOWING = Bound("FOLLOWING")


@node
class Frame(Node):
    """The rows of its partition that a window call sees. The defaults are SQL's."""

    unit: Literal["ROWS", "RANGE", "GROUPS"] = "RANGE"
    lower: Bound = UNBOUNDED_PRECEDING
    upper: Bound = CURRENT_ROW
    exclude: Literal["NO OTHERS", "CURRENT ROW", "GROUP", "TIES"] = "NO OTHERS"


@node
class RexOver(RexNode):
    """An aggregate or ranking function over a window of the input's rows."""

    call: RexAggregate
    partition: tuple[RexNode, ...]
    order: tuple[SortKey, ...]
    frame: Frame

    def __attrs_post_init__(self) -> None:
        self.__dict__["type"] = self.call.type
        offsets = [x for x in (self.frame.lower.offset, self.frame.upper.offset) if x]
        keys = map(expr_of, self.order)
        self._summarize((*self.call.operands, *self.partition, *keys, *offsets), WINDOW)

    def with_operands(self, operands: tuple[RexNode, ...]) -> RexNode:
        rest = iter(operands)
        call = self.call.with_operands(_take(rest, self.call.operands))
        partition, order = _take(rest, self.partition), _take_keys(rest, self.order)
        ends = (self.frame.lower, self.frame.upper)
        lower, upper = (Bound(end.side, end.offset and next(rest)) for end in ends)
        return RexOver(call, partition, order, self.frame.replace(lower=lower, upper=upper))


type_of: Callable[[RexNode], RelDataType] = operator.attrgetter("type")
expr_of: Callable[[SortKey], RexNode] = operator.attrgetter("expr")


def flags_of(exprs: Iterable[RexNode]) -> int:
    """The flags that any of them has."""
    flags = 0
    for expr in exprs:
        flags |= expr.flags
    return flags


def can_fail(exprs: Iterable[RexNode]) -> bool:
    return flags_of(exprs) & FALLIBLE != 0


def _take(source: Iterator[RexNode], like: Sequence[object]) -> tuple[RexNode, ...]:
    return tuple(itertools.islice(source, len(like)))


def _take_keys(source: Iterator[RexNode], like: Iterable[SortKey]) -> tuple[SortKey, ...]:
    return tuple([SortKey(next(source), key.descending, key.nulls_first) for key in like])


TRUE = RexLiteral(True, types.BOOLEAN)
FALSE = RexLiteral(False, types.BOOLEAN)
UNKNOWN = RexLiteral(None, types.BOOLEAN.with_nullable(True))
