"""Running an answer beside its reference: on the given data, and on many small databases."""

from __future__ import annotations

from collections import Counter
from typing import Any, Literal

import attrs

from planner import construct
from planner.nodes import RelNode, TableScan
from planner.tables import TableDescription
from relbuilder.connection import Connection
from relbuilder.counterexamples import Counterexample
from relbuilder.counterexamples.constraints import Constraints
from relbuilder.counterexamples.databases import Row
from relbuilder.counterexamples.search import Search
from relbuilder.notebook import Displayed
from relbuilder.row_formats import row_count
from relbuilder.teaching import comparable
from relbuilder.teaching.limits import LimitExceeded, cancelled_after
from rex.calls import aggregate_call
from rex.errors import DataError, Error
from rex.functions.aggregates import COUNT
from rex.nodes import VOLATILE

Verdict = Literal["right", "wrong", "malformed", "too slow", "missing"]

# No row can go from what one search finds, but another may find a different, smaller database.
_MORE_SEEDS, _MORE_STEPS = range(1, 5), 600


@attrs.frozen(repr=False)
class Grade(Displayed):
    """It is true if the answer is right."""

    verdict: Verdict
    message: str
    #: Its `answers` are the reference's rows, and then the answer's.
    counterexample: Counterexample | None = None
    #: Whether a wrong answer gives the right rows on the connection's own data.
    right_on_data: bool = False
    #: What is wrong with a malformed answer, and where.
    error: Error | None = None

    @classmethod
    def of_error(cls, error: Error) -> Grade:
        """The grade of an answer that raised this error."""
        verdict: Verdict = "too slow" if isinstance(error, LimitExceeded) else "malformed"
        return cls(verdict, str(error), error=error)

    @property
    def evidence(self) -> str:
        """The counterexample as text, if there is one."""
        found = self.counterexample
        return found.text("The reference", "The answer") if found else ""

    def __bool__(self) -> bool:
        return self.verdict == "right"

    def __repr__(self) -> str:
        return f"{self.verdict.capitalize()}: {self.message}\n\n{self.evidence}".rstrip()


MISSING = Grade("missing", "there is no answer")


@attrs.frozen
class Examiner:
    db: Connection
    constraints: Constraints
    seconds: float
    steps: int

    def rows(self, plan: RelNode, limit: int | None = None) -> list[Row]:
        with self.db.cursor() as cursor, cancelled_after(self.seconds):
            cursor.execute(plan)
            return cursor.fetchall() if limit is None else cursor.fetchmany(limit)

    def grade(self, answer: RelNode, reference: RelNode, wanted: list[Row]) -> Grade:
        """`wanted` is what the reference gives on the data. Its order counts if it has one."""
        is_ordered, failure = comparable.is_ordered(reference), None
        try:
            # One row too many is enough, and the answer may never run out of them.
            given = self.rows(answer, len(wanted) + 1)
        except DataError as error:
            given, failure = [], error
        same = _plain if is_ordered else _bag
        agrees = not failure and same(given) == same(wanted)
        variants = [answer]
        if is_ordered:
            variants = [comparable.with_ties_broken(answer, x) for x in (False, True)]
        for variant in variants:
            if found := self.smallest(reference, variant, self.steps // len(variants)):
                return _wrong(found, agrees)
        for variant in [] if agrees else variants:
            if found := self._search(reference, variant).within(self._table):
                return _wrong(found, agrees)
        if failure:
            return Grade("wrong", f"it fails on the given data: {failure}", error=failure)
        # A LIMIT among tied rows may choose other rows, but not another number of them.
        if len(given) != len(wanted) and not reference.flags & VOLATILE:
            # If its rows never end, this finds it too slow.
            [(count,)] = self.rows(construct.aggregate(answer, (), [aggregate_call(COUNT)]))
            return Grade(
                "wrong", f"it gives {row_count(count)} on the given data, not {len(wanted)}"
            )
        return Grade("right", "no database was found on which it differs from the reference")

    def smallest(self, reference: RelNode, answer: RelNode, steps: int) -> Counterexample | None:
        search = self._search(reference, answer).among_many
        best = search(0, steps) if steps else None
        for seed in _MORE_SEEDS:
            if best and _size(best) > 1:
                best = min(best, search(seed, _MORE_STEPS) or best, key=_size)
        return best

    def _search(self, reference: RelNode, answer: RelNode) -> Search:
        return Search(reference, answer, self.constraints, errors=True, choices=True)

    def _table(self, table: TableDescription) -> list[Row]:
        return self.rows(TableScan(table))


def _plain(rows: list[Row]) -> list[Row]:
    """Rows that hash, with the last digits of floats rounded away."""

    def plain(value: Any) -> Any:
        if isinstance(value, float):
            return float(f"{value:.11g}")
        # Python takes True for 1.
        return repr(value) if isinstance(value, bool | list | dict | tuple) else value

    return [tuple(map(plain, row)) for row in rows]


def _bag(rows: list[Row]) -> Counter[Row]:
    return Counter(_plain(rows))


def _size(found: Counterexample) -> int:
    return sum(map(len, found.tables.values()))


def _wrong(found: Counterexample, right_on_data: bool) -> Grade:
    wanted, given = found.answers
    assert not isinstance(wanted, DataError)
    if isinstance(given, DataError):
        problem = "it fails"
    elif _plain(given) == _plain(wanted):
        problem = "its rows are left to chance"
    elif (have := _bag(given)) == (want := _bag(wanted)):
        problem = "its rows can come in the wrong order"
    elif have.keys() == want.keys():
        problem = "it repeats a row" if have - want else "it has too few copies of a row"
    elif have.keys() > want.keys():
        problem = "it gives a row that it should not"
    else:
        problem = "it misses a row" if have.keys() < want.keys() else "it gives other rows"
    lucky = "it is right on the given data, but " * right_on_data
    return Grade("wrong", f"{lucky}on this database {problem}", found, right_on_data)
