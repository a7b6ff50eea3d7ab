"""The builder and SQL give one and the same plan for the same steps."""

import pickle
from datetime import date

import pytest

from relbuilder import RelBuilder, col, connect, lit

TABLES = """
CREATE TABLE u (id BIGINT, name VARCHAR);
CREATE TABLE emp (
  id INTEGER PRIMARY KEY, name VARCHAR(20) NOT NULL, dept SMALLINT, sal DECIMAL(7, 2) NOT NULL,
  hired DATE, score DOUBLE);
CREATE TABLE dept (dept SMALLINT PRIMARY KEY, title VARCHAR);
"""

PAIRS = {
    "SELECT * FROM u": lambda b: b.scan("u"),
    "SELECT * FROM u WHERE id = 10": lambda b: b.scan("u").filter(col("id") == 10),
    "select * from U where ID = 10": lambda b: b.scan("u").filter(
        b.equals(b.field(0), b.literal(10))
    ),
    "SELECT name, id FROM u": lambda b: b.scan("u").project("name", "id"),
    "SELECT id AS a, name AS b FROM u": lambda b: b.scan("u").project(
        col("id").as_("a"), col("name").as_("b")
    ),
    "SELECT name, sal * 12, 'x' AS tag FROM emp": lambda b: b.scan("emp").project(
        "name", col("sal") * 12, lit("x").as_("tag")
    ),
    "SELECT CAST(id AS VARCHAR) FROM u": lambda b: b.scan("u").project(col("id").cast("VARCHAR")),
    "SELECT * FROM emp WHERE sal > 1000.5 AND score < 0.1": lambda b: b.scan("emp").filter(
        col("sal") > 1000.5, col("score") < 0.1
    ),
    "SELECT * FROM emp WHERE hired < '2020-01-01' OR dept IS NULL": lambda b: b.scan("emp").filter(
        (col("hired") < date(2020, 1, 1)) | (col("dept") == None)  # noqa: E711
    ),
    "SELECT * FROM emp WHERE dept IN (3, 1) AND id BETWEEN 2 AND 9 "
    "AND name NOT LIKE 'A%'": lambda b: b.scan("emp").filter(
        col("dept").isin(1, 3), col("id").between(2, 9), ~col("name").like("A%")
    ),
    "SELECT * FROM u ORDER BY name DESC, id NULLS FIRST": lambda b: b.scan("u").sort(
        col("name").desc(), col("id").nulls_first()
    ),
    "SELECT * FROM u ORDER BY id LIMIT 5 OFFSET 2": lambda b: b.scan("u").sort("id").limit(2, 5),
    "SELECT name FROM u ORDER BY name": lambda b: b.scan("u").project("name").sort("name"),
    "SELECT name FROM u ORDER BY id LIMIT 3": lambda b: (
        b.scan("u").sort("id").project("name").limit(0, 3)
    ),
    "SELECT DISTINCT name FROM u": lambda b: b.scan("u").project("name").distinct(),
    "SELECT * FROM emp e JOIN dept d ON e.dept = d.dept": lambda b: (
        b.scan("emp").as_("e").scan("dept").as_("d").join("inner", col("e.dept") == col("d.dept"))
    ),
    "SELECT name, title FROM emp LEFT JOIN dept USING (dept)": lambda b: (
        b.scan("emp").scan("dept").join("left", "dept").project("name", "title")
    ),
    "SELECT a.name, b.name FROM u a CROSS JOIN u b": lambda b: (
        b.scan("u").as_("a").scan("u").as_("b").join("inner").project("a.name", "b.name")
    ),
    "SELECT name FROM u UNION SELECT title FROM dept": lambda b: (
        b.scan("u").project("name").scan("dept").project("title").union(False)
    ),
    "SELECT id FROM u INTERSECT ALL SELECT id FROM emp": lambda b: (
        b.scan("u").project("id").scan("emp").project("id").intersect(True)
    ),
    "SELECT * FROM u EXCEPT SELECT * FROM u": lambda b: b.scan("u").scan("u").minus(False),
    "SELECT COUNT(*) FROM u": lambda b: b.scan("u").aggregate(b.group_key(), b.count()),
    "SELECT dept, SUM(sal) AS total, COUNT(*) FROM emp GROUP BY dept": lambda b: b.scan(
        "emp"
    ).aggregate("dept", col("sal").sum().as_("total"), b.count()),
    "SELECT dept, MAX(sal * 2) AS most FROM emp GROUP BY dept HAVING MAX(sal * 2) > 9": lambda b: (
        b.scan("emp").aggregate("dept", (col("sal") * 2).max().as_("most")).filter(col("most") > 9)
    ),
    "SELECT dept, SUM(sal) + 1 AS more FROM emp GROUP BY dept": lambda b: b.scan("emp").aggregate(
        "dept", (col("sal").sum() + 1).as_("more")
    ),
    "SELECT id + 1 AS next, COUNT(*) AS n FROM u GROUP BY id + 1": lambda b: b.scan("u").aggregate(
        (col("id") + 1).as_("next"), b.count_star("n")
    ),
    "SELECT SUM(sal) OVER (PARTITION BY dept ORDER BY hired) AS s FROM emp": lambda b: b.scan(
        "emp"
    ).project(col("sal").sum().over().partition_by("dept").order_by("hired").as_("s")),
    "SELECT * FROM dept d WHERE EXISTS (SELECT 1 FROM emp WHERE dept = d.dept)": lambda b: (
        b.scan("dept")
        .as_("d")
        .filter(b.exists(lambda b: b.scan("emp").filter(col("dept") == col("d.dept"))))
    ),
    "SELECT * FROM u WHERE id IN (SELECT id FROM emp)": lambda b: b.scan("u").filter(
        b.in_(col("id"), lambda b: b.scan("emp").project("id"))
    ),
    "SELECT RAND() AS a, RAND() AS b FROM u": lambda b: b.scan("u").project(
        b.alias(b.call("RAND"), "a"), b.alias(b.call("RAND"), "b")
    ),
}


@pytest.fixture(scope="module")
def tables():
    db = connect()
    db.executescript(TABLES)
    return db


@pytest.mark.parametrize("sql", PAIRS)
def test_same_plan(tables, sql):
    built, planned = PAIRS[sql](RelBuilder(tables)).build(), tables.plan(sql)
    assert str(built) == str(planned)
    assert built == planned == pickle.loads(pickle.dumps(built))


def test_plan_text(tables, plan_snapshot):
    plan = tables.plan("""
        SELECT d.title, COUNT(*) AS n, MAX(e.sal) FROM emp e JOIN dept d ON e.dept = d.dept
        WHERE e.hired >= DATE '2020-01-01' AND e.name IN ('Ada', 'Bo')
          AND e.sal > (SELECT AVG(sal) FROM emp WHERE dept = e.dept)
        GROUP BY d.title ORDER BY n DESC LIMIT 3""")
    assert plan == plan_snapshot


def test_each_filter_ends_up_on_its_own_table(plan_snapshot):
    db = connect()
    db.executescript("""CREATE TABLE s1 (id1 INT, id2 INT, val1 INT);
        CREATE TABLE s2 (id1 INT, id2 INT, val2 INT)""")
    sql = """SELECT * FROM s1 JOIN s2 ON s1.id1 = s2.id1 AND s1.id2 = s2.id2
        WHERE s1.val1 > 5 AND s2.val2 = 3"""
    assert db.optimize(sql) == plan_snapshot
    assert db.execute("EXPLAIN PLAN FOR " + sql).fetchall() == [(str(db.optimize(sql)),)]


def test_a_plan_does_not_depend_on_what_was_built_before(tables):
    sql = "SELECT (SELECT MAX(id) FROM u WHERE id < e.id), RAND() FROM emp e"
    first = tables.plan(sql)
    assert tables.plan(sql) == first
    assert "$cor0" in str(first)
