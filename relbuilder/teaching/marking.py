"""Grading a whole class, where no answer can hold up or harm another."""

from __future__ import annotations

import contextlib
import functools
import queue
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

from relbuilder.connection import Connection
from relbuilder.teaching.examining import MISSING, Grade
from relbuilder.teaching.exercises import Exercise, Sheet
from relbuilder.teaching.queries import is_blank, read_query
from relbuilder.teaching.submissions import Answer, Submissions
from relbuilder.teaching.worker import Worker
from rex.errors import Error

# The search for a counterexample takes about a second, which is not the student's doing.
_SEARCH_SECONDS = 30


class Mark(NamedTuple):
    student: str
    exercise: Exercise
    answer: Answer
    grade: Grade


class Marker:
    """`jobs` workers, each with a connection of its own from `connect`."""

    def __init__(
        self,
        connect: Callable[[], Connection],
        sheet: Sheet,
        *,
        seconds: float = 10,
        megabytes: int = 1024,
        jobs: int = 1,
    ) -> None:
        self._sheet, self._seconds = sheet, seconds
        setup = functools.partial(_checked_connection, connect, sheet, seconds + _SEARCH_SECONDS)
        self._workers = [Worker(setup, seconds=seconds, megabytes=megabytes) for _ in range(jobs)]
        self._idle = queue.SimpleQueue[Worker]()
        for worker in self._workers:
            self._idle.put(worker)
        self._pool = ThreadPoolExecutor(jobs)

    def marks(self, submissions: Submissions) -> Iterator[Mark]:
        """One for each student and exercise. A fault in the sheet or the data is raised."""
        self._workers[0].start()
        asked = [
            (student, exercise, answers.get(exercise.id, Answer("", "")))
            for student, answers in submissions.answers.items()
            for exercise in self._sheet
        ]
        # Many students give the very same answer, and it is graded once.
        start = functools.cache(lambda *question: self._pool.submit(self._grade, *question))
        grades = [start(exercise, answer._replace(file="")) for _, exercise, answer in asked]
        return (Mark(*each, grade.result()) for each, grade in zip(asked, grades, strict=True))

    def _grade(self, exercise: Exercise, answer: Answer) -> Grade:
        if answer.problem:
            return Grade("malformed", answer.problem)
        if is_blank(answer.text):
            return MISSING
        worker, text, longer = self._idle.get(), answer.text, self._seconds + _SEARCH_SECONDS
        try:
            worker.start()
            try:
                worker.run(_try_out, text, exercise.bags)
                return worker.run_for(longer, exercise.grade, text, seconds=longer)
            except Error as error:
                return Grade.of_error(error)
        finally:
            self._idle.put(worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.close()


def _try_out(db: Connection, answer: str, bags: bool) -> None:
    """What the student's time is for: one run on the data. Grading will meet any error again."""
    with contextlib.suppress(Error):
        deque(db.execute(read_query(db, answer, bags=bags)), maxlen=0)


def _checked_connection(
    connect: Callable[[], Connection], sheet: Sheet, seconds: float
) -> Connection:
    """It has run every reference, so that no student's time goes on loading what they need."""
    db = connect()
    for exercise in sheet:
        with exercise.blaming_reference():
            exercise.grade(db, exercise.reference, language=None, steps=0, seconds=seconds)
    for query in ("SELECT 1", "{ n\n1 }"):  # The parsers, too, take a moment to load.
        _try_out(db, query, False)
    return db
