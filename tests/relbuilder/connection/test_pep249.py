"""The connection and the cursor."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pytest

import relbuilder
from relbuilder import DataError, InterfaceError, ProgrammingError, connect


def test_fetching(db):
    cursor = db.cursor().execute(
        "SELECT book_id, title, price FROM book WHERE book_id < 6 ORDER BY 1"
    )
    assert [column[0] for column in cursor.description] == ["book_id", "title", "price"]
    assert [column[1] for column in cursor.description] == [
        relbuilder.NUMBER,
        relbuilder.STRING,
        relbuilder.NUMBER,
    ]
    assert cursor.description[2][4:] == (6, 2, True)
    assert cursor.fetchone() == (1, "The Salt Ledger", Decimal("12.50"))
    assert [row[0] for row in cursor.fetchmany(2)] == [2, 3]
    assert next(cursor)[0] == 4
    assert cursor.to_arrow()["book_id"].to_pylist() == [5]
    assert (cursor.fetchall(), cursor.fetchone(), cursor.rowcount) == ([], None, -1)


def test_data_frames(db):
    sql = """SELECT 9007199254740992 + author_id AS big, name FROM author WHERE author_id = 1
        UNION ALL SELECT NULL, NULL ORDER BY 1"""
    assert db.execute(sql).to_pandas()["big"][0] == 9007199254740993
    assert db.execute(sql).to_polars().rows() == [(9007199254740993, "Imke Varrel"), (None, None)]
    assert db.execute(sql + " LIMIT 0").to_arrow().column_names == ["big", "name"]


def test_misuse(db):
    cursor = db.execute("DELETE FROM loan")
    assert cursor.description is None
    with pytest.raises(ProgrammingError, match="no rows to fetch"):
        cursor.fetchall()
    cursor.close()
    with pytest.raises(InterfaceError):
        cursor.execute("SELECT 1")
    db.close()
    with pytest.raises(InterfaceError):
        db.execute("SELECT 1")


@pytest.mark.parametrize(
    ("where", "values", "ids"),
    [
        ("reader_id > ?", [5.5], [6, 7]),
        ("reader_id = ?", [2**40], []),
        ("reader_id = ?", [None], []),
        ("name = ? AND reader_id > ?", ["Ben", 2], [5]),
        ("name = ?", ["x' OR '1' = '1"], []),
        ("joined >= ?", [date(2024, 1, 1)], [7]),
        ("joined >= ?", ["2024-01-01"], [7]),
        ("reader_id IN (?, ?)", [3, Decimal("4.0")], [3, 4]),
        ("reader_id = ANY(?)", [[3, 4, None]], [3, 4]),
        ("name = ANY(?)", [[]], []),
        ("TRIM(LEADING ? FROM ?) = name", ["x", "xGus"], [7]),
    ],
)
def test_parameters(db, where, values, ids):
    sql = f"SELECT reader_id FROM reader WHERE {where} ORDER BY 1 LIMIT ?"
    assert [row[0] for row in db.execute(sql, [*values, 9])] == ids


def test_parameters_of_a_ready_made_plan(db):
    plan = db.plan("SELECT name FROM reader WHERE reader_id = ?")
    assert db.execute(plan, [7]).fetchall() == [("Gus",)]
    with pytest.raises(DataError, match="does not fit"):
        db.execute(plan, [6.5])
    with pytest.raises(ProgrammingError, match="1 parameter"):
        db.execute(plan)
    with pytest.raises(ProgrammingError, match="list or tuple"):
        db.execute("SELECT ?", "a")


def test_a_list_for_a_ready_made_plan(db):
    plan = db.plan("SELECT name FROM reader WHERE reader_id = ANY(CAST(? AS INTEGER ARRAY))")
    assert db.execute(plan, [[7, None]]).fetchall() == [("Gus",)]
    with pytest.raises(DataError, match="does not fit"):
        db.execute(plan, [[6.5]])


def test_a_cached_statement_follows_its_tables(engine, tmp_path):
    db, path = connect(engine=engine), tmp_path / "t.csv"
    db.register("t", [{"a": 1}])
    assert db.execute("SELECT * FROM t").fetchall() == [(1,)]
    path.write_text("a,b\nx,2\n")
    db.register("t", path)
    assert db.execute("SELECT * FROM t").fetchall() == [("x", 2)]
    path.write_text("a,b,c\n1,2,3\n")
    assert db.execute("SELECT * FROM t").fetchall() == [(1, 2, 3)]


def test_a_plan_runs_on_any_connection_whose_tables_fit(db):
    other = connect()
    other.register("t", [{"n": 1}])
    plan = other.plan("SELECT n + 1 FROM t")
    with pytest.raises(ProgrammingError, match='no table "t"'):
        db.execute(plan)
    db.register("t", [{"n": 41}])
    assert db.execute(plan).fetchall() == [(42,)]


def test_threads_share_a_connection(db):
    db.execute("CREATE TABLE seen (n INT PRIMARY KEY)")

    def work(n):
        db.execute("INSERT INTO seen VALUES (?)", [n])
        return db.execute(f"SELECT COUNT(*) FROM seen, book WHERE n = {n}").fetchall()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(40))) == [[(10,)]] * 40
