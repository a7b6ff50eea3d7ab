"""The builder's methods for MATCH_RECOGNIZE."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self

from planner.construct.matches import match
from relbuilder.builder.calls import key_value, sort_key
from relbuilder.builder.columns import as_expr, operand, resolve, spread, truth
from relbuilder.builder.combining import Combining
from relbuilder.builder.frames import Frame
from relbuilder.type_names import parse_type
from rex.calls import call
from rex.functions import row_patterns
from rex.functions.table import Operator
from rex.literals import flag
from rex.nodes import RexNode, RexPatternFieldRef
from rex.types import RelDataType


class RowPatterns(Combining):
    """In a pattern, a string is the name of a variable."""

    def _pattern(self, op: Operator, parts: Sequence[Any]) -> RexNode:
        return call(op, *(resolve(operand(part), self._scope(())) for part in parts))

    def pattern_field(self, variable: str, type: str | RelDataType, ordinal: int) -> RexNode:
        """A field of the rows that a pattern variable matched.

        >>> b.pattern_field("UP", "INTEGER", 3)
        UP.$3
        """
        given = parse_type(type, self.db.dialect) if isinstance(type, str) else type
        return RexPatternFieldRef(variable, ordinal, given)

    def pattern_concat(self, *parts: Any) -> RexNode:
        """The patterns, one after another.

        >>> b.pattern_concat("A", "B", "C")
        (('A', 'B'), 'C')
        """
        first, *rest = (resolve(operand(part), self._scope(())) for part in spread(parts))
        return functools.reduce(functools.partial(call, row_patterns.CONCATENATION), rest, first)

    def pattern_alter(self, *parts: Any) -> RexNode:
        """Any one of the patterns.

        >>> b.pattern_alter("A", "B")
        |('A', 'B')
        """
        return self._pattern(row_patterns.ALTERNATION, spread(parts))

    def pattern_quantify(self, *parts: Any) -> RexNode:
        """A pattern, its least and most repeats (-1 for any number), and whether it is reluctant.

        >>> b.pattern_quantify("A", 1, -1, False)
        PATTERN_QUANTIFIER('A', 1, -1, false)
        """
        return self._pattern(row_patterns.QUANTIFIER, spread(parts))

    def pattern_permute(self, *parts: Any) -> RexNode:
        """The patterns, in any order.

        >>> b.pattern_permute("A", "B")
        PATTERN_PERMUTE('A', 'B')
        """
        return self._pattern(row_patterns.PERMUTE, spread(parts))

    def pattern_exclude(self, part: Any) -> RexNode:
        """A pattern whose rows are left out of the output.

        >>> b.pattern_exclude("A")
        PATTERN_EXCLUDE('A')
        """
        return self._pattern(row_patterns.EXCLUDE, [part])

    def match(
        self,
        pattern: Any,
        strict_start: bool = False,
        strict_end: bool = False,
        definitions: Mapping[str, Any] | None = None,
        measures: Sequence[Any] = (),
        after: RexNode | None = None,
        subsets: Mapping[str, Sequence[str]] | None = None,
        all_rows: bool = False,
        partition_keys: Sequence[Any] = (),
        order_keys: Sequence[Any] = (),
        interval: Any = None,
    ) -> Self:
        """Finds the runs of rows that fit a pattern, and computes named measures of each.

        >>> pay = b.pattern_field("A", "INTEGER", 3)
        >>> b.scan("emp").match("A", definitions={"A": b.greater_than(pay, 30)},
        ...     measures=[b.alias(pay, "pay")], partition_keys=["dept"]).build().row_type.names
        ('dept', 'pay')
        """
        scope = self._scope(self._top())
        named = [as_expr(truth(measure)) for measure in measures]
        rel = match(
            scope.inputs[0].named_rel(),
            resolve(operand(pattern), scope),
            {name: resolve(truth(each), scope) for name, each in (definitions or {}).items()},
            {each.alias or f"EXPR${i}": resolve(each, scope) for i, each in enumerate(named)},
            after or flag("SKIP TO NEXT ROW"),
            partition=[resolve(key_value(key), scope) for key in partition_keys],
            order=[sort_key(key_value(key), scope) for key in order_keys],
            subsets=subsets or {},
            all_rows=all_rows,
            strict_start=strict_start,
            strict_end=strict_end,
            interval=None if interval is None else resolve(operand(interval), scope),
        )
        return self._replace(1, Frame(rel))
