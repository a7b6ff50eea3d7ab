"""The choice of algorithms, what users can add to it, and measuring the plan that results."""

import itertools
import math
import re
import zlib
from collections import Counter

import pytest

from planner import RelNode, rule, rules
from planner.nodes import Aggregate, Sort
from relbuilder import RelBuilder, col
from relbuilder.engines.python import PythonOperator
from relbuilder.engines.python.nodes import EnumerableHashJoin, EnumerableLimitSort
from relbuilder.sample import connect_sample
from rex.errors import NotSupportedError, OperationalError
from rex.interning import node

JOIN = "SELECT title, name FROM book JOIN author USING (author_id)"


@pytest.fixture(params=["python", "auto", "duckdb"])
def db(request):
    with connect_sample(engine=request.param) as db:
        yield db


@pytest.fixture
def python():
    with connect_sample(engine="python") as db:
        yield db


def names(plan):
    return [rel.name.removeprefix("Enumerable") for rel in plan.walk()]


def forbid(db, forbidden):
    usual = db.cost_model
    db.cost_model = lambda rel, kind, mq: math.inf if kind is forbidden else usual(rel, kind, mq)


def test_without_hashing_both_inputs_are_sorted_and_merged(python):
    expected = Counter(python.execute(JOIN).fetchall())
    forbid(python, EnumerableHashJoin)
    chosen = names(python.optimize(JOIN))
    assert (chosen.count("MergeJoin"), chosen.count("Sort")) == (1, 2)
    assert Counter(python.execute(JOIN).fetchall()) == expected


def test_an_input_that_is_in_order_is_not_sorted_again(python):
    first = "(SELECT * FROM author ORDER BY author_id LIMIT 4) a"
    forbid(python, EnumerableHashJoin)
    chosen = names(python.optimize(f"SELECT title FROM book JOIN {first} USING (author_id)"))
    assert [chosen.count(name) for name in ("MergeJoin", "Sort", "LimitSort")] == [1, 1, 1]


def test_a_filter_keeps_an_order_and_saves_a_sort(python):
    first = "SELECT title, published FROM book ORDER BY published LIMIT 5"
    sql = f"SELECT * FROM ({first}) WHERE title > 'M' ORDER BY published"
    assert "Sort" not in names(python.optimize(sql))
    rows = python.execute(first).fetchall()
    assert python.execute(sql).fetchall() == [row for row in rows if row[0] > "M"] != []


def test_top_n_gives_way_to_a_sort_and_a_limit(python):
    sql = "SELECT title FROM book ORDER BY title LIMIT 3 OFFSET 1"
    expected = python.execute(sql).fetchall()
    assert "LimitSort" in names(python.optimize(sql))
    forbid(python, EnumerableLimitSort)
    assert {"Sort", "Limit"} <= set(names(python.optimize(sql)))
    assert python.execute(sql).fetchall() == expected


@node
class Runs(PythonOperator):
    """Drops each row that equals the one before."""

    input: RelNode

    def rows(self, rows):
        return (row for row, _ in itertools.groupby(rows))


@rule(Aggregate, Sort)
def distinct_of_sorted(rel):
    is_distinct = not rel.calls and not rel.sets and len(rel.keys) == rel.input.width
    return Runs(rel.input) if is_distinct and len(rel.input.order) == rel.width else None


def test_an_operator_of_ones_own_runs_among_the_others(db):
    b = RelBuilder(db)
    runs = Runs(b.scan("book").project("genre").sort("genre").build())
    plan = b.push(runs).filter(col("genre") > "g").build()
    sql = "SELECT DISTINCT genre FROM book WHERE genre > 'g'"
    assert sorted(db.execute(plan).fetchall()) == sorted(db.execute(sql).fetchall()) != []
    assert db.execute(db.optimize(runs)).fetchall() == db.execute(runs).fetchall()


def test_its_error_becomes_ours(python):
    @node
    class Broken(PythonOperator):
        input: RelNode

        def rows(self, rows):
            yield from {}["oops"]

    with pytest.raises(OperationalError, match="oops"):
        python.execute(Broken(python.plan("SELECT * FROM book"))).fetchall()


def test_a_cost_rule_is_used_only_where_it_is_cheaper(python):
    sql = "SELECT DISTINCT genre FROM (SELECT genre FROM book ORDER BY genre LIMIT 8)"
    expected, usual = python.execute(sql).fetchall(), python.cost_model
    python.cost_rules = [distinct_of_sorted]
    assert [step.rule for step in python.trace(sql)[-2:]] == [
        "DISTINCT_OF_SORTED",
        "choose_physical_plan",
    ]
    assert python.execute(sql).fetchall() == expected
    python.cost_model = lambda rel, kind, mq: usual(rel, kind, mq) + 1000 * (kind is Runs)
    assert "Runs" not in names(python.optimize(sql))


@pytest.mark.parametrize("seed", range(30))
def test_a_random_draw_is_made_once_whatever_the_costs(seed):
    draws = "SELECT book_id, RAND() AS x FROM book"
    sql = f"""WITH d AS ({draws}) SELECT COUNT(*) FROM d a JOIN d b
              ON a.book_id = b.book_id AND a.x = b.x WHERE a.x < 2 AND b.book_id > 0"""
    with connect_sample() as db:
        db.cost_rules = [rules.JOIN_COMMUTE, rules.FILTER_PROJECT_TRANSPOSE]
        db.cost_model = lambda rel, kind, _: zlib.crc32(f"{seed}{rel}{kind}".encode()) % 10**3
        assert db.execute(sql).fetchall() == [(10,)]


def actual(db, sql):
    """The name, the rows and whether there is a time, for each measured line of the plan."""
    ((text,),) = db.execute(f"EXPLAIN ANALYZE {sql}").fetchall()
    lines = re.findall(r"(\w+).*actual rows = (\d+)(, time)?", text)
    return [(name, int(rows), bool(time)) for name, rows, time in lines]


def test_each_operator_in_python_is_counted(python):
    assert actual(python, "SELECT COUNT(*) FROM book WHERE book_id > 6") == [
        ("EnumerableAggregate", 1, True),
        ("EnumerableCalc", 4, False),
        ("EnumerableTableScan", 10, False),
    ]


def test_a_limit_stops_the_count_below_it(python):
    assert {rows for _, rows, _ in actual(python, "SELECT * FROM book LIMIT 2")} == {2}


def test_each_hand_over_between_engines_is_counted_and_timed():
    with connect_sample(engine="duckdb") as db:

        @db.register_function
        def is_odd(n: int) -> bool:
            return n % 2 == 1

        assert actual(db, "SELECT COUNT(*) FROM book WHERE is_odd(book_id)") == [
            ("DuckDBToEnumerableConverter", 1, True),
            ("DuckDBAggregate", 1, True),
            ("EnumerableCalc", 5, True),
            ("DuckDBToEnumerableConverter", 10, True),
            ("DuckDBTableScan", 10, True),
        ]


def test_a_table_can_be_read_only_as_it_is_now(db):
    sql = "SELECT COUNT(*) FROM author FOR SYSTEM_TIME AS OF {}"
    now = db.execute("SELECT COUNT(*) FROM author").fetchall()
    assert db.execute(sql.format("CURRENT_TIMESTAMP")).fetchall() == now
    with pytest.raises(NotSupportedError, match="no table keeps a history"):
        db.execute(sql.format("TIMESTAMP '2024-01-01 00:00:00'"))


def test_a_row_of_parameters_is_inserted_without_starting_an_engine(db):
    db.execute("CREATE TABLE t (a INTEGER, b VARCHAR)")
    assert "DuckDB" not in str(db.optimize("INSERT INTO t VALUES (?, ?)"))
