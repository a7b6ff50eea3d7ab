"""Each database's types as ours, as rows and as Arrow."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pytest

from relbuilder import DataError, NotSupportedError, RelBuilder
from relbuilder.adapters.arrow import batch_to_rows

ID = "12345678-1234-5678-1234-567812345678"
ZONED = "TIMESTAMP_WITH_LOCAL_TIME_ZONE(6)"
#: The declared type, a constant, our type and our value.
POSTGRES = [
    ("text", "'\ufeffa,\"b\"\r\n\\N\t\\.'", "VARCHAR", '\ufeffa,"b"\r\n\\N\t\\.'),
    ("text", "''", "VARCHAR", ""),
    ("char(3)", "'é'", "CHAR(3)", "é  "),
    ("boolean", "false", "BOOLEAN", False),
    ("int2", "-32768", "SMALLINT", -32768),
    ("real", "0.1", "REAL", 0.10000000149011612),
    ("float8", "'-Infinity'", "DOUBLE", float("-inf")),
    ("numeric(38, 2)", "9" * 36, "DECIMAL(38, 2)", Decimal("9" * 36)),
    ("numeric", "1.5", "DECIMAL(38, 10)", Decimal("1.5")),
    ("numeric", "1 / 3.0", "DECIMAL(38, 20)", Decimal("0." + "3" * 20)),
    ("numeric", "1e35", "DECIMAL(38, 2)", Decimal("1e35")),
    ("money", "12.5", "DECIMAL(19, 2)", Decimal("12.50")),
    ("bytea", r"'\x00ff'", "VARBINARY", b"\0\xff"),
    ("date", "'0001-01-01'", "DATE", date.min),
    ("time", "'01:02:03.5'", "TIME(6)", time(1, 2, 3, 500_000)),
    ("timestamptz", "'2024-01-01 09:00+09'", ZONED, datetime(2024, 1, 1, tzinfo=UTC)),
    ("interval", "'-1 day 0.000001 s'", "INTERVAL DAY TO SECOND", timedelta(-1, 0, 1)),
    ("interval year to month", "'1-2'", "INTERVAL YEAR TO MONTH", 14),
    ("uuid", f"'{ID}'", "UUID", UUID(ID)),
    ("int[]", "'{1,NULL}'", "INTEGER ARRAY", [1, None]),
    ("text[]", "ARRAY['a\"', 'NULL']", "VARCHAR ARRAY", ['a"', "NULL"]),
    ("jsonb", "'{\"a\": 1}'", "VARCHAR", '{"a": 1}'),
    ("point", "'(1,2)'", "VARCHAR", "(1,2)"),
    ("inet", "'10.0.0.1'", "VARCHAR", "10.0.0.1"),
    ("mood", "'sad'", "VARCHAR", "sad"),
    ("price", "1.5", "DECIMAL(5, 2)", Decimal("1.50")),
]
MARIADB = [
    ("boolean", "1", "BOOLEAN", True),
    ("tinyint(1)", "7", "TINYINT", 7),
    ("int unsigned", "4294967295", "BIGINT", 2**32 - 1),
    ("bigint unsigned", str(2**64 - 1), "DECIMAL(20, 0)", Decimal(2**64 - 1)),
    ("int(5) zerofill", "7", "BIGINT", 7),
    ("float", "1234567.875", "REAL", 1234567.875),
    ("decimal(65, 2)", "1.5", "DECIMAL(38, 2)", Decimal("1.50")),
    ("char(3)", "'é'", "CHAR(3)", "é  "),
    ("varchar(3) character set latin1", "'é '", "VARCHAR(3)", "é "),
    ("text collate utf8mb4_bin", "'😀'", "VARCHAR", "😀"),
    ("enum('b', 'a')", "'a'", "VARCHAR(13)", "a"),
    ("json", "'[1]'", "VARCHAR", "[1]"),
    ("blob", "x'00ff'", "VARBINARY", b"\0\xff"),
    ("bit(1)", "1", "BOOLEAN", True),
    ("bit(9)", "300", "BIGINT", 300),
    ("year", "2024", "SMALLINT", 2024),
    (
        "datetime(3)",
        "'2024-01-01 01:02:03.5'",
        "TIMESTAMP(6)",
        datetime(2024, 1, 1, 1, 2, 3, 500000),
    ),
    ("uuid", f"'{ID}'", "VARCHAR", ID),
]
SQLITE = [
    ("int", "2147483648", "BIGINT", 2**31),
    ("varchar(2)", "'longer'", "VARCHAR", "longer"),
    ("decimal(5, 2)", "0.1 + 0.2", "DECIMAL(5, 2)", Decimal("0.30")),
    ("decimal(19, 0)", str(2**63 - 1), "DECIMAL(19, 0)", Decimal(2**63 - 1)),
    ("numeric", "2", "DOUBLE", 2.0),
    ("boolean", "'true'", "BOOLEAN", True),
    ("date", "'2024-02-29 00:00:00'", "DATE", date(2024, 2, 29)),
    ("datetime", "'2024-01-01T09:00+09:00'", "TIMESTAMP(6)", datetime(2024, 1, 1)),
    ("time", "'01:02:03.000000'", "TIME(6)", time(1, 2, 3)),
    ("blob", "x'00ff'", "VARBINARY", b"\0\xff"),
    ("json", "'[1]'", "VARCHAR", "[1]"),
    ("", "1", "BIGINT", 1),
    ("", "'a'", "VARCHAR", "a"),
]


def test_types_and_values(remote):
    cases = {"postgres": POSTGRES, "mariadb": MARIADB, "sqlite": SQLITE}[remote.kind]
    declared, constants, types, values = zip(*cases, strict=True)
    if remote.kind == "postgres":
        remote.run("CREATE TYPE mood AS ENUM ('sad')", "CREATE DOMAIN price AS numeric(5, 2)")
    remote.run(
        f"CREATE TABLE t ({', '.join(f'c{i} {type}' for i, type in enumerate(declared))})",
        f"INSERT INTO t VALUES ({', '.join(constants)}), ({', '.join(['NULL'] * len(cases))})",
    )
    row_type, expected = remote.db.plan("SELECT * FROM t").row_type, [values, (None,) * len(cases)]
    assert tuple(map(str, row_type.types)) == types
    assert remote.rows("SELECT * FROM t") == expected
    (batch,) = remote.db.execute("SELECT * FROM t").to_arrow().to_batches()
    assert list(batch_to_rows(batch, row_type)) == expected
    remote.enlarge("t")
    for i, value in enumerate(values):
        if declared[i] == "jsonb":
            continue
        if "ARRAY" not in types[i] and "YEAR" not in types[i]:
            wanted = value.rstrip() if types[i].startswith("CHAR") else value
            assert remote.rows(f"SELECT c{i} FROM t WHERE c{i} = ?", wanted) == [(value,)], cases[i]
        grouped = remote.rows(f"SELECT c{i}, COUNT(*) FROM t GROUP BY 1 ORDER BY 1")
        assert grouped == [(value, 1), (None, 1)], cases[i]


def test_jsonb_is_never_compared_as_text(pg):
    pg.run(
        "CREATE TABLE t (id int, doc jsonb)",
        """INSERT INTO t VALUES (1, '{"a": 1.0}'), (2, '{"a": 1.00}'), (3, '{"a": 2}')""",
    )
    for query in [
        """SELECT id FROM t WHERE doc = '{"a":2}'""",
        "SELECT 1 FROM t JOIN t AS u USING (doc)",
        "SELECT DISTINCT doc FROM t",
        "SELECT id FROM t WHERE COALESCE(doc, '{}') = '{}'",
        "SELECT DISTINCT CASE WHEN id > 1 THEN doc END FROM t",
        "SELECT MAX(doc) FROM t",
        "SELECT MIN(doc) OVER () FROM t",
        "SELECT ARRAY_AGG(id ORDER BY doc) FROM t",
        "DELETE FROM t WHERE doc <> '{}'",
        RelBuilder(pg.db).scan("t").sort("doc").build(),
    ]:
        with pytest.raises(NotSupportedError, match='column "doc" of table "t" is JSONB'):
            pg.rows(query)
    assert pg.db.execute("UPDATE t SET id = 4 WHERE JSON_VALUE(doc, '$.a') = '2'").rowcount == 1
    assert pg.rows("""SELECT id, doc || '!' FROM t WHERE TRIM(doc) = '{"a": 2}'""") == [
        (4, '{"a": 2}!')
    ]
    pg.db.rollback()


MISFITS = {
    "postgres": [
        ("date", "'infinity'"),
        ("date", "'10000-01-01'"),
        ("timestamp", "'0044-03-15 BC'"),
        ("time", "'24:00'"),
        ("numeric(5, 2)", "'NaN'"),
        ("numeric(50)", "1e45"),
        ("interval", "'1 month'"),
        ("int[]", "'{{1},{2}}'"),
    ],
    "mariadb": [("date", "'0000-00-00'"), ("time", "'30:00:00'"), ("decimal(65)", "1e45")],
    "sqlite": [
        ("integer", "'many'"),
        ("integer", "1.5"),
        ("real", "''"),
        ("text", "x'ff'"),
        ("decimal(5, 2)", "1.005"),
        ("decimal(5, 2)", "1000"),
        ("boolean", "2"),
        ("date", "'2023-02-30'"),
        ("date", "'2024-01-01 12:00'"),
        ("datetime", "1700000000"),
    ],
}


def test_a_value_that_does_not_fit_names_its_column_and_spoils_no_other(remote):
    declared, constants = zip(*MISFITS[remote.kind], strict=True)
    remote.run(
        f"CREATE TABLE odd (id int, {', '.join(f'c{i} {x}' for i, x in enumerate(declared))})",
        f"INSERT INTO odd VALUES (1, {', '.join(constants)})",
    )
    for i in range(len(declared)):
        for fetch in ("fetchall", "to_arrow"):
            with pytest.raises(DataError, match=f'column "c{i}" of table "odd" has'):
                getattr(remote.db.execute(f"SELECT c{i} AS renamed FROM odd"), fetch)()
    assert remote.rows("SELECT id FROM odd") == [(1,)]


@pytest.mark.parametrize("index", ["SELECT 1", "CREATE INDEX i ON t (n)"])
def test_sqlite_computes_nothing_from_a_misfit(lite, index):
    lite.run("CREATE TABLE t (n integer)", index, "INSERT INTO t VALUES (1), (7)")
    lite.enlarge("t")
    queries = ["SELECT COUNT(*) FROM t WHERE n > 5", "SELECT SUM(n) - 7 FROM t"]
    assert [lite.rows(sql) for sql in queries] == [[(1,)], [(1,)]]
    lite.run("INSERT INTO t VALUES ('many')")
    for sql in queries:
        with pytest.raises(DataError, match="""column "n" of table "t" has 'many'"""):
            lite.rows(sql)


def test_sqlite_compares_moments_however_they_are_spelled(lite):
    spellings = ["2024-01-01 09:00:00", "2024-01-01T09:00", "2024-01-01 09:00:00.000000"]
    lite.run(
        "CREATE TABLE t (at datetime NOT NULL UNIQUE)",
        *(f"INSERT INTO t VALUES ('{text}')" for text in spellings),
    )
    lite.enlarge("t")
    moment = datetime(2024, 1, 1, 9)
    assert lite.rows("SELECT at, COUNT(*) FROM t WHERE at = ? GROUP BY at", moment) == [(moment, 3)]


def test_postgres_is_not_asked_for_the_least_of_bytes(pg):
    pg.run("CREATE TABLE t (b bytea)", "INSERT INTO t VALUES ('b'), ('a')")
    pg.enlarge("t")
    assert pg.rows("SELECT MIN(b), MAX(b) FROM t") == [(b"a", b"b")]
    assert pg.rows("SELECT MIN(b) OVER () FROM t") == [(b"a",), (b"a",)]
