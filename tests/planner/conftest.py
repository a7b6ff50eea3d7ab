"""A few small tables with NULLs, duplicates and keys, here and in DuckDB, which judges the rows."""

from collections import Counter

import duckdb
import pytest

from planner.metadata.query import MetadataQuery
from planner.tables import ColumnStatistics, Statistics
from relbuilder import connect

SCHEMA = """
CREATE TABLE dept (id INTEGER PRIMARY KEY, name VARCHAR NOT NULL, budget INTEGER);
CREATE TABLE emp (id INTEGER PRIMARY KEY, dept INTEGER, boss INTEGER, sal INTEGER);
CREATE TABLE sale (emp INTEGER, qty INTEGER NOT NULL, price INTEGER);
INSERT INTO dept VALUES (1, 'ops', 90), (2, 'art', NULL), (3, 'law', 0);
INSERT INTO emp VALUES
  (1, 1, NULL, 50), (2, 1, 1, 20), (3, 1, 1, 20), (4, 2, 1, NULL), (5, NULL, 4, 10), (6, 2, 4, 35);
INSERT INTO sale VALUES
  (1, 2, 10), (1, 2, 10), (2, 1, NULL), (4, 5, 35), (NULL, 3, 20), (9, 0, 5);
"""


@pytest.fixture(scope="session")
def company():
    with connect(engine="python") as db:
        db.executescript(SCHEMA)
        yield db


@pytest.fixture(scope="session")
def check_rows(company):
    """Asserts that each of some plans gives the rows that DuckDB gives for a query."""
    with duckdb.connect() as judge:
        judge.execute(SCHEMA)

        def check(sql, *plans):
            expected = Counter(map(repr, judge.execute(sql).fetchall()))
            for plan in plans:
                rows = company.execute(plan, optimize=False).fetchall()
                assert Counter(map(repr, rows)) == expected

        yield check


def spanning(rows, *highs):
    """What a Parquet file tells: its rows, and the range of each column."""
    columns = (ColumnStatistics(null_fraction=0, low=1, high=high) for high in highs)
    return Statistics(rows, dict(enumerate(columns)))


STATISTICS = {
    "dept": spanning(100, 100),
    "emp": spanning(10_000, 10_000, 100, 10_000, 1000),
    "sale": spanning(1_000_000, 10_000, 10, 500),
}


@pytest.fixture
def mq():
    """Estimates for the same tables, as if they were large."""
    return MetadataQuery(lambda table: STATISTICS[table.name[-1]])
