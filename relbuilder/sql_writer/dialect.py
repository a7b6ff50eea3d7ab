"""What the writer must know of a dialect, besides the spellings in the function table."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

from planner.nodes import Filter, Join, RelNode
from relbuilder.sql_writer.fragments import ATOM, COMPARISON, Ordering, Sql
from relbuilder.sql_writer.templates import parse
from rex.errors import NotSupportedError
from rex.functions.spellings import spelled
from rex.functions.table import Computed, Function
from rex.nodes import FALLIBLE, VOLATILE, RexAggregate, RexCall, RexNode, RexOver, RexSubQuery
from rex.types import RelDataType


class Dialect(abc.ABC):
    """A method raises `NotSupportedError` for what the dialect cannot say with our meaning."""

    #: Its name in sqlglot, and in the `sql=` of a function.
    name: str
    #: The aggregate and window functions that templates may call, in upper case.
    aggregates: frozenset[str]
    #: A number from 0 up to 1, drawn anew for each row.
    random: str = "RANDOM()"
    #: The text is for reading, and need not fail wherever the plan does. Else it is an engine's.
    for_people: bool = False
    #: It is relbuilder's own, in which each operator means what it does in a plan.
    is_ours: bool = False
    #: Its spellings give numbers the types of our default dialect, whatever the call's are.
    takes_default_types: bool = False
    #: It ignores the padding of a CHAR when it compares one.
    pads: bool = False
    #: The words for each kind of join that it has. Without "semi" and "anti", they are EXISTS.
    joins: ClassVar[Mapping[str, str]] = {
        "cross": "CROSS JOIN",
        "inner": "JOIN",
        "left": "LEFT JOIN",
        "right": "RIGHT JOIN",
        "full": "FULL JOIN",
    }
    #: The clauses that it lacks, by the words with which the writer asks for them.
    lacking: frozenset[str] = frozenset()
    sub_queries: frozenset[str] = frozenset()
    #: A sub-query after IN may have a LIMIT.
    limits_sub_queries: bool = True
    #: Constant rows are a VALUES whose columns are "named" or "numbered", or else a "union".
    values: Literal["named", "numbered", "union"] = "named"
    #: What a SELECT with a WHERE needs if it reads no table.
    from_nothing: Sequence[str] = ()
    unnests_in_from: bool = False
    #: It adds the offset of a RANGE to the key in the key's own type, which may overflow.
    overflows_ranges: bool = False

    @abc.abstractmethod
    def quoted(self, name: str) -> str:
        """A name, as an identifier."""

    @abc.abstractmethod
    def type_name(self, type: RelDataType) -> str: ...

    @abc.abstractmethod
    def literal(self, value: Any, type: RelDataType) -> Sql:
        """A constant of just that type."""

    def constant(self, value: Any, type: RelDataType) -> Sql:
        """A constant for a place where its value matters, and its type does not."""
        return self.literal(value, type)

    @abc.abstractmethod
    def compares_alike(self, type: RelDataType) -> bool:
        """Whether it groups and sorts values of this type as we do, given their `key`."""

    def operator(self, rel: RelNode) -> RelNode:
        """What to write in place of an operator that the database's optimizer would get wrong."""
        return rel

    def implied(self, rel: Filter | Join) -> list[RexNode]:
        """Terms to write ahead of a condition. It implies them, and they cannot fail."""
        return []

    def key(self, value: Sql, type: RelDataType, is_ordered: bool = False) -> Sql:
        """What to equate, or also to order, in place of a value."""
        return value

    def compared(self, template: str, a: Sql, b: Sql, type: RelDataType, op: str) -> Sql:
        """A comparison of two values of that type."""
        return parse(template).fill([self.key(a, type, op in ("<", "<=", ">", ">=")), b])

    def among(self, value: Sql, type: RelDataType, values: str, word: str = "IN") -> Sql:
        """Whether a value is, or with NOT IN is not, in a list."""
        key = self.key(value, type)
        return Sql(f"{key.within(COMPARISON + 1)} {word} ({values})", COMPARISON, key.copies)

    def among_keys(self, value: Sql, type: RelDataType, keys: Sql) -> Sql:
        """Likewise, for a list from `Outside.key_list`."""
        return self.among(value, type, keys.text)

    def is_bound(self, call: RexCall) -> bool:
        """Whether to send the value of a call, as that of a parameter is."""
        return False

    def from_key(self, key: Sql, type: RelDataType) -> Sql:
        """The value that has that key for equating."""
        return key

    def recurring(self, value: Sql, type: RelDataType) -> Sql:
        """A column of a recursion, whose seed and step must agree on its type."""
        return value

    def field(self, row: Sql, type: RelDataType, index: int) -> Sql:
        """A field of a ROW of that type."""
        raise self.lacks("a field of a ROW")

    def function(self, parameters: list[str], body: Sql) -> Sql:
        """A lambda."""
        raise self.lacks("a lambda")

    def unnested(
        self,
        collections: Sequence[Sql],
        given: Sequence[RelDataType],
        ordinality: bool,
        keeps_empty: bool,
    ) -> list[Sql]:
        """Columns that make a row of each element, as `Uncollect` does. A MAP gives two."""
        raise self.lacks("UNNEST")

    def puts_nulls_first(self, descending: bool) -> bool:
        """Where NULLs go if ORDER BY does not say."""
        return False

    def ordering(self, order: Ordering, name: str | None = None) -> str:
        """A key of ORDER BY. `name` is that of the output column, if it is one."""
        key = self.key(order.key, order.type, is_ordered=True)
        text = (name if name and key is order.key else key.text) + " DESC" * order.descending
        if not order.type.nullable or order.nulls_first == self.puts_nulls_first(order.descending):
            return text
        if "NULLS FIRST" in self.lacking:
            return f"{order.key.within(ATOM)} IS NULL{' DESC' * order.nulls_first}, {text}"
        return f"{text} NULLS {'FIRST' if order.nulls_first else 'LAST'}"

    def limit(self, fetch: Sql | None, offset: Sql | None) -> list[str]:
        """The lines that end a query."""
        return [f"{word} {x.text}" for word, x in (("LIMIT", fetch), ("OFFSET", offset)) if x]

    def typed_parameter(self, parameter: Sql, type: RelDataType) -> Sql:
        return parameter

    def may_fail(self, expr: RexNode) -> bool:
        """Whether it must be kept from the rows that the plan keeps from it."""
        return bool(expr.flags & FALLIBLE)

    def is_delicate(self, expr: RexNode) -> bool:
        return bool(expr.flags & VOLATILE) or self.may_fail(expr)

    def compares_rows(self, query: RexSubQuery) -> bool:
        """Whether it has this comparison of several values with a sub-query's."""
        return query.kind == "IN"

    def check_window(self, window: RexOver) -> None:
        self.require(f"a frame of {window.frame.unit}")
        if window.frame.exclude != "NO OTHERS":
            self.require("EXCLUDE")
        if window.call.distinct:
            self.require("DISTINCT in a window")

    def function_name(self, function: Function) -> str:
        return function.name

    def operands(
        self, call: RexCall | RexAggregate, explicit: tuple[RexNode, ...]
    ) -> tuple[RexNode, ...]:
        """The operands to write for a call, given those with every cast that it implies."""
        return explicit

    def spelling(self, function: Computed, call: RexNode) -> str:
        """The template for a call of `function`."""
        found = function.sql.get(self.name, function.sql.get("", f"{function.name}({{*}})"))
        template = spelled(found, call)
        if template is None or not function.is_built_in:
            raise self.lacks(f"this call of {function.name}")
        return template

    def require(self, clause: str) -> None:
        if clause in self.lacking:
            raise self.lacks(clause)

    def require_comparable(self, type: RelDataType) -> None:
        if not self.compares_alike(type):
            raise self.lacks(f"a comparison of {type} values")

    def lacks(self, what: str) -> NotSupportedError:
        return NotSupportedError(f"{what} cannot be written for {self.name} with the same meaning")
