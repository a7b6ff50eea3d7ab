"""Group keys, aggregate calls and window calls. Their modifiers return a changed copy."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Self, TypeVar

import attrs

from relbuilder.builder.columns import (
    Expr,
    Value,
    as_expr,
    field_or_value,
    operand,
    resolve,
    spread,
    truth,
)
from relbuilder.builder.frames import Scope
from relbuilder.builder.operators import function_name
from rex import nodes, windows
from rex.calls import aggregate_call, in_groups
from rex.errors import ProgrammingError, unknown_name
from rex.nodes import RexAggregate, RexNode, SortKey

T = TypeVar("T")


def key_value(key: Any) -> Value:
    """A group key or a sort key, which may also be a name or an ordinal."""
    if isinstance(key, Expr):
        return key
    if key is None:
        raise ProgrammingError("None is not a key", "for no keys, give []")
    if isinstance(key, int) and not isinstance(key, bool):
        field = Expr(field_at, -1 - key if key < 0 else key)
        return field.desc() if key < 0 else field
    return field_or_value(key)


def field_at(scope: Scope, ordinal: int, input: int = 0) -> RexNode:
    refs = scope.refs(input)
    if not 0 <= ordinal < len(refs):
        names = ", ".join(scope.inputs[input].names)
        raise ProgrammingError(f"no field {ordinal}", f"the fields, from 0, are {names}")
    return refs[ordinal]


def sort_key(key: Value, scope: Scope) -> SortKey:
    marked = as_expr(key)
    nulls_first = marked.descending if marked.nulls_come_first is None else marked.nulls_come_first
    return SortKey(resolve(key, scope), marked.descending, nulls_first)


@attrs.frozen(eq=False)
class GroupKey:
    """What to group by: `keys`, or in turn each of `sets`."""

    keys: tuple[Value, ...]
    sets: tuple[tuple[Value, ...], ...] | None = None
    label: str | None = None

    def alias(self, name: str) -> GroupKey:
        """A labelled copy. The label is for the caller, and is not part of the plan.

        >>> b.group_key("dept").alias("by department").label
        'by department'
        """
        return attrs.evolve(self, label=name)

    def group_key_count(self) -> int:
        """The number of keys.

        >>> b.group_key("dept", "name").group_key_count()
        2
        """
        return len(self.keys)


class _Late(Expr):
    """An expression whose modifiers are fields of its own, and so resolves itself."""

    #: The scope in which the builder made it, for `to_rex`.
    _home: Scope | None = None

    def to_rex(self) -> Value:
        """The call as an expression. One made from a `col` stays as it is until a step takes it.

        >>> b.scan("emp").sum("sal").over().to_rex()
        SUM($3) OVER ()
        """
        return resolve(self, self._home) if self._home and self._home.inputs else self

    def let(self, function: Callable[[Self], T]) -> T:
        """`function(call)`.

        >>> b.scan("emp").count().over().let(lambda call: call.partition_by("dept")).to_rex()
        COUNT() OVER (PARTITION BY $2)
        """
        return function(self)


class AggCall(_Late):
    """A call of an aggregate function."""

    _distinct = _approximate = _ignore_nulls = False
    _filter: Value | None = None
    _order: Sequence[Value] = ()
    _unique: Sequence[Value] = ()

    def __init__(
        self, function: str, arguments: Sequence[Value], home: Scope | None = None
    ) -> None:
        self._function, self._arguments, self._home = function_name(function), arguments, home

    def _make(self, scope: Scope) -> RexAggregate:
        scopes = itertools.repeat(scope)
        call = aggregate_call(
            scope.functions.get(self._function, self._function),
            *map(resolve, self._arguments, scopes),
            distinct=self._distinct,
            filter=None if self._filter is None else resolve(self._filter, scope),
            order=[*map(sort_key, self._order, scopes)],
            distinct_keys=[*map(resolve, self._unique, scopes)],
            approximate=self._approximate,
            ignore_nulls=self._ignore_nulls,
            system=scope.system,
        )
        return in_groups(call, scope.groups_may_be_empty)

    def distinct(self, flag: bool = True) -> Self:
        """Each value counts once.

        >>> rows(b.scan("emp").aggregate([], b.sum("dept").distinct()))
        [(30,)]
        """
        return self._with(_distinct=flag)

    def filter(self, condition: Value) -> Self:
        """Only the rows for which the condition holds count.

        >>> rows(b.scan("emp").aggregate([], b.count().filter(col("sal") > 30)))
        [(2,)]
        """
        if self._filter is not None:
            return self._with(_filter=as_expr(self._filter) & condition)
        return self._with(_filter=truth(condition))

    def sort(self, *keys: Any) -> Self:
        """The order in which it sees its rows: WITHIN GROUP.

        >>> rows(b.scan("dept").aggregate([], b.aggregate_call("LISTAGG", "title").sort("title")))
        [('Ops,Sales',)]
        """
        return self._with(_order=list(map(key_value, spread(keys))))

    def unique(self, *keys: Any) -> Self:
        """Of the rows that agree on these keys, one counts: WITHIN DISTINCT.

        >>> rows(b.scan("emp").aggregate([], b.count().unique("dept")))
        [(3,)]
        """
        return self._with(_unique=list(map(key_value, spread(keys))))

    def approximate(self, flag: bool = True) -> Self:
        """An estimate will do.

        >>> print(b.scan("emp").aggregate([], b.count("dept").distinct().approximate()).build())
        LogicalAggregate(group=[{}], agg#0=[COUNT(APPROXIMATE DISTINCT $2)])
          LogicalTableScan(table=[[emp]])
        """
        return self._with(_approximate=flag)

    def ignore_nulls(self, flag: bool = True) -> Self:
        """Rows whose value is NULL are passed over.

        >>> b.scan("emp").aggregate_call("LAG", "dept").ignore_nulls().over().to_rex()
        LAG($2) IGNORE NULLS OVER ()
        """
        return self._with(_ignore_nulls=flag)

    def pre_operands(self, *constants: Any) -> Self:
        """Constant arguments, which go before the others.

        >>> half = b.aggregate_call("PERCENTILE_DISC").pre_operands(lit(0.5)).sort("sal")
        >>> rows(b.scan("emp").aggregate([], half))
        [(30,)]
        """
        return self._with(_arguments=[*map(operand, spread(constants)), *self._arguments])

    def over(self) -> OverCall:
        """The same call over a window. It has SQL's default frame until it is given another.

        >>> rows(b.scan("emp").project(b.sum("sal").over().order_by("id")).sort(0))
        [(30,), (70,), (120,), (140,)]
        """
        return OverCall(self)


class Bound(NamedTuple):
    """One end of a window frame."""

    side: Literal["PRECEDING", "CURRENT ROW", "FOLLOWING"]
    offset: Value | None = None


START, CURRENT, END = Bound("PRECEDING"), Bound("CURRENT ROW"), Bound("FOLLOWING")
_EXCLUSIONS = ("NO OTHERS", "CURRENT ROW", "GROUP", "TIES")


class OverCall(_Late):
    """A call of an aggregate or ranking function over a window."""

    _partition: Sequence[Value] = ()
    _order: Sequence[Value] = ()
    _frame: tuple[Any, Bound, Bound] = ("RANGE", START, CURRENT)
    _exclude: Any = "NO OTHERS"
    _allow_partial = True
    _null_when_empty = False

    def __init__(self, call: AggCall) -> None:
        self._call, self._home, self.alias = call, call._home, call.alias

    def _make(self, scope: Scope) -> RexNode:
        unit, *ends = self._frame
        lower, upper = (
            nodes.Bound(side, None if offset is None else resolve(offset, scope))
            for side, offset in ends
        )
        window = windows.over(
            self._call._make(scope),
            [resolve(key, scope) for key in self._partition],
            [sort_key(key, scope) for key in self._order],
            nodes.Frame(unit, lower, upper, self._exclude),
        )
        return windows.guarded(window, self._allow_partial, self._null_when_empty)

    def partition_by(self, *keys: Any) -> Self:
        """Each group of rows that agree on these keys has its own windows.

        >>> rows(b.scan("emp").project("id", b.count().over().partition_by("dept")).sort(0))
        [(1, 2), (2, 2), (3, 1), (4, 1)]
        """
        return self._with(_partition=list(map(key_value, spread(keys))))

    def order_by(self, *keys: Any) -> Self:
        """The order of the rows within a partition.

        >>> rank = b.aggregate_call("RANK").over().order_by(col("sal").desc())
        >>> rows(b.scan("emp").project("id", rank).sort(0))
        [(1, 3), (2, 2), (3, 1), (4, 4)]
        """
        return self._with(_order=list(map(key_value, spread(keys))))

    def rows_between(self, lower: Bound, upper: Bound) -> Self:
        """A frame counted in rows.

        >>> b.scan("emp").count().over().rows_between(b.preceding(1), b.following(2)).to_rex()
        COUNT() OVER (ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING)
        """
        return self._framed("ROWS", lower, upper)

    def range_between(self, lower: Bound, upper: Bound) -> Self:
        """A frame measured in values of the order key.

        >>> ordered = b.scan("emp").count().over().order_by("sal")
        >>> ordered.range_between(b.preceding(10), b.following(10)).to_rex()
        COUNT() OVER (ORDER BY $3 RANGE BETWEEN 10 PRECEDING AND 10 FOLLOWING)
        """
        return self._framed("RANGE", lower, upper)

    def groups_between(self, lower: Bound, upper: Bound) -> Self:
        """A frame counted in groups of rows that tie in the order.

        >>> ordered = b.scan("emp").count().over().order_by("sal")
        >>> ordered.groups_between(b.preceding(1), b.current_row()).to_rex()
        COUNT() OVER (ORDER BY $3 GROUPS 1 PRECEDING)
        """
        return self._framed("GROUPS", lower, upper)

    def _framed(self, unit: str, lower: Bound, upper: Bound) -> Self:
        if not isinstance(lower, Bound) or not isinstance(upper, Bound):
            hint = "use b.preceding(n), b.current_row(), b.following(n) or an unbounded one"
            raise ProgrammingError("the ends of a frame must be bounds", hint)
        return self._with(_frame=(unit, lower, upper))

    def rows_unbounded(self) -> Self:
        """The whole partition.

        >>> rows(b.scan("dept").project(b.count().over().order_by("dept").rows_unbounded()))
        [(2,), (2,)]
        """
        return self.rows_between(START, END)

    def range_unbounded(self) -> Self:
        """The whole partition.

        >>> rows(b.scan("dept").project(b.count().over().order_by("dept").range_unbounded()))
        [(2,), (2,)]
        """
        return self.range_between(START, END)

    def rows_to(self, upper: Bound) -> Self:
        """From the start of the partition.

        >>> b.scan("emp").count().over().rows_to(b.current_row()).to_rex()
        COUNT() OVER (ROWS UNBOUNDED PRECEDING)
        """
        return self.rows_between(START, upper)

    def range_to(self, upper: Bound) -> Self:
        """From the start of the partition.

        >>> b.scan("emp").count().over().order_by("sal").range_to(b.following(5)).to_rex()
        COUNT() OVER (ORDER BY $3 RANGE BETWEEN UNBOUNDED PRECEDING AND 5 FOLLOWING)
        """
        return self.range_between(START, upper)

    def rows_from(self, lower: Bound) -> Self:
        """To the end of the partition.

        >>> b.scan("emp").count().over().rows_from(b.current_row()).to_rex()
        COUNT() OVER (ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)
        """
        return self.rows_between(lower, END)

    def range_from(self, lower: Bound) -> Self:
        """To the end of the partition.

        >>> b.scan("emp").count().over().order_by("sal").range_from(b.preceding(5)).to_rex()
        COUNT() OVER (ORDER BY $3 RANGE BETWEEN 5 PRECEDING AND UNBOUNDED FOLLOWING)
        """
        return self.range_between(lower, END)

    def exclude(self, kind: str) -> Self:
        """Leaves out of the frame the `current_row`, its `group`, its `ties`, or `no_others`.

        >>> rows(b.scan("dept").project(b.count().over().exclude("current_row")))
        [(1,), (1,)]
        """
        spelled = kind.upper().replace("_", " ")
        if spelled not in _EXCLUSIONS:
            raise unknown_name(
                "exclusion", kind, (e.lower().replace(" ", "_") for e in _EXCLUSIONS)
            )
        return self._with(_exclude=spelled)

    def allow_partial(self, flag: bool = True) -> Self:
        """If false, the result is NULL where a ROWS frame runs past the partition's edge.

        >>> pair = b.sum("sal").over().order_by("id").rows_between(b.preceding(1), b.current_row())
        >>> rows(b.scan("emp").project("id", pair.allow_partial(False)).sort(0))[:2]
        [(1, None), (2, 70)]
        """
        return self._with(_allow_partial=flag)

    def null_when_count_zero(self, flag: bool = True) -> Self:
        """If true, the result is NULL where the frame has no values.

        >>> own = b.count("dept").over().partition_by("id").null_when_count_zero()
        >>> rows(b.scan("emp").project("id", own).sort(0))[2:]
        [(3, 1), (4, None)]
        """
        return self._with(_null_when_empty=flag)
