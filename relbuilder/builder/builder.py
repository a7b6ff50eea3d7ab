"""`RelBuilder`, and its steps that read or produce relations."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Self

from planner import construct
from planner.construct import sources
from planner.construct.rows import inferred_values
from planner.nodes import Delta, Exchange, FieldOrder, Snapshot, SortExchange, Uncollect
from relbuilder.builder.calls import key_value, sort_key
from relbuilder.builder.columns import checked_name, operand, resolve, spread
from relbuilder.builder.frames import Frame
from relbuilder.builder.row_patterns import RowPatterns
from relbuilder.type_names import parse_type
from rex import types
from rex.calls import call
from rex.errors import ProgrammingError
from rex.functions.row_patterns import CURSOR, DESCRIPTOR
from rex.nodes import RexCall, RexInputRef, RexLiteral, RexNode


class RelBuilder(RowPatterns):
    """Builds a plan step by step, on a stack.

    A step replaces the relations on top of the stack by its result, and returns the builder.
    Without a connection, the builder makes one of its own.

    >>> RelBuilder().scan("t", data=[{"n": 1}, {"n": 2}]).filter(col("n") > 1).execute().fetchall()
    [(2,)]
    """

    def scan(self, *names: Any, data: Any = None) -> Self:
        """Reads a table or view, whose name may be qualified. With `data`, registers it first.

        >>> rows(b.scan("dept"))
        [(10, 'Sales'), (20, 'Ops')]
        """
        path = list(map(checked_name, spread(names)))
        if not path:
            raise ProgrammingError("scan needs the name of a table")
        if data is not None:
            self.db.register(path, data)
        name, plan = self.db.turns.take(lambda: self.db.catalog.scan(path))
        return self._replace(0, Frame(self._adopt(plan), None, (name[-1:],) * plan.width))

    def values(self, columns: str | Sequence[str | None], *cells: Any) -> Self:
        """Constant rows from a flat list of cells. `columns` is their names, or a ROW type.

        >>> rows(b.values(["n", "word"], 1, "one", 2, None))
        [(1, 'one'), (2, None)]
        """
        row_type = parse_type(columns, self.db.dialect) if isinstance(columns, str) else None
        width = len(row_type.types if row_type else columns)
        resolved = [resolve(operand(cell), self._scope(())) for cell in spread(cells)]
        constants = [cell for cell in resolved if isinstance(cell, RexLiteral)]
        if len(constants) < len(resolved):
            raise ProgrammingError("the cells of values() are plain constants")
        if not width or len(constants) % width or not (constants or row_type):
            raise ProgrammingError(
                f"{len(constants)} cell(s) do not make rows of {width} column(s)"
            )
        rows = [constants[start : start + width] for start in range(0, len(constants), width)]
        if row_type:
            return self._replace(0, Frame(construct.values(row_type, rows)))
        rel = inferred_values(columns, rows)
        if types.NULL in rel.type.types:
            name = rel.type.names[rel.type.types.index(types.NULL)]
            hint = 'give a ROW type in place of the names: "ROW(a INTEGER NULL)"'
            raise ProgrammingError(f'column "{name}" has only NULLs, so it has no type', hint)
        return self._replace(0, Frame(rel))

    def cursor(self, input_count: int, input: int) -> RexNode:
        """One of the top relations, as an argument of `function_scan`.

        >>> b.scan("emp").cursor(1, 0)
        CURSOR(0)
        """
        self._input(input_count, input)
        return call(CURSOR, self.literal(input))

    def descriptor(self, *fields: Any) -> RexNode:
        """Columns of the top relation, as an argument of `function_scan`.

        >>> b.scan("emp").descriptor("dept")
        DESCRIPTOR($2)
        """
        return call(DESCRIPTOR, *self.fields(spread(fields)))

    def function_scan(self, function: str, input_count: int, *operands: Any) -> Self:
        """Calls a table function, which takes the top `input_count` relations as its inputs.

        >>> rows(b.function_scan("GENERATE_SERIES", 0, 1, 3))
        [(1,), (2,), (3,)]
        """
        frames = self._top(input_count) if input_count else []
        scope, name = self._scope(frames), checked_name(function).upper()
        resolved = [resolve(operand(each), scope) for each in spread(operands)]
        rel = sources.function_scan(
            scope.functions.get(name, name),
            [x for x in resolved if not (isinstance(x, RexCall) and x.op is CURSOR)],
            [frame.named_rel() for frame in frames],
            scope.system,
        )
        return self._replace(input_count, Frame(rel))

    def uncollect(
        self,
        aliases: Sequence[str] = (),
        with_ordinality: bool = False,
        spread_rows: bool | None = None,
        keep_empty: bool = False,
    ) -> Self:
        """Gives a row for each element of the top's columns, which are collections.

        An element that is a ROW gives a column for each field, by default unless there are
        `aliases`. With `keep_empty`, an empty collection gives a row of NULLs.

        >>> rows(b.values(["n"], 0).project(lit(["a", "b"])).uncollect(["word"], True))
        [('a', 1), ('b', 2)]
        """
        spreads = not aliases if spread_rows is None else spread_rows
        rel = Uncollect(self.peek(), with_ordinality, tuple(aliases), spreads, keep_empty)
        return self._replace(1, Frame(rel))

    def sample(self, bernoulli: bool, rate: Decimal | float, seed: int | None = None) -> Self:
        """Keeps each row with the probability `rate`. A seed makes it repeatable.

        >>> print(b.scan("emp").sample(True, 0.5, 7).build())
        Sample(mode=[bernoulli], rate=[0.5], repeatableSeed=[7])
          LogicalTableScan(table=[[emp]])
        """
        if not isinstance(rate, Decimal | float | int):
            raise ProgrammingError(f"a rate is a number from 0 to 1, not {rate!r}")
        return self._replace(
            1, Frame(sources.sample(self.peek(), bernoulli, Decimal(str(rate)), seed))
        )

    def stream(self) -> Self:
        """The top relation's rows as they become final: SQL's `SELECT STREAM`.

        >>> print(b.scan("emp").stream().build())
        LogicalDelta
          LogicalTableScan(table=[[emp]])
        """
        return self._keep(Delta(self._top()[0].rel))

    def snapshot(self, period: Any) -> Self:
        """The top relation as of a time. No table keeps a history, so only the present runs.

        >>> print(b.scan("emp").snapshot(datetime(2024, 1, 2)).build())
        LogicalSnapshot(period=[2024-01-02 00:00:00])
          LogicalTableScan(table=[[emp]])
        """
        return self._keep(Snapshot(self._top()[0].rel, resolve(operand(period), self._scope(()))))

    def exchange(self, kind: str, keys: Sequence[Any] = ()) -> Self:
        """Spreads rows over workers.

        The kinds are `hash`, `range`, `random`, `round_robin`, `broadcast` and `singleton`.

        >>> print(b.scan("emp").exchange("hash", ["dept"]).build())
        LogicalExchange(distribution=[hash[2]])
          LogicalTableScan(table=[[emp]])
        """
        return self._keep(
            Exchange(self._top()[0].rel, kind, tuple(k.index for k in self._order(keys)))
        )

    def sort_exchange(self, kind: str, keys: Sequence[Any], order: Sequence[Any]) -> Self:
        """As `exchange`, and puts each worker's rows in order.

        >>> print(b.scan("emp").sort_exchange("hash", ["dept"], [b.desc("sal")]).build())
        LogicalSortExchange(distribution=[hash[2]], collation=[[3 DESC]])
          LogicalTableScan(table=[[emp]])
        """
        fields = tuple(key.index for key in self._order(keys))
        return self._keep(SortExchange(self._top()[0].rel, kind, fields, self._order(order)))

    def _order(self, keys: Sequence[Any]) -> tuple[FieldOrder, ...]:
        order = []
        for key in (sort_key(key_value(key), self._scope(self._top())) for key in keys):
            if not isinstance(key.expr, RexInputRef):
                raise ProgrammingError(f"the keys of an exchange are columns, not {key.expr}")
            order.append(FieldOrder(key.expr.index, key.descending, key.nulls_first))
        return tuple(order)
