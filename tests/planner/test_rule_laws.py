"""Rules for groupings, set operations and windows keep the rows, in any order of rules.

The tables have NULLs, duplicates, no rows, and numbers whose partial sums outgrow their types.
"""

import random
from collections import Counter

import pytest

from planner import HepPlanner, rules
from planner.hep import Phase
from planner.nodes import Filter, fields_of
from relbuilder import DataError, connect
from rex.nodes import RexSubQuery

FAMILIES = """aggregate_filters aggregate_functions aggregate_joins aggregate_unions aggregates
    calcs distinct_aggregates empty group_keys set_conversions sets single_rows values windows
    within_distinct"""
RULES = [
    rule
    for rule in rules.all_rules().values()
    if rule.rewrite.__module__.rpartition(".")[2] in FAMILIES.split()
]
COLUMNS = "(a INTEGER, b INTEGER NOT NULL, c BIGINT, d DECIMAL(9, 2))"
SCHEMA = f"""
CREATE TABLE r {COLUMNS};
CREATE TABLE s {COLUMNS};
CREATE TABLE e {COLUMNS};
INSERT INTO r VALUES (1, 1, 5, 1.25), (1, 1, 5, 1.25), (1, 2, NULL, -7.5), (NULL, 2, -3, NULL),
  (2, -2, 4, 0.01), (2, 3, 9, 999.99), (NULL, 3, NULL, 999.99), (3, 0, 1, NULL);
INSERT INTO s VALUES (1, 2, 5, 1.25), (1, 1, 5, 1.25), (NULL, 2, -3, NULL), (4, 3, 7, 2),
  (4, 3, NULL, 2), (2, 0, 0, 0);
"""
SOURCES = [
    "r",
    "e",
    "(SELECT * FROM r WHERE b = 2) t",
    "(SELECT * FROM r WHERE a > 1) t",
    "(SELECT * FROM r LIMIT 0) t",
    "(SELECT * FROM r UNION ALL SELECT * FROM s) t",
    "(SELECT DISTINCT * FROM r UNION ALL SELECT * FROM e) t",
    "(SELECT a, 7 AS b, c, d FROM r UNION SELECT a, 7, c, d FROM s) t",
    "(SELECT * FROM r INTERSECT SELECT * FROM s) t",
    "(SELECT * FROM r EXCEPT SELECT * FROM s) t",
    "(SELECT * FROM r WHERE b > 0 EXCEPT SELECT * FROM r WHERE a = 1) t",
    "(SELECT r.a, s.b, r.c, s.d FROM r JOIN s ON r.a = s.a) t",
    "(SELECT r.a, s.b, s.c, r.d FROM r JOIN (SELECT DISTINCT b, c FROM s) s ON r.c = s.c) t",
    "(SELECT r.a, r.b, s.c, s.d FROM r LEFT JOIN s ON r.a = s.a) t",
    "(SELECT r.a, s.b, r.c, s.d FROM r FULL JOIN s ON r.a = s.a) t",
    "(SELECT r.a, x AS b, c, d FROM r LEFT JOIN (VALUES (1)) v (x) ON a = x) t",
    "(SELECT a, b, COUNT(c) AS c, SUM(d) AS d FROM r GROUP BY a, b) t",
    "(SELECT a, b, SUM(c) OVER (PARTITION BY a ORDER BY b + 1) AS c, d FROM r WHERE a = 1) t",
]
FUNCTIONS = ["SUM", "SUM", "COUNT", "COUNT", "MIN", "MAX", "AVG", "VAR_POP", "STDDEV_SAMP"]
GROUPINGS = ["()", "()", "a", "b", "a, b", "a, b", "ROLLUP (a, b)", "GROUPING SETS (a, b)"]


def random_query(choose):
    def call():
        value = choose([*"abcd", "CASE WHEN a > 1 THEN b END", "-b"])
        filter = choose(["", "", "", " FILTER (WHERE c > 1)"])
        return f"{choose(FUNCTIONS)}({choose(['', '', 'DISTINCT '])}{value}){filter}"

    grouping = choose(GROUPINGS)
    keys = [key for key in "ab" if key in grouping]
    columns = [*keys, *(call() for _ in range(choose([not keys, 1, 1, 2, 3])))]
    return f"SELECT {', '.join(columns)} FROM {choose(SOURCES)} GROUP BY {grouping}"


def rows(db, plan):
    fetched = db.execute(plan, optimize=False).fetchall()
    return Counter(
        tuple(round(x, 6) if isinstance(x, float) else x for x in row) for row in fetched
    )


@pytest.mark.parametrize(
    ("dialect", "engine", "count"),
    [(None, "python", 200), ("calcite", "python", 200), ("calcite", "duckdb", 40)],
)
def test_rules_keep_the_rows(dialect, engine, count):
    generator, fired = random.Random(count), set()
    with connect(dialect=dialect, engine=engine) as db:
        db.executescript(SCHEMA)
        for _ in range(count):
            sql = random_query(generator.choice)
            plan = db.plan(sql)
            expected, used = rows(db, plan), []
            for rule in generator.choices(RULES, k=60):
                before, plan = plan, HepPlanner(Phase([rule], limit=2), check=True).optimize(plan)
                used += [rule] * (plan is not before)
            assert rows(db, plan) == expected, f"{sql}\n{used}\n{plan}"
            fired.update(used)
    assert len(fired) > 15


@pytest.mark.parametrize("engine", ["python", "duckdb"])
@pytest.mark.parametrize(("type", "big"), [("INTEGER", 2**31 - 1), ("BIGINT", 2**63 - 1)])
@pytest.mark.parametrize(
    ("rule", "sql"),
    [
        ("AGGREGATE_REDUCE_FUNCTIONS", "SELECT AVG(x) FROM t"),
        ("AGGREGATE_JOIN_TRANSPOSE_EXTENDED", "SELECT SUM(t.x) FROM t JOIN u ON t.k = u.k"),
        ("AGGREGATE_JOIN_TRANSPOSE_EXTENDED", "SELECT SUM(v.x) FROM v JOIN v AS w ON v.k = w.k"),
        ("AGGREGATE_FILTER_TRANSPOSE", "SELECT SUM(x) FROM t WHERE k = 2"),
        (
            "AGGREGATE_UNION_TRANSPOSE",
            "SELECT SUM(x) FROM (SELECT * FROM t UNION ALL SELECT * FROM u)",
        ),
    ],
)
def test_a_partial_sum_does_not_overflow(engine, type, big, rule, sql):
    with connect(dialect="calcite", engine=engine) as db:
        db.executescript(f"""
            CREATE TABLE t (k INTEGER, x {type});
            CREATE TABLE u (k INTEGER, x {type});
            INSERT INTO t VALUES (1, {big}), (1, {big}), (2, 5);
            INSERT INTO u VALUES (2, -{big}), (2, -{big});
            CREATE TABLE v (k INTEGER, x {type});
            INSERT INTO v VALUES (1, {big}), (1, {big}), (3, -{big}), (3, -{big});
        """)
        before = HepPlanner([rules.AGGREGATE_PROJECT_MERGE]).optimize(db.plan(sql))
        after = HepPlanner([getattr(rules, rule)], check=True).optimize(before)
        assert after != before and rows(db, after) == rows(db, before)


@pytest.mark.parametrize("engine", ["python", "duckdb"])
def test_values_that_differ_within_distinct_are_an_error_before_and_after(engine):
    with connect(engine=engine) as db:
        db.executescript(SCHEMA)
        before = db.plan("SELECT SUM(b) WITHIN DISTINCT (a) FROM r")
        for plan in before, rules.AGGREGATE_EXPAND_WITHIN_DISTINCT(before):
            with pytest.raises(DataError, match="more than one distinct value"):
                rows(db, plan)


@pytest.mark.parametrize("engine", ["python", "duckdb"])
@pytest.mark.parametrize("limits", [(2, 3), (0, 1), (2**31 - 1, 4)])
def test_a_limit_that_is_a_parameter_is_copied_with_its_offset(engine, limits):
    with connect(engine=engine) as db:
        db.executescript(SCHEMA)
        before = db.plan("SELECT b FROM r UNION ALL SELECT b FROM s ORDER BY b LIMIT ? OFFSET ?")
        after = HepPlanner([rules.SORT_UNION_TRANSPOSE], check=True).optimize(before)
        assert after != before
        assert db.execute(after, limits).fetchall() == db.execute(before, limits).fetchall()


def test_a_window_operator_runs_even_in_a_sub_query():
    with connect() as db:
        db.executescript(SCHEMA)
        sql = "SELECT MAX(b) OVER (PARTITION BY a) FROM s"
        window = HepPlanner([rules.PROJECT_TO_LOGICAL_PROJECT_AND_WINDOW]).optimize(db.plan(sql))
        scan = db.plan("SELECT * FROM r")
        plan = Filter(scan, RexSubQuery("IN", window, (fields_of(scan)[1],)))
        assert rows(db, plan) == rows(db, db.plan(f"SELECT * FROM r WHERE b IN ({sql})"))
