import pytest

from planner.nodes import Filter, Union
from relbuilder import connect
from relbuilder.plan_diff.tree_diff import tree_diff
from relbuilder.sample import connect_sample
from relbuilder.testing import differences
from rex.nodes import TRUE

DB = connect_sample(engine="python")
ON = "ON b.author_id = a.author_id"
JOINED = f"SELECT title FROM book b JOIN author a {ON}"


def marked(old, new):
    """Each marked line, as its mark and its operator."""
    lines = (line.split("|", 1) for line in tree_diff(DB.plan(old), DB.plan(new)).splitlines())
    return [f"{mark.strip()} {text.split('(')[0].strip()}" for mark, text in lines if mark.strip()]


def test_a_filter_that_passes_a_join_is_the_only_change_though_its_ordinal_differs():
    old = DB.plan(f"{JOINED} WHERE born > 1900")
    new = DB.plan(f"SELECT title FROM book b JOIN (SELECT * FROM author WHERE born > 1900) a {ON}")
    assert tree_diff(old, new).splitlines() == [
        "        | LogicalProject(title=[book.title])",
        "        |   LogicalJoin(condition=[=(book.author_id, author.author_id)],"
        " joinType=[inner])",
        "        |     LogicalTableScan(table=[[book]])",
        "  moved |     LogicalFilter(condition=[>(author.born, 1900)])   <- was above LogicalJoin",
        "        |       LogicalTableScan(table=[[author]])",
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (JOINED, JOINED, []),
        (JOINED, f"{JOINED} WHERE born > 1", ["came LogicalFilter"]),
        (f"{JOINED} LIMIT 1", JOINED, ["went LogicalSort"]),
        (JOINED, JOINED.replace("JOIN", "LEFT JOIN"), ["changed LogicalJoin", "was LogicalJoin"]),
        (JOINED, f"SELECT title FROM author a JOIN book b {ON}", ["swapped LogicalJoin"]),
        (
            "SELECT * FROM book",
            "SELECT * FROM loan",
            ["came LogicalTableScan", "went LogicalTableScan"],
        ),
        (
            "SELECT * FROM book WHERE EXISTS (SELECT * FROM loan WHERE stars > 1)",
            "SELECT * FROM book WHERE EXISTS (SELECT * FROM loan WHERE stars > 2)",
            ["changed LogicalFilter", "was LogicalFilter"],
        ),
        (
            "SELECT title FROM book UNION ALL SELECT genre FROM book",
            "SELECT genre FROM book UNION ALL SELECT title FROM book",
            ["swapped LogicalUnion"],
        ),
    ],
)
def test_each_kind_of_change_is_named(old, new, expected):
    assert marked(old, new) == expected


def test_a_deep_or_shared_plan_gives_a_short_diff():
    def grown(sql):
        plan = DB.plan(sql)
        for _ in range(30):
            plan = Union((plan, plan), True)
        for _ in range(1100):
            plan = Filter(plan, TRUE)
        return plan

    diff = tree_diff(*(grown(f"SELECT * FROM book WHERE published > {x}") for x in (1, 2)))
    assert ">(book.published, 2)" in diff
    assert len(diff.splitlines()) < 60


def test_plans_that_print_alike_are_still_told_apart():
    def scan(columns):
        db = connect()
        db.executescript(f"CREATE TABLE t ({columns})")
        return db.plan("SELECT * FROM t")

    plain = scan("a INTEGER NOT NULL")
    assert "+ LogicalTableScan(table=[[t]]): RecordType(BIGINT a)" in differences(
        plain, scan("a BIGINT"), search=False
    )
    assert "TableDescription.keys is () on the left and ((0,),) on the right" in differences(
        plain, scan("a INTEGER PRIMARY KEY"), search=False
    )


def test_the_rows_are_compared_whichever_engine_would_run_them(db):
    sql = f"{JOINED} WHERE born > 1900"
    assert "Same rows" in differences(db.plan(sql), db.optimize(sql))
    found = differences(db.optimize(sql), db.optimize(sql.replace(">", ">=")))
    assert "DIFFERENT ROWS" in found
    assert "INSERT INTO" in found
