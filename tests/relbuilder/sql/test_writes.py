"""Writes, constraints, views, schemas and transactions."""

import sys
from datetime import date
from decimal import Decimal

import duckdb
import pandas
import pytest

from relbuilder import DataError, IntegrityError, NotSupportedError, ProgrammingError, connect

START = [(1, "a", Decimal("1.00")), (2, "b", None)]


@pytest.fixture
def db(engine):
    connection = connect(engine=engine)
    connection.executescript("""
        CREATE TABLE t (id INT PRIMARY KEY, tag VARCHAR(3) NOT NULL DEFAULT 'new',
                        amount DECIMAL(5, 2) UNIQUE CHECK (amount > 0));
        INSERT INTO t VALUES (1, 'a', 1), (2, 'b', NULL);
        COMMIT""")
    return connection


def table(db, name="t"):
    return db.execute(f"SELECT * FROM {name} ORDER BY 1").fetchall()


@pytest.mark.parametrize(
    ("sql", "count", "rows"),
    [
        ("INSERT INTO t (id) VALUES (3)", 1, [*START, (3, "new", None)]),
        ("INSERT INTO t VALUES ('3', DEFAULT, 2.005)", 1, [*START, (3, "new", Decimal("2.01"))]),
        (
            "INSERT INTO t (tag, id) SELECT 'c ', id + 2 FROM t",
            2,
            [*START, (3, "c ", None), (4, "c ", None)],
        ),
        ("UPDATE t SET id = 3 - id, amount = NULL", 2, [(1, "b", None), (2, "a", None)]),
        (
            "UPDATE t SET tag = (SELECT MAX(tag) FROM t o WHERE o.id >= t.id)",
            2,
            [(1, "b", 1), START[1]],
        ),
        (
            "UPDATE t SET tag = s.tag FROM (VALUES (2, 'z')) s(id, tag) WHERE s.id = t.id",
            1,
            [START[0], (2, "z", None)],
        ),
        ("DELETE FROM t WHERE amount IS NULL", 1, START[:1]),
        ("DELETE FROM t USING (VALUES 1, 1) s(id) WHERE s.id = t.id", 1, START[1:]),
        ("TRUNCATE TABLE t", 2, []),
        (
            """MERGE INTO t USING (VALUES (1, 0), (2, 4), (7, 2)) s(id, n) ON t.id = s.id
            WHEN MATCHED AND n = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET amount = 8 / n
            WHEN NOT MATCHED THEN INSERT (id, amount) VALUES (id, 8 / n)""",
            3,
            [(2, "b", 2), (7, "new", 4)],
        ),
        (
            "MERGE INTO t USING (VALUES 2) s(id) ON t.id = s.id"
            " WHEN NOT MATCHED BY SOURCE THEN DELETE",
            1,
            START[1:],
        ),
    ],
)
def test_a_write_and_its_rollback(db, sql, count, rows):
    assert str(db.plan(sql)).startswith("LogicalTableModify(table=[[t]]")
    assert db.execute(sql).rowcount == count
    assert table(db) == rows
    db.rollback()
    assert table(db) == START


@pytest.mark.parametrize(
    ("sql", "error"),
    [
        ("INSERT INTO t (id) VALUES (3), (1)", IntegrityError),
        ("INSERT INTO t (id) VALUES (3), (3)", IntegrityError),
        ("INSERT INTO t (id) VALUES (3), (NULL)", IntegrityError),
        ("INSERT INTO t (id, amount) VALUES (3, 1)", IntegrityError),
        ("INSERT INTO t (id, amount) VALUES (3, -1)", IntegrityError),
        ("INSERT INTO t (id, tag) VALUES (3, 'ok'), (4, 'long')", DataError),
        ("INSERT INTO t (id, amount) VALUES (3, 1000)", DataError),
        ("INSERT INTO t (id) SELECT 9 / (2 - id) FROM t", DataError),
        ("UPDATE t SET id = 2", IntegrityError),
        ("UPDATE t SET tag = NULLIF(tag, 'b')", IntegrityError),
        (
            "MERGE INTO t USING (VALUES 1, 1) s(id) ON t.id = s.id WHEN MATCHED THEN DELETE",
            DataError,
        ),
    ],
)
def test_a_statement_that_fails_changes_nothing(db, sql, error):
    with pytest.raises(error):
        db.execute(sql)
    assert table(db) == START
    assert db.execute("INSERT INTO t (id) VALUES (3)").rowcount == 1


def test_executemany_is_all_or_nothing(db):
    db.execute("DELETE FROM t WHERE id = 2")
    with pytest.raises(IntegrityError):
        db.executemany("INSERT INTO t (id) VALUES (?)", [(5,), (6,), (1,)])
    assert table(db) == START[:1]
    assert (
        db.executemany("INSERT INTO t (id, tag) VALUES (?, ?)", [(5, "x"), (6, "y")]).rowcount == 2
    )
    db.rollback()
    assert table(db) == START


def test_equal_rows_are_each_written(db):
    db.executescript("CREATE TABLE bag AS VALUES (1, ARRAY[1]), (1, ARRAY[1]), (2, NULL)")
    assert db.execute('UPDATE bag SET "EXPR$0" = 3 WHERE "EXPR$0" = 1').rowcount == 2
    assert table(db, "bag") == [(2, None), (3, [1]), (3, [1])]


def test_rollback_undoes_create_and_drop_but_not_register(db):
    db.executescript("CREATE SCHEMA s; CREATE TABLE s.copy AS SELECT * FROM t; DROP TABLE t")
    db.register("kept", [{"n": 1}])
    db.rollback()
    assert (table(db), table(db, "kept")) == (START, [(1,)])
    with pytest.raises(ProgrammingError, match='no schema "s"'):
        table(db, "s.copy")


def test_a_query_sees_the_rows_of_the_moment_it_started(db):
    cursor = db.execute("SELECT id FROM t")
    db.executescript("INSERT INTO t (id) VALUES (3); DELETE FROM t WHERE id = 1")
    assert sorted(cursor) == [(1,), (2,)]


def test_a_view_follows_what_it_is_made_of(db):
    db.executescript("""CREATE SCHEMA s; USE s; CREATE VIEW a (n) AS SELECT id FROM t;
        CREATE VIEW b AS SELECT SUM(n) FROM a""")
    assert table(db, "s.b") == [(3,)]
    db.execute("CREATE OR REPLACE VIEW a AS SELECT 10 AS n")
    assert table(db, "b") == [(10,)]
    db.execute("CREATE OR REPLACE VIEW a (n) AS SELECT * FROM b")
    with pytest.raises(ProgrammingError, match="in terms of itself"):
        table(db, "b")
    with pytest.raises(ProgrammingError, match="CASCADE"):
        db.execute("DROP SCHEMA s")


def test_a_unique_index_is_a_key_until_it_is_dropped(db):
    db.execute("CREATE UNIQUE INDEX by_tag ON t (tag)")
    relies_on_it = db.plan("SELECT DISTINCT tag FROM t")
    with pytest.raises(IntegrityError):
        db.execute("INSERT INTO t (id, tag) VALUES (3, 'a')")
    db.executescript("DROP INDEX by_tag; INSERT INTO t (id, tag) VALUES (3, 'a')")
    assert len(db.execute("SELECT DISTINCT tag FROM t").fetchall()) == 2
    with pytest.raises(ProgrammingError, match="has changed since this plan was made"):
        db.execute(relies_on_it)
    with pytest.raises(IntegrityError):
        db.execute("CREATE UNIQUE INDEX by_tag ON t (tag)")


def test_a_file_is_read_only(db, tmp_path):
    (tmp_path / "f.csv").write_text("n\n1\n")
    db.register("f", tmp_path / "f.csv")
    with pytest.raises(NotSupportedError, match="read-only"):
        db.execute("DELETE FROM f")


def _keyed(count):
    db = connect()
    db.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, code VARCHAR UNIQUE, x DOUBLE)")
    db.executemany("INSERT INTO t VALUES (?, ?, 0)", [(n, f"c{n}") for n in range(count)])
    db.commit()
    return db


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM t WHERE id = ?",
        "UPDATE t SET x = 1 WHERE id = ?",
        "DELETE FROM t WHERE id = ?",
        "UPDATE t SET x = 1 WHERE id IN (?, -1, -2)",
        "SELECT b.code FROM t a LEFT JOIN t b ON b.id = a.id - 1 WHERE a.id = ?",
        "SELECT code FROM u JOIN t ON t.id = u.id - 1 WHERE u.id = ?",
        "DELETE FROM t WHERE id IN (SELECT * FROM UNNEST(ARRAY[?]))",
        "MERGE INTO t USING (VALUES (?)) s(n) ON id = n WHEN MATCHED THEN UPDATE SET x = 1"
        " WHEN NOT MATCHED THEN INSERT (id) VALUES (n)",
    ],
)
def test_a_row_is_reached_by_its_key_without_python_work_for_the_others(sql):
    db, lines = _keyed(2000), []
    db.executescript("CREATE TABLE u (id INTEGER PRIMARY KEY); INSERT INTO u SELECT id FROM t")
    db.execute(sql, [1998])

    def trace(frame, event, _):
        lines.append(event)
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        cursor = db.execute(sql, [1999])
        count = len(cursor.fetchall()) if cursor.description else cursor.rowcount
    finally:
        sys.settrace(before)
    assert count == 1
    assert len(lines) < 2000


def test_keys_follow_updates_deletes_and_rollbacks():
    db = _keyed(3)
    find = "SELECT code FROM t WHERE id = ?"
    early = db.execute(find, [0])
    db.execute("UPDATE t SET id = id + 1")
    db.execute("DELETE FROM t WHERE id = 2")
    db.execute("INSERT INTO t VALUES (0, 'c1', 0)")
    with pytest.raises(IntegrityError):
        db.execute("UPDATE t SET code = 'c2' WHERE id = 1")
    assert early.fetchall() == [("c0",)]
    found = [db.execute(find, [n]).fetchall() for n in (0, 1.0, 2, 3, None)]
    assert found == [[("c1",)], [("c0",)], [], [("c2",)], []]
    db.rollback()
    assert [db.execute(find, [n]).fetchall() for n in (2, 3)] == [[("c2",)], []]


@pytest.mark.parametrize(
    ("condition", "parameters"),
    [
        ("a IN (?, ?, 700) AND b IN ('x', ?)", [3, None, "y"]),
        ("a IN (1, 2, 300) AND b = 'y' AND n > 2", []),
        ("a = ANY(?) AND b = ?", [[5.0, 599, None, 5], "x"]),
        ("(b, a) IN (VALUES ('x', ?), ('y', 2), (NULL, 3))", [400]),
        ("(a, b) IN (SELECT n / 2, b FROM k WHERE a IN (9, 590) AND b = 'x')", []),
        ("(a, b) IN ((?, 'x'), (7, ?))", [300, "y"]),
        ("(a + 1, b) IN (VALUES (?, 'x'))", [8]),
        ("NOT a = ANY(?)", [[*range(3, 600)]]),
        ("(a = ANY(?)) IS NULL AND a < 4", [[1, None]]),
        ("a = ANY(?)", [[]]),
    ],
)
def test_a_key_finds_the_rows_that_a_scan_finds(condition, parameters):
    def found(key):
        db = connect(engine="python")
        db.execute(f"CREATE TABLE k (a INT NOT NULL, b VARCHAR NOT NULL, n INT {key})")
        db.executemany("INSERT INTO k VALUES (?, ?, ?)", rows)
        return sorted(db.execute(f"SELECT * FROM k WHERE {condition}", parameters))

    rows = [(a, b, a) for a in range(600) for b in "xy"]
    duck = duckdb.connect()
    duck.execute("CREATE TABLE k AS FROM range(600) r(a), (VALUES ('x'), ('y')) v(b), (SELECT a n)")
    text = f"SELECT * FROM k WHERE {condition.replace('n / 2', 'n // 2')} ORDER BY ALL"
    assert found(", PRIMARY KEY (a, b)") == found("") == duck.execute(text, parameters).fetchall()


def test_the_nulls_of_pandas_are_null_and_half_a_character_is_refused():
    db = connect()
    assert db.execute("SELECT ?, ?", [pandas.NaT, pandas.NA]).fetchall() == [(None, None)]
    with pytest.raises(DataError, match="half of a character"):
        db.execute("SELECT ?", ["cut \ud83d"])


MIXED = [
    (1, Decimal("1.005"), "a", None),
    (2.0, None, 7, "2024-02-29"),
    ("3", 4, None, date(2024, 1, 1)),
    (None, Decimal("12.5"), Decimal("1.50"), None),
]
STORED = [
    (1, Decimal("1.01"), "a  ", None),
    (2, None, "7  ", date(2024, 2, 29)),
    (3, Decimal("4.00"), None, date(2024, 1, 1)),
]


@pytest.mark.parametrize("engine", ["auto", "duckdb"])
@pytest.mark.parametrize("way", ["executemany", "execute", "update", "computed"])
def test_parameters_of_mixed_types_are_stored_as_constants_would_be(way, engine):
    def write(rows):
        if way == "executemany":
            db.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
        elif way == "computed":
            db.executemany("INSERT INTO t VALUES ((?), (?), (?), (?))", rows)
        for row in rows if way == "execute" else ():
            db.execute("INSERT INTO t VALUES (?, ?, ?, ?)", row)
        for row in rows if way == "update" else ():
            db.execute("INSERT INTO t (n) VALUES (0)")
            db.execute("UPDATE t SET n = ?, price = ?, code = ?, due = ? WHERE n = ?", [*row, 0])

    with connect(engine=engine) as db:
        db.execute("CREATE TABLE t (n INT, price DECIMAL(4, 2), code CHAR(3), due DATE)")
        write(MIXED[:3])
        assert repr(db.execute("SELECT * FROM t ORDER BY n").fetchall()) == repr(STORED)
        for row, problem in [
            (MIXED[3], "too long"),
            ((2**31, None, None, None), "out of range"),
            ((4, Decimal("99.995"), None, None), "out of range"),
            ((4, None, None, "soon"), "soon"),
        ]:
            with pytest.raises(DataError, match=problem):
                write([MIXED[0], row])
        with pytest.raises(ProgrammingError, match="DATE"):
            write([MIXED[0], (date(2024, 1, 1), None, None, None)])
        with pytest.raises(ProgrammingError, match="parameter"):
            write([MIXED[0], (1, 2)])


@pytest.mark.parametrize(
    ("sql", "given"),
    [
        ("INSERT INTO found VALUES (2, 1.25)", []),
        ("INSERT INTO found VALUES (?, 1)", [2.5]),
        ("INSERT INTO found SELECT n, price * 1.1 FROM found", []),
        ("UPDATE found SET price = ?", [Decimal("1.25")]),
        ("MERGE INTO found USING t ON n = id WHEN MATCHED THEN UPDATE SET n = 0.5", []),
    ],
)
def test_a_type_that_nobody_declared_rounds_nothing(db, sql, given):
    db.register("found", [{"n": 1, "price": Decimal("4.5")}])
    with pytest.raises(DataError, match="a column found to be"):
        db.execute(sql, given)
    db.execute("INSERT INTO found VALUES (?, 1.20), (3.0, ?)", [2.0, 0.1])
    assert table(db, "found") == [(1, Decimal("4.5")), (2, Decimal("1.2")), (3, Decimal("0.1"))]
