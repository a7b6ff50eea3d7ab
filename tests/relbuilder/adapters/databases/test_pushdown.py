"""What is left to a database, what is sent to it, and that its indexes serve."""

import os
import random
from collections import Counter

import pytest

from relbuilder import DataError, Statistics, connect
from relbuilder.adapters.memory import MemoryTable

SALES = ", ".join(f"({i}, 'Code {i}', {i % 4})" for i in range(3000))


@pytest.fixture
def sales(remote):
    remote.run(
        "CREATE TABLE sale (id integer PRIMARY KEY, code varchar(20), kind int)",
        "CREATE INDEX by_code ON sale (code)",
        f"INSERT INTO sale VALUES {SALES}",
        "ANALYZE TABLE sale" if remote.kind == "mariadb" else "ANALYZE sale",
    )
    return remote


@pytest.fixture
def sent(sales, monkeypatch):
    """The SQL of each query that the database runs."""
    from relbuilder.adapters.databases.query import Query

    texts, text = [], Query.text
    monkeypatch.setattr(Query, "text", lambda *given: texts.append(text(*given)) or texts[-1])
    return texts


def test_a_whole_query_runs_there(sales, snapshot):
    sql = "SELECT kind, COUNT(*) FROM sale WHERE code LIKE 'C%1' GROUP BY 1 ORDER BY 1 DESC LIMIT 1"
    physical = sales.db.optimize(sql)
    assert sales.rows(sql) == [(3, 150)]
    assert str(physical) == snapshot


def test_a_list_of_parameters_is_sent_to_an_index(sales, sent):
    sales.db.set_statistics("sale", Statistics(300_000))
    ids = list(range(2900, 2940))
    for condition, given in ((f"IN ({', '.join('?' * len(ids))})", ids), ("= ANY(?)", [ids])):
        rows = sales.db.execute(f"SELECT id FROM sale WHERE id {condition}", given)
        assert sorted(rows) == [(id,) for id in ids]
        assert "WHERE" in sent.pop()


def test_a_page_whose_size_is_a_parameter_is_cut_there(sales, sent):
    sales.db.set_statistics("sale", Statistics(300_000))
    query = "SELECT id FROM sale WHERE id > ? ORDER BY id LIMIT ? OFFSET ?"
    assert sales.db.execute(query, [5, 2, 1]).fetchall() == [(7,), (8,)]
    assert "LIMIT" in sent.pop()


@pytest.mark.parametrize(
    ("type", "value"),
    [("char(4)", "'a'"), ("real", "0.1"), ("float(10)", "0.1"), ("decimal(20, 2)", "0.1")],
)
def test_a_fetched_value_finds_its_row(remote, type, value):
    remote.run(f"CREATE TABLE t (c {type})", f"INSERT INTO t VALUES ({value})")
    remote.enlarge("t")
    [row] = remote.rows("SELECT c FROM t")
    assert remote.rows("SELECT COUNT(*) FROM t WHERE c = ?", *row) == [(1,)]
    assert remote.db.execute("DELETE FROM t WHERE c = ?", row).rowcount == 1


def test_half_a_character_is_refused(sales):
    with pytest.raises(DataError):
        sales.db.execute("INSERT INTO sale VALUES (-1, 'cut \ud83d', 0)")


def test_equality_is_exact_and_uses_an_index(sales, sent):
    sales.db.register(["picked"], [{"code": x} for x in ("Code 7", "code 8", "Code 9 ", None)])
    for sql in (
        "SELECT id FROM sale WHERE code = 'Code 7' OR code = 'code 8'",
        "SELECT id FROM sale WHERE code = 'Code 7'",
        "SELECT id FROM sale JOIN picked USING (code)",
    ):
        assert sales.rows(sql) == [(7,)]
        explain = "EXPLAIN QUERY PLAN" if sales.kind == "sqlite" else "EXPLAIN"
        with sales.db.catalog.find(["sale"])[1].database.connection() as connection:
            cursor = connection.cursor()
            cursor.execute(f"{explain} {sent[-1]}")
            plan = str(cursor.fetchall())
        assert "by_code" in plan and not any(x in plan for x in ("SCAN sale", "'index'", "'ALL'"))


@pytest.mark.parametrize("count", [0, 1, 70_000])
def test_any_number_of_keys_is_sent(sales, sent, count):
    keys = [{"id": -(2**40)}, {"id": None}, *({"id": 2999 + i * 1000} for i in range(count))]
    sales.db.register("wanted", keys)
    sales.db.set_statistics("wanted", Statistics(3))
    sales.enlarge("sale")
    found = sales.rows("SELECT code FROM sale WHERE id IN (SELECT id FROM wanted)")
    assert found == [("Code 2999",)][:count]
    assert (" = ANY (" if sales.kind == "postgres" else " IN (") in sent[-1]


def test_more_keys_than_fit_in_a_query(maria):
    maria.run("CREATE TABLE t (s varchar(9))", "INSERT INTO t VALUES ('a'), ('A')")
    maria.db.register("wanted", [{"s": "a"}, *({"s": f"{i:100000}"} for i in range(100))])
    maria.enlarge("t")
    sql = "SELECT s FROM t WHERE s IN (SELECT s FROM wanted)"
    assert "ToJdbcConverter" in str(maria.db.optimize(sql))
    assert maria.rows(sql) == [("a",)]


@pytest.mark.parametrize("total", ["SUM(x)", "AVG(x)", "SUM(x) OVER ()"])
def test_a_sum_past_the_largest_float_is_infinite(server, total):
    server.run("CREATE TABLE t (x double precision)", "INSERT INTO t VALUES (1e308), (1e308)")
    server.enlarge("t")
    assert set(server.rows(f"SELECT {total} FROM t")) == {(float("inf"),)}
    server.db.execute("INSERT INTO t VALUES (1)")
    assert set(server.rows(f"SELECT {total} FROM t")) == {(float("inf"),)}


def test_postgres_is_sent_a_small_table_to_join_and_group_by(pg):
    pg.run("CREATE TABLE sale AS SELECT n % 3 AS kind, n FROM generate_series(1, 30) AS n")
    pg.run("ANALYZE sale")
    pg.enlarge("sale")
    names = ['a "b" \\ {c}, NULL', "NULL", None]
    pg.db.register("kind", [{"kind": i, "name": name} for i, name in enumerate(names)])
    sql = "SELECT name, COUNT(DISTINCT n) FROM sale JOIN kind USING (kind) GROUP BY 1 ORDER BY 1"
    assert "JdbcJoin(condition=[=($0, $2)], joinType=[inner])" in pg.explained(sql)
    assert pg.rows(sql) == [("NULL", 10), (names[0], 10), (None, 10)]


def test_postgres_is_not_misled_about_rows_that_it_is_sent(pg):
    pg.run("CREATE TABLE sale AS SELECT n % 3 AS kind, n FROM generate_series(1, 30) AS n")
    pg.run("ANALYZE sale")
    pg.enlarge("sale")
    pg.db.register("kind", [{"kind": 0, "name": "a"}, {"kind": 1, "name": "b"}, {"kind": 2}])
    sql = "SELECT SUM(n) FROM sale JOIN kind USING (kind) WHERE name = 'a' AND n < 4 OR name = 'b' "
    sql += "AND n > 27"
    assert "COALESCE(" in pg.explained(sql)
    assert pg.rows(sql) == [(3 + 28,)]


def test_a_guard_in_a_view_or_a_sub_query_holds(pg):
    pg.run(
        "CREATE TABLE t AS SELECT n, n::text AS s FROM generate_series(0, 2) AS n",
        "CREATE VIEW safe AS SELECT n FROM t WHERE length(s || s || s || s) > 0 AND s || '' <> '0'",
    )
    pg.enlarge("t", "safe")
    guarded = "(SELECT 2 / n AS q FROM t WHERE s || s || s <> '000')"
    for sql in ("SELECT n FROM safe WHERE 2 / n = 2", f"SELECT q - 1 FROM {guarded} WHERE q = 2"):
        assert "JdbcFilter" in str(pg.db.optimize(sql))
        assert pg.rows(sql) == pg.db.execute(sql, optimize=False).fetchall() == [(1,)]
    with pytest.raises(DataError, match="division by zero"):
        pg.rows("SELECT COUNT(*) FROM t WHERE 2 / n = 2")


TEXTS = ["'a'", "'A'", "'a '", "'é'", "'e'", "''", "'_'", "'10'", "'9'", "NULL"]
COLUMNS = {
    "i": ("int", ["0", "1", "-7", "2", "2147483647", "NULL"]),
    "b": ("bigint", ["0", "3", "-2", "4611686018427387904", "NULL"]),
    "m": ("decimal(7, 2)", ["0", "0.10", "-2.50", "2.00", "99999.99", "NULL"]),
    "f": ("double precision", ["0", "0.1", "-2.5", "2", "1e300", "NULL"]),
    "d": ("date", ["'2024-01-31'", "'2023-12-31'", "'1999-02-28'", "NULL"]),
    "s": ("varchar(5)", TEXTS),
    "u": ("varchar(5) {other}", TEXTS),
    "c": ("char(3)", TEXTS),
}
OTHER = {
    "postgres": 'COLLATE "und-x-icu"',
    "mariadb": "CHARACTER SET latin1",
    "sqlite": "COLLATE NOCASE",
}
FORMS = {
    "n": "{n} + {n};{n} - {n};{n} * {n};{n} / {n};{n} / 2;MOD({n}, 3);-{n};ABS({n});ROUND({n}, 1);"
    "FLOOR({n});CAST({n} AS INTEGER);CAST({n} AS BIGINT);CAST({n} AS DOUBLE);NULLIF({n}, {n});"
    "CAST({n} AS DECIMAL(12, 1));CHAR_LENGTH({t});POSITION({t} IN {t});EXTRACT(MONTH FROM d);"
    "EXTRACT(DOW FROM d);COALESCE({n}, {n});CASE WHEN {p} THEN {n} ELSE {n} END",
    "t": "{t} || {t};SUBSTRING({t} FROM 2);LEFT({t}, 1);TRIM({t});NULLIF({t}, {t});UPPER({t});"
    "COALESCE({t}, {t});CAST({t} AS CHAR(2));CAST({t} AS VARCHAR(1));CAST(i AS VARCHAR);"
    "CASE WHEN {p} THEN {t} ELSE {t} END",
    "p": "{n} = {n};{n} < {n};{t} = {t};{t} = {t};{t} <> {t};{t} < {t};{t} LIKE 'a%';{t} LIKE '_';"
    "{t} IN ('a ', 'é', '😀');{t} NOT IN ('A', '');{t} BETWEEN 'B' AND 'a';{n} IN (0.1, 2);"
    "{t} IS DISTINCT FROM {t};d > DATE '2024-01-01';{p} AND {p};{p} OR {p};NOT {p};{n} IS NULL",
}
LEAVES = {
    "n": ["i", "b", "m", "f"] * 2 + ["2", "0.5", "1e0"],
    "t": ["s", "u", "c"] * 3 + ["'a'", "'a '", "'😀'"],
    "p": ["s = 'a'", "i > 0"],
}
QUERIES = [
    "SELECT {n}, {t}, {p} FROM t",
    "SELECT COUNT(*), MIN({t}), MAX({n}), COUNT(DISTINCT {t}) FROM t WHERE {p}",
    "SELECT {t}, SUM({n}), AVG(m) FROM t GROUP BY 1",
    "SELECT {n}, COUNT(*) FROM t GROUP BY 1",
    "SELECT {t} FROM t ORDER BY 1 LIMIT 5",
    "SELECT {t} FROM t UNION SELECT {t} FROM t",
    "SELECT COUNT(*), MAX(y) FROM t LEFT JOIN (SELECT {t} AS y FROM t) AS r ON {t} = y",
    "SELECT COUNT(*) FROM t WHERE {t} IN (SELECT MIN({t}) FROM t GROUP BY i)",
]


def expanded(form, pick, depth):
    class Parts(dict):
        def __missing__(self, kind):
            choices = FORMS[kind].split(";") if pick(range(3)) < depth else LEAVES[kind]
            return f"({expanded(pick(choices), pick, depth - 1)})"

    return form.format_map(Parts())


def outcome(db, sql):
    def cell(x):
        return f"{x + 0.0:.9g}" if isinstance(x, float) else repr(x)

    try:
        return Counter(tuple(map(cell, row)) for row in db.execute(sql).fetchall())
    except DataError:
        return DataError


def test_random_expressions_mean_the_same_there(remote):
    """Set RELBUILDER_SEEDS for a longer run."""
    pick = random.Random(0).choice
    columns = ", ".join(f"{name} {type}" for name, (type, _) in COLUMNS.items())
    rows = (f"({', '.join(pick(values) for _, values in COLUMNS.values())})" for _ in range(25))
    remote.run(
        f"CREATE TABLE t ({columns.format(other=OTHER[remote.kind])})",
        "CREATE INDEX by_text ON t (u)",
        f"INSERT INTO t VALUES {', '.join(rows)}",
    )
    remote.enlarge("t")
    scan = remote.db.plan("SELECT * FROM t")
    with connect(engine="python") as here:
        here.register("t", MemoryTable(scan.row_type, remote.db.execute(scan).fetchall()))
        for seed in range(4 * int(os.environ.get("RELBUILDER_SEEDS", "15"))):
            pick = random.Random(seed).choice
            sql = expanded(pick(QUERIES), pick, 2)
            assert outcome(remote.db, sql) == outcome(here, sql), sql
