"""Benchmarks of getting data in and out, of writing it, and of the engines, small and large."""

import itertools
import sqlite3
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from measuring import OURS, WARM_UP, Case, fetch
from synthetic import fetch_new

from relbuilder import connect

CREATE = "CREATE TABLE t (id BIGINT PRIMARY KEY, shop BIGINT, amount DOUBLE, note VARCHAR)"
INSERT = "INSERT INTO t VALUES (?, ?, ?, ?)"


def sizes(settings, *counts):
    """A size that only loads code, and then each count with its name. Large ones are scaled."""
    scaled = (n if n <= 1000 else max(int(n * settings.scale), 1000) for n in counts)
    return [(None, 50), *((f"{n:,}", n) for n in dict.fromkeys(scaled))]


def label(size, *words):
    return " ".join([*words, size]) if size else WARM_UP


def sales(count):
    return duckdb.sql(f"""
        SELECT range AS id, range % 100 AS shop, (range * 37 % 1009 / 4)::DOUBLE AS amount,
               'note ' || range % 1000 AS note FROM range({count})""").to_arrow_table()


def _tuples(table):
    return list(zip(*table.to_pydict().values(), strict=True))


def _in_sqlite(table):
    lite = sqlite3.connect(":memory:")
    lite.execute(CREATE.replace("BIGINT", "INTEGER"))
    lite.executemany(INSERT, _tuples(table))
    return lite


def _filled(connection, table):
    connection.register("given", table)
    connection.execute(CREATE)
    connection.execute("INSERT INTO t SELECT * FROM given")
    connection.commit()
    return connection


def register(settings):
    """Register each kind of data, and get the rows of a first query"""
    import polars

    db, duck = connect(), duckdb.connect()
    sql = "SELECT shop, SUM(amount), MAX(note) FROM t GROUP BY shop"
    # DuckDB takes Python's own data through Arrow.
    as_arrow = {list: pa.Table.from_pylist, dict: pa.table, Path: lambda x: duck.sql(f"FROM '{x}'")}

    def ours(data):
        db.register("t", data)
        return fetch_new(db, sql)

    def theirs(data):
        convert = next((f for kind, f in as_arrow.items() if isinstance(data, kind)), None)
        duck.register("t", convert(data) if convert else data)
        return fetch(duck, sql)

    with tempfile.TemporaryDirectory() as folder:
        for size, count in [(None, 20_000), *sizes(settings, 100, 500_000)]:
            table = sales(count)
            kinds = {"dicts": table.to_pylist(), "lists": table.to_pydict(), "Arrow": table}
            kinds |= {"pandas": table.to_pandas(), "Polars": polars.from_arrow(table)}
            for suffix in ("csv", "jsonl", "parquet"):
                kinds[suffix] = Path(folder, f"{size}{count}.{suffix}")
                duck.sql(f"COPY (FROM \"table\") TO '{kinds[suffix]}'")
            for kind, data in kinds.items():
                work = {OURS: partial(ours, data), "DuckDB": partial(theirs, data)}
                yield Case(label(size, kind), work)


def fetching(settings):
    """Fetch up to a million rows as tuples, Arrow and pandas"""
    db, duck = connect(), duckdb.connect()
    forms = {
        "tuples": ("fetchall", "fetchall"),
        "Arrow": ("to_arrow", "to_arrow_table"),
        "pandas": ("to_pandas", "df"),
    }

    def get(execute, sql, method):
        return getattr(execute(sql), method)()

    with tempfile.TemporaryDirectory() as folder:
        for size, count in sizes(settings, 100, 1_000_000):
            table, path = sales(count), Path(folder, f"{count}.parquet")
            pq.write_table(table, path)
            db.register("parquet", path)
            duck.read_parquet(str(path)).create_view("parquet")
            db.register("lists", table.to_pydict())
            duck.sql('CREATE OR REPLACE TABLE lists AS FROM "table"')
            for source, form in itertools.product(["parquet", "lists"], forms):
                sql, (ours, theirs) = f"SELECT * FROM {source}", forms[form]
                work = {
                    OURS: partial(get, db.execute, sql, ours),
                    "DuckDB": partial(get, duck.sql, sql, theirs),
                }
                yield Case(label(size, source, "to", form), work, lambda _, rows: [(len(rows),)])


def _writing(name, systems, write, count=1):
    """The contenders agree if their tables do."""

    def totals(contender, _):
        return fetch(systems[contender], "SELECT COUNT(*), SUM(id), SUM(amount) FROM t")

    return Case(name, {x: partial(write, system) for x, system in systems.items()}, totals, count)


def executemany(settings):
    """Insert, update and delete by `executemany`, and commit"""

    def write(sql, rows, connection):
        connection.executemany(sql, rows)
        connection.commit()

    for size, count in sizes(settings, 100, 100_000):
        systems = {OURS: _filled(connect(), sales(0)), "SQLite": _in_sqlite(sales(0))}
        rows, keys = _tuples(sales(count)), [(n,) for n in range(0, count, max(count // 500, 10))]
        statements = {
            "INSERT": (INSERT, rows),
            "UPDATE": ("UPDATE t SET amount = amount + 1 WHERE id = ?", keys),
            "DELETE": ("DELETE FROM t WHERE id = ?", keys),
        }
        for verb, (sql, parameters) in statements.items():
            yield _writing(label(size, verb), systems, partial(write, sql, parameters))


def single_rows(settings):
    """Insert, look up, update and delete one row by its key, among up to a million"""

    def write(sql, rows, connection):
        for row in rows:
            connection.execute(sql, row)
            connection.commit()

    def look_up(keys, connection):
        return [fetch(connection, "SELECT * FROM t WHERE id = ?", *key)[0] for key in keys]

    for size, count in sizes(settings, 1000, 1_000_000):
        table, keys = sales(count), [(count // 50 * n,) for n in range(50)]
        systems = {OURS: _filled(connect(), table), "DuckDB": _filled(duckdb.connect(), table)}
        systems["SQLite"] = _in_sqlite(table)
        work = {contender: partial(look_up, keys, x) for contender, x in systems.items()}
        yield Case(label(size, "SELECT"), work, count=len(keys))
        statements = {
            "INSERT": (INSERT, [(count + n, 1, 1.0, "new") for n in range(len(keys))]),
            "UPDATE": ("UPDATE t SET amount = amount + 1 WHERE id = ?", keys),
            "DELETE": ("DELETE FROM t WHERE id = ?", keys),
        }
        for verb, (sql, rows) in statements.items():
            yield _writing(label(size, verb), systems, partial(write, sql, rows), len(rows))


def _taxed(amount: float) -> float:
    return amount * 1.25


def _on_each_engine(settings, queries):
    """The Python engine stands beside SQLite, and the DuckDB engine beside DuckDB alone."""
    for size, count in sizes(settings, 100, 100_000):
        table = sales(count)
        lite, duck = _in_sqlite(table), duckdb.connect()
        lite.create_function("taxed", 1, _taxed)
        duck.create_function("taxed", _taxed)
        duck.register("t", table)
        for engine, data, name, peer in [
            ("python", table.to_pydict(), "SQLite", lite),
            ("duckdb", table, "DuckDB", duck),
        ]:
            db = connect(engine=engine)
            db.register("t", data)
            db.register_function(_taxed, "taxed")
            fetch(db, "SELECT MAX(id) FROM t")  # The peers have started already.
            for shape, sql in queries.items():
                work = {OURS: partial(fetch_new, db, sql), name: partial(fetch, peer, sql)}
                yield Case(label(size, shape, "on", engine), work)


def windows(settings):
    """Window functions on each engine"""
    calls = {
        "rank": "RANK() OVER (PARTITION BY shop ORDER BY amount)",
        "running sum": "SUM(amount) OVER (ORDER BY id)",
        "lag": "LAG(amount) OVER (PARTITION BY shop ORDER BY id)",
        "sliding sum": "SUM(amount) OVER (ORDER BY id ROWS BETWEEN 500 PRECEDING AND CURRENT ROW)",
        "range": "AVG(amount) OVER (ORDER BY id RANGE BETWEEN 50 PRECEDING AND 50 FOLLOWING)",
    }
    queries = {x: f"SELECT SUM(w) FROM (SELECT {call} AS w FROM t) s" for x, call in calls.items()}
    return _on_each_engine(settings, queries)


def recursion(settings):
    """Recursive queries on each engine"""
    steps = {
        "tree": """UNION ALL SELECT t.id FROM r, (SELECT 1 AS side UNION ALL SELECT 2) s, t
                   WHERE t.id = 2 * n + side""",
        "path": "UNION ALL SELECT t.id FROM r JOIN t ON t.id = n + 100",
        "cycle": "UNION SELECT (t.id + 7) % 100 FROM r JOIN t ON t.id = n",
    }
    query = "WITH RECURSIVE r(n) AS (SELECT MIN(id) FROM t {}) SELECT COUNT(*), SUM(n) FROM r"
    return _on_each_engine(settings, {shape: query.format(x) for shape, x in steps.items()})


def functions(settings):
    """A Python function on each engine"""
    queries = {
        "sum": "SELECT shop, SUM(taxed(amount)) FROM t GROUP BY shop",
        "filter": "SELECT COUNT(*) FROM t WHERE shop < 10 AND taxed(amount) > 100",
    }
    return _on_each_engine(settings, queries)


_SHAPES = {
    "lookup": "SELECT * FROM t WHERE id = 7",
    "group": "SELECT shop, SUM(amount) FROM t WHERE amount > 9 GROUP BY shop",
    "join": "SELECT town, COUNT(*) FROM t JOIN shop ON shop = shop_id GROUP BY town",
    "top": "SELECT id, note FROM t ORDER BY amount DESC, id LIMIT 10",
}
_TURNS = {"first": fetch_new, "again": fetch}


def _repeated(run, db, sql, times):
    """Each `first` has a comment of its own, so that it is planned afresh."""
    return [run(db, f"{sql} -- {n if run is fetch_new else 0}") for n in range(times)][-1]


def auto(settings):
    """`auto` beside the better engine, from 10 rows to 10 million, at first and again"""
    engines = {OURS: connect(), "python": connect(engine="python")}
    engines["duckdb"] = connect(engine="duckdb")
    for db in engines.values():
        db.register("shop", [{"shop_id": n, "town": f"town {n % 7}"} for n in range(100)])
    counts = sizes(settings, 10, 1000, 10_000, 100_000, 1_000_000, 10_000_000)
    with tempfile.TemporaryDirectory() as folder:
        # The first is large enough for `auto` to start DuckDB.
        for size, count in [(None, 100_000), *counts]:
            table, path = sales(count), Path(folder, f"{size}{count}.parquet")
            pq.write_table(table, path)
            kinds, racing = {"Arrow": table, "Parquet": path}, dict(engines)
            if count <= 1_000_000:
                kinds["lists"] = table.to_pydict()
            else:
                del racing["python"]  # It would take minutes to lose.
            for kind, data in kinds.items():
                # Brief work is too noisy to time once.
                times = 20 if count <= 10_000 else 1
                for (shape, sql), (turn, run) in itertools.product(_SHAPES.items(), _TURNS.items()):
                    # Anew, so that no engine finds a copy that an earlier shape paid for.
                    for db in racing.values() if run is fetch_new else ():
                        db.register("t", data)
                    work = {x: partial(_repeated, run, db, sql, times) for x, db in racing.items()}
                    yield Case(label(size, turn, shape, "of", kind), work, count=times)
