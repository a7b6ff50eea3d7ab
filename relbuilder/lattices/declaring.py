"""From what a user says of a star, in SQL, to its join, dimensions and measures."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from planner.lattices import Star
from planner.materialization.blocks import Block, block_of
from planner.materialization.rolling_up import parted
from planner.nodes import Aggregate, Project, RelNode
from relbuilder.catalog import Catalog, Path, View
from relbuilder.logical_plans import logical_plan
from relbuilder.materialized.using import expanded
from relbuilder.sql import tokens
from rex.errors import ProgrammingError
from rex.nodes import DYNAMIC, SUB_QUERY, RexAggregate, RexNode

#: SQL expressions, each maybe under a name of its own.
Expressions = Iterable[str] | Mapping[str, str]

_OUTPUTS = "$lattice"


def named(expressions: Any, what: str) -> dict[str, str]:
    """One that has no name stands under its own text."""
    if isinstance(expressions, str) or not isinstance(expressions, Iterable):
        expressions = [expressions]
    is_named = isinstance(expressions, Mapping)
    pairs = list(expressions.items() if is_named else ((x, x) for x in expressions))
    if not all(isinstance(text, str) for pair in pairs for text in pair):
        raise ProgrammingError(f"{what} are expressions in SQL", "give a list or a dict of strings")
    return dict(pairs)


class Declaration:
    """A star as of one generation of the catalog, in which expressions can be looked up."""

    def __init__(self, join: str | RelNode, schema: Path, catalog: Catalog) -> None:
        self._schema, self._catalog = schema, catalog
        self._around = _around_select_list(join, catalog) if isinstance(join, str) else None
        if isinstance(join, RelNode):
            self.plan = logical_plan(join)
        elif self._around and self._around[0]:
            self.plan = catalog.plan_view(join, schema)
        else:
            self.plan = catalog.plan_view(f"SELECT 1 FROM {join}", schema)
        self.star = Star(block_of(expanded(self.plan, catalog)))
        self._generation = catalog.generation

    def is_current(self) -> bool:
        """False once a name means something else, or a file has other columns."""
        with contextlib.suppress(ProgrammingError):
            for description in self.star.descriptions:
                if self._catalog.table(description).row_type is not description.row_type:
                    return False
        return self._generation == self._catalog.generation

    def dimension(self, text: str, name: str = "") -> RexNode:
        block = self._block(text)
        if block.grouping or len(block.exprs) != 1 or not block.exprs[0].refs:
            raise ProgrammingError(f'"{text}" is not a dimension', "give one expression of columns")
        (expr,) = block.exprs
        if name not in ("", text):
            self.star.names[expr] = name
        elif text.isidentifier() and expr.operands:
            self.star.names.setdefault(expr, text)
        return expr

    def measure(self, text: str, name: str = "") -> tuple[RexAggregate, ...]:
        """What is stored for it: an AVG is a sum and a count."""
        block = self._block(text)
        if not block.grouping:
            raise ProgrammingError(f'"{text}" is not a measure', f"write one such as SUM({text})")
        if name not in ("", text) and len(block.calls) == 1:
            self.star.names[block.calls[0]] = name
        return block.calls

    def _block(self, text: str) -> Block:
        plan = expanded(self._selected(text), self._catalog)
        below = plan.input if isinstance(plan, Project) else plan
        block = block_of(parted(below)[1] if isinstance(below, Aggregate) else plan)
        if plan.flags & (DYNAMIC | SUB_QUERY) or not self.star.is_joined_as(block):
            raise ProgrammingError(f'"{text}" must depend on one row of the star, and nothing else')
        return block

    def _selected(self, text: str) -> RelNode:
        """A name may be that of a table's column, or of one of the join's own outputs."""
        if self._around is None:
            return self._over_outputs(text)
        before, after = self._around
        try:
            return self._catalog.plan_view(f"{before or 'SELECT'} {text}\n{after}", self._schema)
        except ProgrammingError:
            with contextlib.suppress(ProgrammingError):
                return self._over_outputs(text)
            raise

    def _over_outputs(self, text: str) -> RelNode:
        tables = self._catalog.root.tables
        tables[_OUTPUTS] = View(lambda: self.plan)
        try:
            source = quoted(_OUTPUTS, self._catalog)
            return self._catalog.plan_view(f"SELECT {text}\nFROM {source}", self._schema)
        finally:
            del tables[_OUTPUTS]


def quoted(name: str, catalog: Catalog) -> str:
    from sqlglot import exp

    return exp.to_identifier(name, quoted=True).sql(catalog.dialect.sqlglot_name)


def _around_select_list(sql: str, catalog: Catalog) -> tuple[str, str]:
    """The text before it and after it. Text with no SELECT is taken for a FROM clause."""
    items = next(tokens.statements(sql, catalog.dialect), [])
    words = list(map(tokens.word, items))
    if "SELECT" not in words:
        return "", f"FROM {sql}"
    select = words.index("SELECT")
    for i in range(select, len(words)):
        if words[i] == "FROM" and words[i - 1] != "DISTINCT":
            return sql[: items[select].end + 1], sql[items[i].start :]
    raise ProgrammingError("a lattice is a join of tables", "give its SQL a FROM")
