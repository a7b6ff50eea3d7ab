"""What a snapshot holds, and what is said when it no longer matches."""

import json

import pytest

from planner.matching import rule
from planner.nodes import Filter
from planner.tables import Statistics
from relbuilder import ProgrammingError, connect
from relbuilder.sample import connect_sample
from relbuilder.testing.mismatches import Contents, Mismatch
from relbuilder.testing.plan_text import Detail
from relbuilder.testing.trials import Trial

SQL = "SELECT title, name FROM book b JOIN author a ON a.author_id = b.author_id WHERE born > 1900"
SMALL = "SELECT title FROM book WHERE published < 1950"


@pytest.fixture
def sample():
    return connect_sample(engine="python")


@pytest.mark.parametrize("detail", ["names", "types", "estimates", "shape"])
def test_detail(sample, plan_snapshot, detail):
    sql = """SELECT genre, MAX(price) FILTER (WHERE title <> '$1') AS top FROM book b
             WHERE EXISTS (SELECT * FROM loan WHERE book_id = b.book_id)
             GROUP BY genre ORDER BY 2"""
    assert sql == plan_snapshot(sample, "logical", **{detail: True})


def test_every_part(sample, plan_snapshot):
    parts = "logical", "optimized", "physical", "rules", "sql", "sql:mysql", "rows"
    assert plan_snapshot(sample, *parts, names=True) == SMALL


def test_settings_are_kept_and_snapshots_are_numbered_with_syrupys(sample, plan_snapshot, snapshot):
    rows = plan_snapshot(sample, "rows")
    assert rows == "SELECT 0.1e0 + 0.2e0 AS f, NULL AS n, 'NULL' AS s, ARRAY['a\rb'] AS a"
    assert snapshot == "plain"
    assert rows == "SELECT x FROM (VALUES 1, 3, 2) t (x) ORDER BY x DESC"
    assert rows(name="unordered") == "SELECT x FROM (VALUES 1, 3, 2) t (x)"
    assert sample.plan("SELECT 'a\rb\n# ---' AS s FROM book") == plan_snapshot


def test_mistakes_in_its_use_are_errors(sample, plan_snapshot):
    for mistake, message in [
        (lambda: plan_snapshot("optimised"), 'did you mean "optimized"'),
        (lambda: plan_snapshot(type=True), 'did you mean "types"'),
        (lambda: plan_snapshot == SQL, "not a str; give it the connection"),
        (lambda: plan_snapshot("rules") == sample.plan(SQL), "a connection is needed"),
        (lambda: plan_snapshot(sample, "rows") == "DELETE FROM book", "would run this write"),
    ]:
        with pytest.raises(ProgrammingError, match=message):
            mistake()


def failure(db, parts, change=lambda: None, old=SQL, new=SQL, keep=lambda x: x, **detail):
    """The explanation when `old` was stored, and after `change`, `new` is compared with it."""

    def contents(query):
        trial = Trial(query, db, "test")
        return Contents(trial, {x: trial.text(x, Detail(**detail)) for x in parts.split()})

    stored = contents(old)
    record = keep(json.loads(json.dumps(stored.record())))
    change()
    return Mismatch("test", contents(new), stored.text, record).explain()


def test_a_missing_pass_is_named_and_found_harmless(sample):
    def change():
        sample.pipeline = sample.pipeline.without("trim_fields")

    text = failure(sample, "optimized rules", change)
    assert "went |" in text
    assert "- trim_fields" in text
    assert "part at step 2: before, trim_fields fired; now, " in text
    assert "Same rows" in text


def test_an_unsound_rule_is_blamed(sample):
    @rule(Filter)
    def drop_filter(rel):
        return rel.input

    def change():
        sample.pipeline = sample.pipeline.with_rules(drop_filter)

    text = failure(sample, "physical", change)
    assert "now, DROP_FILTER fired" in text
    assert "DIFFERENT ROWS" in text
    assert "The rows change at step 3, DROP_FILTER" in text


def test_a_change_of_data_or_estimates_is_not_put_on_the_plan(sample):
    def delete():
        sample.execute("DELETE FROM book")

    def grow():
        sample.set_statistics("book", Statistics(5000))

    assert "lies in the data" in failure(sample, "rows", delete, SMALL, SMALL)
    text = failure(sample, "logical", grow, SMALL, SMALL, estimates=True)
    assert "+     LogicalTableScan(table=[[book]]): rowcount = 5000.0" in text
    assert "the logical plan is the same" in text


def test_a_table_that_changed_is_reported(sample):
    def change():
        sample.register("book", [{"title": "x", "published": 1}])

    text = failure(sample, "optimized", change, SMALL, SMALL)
    assert "part before any rule" in text
    assert "cannot be compared" in text


@pytest.mark.parametrize(
    ("keep", "reason"),
    [
        (lambda record: None, "only its text was stored"),
        (lambda record: {**record, "plans": {"logical": {}}}, "this JSON is not a plan"),
    ],
)
def test_without_the_old_plan_the_diff_is_by_line(sample, keep, reason):
    text = failure(sample, "logical", new=SQL.replace("1900", "1800"), keep=keep)
    assert "+   LogicalFilter(condition=[>($9, 1800)])" in text
    assert f"cannot be rebuilt: {reason}" in text


def test_a_users_function_is_found_without_a_connection():
    def twice(x: int) -> int:
        return 2 * x

    db = connect()
    db.register_function(twice)
    db.register("t", [{"a": 1}])
    old, new = (db.plan(f"SELECT * FROM t WHERE twice(a) {op} 2") for op in (">", "<"))
    assert "changed | LogicalFilter" in failure(None, "logical", old=old, new=new)
