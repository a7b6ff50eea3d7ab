"""For operators that read only fields: computing expressions in a Project below them."""

from __future__ import annotations

from planner.construct import rows
from planner.construct.settings import Settings
from planner.nodes import RelNode, fields_of
from rex.nodes import RexInputRef, RexNode


class Columns:
    """The fields of a relation, and after them the expressions that are needed as fields too."""

    def __init__(self, input: RelNode) -> None:
        self.input = input
        self.extras: dict[tuple[RexNode, str | None], RexInputRef] = {}
        self._names = list(input.row_type.names)
        self._named: set[int] = set()
        self._first: dict[RexNode, RexInputRef] = {}

    def ref(self, expr: RexNode, name: str | None = None) -> RexInputRef:
        """The field that holds `expr`; if a `name` is given, one that has that name."""
        if isinstance(expr, RexInputRef) and expr.index < self.input.width:
            if name is not None and expr.index not in self._named:
                self._names[expr.index] = name
                self._named.add(expr.index)
            return expr
        if name is None and expr in self._first:
            return self._first[expr]
        new = RexInputRef(self.input.width + len(self.extras), expr.type)
        ref = self.extras.setdefault((expr, name), new)
        self._first.setdefault(expr, ref)
        return ref

    def relation(self, variable: int | None, settings: Settings) -> RelNode:
        if not self.extras and tuple(self._names) == self.input.row_type.names:
            return self.input
        exprs = [*fields_of(self.input), *(expr for expr, _ in self.extras)]
        names = [*self._names, *(name for _, name in self.extras)]
        return rows.project(self.input, exprs, names, variable, settings, force=True)
