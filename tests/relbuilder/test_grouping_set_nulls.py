"""A key that a grouping set lacks is NULL, whatever its column's type promises."""

import duckdb
import pytest

from relbuilder import ProgrammingError, RelBuilder, col, connect

SCRIPT = "CREATE TABLE k (a INT NOT NULL, b INT NOT NULL); INSERT INTO k VALUES (1, 5), (2, 5)"


@pytest.mark.parametrize("engine", ["python", "duckdb"])
@pytest.mark.parametrize("dialect", ["default", "duckdb"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT a BETWEEN 3 AND 1 FROM k GROUP BY ROLLUP (a)",
        "SELECT a, b FROM k GROUP BY b, ROLLUP (a) HAVING a NOT BETWEEN 3 AND 1",
        "SELECT (SELECT COALESCE(k.a, 7)), (SELECT k.a IS NULL) FROM k GROUP BY CUBE (a, b)",
        "SELECT EXISTS (SELECT 1 FROM k j WHERE k.a IS NULL) FROM k GROUP BY GROUPING SETS (a, ())",
        "SELECT a + 1 AS n, SUM((SELECT k.b + 1)) FROM k WHERE a > 1 GROUP BY ROLLUP (a + 1)",
    ],
)
def test_later_clauses_see_the_null(query, dialect, engine):
    with connect(engine=engine, dialect=dialect) as db, duckdb.connect() as plain:
        db.executescript(SCRIPT)
        expected = plain.execute(SCRIPT).execute(query).fetchall()
        assert sorted(db.execute(query).fetchall(), key=str) == sorted(expected, key=str)


def test_so_does_the_builder():
    with connect() as db:
        db.executescript(SCRIPT)
        b = RelBuilder(db).scan("k")
        plan = b.aggregate_rex(b.group_key(["a"], [["a"], []]), col("a").between(3, 1))
        assert sorted(db.execute(plan.build()), key=str) == [(False,), (False,), (None,)]


def test_the_builder_says_where_a_correlated_sub_query_belongs():
    with connect() as db:
        db.executescript(SCRIPT)
        b = RelBuilder(db).scan("k").as_("o")
        twin = b.exists(lambda b: b.scan("k").filter(col("a") == col("o.a")).build())
        with pytest.raises(ProgrammingError, match="put the sub-query in a project"):
            b.aggregate_rex("a", twin)
