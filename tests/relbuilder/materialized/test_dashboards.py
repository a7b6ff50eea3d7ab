"""Queries as reports are written, which a view answers though it does not store their terms."""

# ruff: noqa: E501

import pytest

import relbuilder

from .test_matching import cases, rows, star, uses

BY_DAY = "SELECT shop, day, SUM(qty), SUM(price) FROM sale GROUP BY 1, 2"
ANSWERED = f"""
{BY_DAY} | SELECT shop, SUM(day), AVG(day), SUM(1), SUM(day * 0.5), SUM(day * 1e0) FROM sale GROUP BY 1
{BY_DAY} | SELECT SUM(day), SUM(1), SUM(CASE WHEN day = 1 THEN 1 ELSE 0 END) FROM sale WHERE shop > 9
{BY_DAY} | SELECT day, SUM(day) FILTER (WHERE shop = 2), SUM(CAST(qty AS BIGINT)) FROM sale GROUP BY ROLLUP (day)
{BY_DAY} | SELECT shop, SUM(CASE WHEN day = 1 THEN qty ELSE 0 END), SUM(CASE WHEN day = 9 THEN price END) FROM sale GROUP BY 1
{BY_DAY} | SELECT day, SUM(CASE day WHEN 1 THEN qty WHEN 2 THEN price ELSE shop END) FROM sale GROUP BY 1
{BY_DAY} | SELECT SUM(CASE WHEN day > 1 THEN 12 / (day - 1) END) FROM sale
SELECT item, SUM(qty) FROM sale GROUP BY 1 | SELECT kind, SUM(cost), SUM(CASE WHEN cost > 2 THEN qty END) FROM sale LEFT JOIN item ON item = id GROUP BY 1
SELECT kind, day, SUM(qty) FROM sale LEFT JOIN item ON id = item GROUP BY 1, 2 | SELECT kind, SUM(qty) FROM item RIGHT JOIN sale ON item = id GROUP BY 1
SELECT kind, day, qty FROM item RIGHT JOIN sale ON id = item AND cost > 2 | SELECT kind, qty FROM sale LEFT JOIN item ON cost > 2 AND item = id WHERE day > 1
SELECT shop, day, SUM(qty) AS n FROM sale GROUP BY ROLLUP (shop, day) | SELECT day, SUM(qty) FROM sale GROUP BY ROLLUP (shop, day)
SELECT day, qty FROM sale WHERE day > 1 AND qty < 5 | SELECT qty FROM sale WHERE (day = 2 AND qty = 1) OR (day = 3 AND qty = 2)
{BY_DAY} | SELECT day, SUM(qty) FROM sale WHERE shop IN (SELECT land FROM shop) GROUP BY 1
{BY_DAY} | SELECT COUNT(*), SUM(qty) FROM sale WHERE NOT EXISTS (SELECT 1 FROM item WHERE id = day AND cost > 2)
{BY_DAY} | SELECT town, zone, SUM(qty) FROM sale JOIN shop s ON shop = s.id LEFT JOIN land l ON l.id = day WHERE day IN (SELECT id FROM item) AND EXISTS (SELECT 1 FROM land WHERE id > s.land) GROUP BY 1, 2
SELECT day, zone, SUM(qty) FROM sale LEFT JOIN land ON id = day GROUP BY 1, 2 | SELECT SUM(qty) FROM sale WHERE day IN (SELECT id FROM land)
"""
REFUSED = f"""
{BY_DAY} | SELECT SUM(CASE WHEN qty > 1 THEN price END) FROM sale
{BY_DAY} | SELECT SUM(CASE WHEN day = 1 THEN item END) FROM sale
{BY_DAY} | SELECT SUM(CAST(price AS INT)) FROM sale
{BY_DAY} | SELECT SUM(CAST(price AS DECIMAL(9, 1))) FROM sale
{BY_DAY} | SELECT SUM(COALESCE(qty, 1)) FROM sale
SELECT COUNT(*) FROM sale WHERE day > 9 | SELECT SUM(1) FROM sale WHERE day > 9
SELECT kind, SUM(qty) FROM sale LEFT JOIN item ON id = item GROUP BY 1 | SELECT kind, SUM(qty) FROM sale RIGHT JOIN item ON id = item GROUP BY 1
SELECT day, qty FROM sale WHERE day > 1 | SELECT qty FROM sale WHERE (day = 2 AND qty = 1) OR qty = 2
{BY_DAY} | SELECT SUM(qty) FROM sale WHERE item IN (SELECT id FROM item)
SELECT zone, SUM(qty) FROM sale LEFT JOIN land ON id = day GROUP BY 1 | SELECT SUM(qty) FROM sale WHERE day IN (SELECT id FROM land)
"""


def check(db, view, query, is_answered):
    expected = rows(db, query)
    db.execute(f"CREATE MATERIALIZED VIEW v AS {view}")
    assert (rows(db, query), uses(db, query)) == (expected, is_answered)


@pytest.mark.parametrize(("view", "query"), cases(ANSWERED))
def test_a_view_answers(engine, view, query):
    check(star(engine), view, query, True)


@pytest.mark.parametrize(("view", "query"), cases(REFUSED))
def test_a_view_that_only_seems_to_answer(view, query):
    check(star(), view, query, False)


@pytest.mark.parametrize("key", ["CAST(t AS DATE)", "FLOOR(t TO DAY)"])
@pytest.mark.parametrize(
    ("query", "is_answered"),
    [
        ("CAST(t AS DATE), COUNT(*) FROM e GROUP BY 1", True),
        ("FLOOR(t TO DAY), FLOOR(t TO MONTH), YEAR(t), COUNT(*) FROM e GROUP BY 1, 2, 3", True),
        ("COUNT(*) FROM e WHERE t >= TIMESTAMP '2024-01-02 00:00:00'", True),
        ("COUNT(*) FROM e WHERE t > TIMESTAMP '2024-01-02 00:00:00'", False),
        ("HOUR(t), COUNT(*) FROM e GROUP BY 1", False),
    ],
)
def test_a_day_is_the_same_as_a_date_or_as_its_start(engine, key, query, is_answered):
    db = relbuilder.connect(engine=engine)
    db.execute("""CREATE TABLE e AS
        SELECT TIMESTAMPADD(HOUR, NULLIF(n, 7), TIMESTAMP '2023-12-30 00:00:00') AS t
        FROM generate_series(0, 99) AS s (n)""")
    check(db, f"SELECT {key}, COUNT(*) FROM e GROUP BY 1", f"SELECT {query}", is_answered)


@pytest.mark.parametrize("text", ["k,v\n1,2.0\n", "v,more,k\n2,x,1\n"])
def test_a_view_is_read_by_name_after_its_file_changes_its_columns(tmp_path, text):
    db, path = relbuilder.connect(), tmp_path / "t.csv"
    path.write_text("k,v\n1,1\n")
    db.register("t", path)
    db.execute("CREATE MATERIALIZED VIEW v AS SELECT k, SUM(v) AS total FROM t GROUP BY k")
    db.execute("CREATE MATERIALIZED VIEW w AS SELECT MAX(total) FROM v")
    path.write_text(text)
    assert db.execute("SELECT * FROM w, v").fetchall() == [(2, 1, 2)]


def test_a_view_whose_name_a_table_has_taken_can_be_dropped():
    db = star()
    db.execute(f"CREATE MATERIALIZED VIEW v AS {BY_DAY}")
    db.register("v", [{"n": 1}])
    db.execute("DROP MATERIALIZED VIEW v")
    assert not db.materializations and db.execute("SELECT * FROM v").fetchall() == [(1,)]
