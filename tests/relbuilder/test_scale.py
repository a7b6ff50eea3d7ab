"""Plans of great size are built, printed, optimized and run, with no RecursionError."""

import pickle

import pytest

from relbuilder import RelBuilder, col, connect


def wide(db):
    db.register("wide", [{f"c{i}": i for i in range(5000)}])
    columns = ", ".join(f"c{i} + 1 AS d{i}" for i in range(5000))
    return db.plan(f"SELECT {columns} FROM wide WHERE c9 = 9"), [tuple(range(1, 5001))]


def steps(db):
    b = RelBuilder(db).scan("t")
    for i in range(5000):
        b.project((col("n") + 1).as_("n")).filter(col("n") != i + 2)
    return b.build(), [(5002,), (5003,)]


def chained_ctes(db):
    each = (f"c{i + 1} AS (SELECT n + 1 AS n FROM c{i} WHERE n <> {i + 1})" for i in range(2000))
    return db.plan(f"WITH c0 AS (TABLE t), {', '.join(each)} TABLE c2000"), [(2002,), (2003,)]


def unions(db):
    sql = " UNION ".join(f"SELECT n + {i} FROM t" for i in range(2000))
    return db.plan(sql), [(n,) for n in range(1, 2003)]


def nested_unions(db):
    b = RelBuilder(db).scan("t")
    for i in range(2000):
        b.scan("t").filter(col("n") == i).union(True)
    return b.build(), [(1,), (1,), (2,), (2,), (3,), (3,)]


def ors(db):
    terms = " OR ".join(f"n * n = n + {2 * i + 2}" for i in range(10_000))
    return db.plan(f"SELECT * FROM t WHERE {terms}"), [(2,), (3,)]


def in_list(db):
    values = ", ".join(map(str, range(3, 200_003, 2)))
    return db.plan(f"SELECT * FROM t WHERE n IN ({values})"), [(3,)]


def long_sum(db):
    return db.plan(f"SELECT {' + '.join(['n'] * 3000)} FROM t"), [(3000,), (6000,), (9000,)]


def joins(db):
    tables = ", ".join(f"t t{i}" for i in range(64))
    links = " AND ".join(f"t{i}.n = t{(i + 7) % 64}.n" for i in range(63))
    return db.plan(f"SELECT t63.n FROM {tables} WHERE {links}"), [(1,), (2,), (3,)]


def doubling_ctes(db):
    each = (f"c{i + 1} AS (SELECT a.n FROM c{i} a JOIN c{i} b ON a.n = b.n)" for i in range(30))
    return db.plan(f"WITH c0 AS (TABLE t), {', '.join(each)} TABLE c30"), [(1,), (2,), (3,)]


CASES = [
    wide,
    steps,
    chained_ctes,
    unions,
    nested_unions,
    ors,
    in_list,
    long_sum,
    joins,
    doubling_ctes,
]


@pytest.mark.parametrize("case", CASES)
def test_size(engine, case):
    db = connect(engine=engine)
    db.register("t", [{"n": 1}, {"n": 2}, {"n": 3}])
    plan, rows = case(db)
    assert len(str(plan)) < 10_000_000
    assert pickle.loads(pickle.dumps(plan)) is plan
    assert sorted(db.execute(plan)) == rows


def test_many_sub_queries_under_many_levels_are_each_printed_once():
    listed = ", ".join(f"(SELECT MAX(x) + {n} FROM t)" for n in range(300))
    sql = f"SELECT x FROM t WHERE x IN ({listed})"
    for _ in range(30):
        sql = f"SELECT x FROM t WHERE EXISTS ({sql})"
    db = connect()
    db.execute("CREATE TABLE t (x INTEGER)")
    assert str(db.plan(sql)).count("$SCALAR_QUERY") == 300
