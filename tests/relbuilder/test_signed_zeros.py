"""0.0 and -0.0 are one group, but ATAN2 and a cast to text tell them apart."""

from collections import Counter

import pytest

from planner.tables import ColumnStatistics
from relbuilder import Statistics, connect

POSITIVE = "ATAN2(d, -1) > 0"


@pytest.fixture
def db(engine):
    db = connect(engine=engine)
    db.register("t", {"d": [0.0, -0.0, 1.5] * 50})
    db.register("u", {"s": ["0.0", "-0.0"], "y": [1.0, 2.0]})
    db.set_statistics("t", Statistics(150, {0: ColumnStatistics(2)}))
    return db


@pytest.mark.parametrize("has_view", [False, True])
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("COUNT(*) FROM t GROUP BY CAST(d AS VARCHAR)", [50, 50, 50]),
        ("COUNT(DISTINCT CAST(d AS VARCHAR)) FROM t", [3]),
        ("COUNT(*) FROM t WHERE ATAN2(d * 2, -1) > 0", [100]),
        ("COUNT(*) FROM t JOIN u ON CAST(d AS VARCHAR) = s GROUP BY s", [50, 50]),
        ("COUNT(*) FROM t JOIN u ON ATAN2(d, -y) > 0 GROUP BY s", [100, 100]),
    ],
)
def test_no_rewrite_takes_one_zero_for_the_other(db, has_view, query, expected):
    if has_view:
        db.execute("CREATE MATERIALIZED VIEW v AS SELECT d, COUNT(*) FROM t GROUP BY d")
    assert Counter(x for (x,) in db.execute(f"SELECT {query}")) == Counter(expected)


def test_a_filter_stays_above_what_takes_the_zeros_for_equal(db):
    def values(query):
        return sorted(x for (x,) in db.execute(f"{query} {POSITIVE}"))

    assert values("SELECT COUNT(*) FROM t GROUP BY d HAVING") in ([50], [50, 100])
    counted = "SELECT d, COUNT(*) OVER (PARTITION BY d) AS n FROM t"
    assert values(f"SELECT DISTINCT n FROM ({counted}) WHERE") == [50, 100]
    others = "SELECT d FROM t EXCEPT SELECT d FROM t WHERE CAST(d AS VARCHAR) = '-0.0'"
    assert values(f"SELECT d FROM ({others}) WHERE") == [1.5]


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("(SELECT MAX(CAST(d AS VARCHAR) || y) FROM u) FROM t", ["0.02.0", "-0.02.0", "1.52.0"]),
        ("(SELECT COUNT(*) FROM u WHERE ATAN2(d, -1) > y) FROM t", [2, 0, 2]),
        ("d FROM t WHERE EXISTS (SELECT MAX(y) FROM u HAVING MAX(ATAN2(d, -y)) < 0)", [-0.0]),
        ("n FROM t, LATERAL (SELECT COUNT(*) AS n FROM u WHERE ATAN2(d, -1) > y)", [2, 0, 2]),
        (
            "s FROM t LEFT JOIN u ON y = 1 AND ATAN2(d, -1) > (SELECT MIN(y) FROM u)",
            ["0.0", None, "0.0"],
        ),
        ("y FROM t LEFT JOIN u ON d = -0e0 * y WHERE ATAN2(d, -1) < 0", [1.0, 2.0]),
        ("ROUND(d - 0.001e0, 2) FROM t", [-0.0, -0.0, 1.5]),
        ("ARRAY[d * 0e0, d * -0e0] FROM t WHERE d > 1", [[0.0, -0.0]]),
    ],
)
def test_each_row_keeps_its_own_zero(db, query, expected, optimize):
    found = [x for (x,) in db.execute(f"SELECT {query}", optimize=optimize)]
    assert sorted(map(repr, found)) == sorted(map(repr, expected * 50))


def test_arithmetic_on_a_key_is_answered_from_a_view(db):
    db.execute("CREATE MATERIALIZED VIEW v AS SELECT d, COUNT(*) FROM t GROUP BY d")
    query = "SELECT FLOOR(d / 2), COUNT(*) FROM t WHERE d BETWEEN 0 AND 1 GROUP BY 1"
    assert "[[v]]" in str(db.optimize(query)) and db.execute(query).fetchall() == [(0.0, 100)]
