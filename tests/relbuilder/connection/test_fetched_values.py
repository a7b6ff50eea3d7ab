"""A value that was fetched finds its row again, as a parameter or as a constant."""

import pytest

from relbuilder import RelBuilder, col, connect

VALUES = {
    "CHAR(4)": ("'a'", "'a b'"),
    "VARCHAR(4)": ("'a '", "'a'"),
    "BINARY(3)": ("X'01'", "X'0102'"),
    "REAL": ("0.1", "0.3"),
    "DOUBLE": ("0.1", "CAST('NaN' AS DOUBLE)"),
    "DECIMAL(38, 20)": ("0.1", "0.10000000000000000001"),
    "BIGINT": ("9007199254740993", "9007199254740992"),
    "TIME(3)": ("TIME '10:00:00.120'", "TIME '10:00:00'"),
    "TIMESTAMP(0)": ("TIMESTAMP '2024-02-29 10:00:01'", "TIMESTAMP '2024-02-29 00:00:00'"),
    "TIMESTAMPTZ": ("TIMESTAMPTZ '2024-02-29 10:00+02'", "TIMESTAMPTZ '2024-02-29 10:00+00'"),
    "INTERVAL YEAR TO MONTH": ("INTERVAL '1-2' YEAR TO MONTH", "INTERVAL '1' MONTH"),
    "INTERVAL DAY TO SECOND": ("INTERVAL '1' DAY", "INTERVAL '1.5' SECOND"),
}


def filled(engine, type, dialect="default"):
    db = connect(engine=engine, dialect=dialect)
    first, second = VALUES[type]
    db.execute(f"CREATE TABLE T (N INTEGER, C {type} PRIMARY KEY)")
    db.execute(f"INSERT INTO t VALUES (1, CAST({first} AS {type})), (2, CAST({second} AS {type}))")
    return db


@pytest.mark.parametrize("dialect", ["default", "calcite"])
@pytest.mark.parametrize("type", VALUES)
def test_each_type(engine, type, dialect):
    db, sql = filled(engine, type, dialect), "SELECT n FROM t WHERE c = ?"
    for n, value in db.execute("SELECT n, c FROM t").fetchall():
        built = RelBuilder(db).scan("T").filter(col("C") == value).project("N").build()
        assert db.execute(sql, [value]).fetchall() == [(n,)]
        assert db.execute(db.plan(sql), [value]).fetchall() == [(n,)]
        assert db.execute(built).fetchall() == [(n,)]
        assert db.execute("DELETE FROM t WHERE c = ?", [value]).rowcount == 1


@pytest.mark.parametrize(
    "condition",
    [
        "c IN (?, 'z')",
        "c <= ?",
        "(c, n) = (?, 1)",
        "c IS NOT DISTINCT FROM ?",
        "? IN (SELECT c FROM t) AND n = 1",
        "EXISTS (SELECT 1 FROM t u WHERE u.n = t.n AND ? = u.c)",
    ],
)
def test_padding_is_ignored_in_any_comparison(engine, condition):
    db = filled(engine, "CHAR(4)")
    assert db.execute(f"SELECT n FROM t WHERE {condition}", ["a   "]).fetchall() == [(1,)]


def test_padding_is_ignored_in_a_list(engine):
    rows = filled(engine, "CHAR(4)").execute("SELECT n FROM t WHERE c = ANY(?)", [["a ", None]])
    assert rows.fetchall() == [(1,)]


def test_other_blanks_are_kept(engine):
    sql = "SELECT ?, c = ?, c = ?, ? = 'a' FROM t WHERE n = 1"
    rows = filled(engine, "CHAR(4)").execute(sql, ["a ", "a ", "a    ", "a "])
    assert rows.fetchall() == [("a ", True, False, False)]


@pytest.mark.parametrize("dialect", ["default", "calcite"])
def test_the_builder_keeps_blanks_beside_a_varchar(engine, dialect):
    db, c = filled(engine, "VARCHAR(4)", dialect), col("C")
    b = RelBuilder(db).scan("T").sort("N")
    filler = b.call("COALESCE", b.call("NULLIF", c, "a"), "x ")
    plan = b.project(c.isin(["a ", "zz"]), c.between("a ", "b"), filler).build()
    assert db.execute(plan).fetchall() == [(True, True, "a "), (False, False, "x ")]
