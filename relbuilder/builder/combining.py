"""The builder's steps that combine relations: joins, set operations and recursion."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import attrs

from planner import construct
from planner.correlation import fields_read, free_accesses
from planner.names import matching
from planner.nodes import Combine, Intersect, Minus, RelNode, SetOp, Union
from planner.nodes.joins import keeps_right
from relbuilder.builder.aggregation import Aggregation
from relbuilder.builder.calls import key_value
from relbuilder.builder.columns import Value, checked_name, resolve, spread, truth
from relbuilder.builder.frames import Frame, Scope
from relbuilder.builder.projections import Variables
from relbuilder.type_names import parse_type
from rex.calls import call
from rex.errors import ProgrammingError
from rex.fields import fields_used, ordinals, shift
from rex.nodes import RexCorrelVariable, RexNode


class Combining(Aggregation):
    def _joined(self, rel: RelNode, kind: str) -> Self:
        left, right = self._top(2)
        if not keeps_right(kind):
            right = Frame(rel, rel.row_type.names[left.rel.width :])
        names, aliases = left.names + right.names, left.aliases + right.aliases
        return self._replace(2, Frame(rel, names, aliases, left.is_renamed or right.is_renamed))

    def _condition(self, given: Any, scope: Scope) -> RexNode:
        if not isinstance(given, str):
            return resolve(truth(given), scope)
        left, right = (self._scope([frame]).column(given) for frame in scope.inputs)
        return call("=", left, shift(right, scope.inputs[0].rel.width), system=scope.system)

    def join(self, kind: str, *conditions: Any, variables: Variables = ()) -> Self:
        """Joins the top two: `inner`, `left`, `right`, `full`, `semi`, `anti` or `left_mark`.

        A string equates the two columns of that name, and both are kept. If the right input
        reads the left's variable, the result is a Correlate.

        >>> same = col("emp.dept") == col("dept.dept")
        >>> print(b.scan("emp").scan("dept").join("left", same).build())
        LogicalJoin(condition=[=($2, $4)], joinType=[left])
          LogicalTableScan(table=[[emp]])
          LogicalTableScan(table=[[dept]])
        """
        return self._join(kind, spread(conditions), variables, self._settings)

    def _join(
        self,
        kind: Any,
        conditions: Sequence[Any],
        variables: Variables,
        settings: construct.Settings,
    ) -> Self:
        if not isinstance(kind, str):
            raise ProgrammingError(
                "the first argument of join is its type", 'write join("inner", ...)'
            )
        left, right = frames = self._top(2)
        if len(variables) > 1:
            raise ProgrammingError("a join has at most one correlation variable")
        if not variables and left.serial and fields_read(left.serial, free_accesses(right.rel)):
            variables = [left.variable()]
        scope = self._scope(frames)
        terms, variable = scope.bind([self._condition(x, scope) for x in conditions], variables)
        spelled: Any = kind.lower()
        return self._joined(
            construct.join(left.rel, right.rel, spelled, terms, variable, settings), spelled
        )

    def semi_join(self, *conditions: Any) -> Self:
        """The rows of the lower relation that have a match in the top one.

        >>> rows(b.scan("emp").scan("dept").semi_join("dept").project("id").sort(0))
        [(1,), (2,), (3,)]
        """
        return self._join("semi", spread(conditions), (), self._as_written())

    def anti_join(self, *conditions: Any) -> Self:
        """The rows of the lower relation that have no match in the top one.

        >>> rows(b.scan("emp").scan("dept").anti_join("dept").project("name"))
        [('Di',)]
        """
        return self._join("anti", spread(conditions), (), self._as_written())

    def natural_join(self, kind: str = "inner") -> Self:
        """Joins the top two on the columns that have the same name, and keeps one of each pair.

        As in textbooks, the lower relation's columns come first, in their order.

        >>> floors = b.scan("emp").values(["dept", "floor"], 10, 3).natural_join()
        >>> rows(floors.sort("id").project("name", "floor"))
        [('Ada', 3), ('Bob', 3)]
        """
        left, right = self._top(2)
        spelled: Any = str(kind).lower()
        pairs = self._same_names()
        rel = construct.natural_join(left.rel, right.rel, spelled, pairs, self._settings)
        if not keeps_right(spelled):
            return self._joined(rel, spelled)
        partners = dict(pairs)
        rest = sorted(set(range(right.rel.width)) - set(partners.values()))
        aliases = [
            own + right.aliases[partners[i]] if i in partners else own
            for i, own in enumerate(left.aliases)
        ]
        names = (*left.names, *(right.names[i] for i in rest))
        aliases += [right.aliases[i] for i in rest]
        return self._replace(2, Frame(rel, names, tuple(aliases), names != rel.row_type.names))

    def divide(self) -> Self:
        """The lower relation's other columns, where they occur with every row of the top one.

        >>> _ = b.values(["who", "skill"], "Ann", "C", "Ann", "Go", "Bob", "C")
        >>> rows(b.values(["skill"], "C", "Go").divide())
        [('Ann',)]
        """
        left, right = (frame.named_rel() for frame in self._top(2))
        quotient = construct.divide(left, right, self._same_names(), self._settings)
        return self._replace(2, Frame(quotient))

    def _same_names(self) -> list[tuple[int, int]]:
        left, right = self._top(2)
        scopes = self._scope([left]), self._scope([right])
        ignores_case = scopes[0].dialect.ignores_case
        shared = (name for name in left.names if matching(name, right.names, ignores_case))
        return [(scopes[0].position(name), scopes[1].position(name)) for name in shared]

    def _as_written(self) -> construct.Settings:
        return attrs.evolve(self._settings, simplify=False)

    def asof_join(self, kind: str, condition: Any, match: Value) -> Self:
        """For each left row, the nearest right row that matches: `asof` or `left_asof`.

        >>> bands = b.scan("emp").values(["floor", "band"], 0, "low", 35, "high")
        >>> nearest = bands.asof_join("asof", lit(True), col("sal") >= col("floor"))
        >>> rows(nearest.sort("id").project("band"))
        [('low',), ('high',), ('high',), ('low',)]
        """
        left, right = self._top(2)
        scope = self._scope(self._top(2))
        on, nearest = self._condition(condition, scope), self._condition(match, scope)
        return self._joined(
            construct.asof_join(left.rel, right.rel, kind, on, nearest, self._settings), kind
        )

    def correlate(self, kind: Any, variable: RexCorrelVariable, *required: Any) -> Self:
        """Evaluates the top relation anew for each row of the one below, which is `variable`.

        >>> v = b.scan("dept").variable()
        >>> best = b.scan("emp").filter(col("dept") == b.field(v, "dept")).sort_limit(0, 1, -4)
        >>> rows(best.correlate("inner", v).project("title", "name").sort(0))
        [('Ops', 'Cy'), ('Sales', 'Bob')]
        """
        left, right = self._top(2)
        scope = self._scope([left])
        scope.bind([], [variable])
        fields = fields_used(resolve(key_value(field), scope) for field in spread(required))
        return self._joined(
            construct.correlate(left.rel, right.rel, kind, variable.id, ordinals(fields)), kind
        )

    def _set_operation(self, kind: type[SetOp], all: bool, n: int) -> Self:
        if not isinstance(all, bool):
            hint = "write union(True) to keep duplicates, or union(False); it combines the top two"
            raise ProgrammingError("the first argument of a set operation is a bool", hint)
        frames = self._top(n)
        rel = construct.set_operation(kind, [frame.rel for frame in frames], all, self._settings)
        if n == 1:
            return self
        return self._replace(n, Frame(rel, frames[0].names, None, frames[0].is_renamed))

    def union(self, all: bool, n: int = 2) -> Self:
        """The rows of the top `n`. With `all`, duplicates stay. Names come from the first.

        >>> rows(b.scan("emp").project("dept").scan("dept").project("dept").union(False).sort(0))
        [(10,), (20,), (None,)]
        """
        return self._set_operation(Union, all, n)

    def intersect(self, all: bool, n: int = 2) -> Self:
        """The rows that each of the top `n` has.

        >>> rows(b.scan("emp").project("dept").values(["n"], 10, 10, 10).intersect(True))
        [(10,), (10,)]
        """
        return self._set_operation(Intersect, all, n)

    def minus(self, all: bool, n: int = 2) -> Self:
        """The rows of the first of the top `n` that are not in the others.

        >>> rows(b.scan("emp").project("dept").scan("dept").project("dept").minus(False))
        [(None,)]
        """
        return self._set_operation(Minus, all, n)

    def combine(self, *plans: Any) -> Self:
        """Pushes one root over unrelated queries: those given, the top `n`, or the whole stack.

        >>> print(b.scan("emp").scan("dept").combine().build())
        Combine
          LogicalTableScan(table=[[emp]])
          LogicalTableScan(table=[[dept]])
        """
        given = spread(plans) or [self.size()]
        if isinstance(given[0], int):
            queries = [frame.named_rel() for frame in self._top(given[0])]
        else:
            queries = list(map(self._adopt, given))
        return self._replace(0, Frame(Combine(tuple(queries))))

    def transient_scan(self, name: str, row_type: str | None = None) -> Self:
        """Reads the working table of a recursion, which by default is typed like the top.

        >>> b.values(["n"], 1).transient_scan("t").build().row_type
        <RecordType(INTEGER n) NOT NULL>
        """
        type = self.peek().row_type if row_type is None else parse_type(row_type, self.db.dialect)
        return self.push(construct.transient_scan(checked_name(name), type))

    def repeat_union(self, name: str, all: bool, limit: int = -1) -> Self:
        """Recursion over the top two: a seed, and a step that is repeated until it gives no rows.

        >>> step = b.values(["n"], 1).transient_scan("t").filter(col("n") < 3).project(col("n") + 1)
        >>> rows(step.repeat_union("t", True))
        [(1,), (2,), (3,)]
        """
        seed, step = self._top(2)
        rel = construct.repeat_union(seed.named_rel(), step.rel, name, all, limit)
        return self._replace(2, Frame(rel))
