"""The builder's grouping steps, and the aggregate and window calls that they take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, Self, cast

from planner import construct
from planner.construct import pivots
from planner.construct.aggregates import Grouped
from planner.construct.grouping import aggregates_in, lifter
from planner.construct.rows import name_of
from planner.names import unique_names
from planner.nodes import fields_of
from relbuilder.builder.calls import CURRENT, END, START, AggCall, Bound, GroupKey, key_value
from relbuilder.builder.columns import Expr, as_expr, col, operand, resolve, spread, truth
from relbuilder.builder.frames import Aliases, Frame, Scope
from relbuilder.builder.projections import Projections
from rex.errors import ProgrammingError
from rex.nodes import RexAggregate, RexInputRef, RexNode


class Aggregation(Projections):
    def group_key(self, *keys: Any) -> GroupKey:
        """Keys by name, ordinal or expression; or `group_key(keys, sets)` for grouping sets.

        >>> rollup = b.group_key(["dept"], [["dept"], []])
        >>> rows(b.scan("emp").filter(col("dept") == 10).aggregate(rollup, b.count()).sort(0))
        [(10, 2), (None, 2)]
        """
        if len(keys) == 2 and all(isinstance(key, list | tuple) for key in keys):
            sets = tuple(tuple(map(key_value, spread([members]))) for members in keys[1])
            return GroupKey(tuple(map(key_value, keys[0])), sets)
        return GroupKey(tuple(map(key_value, spread(keys))))

    def aggregate_call(self, function: str, *arguments: Any) -> AggCall:
        """A call of any aggregate or window function. A string argument names a field.

        >>> rows(b.scan("emp").aggregate([], b.aggregate_call("ARG_MAX", "name", "sal")))
        [('Cy',)]
        """
        values = [col(x) if isinstance(x, str) else operand(x) for x in spread(arguments)]
        return AggCall(function, values, self._scope(self._frames[-1:]))

    def count(self, *arguments: Any) -> AggCall:
        """The number of rows in which no argument is NULL.

        >>> rows(b.scan("emp").aggregate([], b.count(), b.count("dept")))
        [(4, 3)]
        """
        return self.aggregate_call("COUNT", *arguments)

    def count_star(self, name: str | None = None) -> AggCall:
        """The number of rows, as a column of that name.

        >>> b.scan("emp").aggregate([], b.count_star("n")).build().row_type.names
        ('n',)
        """
        return self.count() if name is None else self.count().as_(name)

    def sum(self, value: Any) -> AggCall:
        """The total.

        >>> rows(b.scan("emp").aggregate([], b.sum("sal")))
        [(140,)]
        """
        return self.aggregate_call("SUM", value)

    def avg(self, value: Any) -> AggCall:
        """The mean.

        >>> rows(b.scan("emp").aggregate([], b.avg("sal")))
        [(35.0,)]
        """
        return self.aggregate_call("AVG", value)

    def min(self, value: Any) -> AggCall:
        """The least value.

        >>> rows(b.scan("emp").aggregate([], b.min("name")))
        [('Ada',)]
        """
        return self.aggregate_call("MIN", value)

    def max(self, value: Any) -> AggCall:
        """The greatest value.

        >>> rows(b.scan("emp").aggregate([], b.max("name")))
        [('Di',)]
        """
        return self.aggregate_call("MAX", value)

    def literal_agg(self, value: Any, name: str | None = None) -> AggCall:
        """A call that gives a constant for every group.

        >>> rows(b.scan("emp").aggregate([], b.literal_agg(True)))
        [(True,)]
        """
        constant = value if isinstance(value, RexNode) else self.literal(value)
        call = self.aggregate_call("LITERAL_AGG", constant)
        return call if name is None else call.as_(name)

    def unbounded_preceding(self) -> Bound:
        """The first row of a window's partition.

        >>> counted = b.scan("emp").count().over()
        >>> counted.rows_between(b.unbounded_preceding(), b.current_row()).to_rex()
        COUNT() OVER (ROWS UNBOUNDED PRECEDING)
        """
        return START

    def preceding(self, offset: Any) -> Bound:
        """So far before the current row.

        >>> b.scan("emp").count().over().rows_between(b.preceding(2), b.current_row()).to_rex()
        COUNT() OVER (ROWS 2 PRECEDING)
        """
        return Bound("PRECEDING", operand(offset))

    def current_row(self) -> Bound:
        """The current row; in a RANGE frame, with the rows that tie with it.

        >>> b.scan("emp").count().over().rows_between(b.current_row(), b.current_row()).to_rex()
        COUNT() OVER (ROWS CURRENT ROW)
        """
        return CURRENT

    def following(self, offset: Any) -> Bound:
        """So far after the current row.

        >>> b.scan("emp").count().over().rows_between(b.current_row(), b.following(2)).to_rex()
        COUNT() OVER (ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING)
        """
        return Bound("FOLLOWING", operand(offset))

    def unbounded_following(self) -> Bound:
        """The last row of a window's partition.

        >>> counted = b.scan("emp").count().over()
        >>> counted.rows_between(b.following(1), b.unbounded_following()).to_rex()
        COUNT() OVER (ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)
        """
        return END

    def aggregate(self, key: Any, *calls: Any) -> Self:
        """Groups by a `group_key`, a key, or a list of keys.

        The output has the keys, in the order that they have in the input, and then the calls.

        >>> print(b.scan("emp").aggregate("dept", col("sal").sum().as_("total")).build())
        LogicalAggregate(group=[{2}], total=[SUM($3)])
          LogicalTableScan(table=[[emp]])
        """
        scope = self._scope(self._top())
        values = [*map(as_expr, map(truth, spread(calls)))]
        exprs = [resolve(value, scope) for value in values]
        plain = [expr for expr in exprs if isinstance(expr, RexAggregate)]
        if len(plain) < len(exprs):
            return self.aggregate_rex(key, *values, project_key=True)
        return self._replace(
            1, self._group(scope, key, plain, [value.alias for value in values])[0]
        )

    def _group(
        self, scope: Scope, key: Any, calls: Sequence[RexAggregate], names: Sequence[str | None]
    ) -> tuple[Frame, Grouped, list[RexNode]]:
        (top,) = scope.inputs
        key = key if isinstance(key, GroupKey) else self.group_key(key)
        keys = [resolve(value, scope) for value in key.keys]
        key_names = [value.alias if isinstance(value, Expr) else None for value in key.keys]
        sets = None
        if key.sets is not None:
            members = [[resolve(value, scope) for value in each] for each in key.sets]
            for stray in {expr for each in members for expr in each} - set(keys):
                raise ProgrammingError(f"{stray} is in a grouping set, but not among the keys")
            sets = [list(map(keys.index, each)) for each in members]
        bound, variable = scope.bind([*keys, *calls])
        grouped = construct.group(
            top.rel,
            bound[: len(keys)],
            cast("list[RexAggregate]", bound[len(keys) :]),
            names,
            key_names=key_names,
            grouping_sets=sets,
            variable=variable,
            settings=self._settings,
        )
        own_names = grouped.rel.row_type.names
        labels, aliases = list(own_names), [Aliases()] * len(own_names)
        for expr, name, field in zip(keys, key_names, grouped.key_fields, strict=True):
            if isinstance(expr, RexInputRef):
                labels[field], aliases[field] = (
                    name or top.names[expr.index],
                    top.aliases[expr.index],
                )
        is_renamed = unique_names(labels) != own_names
        return Frame(grouped.rel, tuple(labels), tuple(aliases), is_renamed), grouped, keys

    def aggregate_rex(self, key: Any, *columns: Any, project_key: bool = False) -> Self:
        """Groups, and computes expressions of the keys and of aggregate calls.

        >>> spread = col("sal").max() - col("sal").min()
        >>> rows(b.scan("emp").aggregate_rex("dept", spread, project_key=True).sort(0))
        [(10, 10), (20, 0), (None, 0)]
        """
        key = key if isinstance(key, GroupKey) else self.group_key(key)
        may_be_empty = not all(key.sets or [key.keys])
        scope = self._scope(self._top())._replace(groups_may_be_empty=may_be_empty)
        values = [col(x) if isinstance(x, str) else as_expr(truth(x)) for x in spread(columns)]
        exprs = [resolve(value, scope) for value in values]
        calls = aggregates_in(exprs)
        frame, grouped, keys = self._group(scope, key, calls, [None] * len(calls))

        def ungrouped(ref: RexInputRef) -> NoReturn:
            name = name_of(ref, scope.inputs[0].names)
            raise ProgrammingError(f'column "{name}" is neither a group key nor aggregated')

        lift = lifter(grouped, keys, calls, ungrouped)
        own = fields_of(frame.rel)[: len(set(grouped.key_fields))] if project_key else ()
        names = [*[None] * len(own), *(value.alias for value in values)]
        lifted = list(map(lift, exprs))
        if scope.bind(lifted)[1] is not None:
            raise ProgrammingError(
                "a sub-query outside an aggregate call cannot read the rows that are grouped",
                "aggregate() first, and put the sub-query in a project() after it",
            )
        above = self.fork()._replace(1, frame).project([*own, *lifted], names)
        return self._replace(1, above._top()[0])

    def distinct(self) -> Self:
        """Drops duplicate rows. It adds no node if there can be none.

        >>> rows(b.scan("emp").project("dept").distinct().sort(0))
        [(10,), (20,), (None,)]
        """
        return self._keep(construct.distinct(self._top()[0].rel, self._settings))

    def pivot(
        self, key: Any, calls: Sequence[Any], axes: Sequence[Any], entries: Mapping[str, Any]
    ) -> Self:
        """Groups, with a column `<entry>_<call>` for each entry of axis values and each call.

        >>> rows(b.scan("emp").pivot([], [b.sum("sal")], ["dept"], {"sales": [10], "ops": [20]}))
        [(70, 50)]
        """
        scope = self._scope(self._top())
        measures = [as_expr(truth(call)) for call in calls]
        resolved = [resolve(measure, scope) for measure in measures]
        plain = [call for call in resolved if isinstance(call, RexAggregate)]
        if len(plain) < len(resolved):
            raise ProgrammingError("the calls of a pivot must be aggregate calls")
        copies = pivots.pivoted_calls(
            plain,
            [resolve(key_value(axis), scope) for axis in axes],
            [[resolve(operand(x), scope) for x in spread([values])] for values in entries.values()],
            self._settings,
        )
        names = ["_".join(filter(None, [name, m.alias])) for name in entries for m in measures]
        return self._replace(1, self._group(scope, key, copies, names)[0])

    def unpivot(
        self,
        include_nulls: bool,
        measures: Sequence[str],
        axes: Sequence[str],
        entries: Sequence[tuple[Sequence[Any], Sequence[Any]]],
    ) -> Self:
        """Turns columns into rows. An entry has a literal per axis, and a column per measure.

        >>> wide = b.values(["low", "high"], 1, 9)
        >>> entries = [(["lo"], ["low"]), (["hi"], ["high"])]
        >>> rows(wide.unpivot(True, ["n"], ["end"], entries).sort(1))
        [('lo', 1), ('hi', 9)]
        """
        scope = self._scope(self._top())
        resolved = [
            (
                [resolve(operand(x), scope) for x in labels],
                [resolve(key_value(x), scope) for x in columns],
            )
            for labels, columns in entries
        ]
        input = scope.inputs[0].named_rel()
        rel = pivots.unpivot(input, include_nulls, measures, axes, resolved, self._settings)
        return self._replace(1, Frame(rel))
