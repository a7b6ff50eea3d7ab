"""Whether an answer means the same as its reference: what counts, and what does not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from planner import construct
from planner.nodes import Delta, Minus, RelNode, TableScan
from planner.nodes.replacing import replaced
from relbuilder.connection import Connection
from relbuilder.connection.parameters import declared_in
from relbuilder.counterexamples.databases import tables_of
from relbuilder.counterexamples.search import STEPS
from relbuilder.logical_plans import logical_plan
from relbuilder.teaching import comparable, constraints
from relbuilder.teaching.examining import MISSING, Examiner, Grade
from relbuilder.teaching.queries import (
    LANGUAGES,
    Language,
    Query,
    is_blank,
    is_over_sets,
    known_language,
    language_of,
    read_query,
)
from rex.errors import Error, ProgrammingError, unknown_name

_COLUMNS = ("any", "position", "names")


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
    """Compares the two on the connection's data, and on many small databases.

    Only a fault of the reference or of an option is raised. `seconds` bounds each run on the data;
    for a hard limit on all of it, call this in a `Worker`.

    >>> from relbuilder.sample import connect_sample
    >>> wanted = "SELECT title FROM book WHERE price > 20"
    >>> result = grade(connect_sample(), "SELECT title FROM book WHERE price >= 20", wanted)
    >>> result.verdict, result.right_on_data, result.counterexample.tables
    ('wrong', True, {'book': [(1, 'a', 1, 'a', 1, Decimal('20.00'))]})
    """
    if columns not in _COLUMNS:
        raise unknown_name("way to match columns", str(columns), _COLUMNS)
    given = constraints.given_references(db, references or {})
    wanted = _gradable(db, reference, None, bags)
    required = known_language(language) if language else None
    if is_blank(answer):
        return MISSING
    try:
        plan = _gradable(db, answer, required, bags)
    except Error as error:
        return Grade.of_error(error)
    examiner = Examiner(db, constraints.declared(db, [wanted, plan], given), seconds, steps)

    # The algebra of sets cannot give or count a row twice, so it cannot be asked to.
    answer_has_sets = is_over_sets(answer, bags)
    if answer_has_sets or is_over_sets(reference, bags):
        sets = _as_sets([wanted, plan], None if answer_has_sets else examiner)
        wanted, plan = replaced(wanted, sets.get), replaced(plan, sets.get)
    if answer_has_sets or not duplicates:
        wanted = comparable.without_duplicates(wanted)
    wanted = wanted if order else comparable.without_order(wanted)

    rows = examiner.rows(wanted)
    try:
        if problem := _wrong_columns(plan, wanted, columns):
            has_other_rows = plan.width != wanted.width
            return Grade("wrong", problem, examiner.smallest(wanted, plan, steps * has_other_rows))
        plan = plan if duplicates else comparable.without_duplicates(plan)
        first, *others = _arrangements(plan, wanted, columns)
        result = examiner.grade(first, wanted, rows)
        if result.verdict == "wrong":
            return next(filter(None, (examiner.grade(x, wanted, rows) for x in others)), result)
    except Error as error:
        return Grade.of_error(error)
    return result


def _gradable(db: Connection, query: Query, required: Language | None, bags: bool) -> RelNode:
    try:
        plan = logical_plan(read_query(db, query, required, bags))
    except Error:
        if required and isinstance(query, str) and (used := language_of(query)) != required:
            hint = f"answer in {LANGUAGES[required]}"
            raise ProgrammingError(f"this looks like {LANGUAGES[used]}", hint) from None
        raise
    if declared_in(plan):
        raise ProgrammingError("a query with a ? cannot be graded", "write a value in its place")
    if any(isinstance(rel, Delta) for rel in plan.walk()):
        raise ProgrammingError("a stream cannot be graded", "leave out STREAM")
    return plan


def _as_sets(plans: list[RelNode], examiner: Examiner | None) -> dict[RelNode, RelNode]:
    """The distinct rows of each table with no key. With an `examiner`, if its data is so too."""
    scans = [TableScan(table) for table in tables_of(plans).values() if not table.keys]
    sets: dict[RelNode, RelNode] = {scan: construct.distinct(scan) for scan in scans}
    if examiner is None:
        return sets
    return {x: y for x, y in sets.items() if not examiner.rows(Minus((x, y), True), 1)}


def _wrong_columns(answer: RelNode, reference: RelNode, columns: str) -> str:
    given, wanted = answer.row_type.names, reference.row_type.names
    if len(given) != len(wanted):
        counts = f"{len(given)} column{'s' * (len(given) != 1)}, and should have {len(wanted)}"
        return f"it has {counts}: {', '.join(wanted)}"
    is_named_alike = Counter(map(str.casefold, given)) == Counter(map(str.casefold, wanted))
    if columns == "names" and not is_named_alike:
        return f"its columns should be called {', '.join(wanted)}"
    return ""


def _arrangements(answer: RelNode, reference: RelNode, columns: str) -> list[RelNode]:
    """The answer with its columns in each order that it may have meant."""
    by_name = comparable.places_by_name(answer.row_type.names, reference.row_type.names)
    named = comparable.with_columns(answer, by_name)
    choices = {"position": [answer], "names": [named], "any": [named, answer]}[columns]
    return list(dict.fromkeys(choices))
