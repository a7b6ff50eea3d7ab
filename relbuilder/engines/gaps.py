"""SQL that is written once, with gaps for what is known only when it runs."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from relbuilder.engines.execution import row_count
from relbuilder.sql_writer import Dialect, Outside, Sql
from relbuilder.sql_writer.fragments import LINE_BREAK, MARK
from rex import evaluate
from rex.nodes import RexLiteral, RexNode
from rex.values import Context

G = TypeVar("G")
_GAP = re.compile(f"{MARK}\\?(\\d+){MARK}")


class Constant(NamedTuple):
    """A gap for a value that depends only on the parameters and the clock."""

    sql: Callable[[Context], str]


class WithGaps(Outside, Generic[G]):
    """Parameters are filled in as constants, which a planner can push into scans and indexes.

    A subclass leaves gaps of its own, of type `G`, for the relations that it reads.
    """

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.gaps: list[G | Constant] = []

    def gap(self, gap: G | Constant) -> str:
        """What stands for it in the text."""
        self.gaps.append(gap)
        return f"{MARK}?{len(self.gaps) - 1}{MARK}"

    def parameter(self, expr: RexNode) -> Sql:
        dialect = self._dialect

        def literal(context: Context) -> str:
            written = dialect.literal(evaluate(expr, (), context), expr.type)
            return f"({written.text})".replace(LINE_BREAK, "\n")

        return Sql(self.gap(Constant(literal)))

    def row_count(self, expr: RexNode) -> Sql:
        if isinstance(expr, RexLiteral):
            return Sql(str(row_count(expr.value, "OFFSET or FETCH")))
        return Sql(self.gap(Constant(lambda context: str(rows_meant(expr, context)))))


def filled(sql: str, filling: Callable[[int], str]) -> str:
    """`filling` gives the text for a gap, by its place in `gaps`."""
    return _GAP.sub(lambda gap: filling(int(gap[1])), sql)


def rows_meant(expr: RexNode, context: Context) -> int:
    """By an OFFSET or a FETCH, in one run."""
    return row_count(evaluate(expr, (), context), "OFFSET or FETCH")
