"""The SQL that is written for plans. That it gives the right rows is tested with the engine."""

from __future__ import annotations

import pytest

from planner.nodes import Project, TableScan, fields_of
from planner.pipeline import prepare
from relbuilder import connect
from relbuilder.sql_writer import DUCKDB, Outside, Sql, can_write, write_sql
from rex import call, literal, types
from rex.functions.parameters import INT
from rex.functions.table import Operator

TABLES = """
    CREATE TABLE emp (id INTEGER NOT NULL, dept INTEGER, pay DECIMAL(7, 2), code CHAR(3));
    CREATE TABLE dept (id INTEGER NOT NULL, name VARCHAR, tags VARCHAR ARRAY);
"""
QUERIES = {
    "every clause in one SELECT": """
        SELECT name, SUM(pay * 2) AS total FROM emp JOIN dept ON dept = dept.id
        WHERE pay BETWEEN 1 AND 9 AND dept IN (1, 2, 5)
        GROUP BY name HAVING COUNT(*) > 1 ORDER BY total DESC LIMIT 3""",
    "names that differ only in case": 'SELECT id AS "a", dept AS "A", pay AS "a b" FROM emp',
    "a guard becomes a CASE": "SELECT id FROM emp WHERE dept <> 0 AND id / dept > 1",
    "what may fail stays above a join": "SELECT 10 / dept FROM emp JOIN dept ON dept = dept.id",
    "order passes through a sub-query": "SELECT 10 / dept FROM emp ORDER BY pay LIMIT 2",
    "a padded constant is computed first": """
        SELECT one FROM emp LEFT JOIN (SELECT id, 1 AS one FROM dept) d ON dept = d.id""",
    "a shared operator is computed once": """
        WITH t AS (SELECT dept, MAX(pay) AS top FROM emp GROUP BY dept)
        SELECT t.dept FROM t JOIN t AS u ON t.top < u.top""",
    "casts cut and trim": "SELECT CAST(pay AS INTEGER), CAST(code AS VARCHAR(2)) FROM emp",
    "a window": "SELECT SUM(pay) OVER (PARTITION BY dept ORDER BY id ROWS 1 PRECEDING) FROM emp",
    "a lateral unnest": "SELECT id, tag FROM dept, UNNEST(tags) AS t (tag)",
    "recursion": """
        WITH RECURSIVE r (n) AS (VALUES (1) UNION SELECT dept FROM r JOIN emp ON id = n)
        SELECT * FROM r""",
}


class Named(Outside):
    def relation(self, rel):
        is_stored = isinstance(rel, TableScan) and not rel.table.is_transient
        return rel.table.name[-1] if is_stored else None

    def parameter(self, expr):
        return Sql("?")

    def row_count(self, expr):
        return Sql(str(expr.value))


@pytest.fixture(scope="module")
def catalog():
    with connect() as db:
        db.executescript(TABLES)
        yield db


@pytest.mark.parametrize("name", QUERIES)
def test_sql(catalog, name, snapshot):
    plan = prepare(catalog.plan(QUERIES[name]))
    assert write_sql(plan, DUCKDB, Named()) == snapshot


def test_what_would_change_its_meaning_is_declined(catalog):
    scan = catalog.plan("SELECT * FROM emp")
    number = fields_of(scan)[0]
    bag = call("MULTISET", number, literal(1))
    verdicts = {
        call("ABS", number): True,
        call(Operator("ABS", (INT,), abs, returns=types.INTEGER), number): False,
        call("MOD", number, literal(0.5)): True,
        call("MOD", call("RAND"), literal(0.5)): False,
        bag: True,
        call("=", bag, bag): False,
    }
    assert {x: can_write(Project(scan, (x,), ("x",)), DUCKDB) for x in verdicts} == verdicts
