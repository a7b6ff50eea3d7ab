"""Benchmarks that make their own queries and data."""

import ast
import os
import subprocess
import sys
import tempfile
from functools import partial

import duckdb
import pyarrow as pa
from measuring import OURS, WARM_UP, Case
from sqlglot.executor import execute as sqlglot_execute

from planner.nodes import TableScan
from relbuilder import RelBuilder, col, connect
from relbuilder.adapters.columnar import ColumnarTable
from relbuilder.sql_writer import DUCKDB, Outside, write_sql
from rex.compiler import compiled

TABLES = {
    "sale": [{"id": n, "shop": n % 5, "amount": n * 37 % 1000} for n in range(50)],
    "shop": [{"shop_id": n, "town": f"town {n % 3}"} for n in range(5)],
}
QUERY = """
SELECT town, COUNT(*) AS n, SUM(amount) AS total
FROM sale JOIN shop ON sale.shop = shop.shop_id WHERE amount > {} GROUP BY town
"""


def _connections():
    db, duck = connect(), duckdb.connect()
    for name, rows in TABLES.items():
        db.register(name, rows)
        duck.from_arrow(pa.Table.from_pylist(rows)).create(name)
    return db, duck


def _constants(count):
    """A name and a constant for each case. No cache has seen the constant before."""
    return [(f"case {n}" if n else WARM_UP, n) for n in range(count + 1)]


def _in_runs(work, length, rows=lambda contender, result: result):
    """Brief work is done many times in a row, since each change of turn cools the processor."""

    def run(function, first):
        return [function(n) for n in range(first, first + length)]

    def rows_of_last(contender, results):
        return rows(contender, results[-1])

    for name, n in _constants(8):
        runs = {contender: partial(run, each, n * length) for contender, each in work.items()}
        yield Case(name, runs, rows_of_last, length)


def _ibis_table(name):
    import ibis

    return ibis.table(pa.Table.from_pylist(TABLES[name]).schema, name=name)


def build(settings):
    """Build scan, filter, join, aggregate, sort and limit"""
    import ibis

    db, duck = _connections()
    sale, shop = _ibis_table("sale"), _ibis_table("shop")

    def ours(n):
        b = RelBuilder(db).scan("sale").filter(col("amount") > n)
        b.scan("shop").join("inner", col("shop") == col("shop_id"))
        b.aggregate(b.group_key("town"), col("amount").sum().as_("total"))
        return b.sort(col("total").desc()).limit(0, n + 1).build()

    def theirs(n):
        kept = sale.filter(sale.amount > n)
        joined = kept.join(shop, kept.shop == shop.shop_id)
        totals = joined.group_by("town").aggregate(total=joined.amount.sum())
        return totals.order_by(totals.total.desc()).limit(n + 1)

    def rows(contender, built):
        cursor = db.execute(built) if contender == OURS else duck.sql(ibis.to_sql(built, "duckdb"))
        return cursor.fetchall()

    return _in_runs({OURS: ours, "Ibis": theirs}, 40, rows)


class _TablesByName(Outside):
    def relation(self, rel):
        return rel.table.name[-1] if isinstance(rel, TableScan) else None

    def parameter(self, expr):
        raise NotImplementedError

    row_count = parameter


def chain(settings):
    """Build 100 project-and-filter steps, and write them as SQL"""
    import ibis

    db, duck = _connections()
    sale = _ibis_table("sale")

    def ours(steps):
        b = RelBuilder(db).scan("sale")
        for n in steps:
            b.project("id", (col("amount") + n).as_("amount")).filter(col("amount") > n + 99)
        return write_sql(b.build(), DUCKDB, _TablesByName())

    def theirs(steps):
        table = sale
        for n in steps:
            table = table.select("id", amount=table.amount + n)
            table = table.filter(table.amount > n + 99)
        return ibis.to_sql(table, "duckdb")

    for name, n in _constants(3):
        steps = range(100 * n, 100 * n + (3 if name == WARM_UP else 100))
        work = {OURS: partial(ours, steps), "Ibis": partial(theirs, steps)}
        yield Case(name, work, lambda _, sql: duck.sql(sql).fetchall())


def fetch(connection, sql, *parameters):
    return connection.execute(sql, parameters).fetchall()


def new_query(settings):
    """A new join-and-group query over 50 rows, text to rows"""
    db, duck = _connections()

    def ours(n):
        compiled.cache_clear()  # A new query would not find its code there.
        return fetch(db, QUERY.format(n))

    work = {
        OURS: ours,
        "sqlglot": lambda n: sqlglot_execute(QUERY.format(n), tables=TABLES).rows,
        "DuckDB": lambda n: fetch(duck, QUERY.format(n)),
    }
    return _in_runs(work, 20)


def same_query(settings):
    """The same query again, with another value for its ?"""
    (db, duck), sql = _connections(), QUERY.format("?")
    return _in_runs({OURS: partial(fetch, db, sql), "DuckDB": partial(fetch, duck, sql)}, 100)


def start(settings):
    """A new process, to the first row of a first query"""

    def run(module, n):
        script = f"""
import {module}
db = {module}.connect()
db.execute("CREATE TABLE t (n INTEGER)")
db.execute("INSERT INTO t VALUES ({n}), (100)")
print([db.execute("SELECT SUM(n) FROM t WHERE n > 1").fetchone()])
"""
        printed = subprocess.check_output([sys.executable, "-c", script], env=variables, text=True)
        return ast.literal_eval(printed)

    # An installed package has its bytecode, which a checkout may lack. The warm-up writes it.
    with tempfile.TemporaryDirectory() as cache:
        variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        for name, n in _constants(5):
            work = {OURS: partial(run, "relbuilder", n), "DuckDB": partial(run, "duckdb", n)}
            yield Case(name, work)


class _KeyedTable(ColumnarTable):
    keys = ((0,),)


def wide_view(settings):
    """Queries that use 2 of the 12 keyed tables that a view joins to a million rows"""
    db, duck, dimensions = connect(), duckdb.connect(), range(12)
    keys = ", ".join(f"(range * {2 * d + 3}) % 10000 AS k{d}" for d in dimensions)
    duck.sql(f"CREATE TABLE fact AS SELECT range % 1000 AS amount, {keys} FROM range(1000000)")
    db.register("fact", duck.table("fact").to_arrow_table())
    for d in dimensions:
        duck.sql(f"CREATE TABLE d{d} (id BIGINT PRIMARY KEY, label{d} BIGINT)")
        duck.sql(f"INSERT INTO d{d} SELECT range, range % {d + 5} FROM range(10000)")
        db.register(f"d{d}", _KeyedTable(duck.table(f"d{d}").to_arrow_table()))
    labels = ", ".join(f"label{d}" for d in dimensions)
    joins = " ".join(f"LEFT JOIN d{d} ON k{d} = d{d}.id" for d in dimensions)
    for connection in (db, duck):
        connection.execute(f"CREATE VIEW wide AS SELECT amount, {labels} FROM fact {joins}")
    for name, n in _constants(8):
        sql = f"SELECT label{n}, SUM(amount) FROM wide WHERE label{n + 1} > 1 GROUP BY label{n}"
        yield Case(name, {OURS: partial(fetch, db, sql), "DuckDB": partial(fetch, duck, sql)})
