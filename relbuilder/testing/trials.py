"""A query on its way through a connection, and the text of each part that a snapshot can hold."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import relbuilder
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode, TableModify
from planner.rewriting.ordering import with_order_fields
from planner.tracing import Step
from relbuilder.connection import Connection
from relbuilder.logical_plans import without_engines
from relbuilder.testing.plan_text import Detail, plan_text, settled
from relbuilder.testing.records import digest
from rex.errors import ProgrammingError, unknown_name

PLANS = ("logical", "optimized", "physical")
PARTS = (*PLANS, "rules", "sql", "rows")

_LAST_STEP = "choose_physical_plan"


def check_part(part: str) -> None:
    """A part is one of `PARTS`, or `sql:` and a dialect."""
    if part not in PARTS and not str(part).startswith("sql:"):
        raise unknown_name("part of a snapshot", str(part), PARTS)


def outline(steps: Iterable[Step]) -> list[tuple[str, str]]:
    """Each rule, with a digest of the plan that it made."""
    return [(step.rule, digest(str(settled(step.after)))) for step in steps]


class Trial:
    """Each stage is worked out when it is first asked for."""

    def __init__(self, query: object, db: Connection | None, taker: str) -> None:
        query = db.plan(query) if db and isinstance(query, str) else query
        # Stored as it is, a builder or a string of SQL would go on passing whatever the plan is.
        if not isinstance(query, RelNode):
            hint = "give it the connection too" if isinstance(query, str) else "call build()"
            raise ProgrammingError(
                f"{taker} takes a plan, not a {type(query).__name__}",
                f"{hint}, or use db.plan(sql) or db.optimize(query)",
            )
        self.db = db
        self.logical = settled(query)

    def connection(self, wanted: str) -> Connection:
        if self.db is None:
            hint = "give it, as in plan_snapshot(db, ...) or expect(query, db)"
            raise ProgrammingError(f"a connection is needed for {wanted}", hint)
        return self.db

    @cached_property
    def steps(self) -> list[Step]:
        return self.connection("the optimizer's work").trace(self.logical)

    @property
    def rewrites(self) -> list[Step]:
        return [step for step in self.steps if step.rule != _LAST_STEP]

    @cached_property
    def optimized(self) -> RelNode:
        """After every rewrite, and before engines and algorithms are chosen."""
        return self._after(self.rewrites)

    @cached_property
    def physical(self) -> RelNode:
        return self._after(self.steps)

    def _after(self, steps: list[Step]) -> RelNode:
        if not steps:
            return self.logical
        # The optimizer sees only the query that feeds a write.
        is_write = isinstance(self.logical, TableModify)
        return settled(self.logical.with_inputs([steps[-1].after]) if is_write else steps[-1].after)

    def plan(self, part: str) -> RelNode:
        found: RelNode = getattr(self, part)
        return found

    def text(self, part: str, detail: Detail) -> str:
        if part in PLANS:
            db = self.connection("estimates") if detail.estimates else None
            mq = MetadataQuery(db.catalog.statistics) if db else None
            return plan_text(self.plan(part), detail, mq)
        if part == "rules":
            return "\n".join(step.rule for step in self.rewrites) or "(none)"
        if part == "rows":
            return self._rows()
        return relbuilder.to_sql(self.logical, part.partition(":")[2] or None)

    def _rows(self) -> str:
        if isinstance(self.logical, TableModify):
            raise ProgrammingError("a snapshot of rows would run this write", "give it a query")
        rows = self.connection("rows").execute(self.logical).fetchall()
        lines = [" | ".join(map(_cell, row)) for row in rows]
        _, order = with_order_fields(without_engines(self.logical))
        heading = " | ".join(self.logical.row_type.names)
        count = f"({len(rows)} row{'s' * (len(rows) != 1)})"
        return "\n".join([heading, *(lines if order else sorted(lines)), count])


def _cell(value: Any) -> str:
    match value:
        case None:
            return "NULL"
        case float():
            # The last digits of a sum depend on the order of its terms, and so on the engine.
            return f"{value + 0.0:.12g}"
        case str() | bytes():
            return repr(value)
        case list():
            return f"[{', '.join(map(_cell, value))}]"
        case tuple():
            return f"({', '.join(map(_cell, value))})"
        case dict():
            return (
                "{" + ", ".join(sorted(f"{_cell(k)}: {_cell(v)}" for k, v in value.items())) + "}"
            )
    return str(value)
