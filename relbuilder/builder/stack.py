"""The builder's stack and settings."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

import attrs

from planner.construct import Settings
from planner.correlation import adopted, finished
from planner.nodes import RelNode, TableScan
from relbuilder.builder.frames import Frame, Scope
from relbuilder.connection import Connection
from relbuilder.dialects import builder_settings, dialect_named
from relbuilder.logical_plans import has_engine, logical_plan
from rex.errors import ProgrammingError, unknown_name
from rex.nodes import CORRELATED, VOLATILE

if TYPE_CHECKING:
    from relbuilder.connection import Cursor

T = TypeVar("T")


class Stack:
    """A step changes the stack last of all, so a mistake leaves no trace."""

    def __init__(self, db: Connection | None = None) -> None:
        if db is not None and not isinstance(db, Connection):
            raise ProgrammingError(f"RelBuilder takes a connection, not a {type(db).__name__}")
        #: The connection whose tables it scans.
        self.db = db or Connection()
        self._settings: Settings = builder_settings(self.db.dialect)
        self._frames: list[Frame] = []
        #: While a sub-query is built, the number of frames that belong to the queries around it.
        self._floor = 0
        self._adopted: dict[RelNode, RelNode] = {}

    def _top(self, count: int = 1) -> list[Frame]:
        frames = self._frames
        if not 0 < count <= len(frames):
            if not frames:
                raise ProgrammingError(
                    "the builder's stack is empty: build() and execute() take the plan off it",
                    "start with scan(); to use a chain twice, fork() it first, or build() it once "
                    "and push() the plan",
                )
            raise ProgrammingError(
                f"this needs {count} relation(s), and the stack has {len(frames)}"
            )
        return frames[-count:]

    def _scope(self, inputs: Sequence[Frame]) -> Scope:
        db, outer = self.db, self._frames[: self._floor]
        return Scope(inputs, outer, self._settings.system, db.dialect, db.catalog.functions)

    def _replace(self, count: int, frame: Frame) -> Self:
        self._frames[len(self._frames) - count :] = [frame]
        return self

    def _adopt(self, plan: RelNode) -> RelNode:
        """A plan that is pushed twice stays one node, unless each use must draw its own values."""
        if not isinstance(plan, RelNode):
            raise ProgrammingError(f"expected a plan, not a {type(plan).__name__}", "call build()")
        if has_engine(plan):
            plan = logical_plan(plan)
        if plan.flags & VOLATILE:
            return adopted(plan)
        if plan.flags & CORRELATED and plan not in self._adopted:
            self._adopted[plan] = adopted(plan)
        return self._adopted.get(plan, plan)

    def build(self) -> RelNode:
        """Takes the top relation off the stack, and returns it.

        >>> print(b.scan("emp").build())
        LogicalTableScan(table=[[emp]])
        """
        plan = finished(self._top()[0].named_rel())
        self._frames.pop()
        if not self._frames:
            self._adopted = {}
        return plan

    def execute(self, parameters: Sequence[Any] = ()) -> Cursor:
        """Builds the top relation and runs it.

        >>> b.scan("dept").execute().fetchall()
        [(10, 'Sales'), (20, 'Ops')]
        """
        cursor = self.db.execute(self.fork().build(), parameters)
        self._frames.pop()
        return cursor

    def fork(self) -> Self:
        """A builder with a copy of the stack.

        >>> rich = b.scan("emp").filter(col("sal") > 30)
        >>> rows(rich.fork().project("name")), rows(rich.aggregate([], b.count()))
        ([('Bob',), ('Cy',)], [(2,)])
        """
        twin = copy.copy(self)
        twin._frames, twin._adopted = list(self._frames), dict(self._adopted)
        return twin

    def push(self, plan: RelNode) -> Self:
        """Puts a plan on the stack. A table scan gets its table's name as its alias.

        >>> rows(b.push(b.db.plan("SELECT * FROM dept")).project("dept.title"))
        [('Sales',), ('Ops',)]
        """
        return self.push_all([plan])

    def push_all(self, plans: Iterable[RelNode]) -> Self:
        """Pushes each plan in turn.

        >>> plan = b.scan("dept").build()
        >>> len(rows(b.push_all([plan, plan]).union(True)))
        4
        """
        rels = [self._adopt(plan) for plan in plans]
        for rel in rels:
            aliases = rel.table.name[-1:] if isinstance(rel, TableScan) else ()
            self._frames.append(Frame(rel, None, (aliases,) * rel.width))
        return self

    def peek(self, n: int = 0, ordinal: int | None = None) -> RelNode:
        """The relation `n` below the top; or that at `ordinal` among the top `n`, deepest first.

        >>> b.scan("emp").scan("dept").peek(1) == b.peek(2, 0)
        True
        """
        return (self._top(n + 1)[0] if ordinal is None else self._input(n, ordinal)).named_rel()

    def _input(self, count: int, ordinal: int) -> Frame:
        if not 0 <= ordinal < count:
            raise ProgrammingError(f"{count} input(s) have no number {ordinal}")
        return self._top(count)[ordinal]

    def size(self) -> int:
        """The number of relations on the stack.

        >>> b.scan("emp").scan("dept").size()
        2
        """
        return len(self._frames)

    def clear(self) -> Self:
        """Empties the stack.

        >>> b.scan("emp").clear().size()
        0
        """
        self._frames, self._adopted = [], {}
        return self

    def let(self, function: Callable[[Self], T]) -> T:
        """`function(builder)`, so that steps of your own fit in a chain.

        >>> rows(b.scan("emp").let(lambda b: b.limit(0, 1)).project("id"))
        [(1,)]
        """
        return function(self)

    def with_(self, plan: RelNode, function: Callable[[Self], T]) -> T:
        """`function(builder)`, with `plan` on top of the stack for as long as it runs.

        >>> b.with_(b.scan("emp").build(), lambda b: b.field("sal"))
        $3
        """
        before = list(self._frames)
        try:
            return function(self.push(plan))
        finally:
            self._frames = before

    def transform(self, **settings: Any) -> Self:
        """A new builder, with an empty stack and these settings changed.

        >>> print(b.transform(simplify=False).scan("dept").filter(~~(col("dept") > 0)).build())
        LogicalFilter(condition=[NOT(NOT(>($0, 0)))])
          LogicalTableScan(table=[[dept]])
        """
        if typing := settings.pop("typing", None):
            own = builder_settings(dialect_named(typing))
            return self._with_settings(
                attrs.evolve(self._settings, system=own.system, unnamed=own.unnamed)
            ).transform(**settings)
        known = attrs.fields_dict(Settings).keys() - {"system", "unnamed"}
        for name in settings.keys() - known:
            raise unknown_name("setting", name, sorted(known))
        return self._with_settings(attrs.evolve(self._settings, **settings))

    def _with_settings(self, settings: Settings) -> Self:
        changed = self.fork().clear()
        changed._settings, changed._floor = settings, 0
        return changed

    def __str__(self) -> str:
        return "\n".join(str(frame.named_rel()) for frame in reversed(self._frames))

    def __repr__(self) -> str:
        return str(self) or "<an empty RelBuilder>"
