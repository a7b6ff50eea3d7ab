"""Seeing the optimizer at work, and steering it."""

import math
import re

import pytest

from planner import rules
from planner.tables import Statistics
from relbuilder import ProgrammingError
from relbuilder.sample import connect_sample

QUERY = """SELECT title FROM book JOIN author USING (author_id)
    WHERE country = 'Chile' AND book_id IN (SELECT book_id FROM loan WHERE stars = 5)"""


@pytest.fixture
def library():
    return connect_sample(engine="python")


def explain(db, options, sql=QUERY):
    ((text,),) = db.execute(f"EXPLAIN {options} {sql}").fetchall()
    return text


def test_a_trace_leads_from_the_logical_plan_to_the_physical(db):
    steps = db.trace(QUERY)
    assert [steps[0].before, *(step.after for step in steps)] == [
        *(step.before for step in steps),
        db.optimize(QUERY),
    ]
    assert (steps[0].rule, steps[0].before) == ("remove_sub_queries", db.plan(QUERY))


def test_a_physical_plan_runs(db):
    assert db.execute(db.optimize(QUERY)).fetchall() == [("Small Telescopes",)]


def test_forms_of_explain(library, snapshot):
    assert explain(library, "PLAN WITHOUT IMPLEMENTATION FOR") == str(library.plan(QUERY))
    assert explain(library, "") == explain(library, "PLAN FOR") == str(library.optimize(QUERY))
    assert (
        explain(
            library,
            "PLAN INCLUDING ALL ATTRIBUTES WITHOUT IMPLEMENTATION FOR",
            "SELECT DISTINCT genre FROM book WHERE price > 9",
        )
        == snapshot
    )


def test_explain_analyze_has_real_rows(db):
    root = explain(db, "ANALYZE", "SELECT * FROM book WHERE genre = 'poetry'").splitlines()[0]
    assert re.search(r"rowcount = [\d.]+, actual rows = 3\b", root)


def test_analyze_and_given_statistics_change_estimates(library):
    def estimate(sql):
        return re.search(
            "rowcount = (.*)", explain(library, "PLAN INCLUDING ALL ATTRIBUTES FOR", sql)
        )[1]

    library.execute("ANALYZE")
    assert estimate("SELECT DISTINCT genre FROM book") == "4.0"
    assert estimate("SELECT * FROM book WHERE price IS NULL") == "2.0"
    library.set_statistics("book", Statistics(rows=5000))
    assert estimate("SELECT * FROM book") == "5000.0"


def test_changing_the_pipeline_drops_cached_plans(library):
    from planner.pipeline import Stage

    seen = []
    library.execute(QUERY).fetchall()
    library.pipeline = library.pipeline.with_stage(
        Stage("watch", lambda plan, _: seen.append(plan) or plan)
    )
    assert library.execute(QUERY).fetchall() == [("Small Telescopes",)]
    assert len(seen) == 1


def test_a_view_follows_its_file(library, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("a\n1\n")
    library.register("t", path)
    library.execute("CREATE VIEW v AS SELECT a FROM t")
    path.write_text("b,a\nx,text\n")
    assert library.execute("SELECT * FROM v").fetchall() == [("text",)]


def test_a_cost_model_can_forbid_the_only_algorithm():
    db = connect_sample(engine="python")
    db.cost_model = lambda rel, algorithm, mq: math.inf if "HashJoin" in algorithm.__name__ else 1
    with pytest.raises(ProgrammingError, match="finite cost"):
        db.optimize("SELECT * FROM author LEFT JOIN book USING (author_id)")


@pytest.mark.parametrize(
    ("mistake", "hint"),
    [
        (lambda db: db.set_statistics("book", 500), r"Statistics\(rows=500\)"),
        (lambda db: setattr(db, "pipeline", [rules.FILTER_MERGE]), "with_rules"),
        (lambda db: setattr(db, "cost_rules", rules.FILTER_MERGE), "a list of rules"),
    ],
)
def test_a_wrong_setting_is_refused_at_once(mistake, hint):
    with pytest.raises(ProgrammingError, match=hint):
        mistake(connect_sample())


def test_code_takes_sql_or_either_kind_of_plan(library):
    code = library.code(library.optimize(QUERY))
    assert code.startswith("# Python")
    assert library.code(QUERY) == library.code(library.plan(QUERY)) == code
