from collections import Counter

import pytest

from planner.matching import rule
from planner.nodes import Filter, Join, RepeatUnion, Sort
from planner.pipeline import DEFAULT
from relbuilder import DataError, ProgrammingError
from relbuilder.sample import connect_sample
from relbuilder.teaching import COURSE, evaluate, laws, optimizer_rules, optimizer_steps, stages

DB = connect_sample()
JOINED = "SELECT name FROM author a, book b WHERE a.author_id = b.author_id AND price > 20"
NESTED = """SELECT * FROM (SELECT title, price * 2 AS twice FROM book NATURAL JOIN author)
            WHERE twice > 40"""


@pytest.mark.parametrize(
    "query", ["SELECT title FROM book", "π title (book)", 'b.scan("book").project("title")']
)
def test_the_stages_of_each_language(query, snapshot):
    shown = stages(DB, query)
    assert [x.name for x in shown] == ["parsed", "converted", "optimized", "physical", "code"]
    assert shown[0].text == snapshot
    assert shown[3].plan == DB.optimize(shown[1].plan)
    assert "def " in shown[4].text


def test_the_last_stage_is_sql_on_an_engine_that_runs_sql():
    code = stages(connect_sample(engine="duckdb"), JOINED)[-1].text
    assert code.startswith("-- DuckDB\n") and "JOIN" in code


def test_each_operator_has_its_table(snapshot):
    tables = evaluate(DB, JOINED, limit=2)
    assert [x.rel for x in tables] == DB.plan(JOINED).walk(sub_queries=True)
    assert [x.count for x in tables] == [6, 10, 60, 3, 3]
    assert str(tables[-1]) == snapshot


def test_a_correlated_operator_is_shown_for_each_outer_value():
    tables = evaluate(
        DB,
        """SELECT name FROM author a WHERE EXISTS
           (SELECT * FROM book b WHERE b.author_id = a.author_id AND EXISTS
             (SELECT * FROM loan WHERE book_id = b.book_id AND stars = a.author_id))""",
        limit=99,
    )
    inner = next(x for x in tables if "loan.stars" in x.label)
    assert inner.columns[:2] == ("outer.author_id", "outer.book_id")
    rated = DB.execute("SELECT stars, book_id, * FROM loan WHERE stars IS NOT NULL").fetchall()
    assert Counter(inner.rows) == Counter(rated)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM author a, LATERAL (SELECT COUNT(*) FROM book WHERE author_id = a.author_id)",
        """SELECT name FROM author a JOIN book b ON EXISTS
           (SELECT * FROM loan WHERE book_id = b.book_id AND stars = a.author_id)""",
        "SELECT (SELECT MAX(price) FROM book WHERE author_id = a.author_id) FROM author a",
        "SELECT * FROM author a, UNNEST(ARRAY[a.born, 1])",
        *(exercise.reference for exercise in COURSE),
    ],
)
def test_every_operator_can_be_evaluated_and_every_step_keeps_the_rows(query):
    tables = evaluate(DB, query, limit=99)
    assert all(x.count is not None for x in tables)
    steps = optimizer_steps(DB, query)
    assert [x.before for x in steps] == [tables[-1].rel, *(x.after for x in steps[:-1])]
    for step in steps:
        assert step.changed | step.changed_before
        assert Counter(DB.execute(step.after, optimize=False)) == Counter(tables[-1].rows)


def test_the_step_of_a_recursion_is_shown_for_all_rounds():
    query = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < 4) TABLE t"
    kept = next(x for x in evaluate(DB, query) if isinstance(x.rel, Filter))
    assert kept.rows == [(1,), (2,), (3,)]


def test_a_recursion_that_only_a_limit_ends():
    query = (
        "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) SELECT * FROM t LIMIT 2"
    )
    tables = evaluate(DB, query, limit=3)
    endless, last = next(x for x in tables if isinstance(x.rel, RepeatUnion)), tables[-1]
    assert (endless.rows, endless.count, last.count) == ([(1,), (2,), (3,)], None, 2)


def test_only_a_failure_of_the_whole_query_is_raised():
    query = (
        "SELECT * FROM (SELECT author_id, 1 / (author_id - 1) AS x FROM author) WHERE author_id > 1"
    )
    _, guarded, last = evaluate(DB, query)
    assert (guarded.count, last.count) == (None, 5) and "division by zero" in guarded.note
    with pytest.raises(DataError):
        evaluate(DB, "SELECT 1 / (author_id - 1) FROM author")


def test_a_selection_moves_down_one_operator_at_a_time():
    first, *others = optimizer_steps(DB, NESTED)
    assert [first.rule, others[0].rule] == ["FILTER_PROJECT_TRANSPOSE", "FILTER_INTO_JOIN"]
    assert "selection" in first.law and first.formula.startswith("Filter(Project(")
    assert [type(x) for x in first.changed] == [type(x) for x in first.changed_before] == [Filter]


def test_a_step_prints_its_law_and_what_changed(snapshot):
    assert str(optimizer_steps(DB, JOINED)[0]) == snapshot


@pytest.mark.parametrize("off", ["FILTER_INTO_JOIN", "filter_into_join", "push_filters"])
def test_a_rule_that_is_off_stays_undone(off):
    last = optimizer_steps(DB, JOINED, without=[off])[-1]
    [selection] = [x for x in last.before.walk() if isinstance(x, Filter)]
    assert any(isinstance(x, Join) for x in selection.walk())
    assert Counter(DB.execute(last.after)) == Counter(DB.execute(JOINED))
    assert DB.pipeline is DEFAULT


def test_every_rule_has_words_and_can_be_switched_off():
    names = [law.name for law in optimizer_rules(DB)]
    assert set(names) <= set(laws._WORDS)
    assert [x.rule for x in optimizer_steps(DB, JOINED, names)] == ["choose_physical_plan"]
    with pytest.raises(ProgrammingError, match="FILTER_MERGE"):
        optimizer_steps(DB, JOINED, ["FILTER_MERGER"])


def test_a_rule_of_ones_own_speaks_through_its_docstring():
    @rule(Sort)
    def drop_order(rel):
        """Sort(R) = R

        Nobody here minds the order.
        """
        return rel.input

    db = connect_sample()
    db.pipeline = db.pipeline.with_rules(drop_order)
    step = optimizer_steps(db, "SELECT * FROM book ORDER BY title")[0]
    assert (step.formula, step.law) == ("Sort(R) = R", "Nobody here minds the order.")
