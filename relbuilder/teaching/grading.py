"""Whether an answer means the same as its reference, and if not, the database that shows it."""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import attrs

from planner.nodes import Delta, RelNode, TableScan
from relbuilder.connection import Connection, Cursor
from relbuilder.connection.parameters import declared_in
from relbuilder.counterexamples import Counterexample, counterexample
from relbuilder.counterexamples.search import STEPS, counterexample_within
from relbuilder.logical_plans import logical_plan
from relbuilder.teaching import comparable
from relbuilder.teaching.queries import LANGUAGES, Query, known_language, language_of, read_query
from relbuilder.teaching.worker import LimitExceeded, out_of_time
from rex.errors import DataError, Error, OperationalError, ProgrammingError, unknown_name
from rex.nodes import VOLATILE

Row = tuple[Any, ...]
Verdict = Literal["right", "wrong", "malformed", "too slow", "missing"]

_COLUMNS = ("any", "position", "names")
# No row can go from what one search finds, but another may find a different, smaller database.
_MORE_SEEDS, _MORE_STEPS = range(1, 5), 600


@attrs.frozen(repr=False)
class Grade:
    """It is true if the answer is right."""

    verdict: Verdict
    message: str
    #: Its `answers` are the reference's rows, and then the answer's.
    counterexample: Counterexample | None = None
    #: Whether a wrong answer gives the right rows on the connection's own data.
    right_on_data: bool = False
    #: What is wrong with a malformed answer, and where.
    error: Error | None = None

    def __bool__(self) -> bool:
        return self.verdict == "right"

    def __repr__(self) -> str:
        head = f"{self.verdict.capitalize()}: {self.message}"
        if not self.counterexample:
            return head
        return f"{head}\n\n{self.counterexample.text('The reference', 'The answer')}"


def grade(
    db: Connection,
    answer: Query,
    reference: Query,
    *,
    language: str | None = None,
    bags: bool = False,
    duplicates: bool = True,
    order: bool = True,
    columns: str = "any",
    references: Mapping[str, str] | None = None,
    seconds: float = 10,
    steps: int = STEPS,
) -> Grade:
    """Compares the two on the connection's data, and then on many small databases.

    Only a fault of the reference or of an option is raised. `seconds` bounds the runs on the data;
    for a hard limit on all of it, call this in a `Worker`.

    >>> from relbuilder.sample import connect_sample
    >>> wanted = "SELECT title FROM book WHERE price > 20"
    >>> result = grade(connect_sample(), "SELECT title FROM book WHERE price >= 20", wanted)
    >>> result.verdict, result.right_on_data, result.counterexample.tables
    ('wrong', True, {'book': [(1, 'a', 1, 'a', 1, Decimal('20.00'))]})
    """
    if columns not in _COLUMNS:
        raise unknown_name("way to match columns", str(columns), _COLUMNS)
    wanted, required = gradable(db, reference, bags=bags), language and known_language(language)
    if isinstance(answer, str) and not answer.strip():
        return Grade("missing", "there is no answer")
    try:
        written_in = None if isinstance(answer, RelNode) else language_of(answer)
        if required and written_in not in (None, required):
            given = LANGUAGES[written_in]  # type: ignore[index]
            raise ProgrammingError(f"this looks like {given}", f"answer in {LANGUAGES[required]}")
        plan = gradable(db, answer, written_in, bags)
    except Error as error:
        return Grade("malformed", str(error), error=error)
    if problem := _wrong_columns(plan, wanted, columns):
        return _with_any_row(problem, plan, wanted, references)
    # The algebra of sets cannot give a row twice, so it cannot be asked to.
    if not duplicates or (written_in == "algebra" and not bags):
        wanted = comparable.without_duplicates(wanted)
    if not duplicates:
        plan = comparable.without_duplicates(plan)
    judge = _Examiner(db, wanted, order, references, seconds, steps)
    grades = []
    for arranged in _arrangements(plan, wanted, columns):
        grades.append(judge.grade(arranged))
        if grades[-1].verdict != "wrong":
            return grades[-1]
    return grades[0]


def gradable(
    db: Connection, query: Query, language: str | None = None, bags: bool = False
) -> RelNode:
    plan = logical_plan(read_query(db, query, language, bags))
    if declared_in(plan):
        raise ProgrammingError("a query with a ? cannot be graded", "write a value in its place")
    if any(isinstance(rel, Delta) for rel in plan.walk()):
        raise ProgrammingError("a stream cannot be graded", "leave out STREAM")
    return plan


def _wrong_columns(answer: RelNode, reference: RelNode, columns: str) -> str:
    given, wanted = answer.row_type.names, reference.row_type.names
    if len(given) != len(wanted):
        counts = f"{len(given)} column{'s' * (len(given) != 1)}, and should have {len(wanted)}"
        return f"it has {counts}: {', '.join(wanted)}"
    if columns == "names" and Counter(map(str.casefold, given)) != Counter(
        map(str.casefold, wanted)
    ):
        return f"its columns should be called {', '.join(wanted)}"
    return ""


def _with_any_row(
    problem: str, answer: RelNode, reference: RelNode, references: Mapping[str, str] | None
) -> Grade:
    found = None
    if answer.width != reference.width:
        with contextlib.suppress(Error):
            found = counterexample(reference, answer, steps=_MORE_STEPS, references=references)
    return Grade("wrong", problem, found)


def _arrangements(answer: RelNode, reference: RelNode, columns: str) -> list[RelNode]:
    """The answer with its columns in each order that it may have meant."""
    by_name = comparable.places_by_name(answer.row_type.names, reference.row_type.names)
    named = comparable.with_columns(answer, by_name)
    choices = {"position": [answer], "names": [named], "any": [named, answer]}[columns]
    return list(dict.fromkeys(choices))


@attrs.frozen
class _Examiner:
    db: Connection
    reference: RelNode
    order: bool
    references: Mapping[str, str] | None
    seconds: float
    steps: int

    def grade(self, answer: RelNode) -> Grade:
        reference, variants = self.reference, [answer]
        if self.order and comparable.is_ordered(reference):
            variants = [comparable.with_ties_broken(answer, x) for x in (False, True)]
        elif comparable.is_ordered(answer):
            reference = comparable.without_order(reference)
        wanted = self._rows(self.reference)
        try:
            return self._compared(answer, variants, reference, wanted)
        except LimitExceeded as error:
            return Grade("too slow", str(error), error=error)
        except Error as error:
            return Grade("malformed", str(error), error=error)

    def _compared(
        self, answer: RelNode, variants: list[RelNode], reference: RelNode, wanted: list[Row]
    ) -> Grade:
        failure = None
        try:
            # One row too many is enough, and the answer may never run out of them.
            given = self._rows(answer, len(wanted) + 1)
        except DataError as error:
            given, failure = [], error
        agrees = not failure and _bag(given) == _bag(wanted)
        is_in_order = len(variants) == 1 or given == wanted
        for variant in variants:
            if found := self._smallest(reference, variant, self.steps // len(variants)):
                return _wrong(found, agrees and is_in_order)
        if not agrees or len(variants) > 1:
            for variant in variants:
                if found := self._within_data(reference, variant):
                    return _wrong(found, agrees and is_in_order)
        # A LIMIT among tied rows may choose other rows, but not another number of them.
        if failure:
            return Grade("wrong", f"it fails on the data: {failure}", error=failure)
        if len(given) != len(wanted) and not (answer.flags | reference.flags) & VOLATILE:
            return Grade("wrong", "it does not give the right number of rows on the data")
        return Grade("right", "no database was found on which it differs from the reference")

    def _smallest(self, reference: RelNode, answer: RelNode, steps: int) -> Counterexample | None:
        def search(seed: int, steps: int) -> Counterexample | None:
            return counterexample(
                reference, answer, seed=seed, steps=steps, errors=True, references=self.references
            )

        best = search(0, steps)
        for seed in _MORE_SEEDS:
            if best and _size(best) > 1:
                best = min(best, search(seed, _MORE_STEPS) or best, key=_size)
        return best

    def _within_data(self, reference: RelNode, answer: RelNode) -> Counterexample | None:
        return counterexample_within(
            reference,
            answer,
            lambda table: self._rows(TableScan(table)),
            errors=True,
            references=self.references,
        )

    def _rows(self, plan: RelNode, limit: int | None = None) -> list[Row]:
        with self.db.cursor() as cursor, cancelled_after(self.seconds, cursor):
            cursor.execute(plan)
            return cursor.fetchall() if limit is None else cursor.fetchmany(limit)


@contextlib.contextmanager
def cancelled_after(seconds: float, running: Cursor | Connection) -> Iterator[None]:
    """Raises `LimitExceeded` if a query that is run inside has to be stopped."""
    is_done, is_late = threading.Event(), threading.Event()

    def watch() -> None:
        # The query may not have started when the time is up.
        while not is_done.wait(0.05 if is_late.is_set() else seconds):
            is_late.set()
            running.cancel()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except OperationalError:
        if is_late.is_set():
            raise out_of_time(seconds) from None
        raise
    finally:
        is_done.set()


def _bag(rows: list[Row]) -> Counter[Any]:
    """Lists and dicts do not hash."""
    return Counter(
        tuple(repr(x) if isinstance(x, list | dict | tuple) else x for x in r) for r in rows
    )


def _size(found: Counterexample) -> int:
    return sum(map(len, found.tables.values()))


def _wrong(found: Counterexample, right_on_data: bool) -> Grade:
    wanted, given = found.answers
    assert not isinstance(wanted, DataError)
    if isinstance(given, DataError):
        problem = "it fails"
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
