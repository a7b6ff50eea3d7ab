"""The builder's methods that use a query as a value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

from planner import construct
from planner.nodes import RelNode
from relbuilder.builder import operators
from relbuilder.builder.columns import Value, spread
from relbuilder.builder.expressions import Expressions
from relbuilder.builder.frames import Frame
from relbuilder.builder.stack import Stack
from rex.nodes import RexNode, RexSubQuery


class SubQueries(Expressions):
    """A query is a plan, or a function that builds one with the builder that it is given.

    In such a function, `col("alias.name")` can name a column of the query around it.
    """

    def _query(self, query: RelNode | Callable[[Self], Any]) -> RelNode:
        if not callable(query):
            return construct.nestable(self._adopt(query))
        frames, floor = list(self._frames), self._floor
        self._floor = len(frames)
        try:
            result = query(self)
            plan = result.build() if isinstance(result, Stack) else result
            return construct.nestable(self._adopt(plan))
        finally:
            self._frames, self._floor = frames, floor

    def _quantified(
        self, values: Sequence[Any], comparison: str, query: Any, for_all: bool
    ) -> Value:
        plan, settings = self._query(query), self._settings
        return self._apply(
            lambda _, *operands: construct.quantified(
                operands, comparison, plan, for_all, settings
            ),
            values,
        )

    def lateral(self, query: Callable[[Self], Any]) -> Self:
        """Pushes a query that can name columns of the top relation, to be joined to it.

        >>> best = lambda b: b.scan("emp").filter(col("dept") == col("d.dept")).sort_limit(0, 1, -4)
        >>> rows(b.scan("dept").as_("d").lateral(best).join("inner").project("name").sort(0))
        [('Bob',), ('Cy',)]
        """
        return self._replace(0, Frame(self._query(query)))

    def in_(self, value: Any, *candidates: Any) -> Value:
        """Whether a value is in a list, or in a query. `in_(plan, values)` compares several.

        >>> b.scan("emp").in_(b.field("id"), 3, 1)
        SEARCH($0, Sarg[1, 3])
        >>> sales = lambda b: b.scan("dept").filter(col("title") == "Sales").project("dept").build()
        >>> rows(b.filter(b.in_(col("dept"), sales)).project("name"))
        [('Ada',), ('Bob',)]
        """
        if isinstance(value, RelNode):
            return self._quantified(spread(candidates), "=", value, False)
        if len(candidates) == 1 and (callable(candidates[0]) or isinstance(candidates[0], RelNode)):
            return self._quantified(spread([value]), "=", candidates[0], False)
        return self._apply(operators.among, [value, *spread(candidates)])

    def some(self, value: Any, comparison: str, query: RelNode | Callable[[Self], Any]) -> Value:
        """Whether the comparison holds with some row of the query.

        >>> above = b.some(col("dept"), ">", lambda b: b.scan("dept").project("dept").build())
        >>> rows(b.scan("emp").filter(above).project("name"))
        [('Cy',)]
        """
        return self._quantified([value], comparison, query, False)

    def all(self, value: Any, comparison: str, query: RelNode | Callable[[Self], Any]) -> Value:
        """Whether the comparison holds with every row of the query.

        >>> best = b.all(col("sal"), ">=", lambda b: b.scan("emp").project("sal").build())
        >>> rows(b.scan("emp").filter(best).project("name"))
        [('Cy',)]
        """
        return self._quantified([value], comparison, query, True)

    def exists(self, query: RelNode | Callable[[Self], Any]) -> RexNode:
        """Whether the query has any rows.

        >>> staff = lambda b: b.scan("emp").filter(col("dept") == col("d.dept"), col("sal") > 45)
        >>> rows(b.scan("dept").as_("d").filter(b.exists(staff)))
        [(20, 'Ops')]
        """
        return RexSubQuery("EXISTS", self._query(query))

    def unique(self, query: RelNode | Callable[[Self], Any]) -> RexNode:
        """Whether no two rows of the query are equal. Rows that hold a NULL do not count.

        >>> rows(b.scan("dept").project(b.unique(lambda b: b.scan("emp").project("dept"))))
        [(False,), (False,)]
        """
        return RexSubQuery("UNIQUE", self._query(query))

    def scalar_query(self, query: RelNode | Callable[[Self], Any]) -> RexNode:
        """The value of a query with one column. NULL for no rows, and an error for two.

        >>> mean = b.scalar_query(lambda b: b.scan("emp").aggregate([], b.avg("sal")))
        >>> rows(b.scan("emp").filter(col("sal") > mean).project("name"))
        [('Bob',), ('Cy',)]
        """
        return RexSubQuery("SCALAR", self._query(query))

    def array_query(self, query: RelNode | Callable[[Self], Any]) -> RexNode:
        """The rows of a query, in its order, as an ARRAY.

        >>> ids = b.array_query(lambda b: b.scan("emp").project("id").sort(-1))
        >>> rows(b.values(["n"], 0).project(ids))
        [([4, 3, 2, 1],)]
        """
        return RexSubQuery("ARRAY", self._query(query))

    def multiset_query(self, query: RelNode | Callable[[Self], Any]) -> RexNode:
        """The rows of a query as a MULTISET.

        >>> b.multiset_query(lambda b: b.scan("emp").project("id")).type
        <INTEGER NOT NULL MULTISET NOT NULL>
        """
        return RexSubQuery("MULTISET", self._query(query))

    def map_query(self, query: RelNode | Callable[[Self], Any]) -> RexNode:
        """The rows of a query with two columns, as a MAP.

        >>> rows(b.values(["n"], 0).project(b.map_query(lambda b: b.scan("dept").sort(0))))
        [({10: 'Sales', 20: 'Ops'},)]
        """
        return RexSubQuery("MAP", self._query(query))
