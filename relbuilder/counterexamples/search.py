"""The search: vary databases, and keep those that take the plans somewhere new."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any

import attrs

from planner.nodes import RelNode
from planner.nodes.base import checked_plan
from planner.tables import TableDescription
from relbuilder.connection import parameters as binding
from relbuilder.counterexamples.changes import Changes
from relbuilder.counterexamples.constraints import Checks, Constraints, references_in
from relbuilder.counterexamples.contenders import MAX_ROWS, runnable
from relbuilder.counterexamples.databases import Database, Row, size, tables_of
from relbuilder.counterexamples.judging import Judge
from relbuilder.counterexamples.report import Counterexample
from relbuilder.counterexamples.shrinking import shrunk
from rex.compiler import new_context
from rex.errors import ProgrammingError

STEPS = 10_000
# Trying a database costs one step, and one more for this many operators and rows in its runs.
_WORK_PER_STEP = 200
# On given data, an operator may give this many times the rows of all the tables.
_GROWTH = 100


def counterexample(
    a: RelNode,
    b: RelNode,
    *,
    seed: int = 0,
    steps: int = STEPS,
    parameters: Sequence[Any] = (),
    errors: bool = False,
    choices: bool = False,
    references: Mapping[str, str] | None = None,
    checks: Checks | None = None,
) -> Counterexample | None:
    """A small database on which two plans, logical or physical, give different rows.

    None means that none was found within `steps`, and is no proof that the plans are equal. Rows
    are compared as bags, and in order if both plans have one. A database on which a plan raises a
    DataError is passed over; but with `errors`, it counts if `b` fails and `a` does not.
    So is one on which a plan makes a choice, as a LIMIT among ties does; but with `choices`, what
    `b` chooses counts. `references` are foreign keys for the database to keep. `checks` has, by a
    table's full name, a function that gives the nearest row that the table allows.

    >>> from relbuilder.sample import connect_sample
    >>> db = connect_sample()
    >>> a, b = (db.plan(f"SELECT name FROM author WHERE born {op} 1950") for op in (">", ">="))
    >>> counterexample(a, b).tables
    {'author': [(1, 'a', 'a', 1950)]}
    """
    if not (isinstance(seed, int) and isinstance(steps, int)):
        raise ProgrammingError(f"seed and steps are integers, not {seed!r} and {steps!r}")
    tables = tables_of(map(checked_plan, (a, b)))
    constraints = Constraints(tables, references_in(references or {}, tables), checks or {})
    return Search(a, b, constraints, errors, choices, parameters).among_many(seed, steps)


@attrs.frozen
class Search:
    """See `counterexample`. The tables of `constraints` are all that the plans read."""

    a: RelNode
    b: RelNode
    constraints: Constraints
    errors: bool
    choices: bool
    parameters: Sequence[Any] = ()

    def among_many(self, seed: int, steps: int) -> Counterexample | None:
        sides, constraints = (runnable(self.a), runnable(self.b)), self.constraints
        if sides[0] == sides[1]:
            return None
        declared = max(map(binding.declared_in, (self.a, self.b)), key=len)
        context = new_context(binding.fitted(binding.typed(self.parameters)[0], declared))
        judge, random = Judge(*sides, context, self.errors, self.choices), Random(seed)
        plans = [*(side.plan for side in sides), *constraints.hints]
        changes = Changes(plans, constraints.tables, context, random)
        found = _search(judge, changes, constraints, random, steps if constraints.tables else 1)
        return None if found is None else self._reported(found, judge, constraints)

    def within(self, rows_of: Callable[[TableDescription], list[Row]]) -> Counterexample | None:
        """A few of the given rows on which the plans differ, if they do on all of them."""
        tables = self.constraints.tables
        data = {name: rows_of(table) for name, table in tables.items()}
        sides, max_rows = (runnable(self.a), runnable(self.b)), MAX_ROWS + _GROWTH * size(data)
        judge = Judge(*sides, new_context(()), self.errors, self.choices, max_rows)
        kept = self.constraints if self.constraints.hold(data) else Constraints(tables)
        return self._reported(data, judge, kept) if judge.differ(data) else None

    def _reported(self, found: Database, judge: Judge, kept: Constraints) -> Counterexample:
        found = shrunk(found, kept.tables, lambda x: kept.hold(x) and judge.differ(x))
        first, second = judge.answers(found)
        rows = {table: found[name] for name, table in kept.tables.items()}
        return Counterexample(rows, (first, second), (self.a.row_type.names, self.b.row_type.names))


def _search(
    judge: Judge, changes: Changes, constraints: Constraints, random: Random, steps: float
) -> Database | None:
    # Databases are of one kind if each operator gives none, one, two or more rows on both.
    kinds: list[bytes] = []
    kept: dict[bytes, Database] = {}

    def parent() -> Database:
        rivals = random.choices(kinds, k=random.choice((1, 3, 8, 20)))
        return kept[min(rivals, key=lambda kind: (kind.count(0), size(kept[kind])))]

    database = changes.empty()
    while steps > 0:
        database = constraints.completed(database)
        if judge.differ(database) and constraints.hold(database):
            return database
        counts = judge.counts()
        steps -= 1 + (len(counts) + sum(counts) + size(database)) / _WORK_PER_STEP
        kind = bytes([min(count, 3) for count in counts])
        if kind not in kept:
            kinds.append(kind)
        if kind not in kept or size(database) <= size(kept[kind]):
            kept[kind] = database
        chance = random.random()
        if chance < 0.15 or len(kinds) == 1:
            steps -= 1 + len(counts) / 10
            database = changes.with_witness(parent() if chance < 0.06 else changes.empty())
            database = changes.of(database) if random.random() < 0.3 else database
        else:
            database = changes.of(parent())
    return None
