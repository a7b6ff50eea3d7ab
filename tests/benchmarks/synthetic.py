"""Benchmarks that make their own queries and data."""

import ast
import contextlib
import itertools
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
from functools import partial

import duckdb
import pyarrow as pa
from measuring import OURS, WARM_UP, Case, fetch
from sqlglot.executor import execute as sqlglot_execute

from relbuilder import RelBuilder, col, connect, to_sql
from rex.compiler import compiled

TABLES = {
    "sale": [{"id": n, "shop": n % 5, "amount": n * 37 % 1000} for n in range(50)],
    "shop": [{"shop_id": n, "town": f"town {n % 3}"} for n in range(5)],
}
QUERY = """
SELECT {key}, {first} AS a, {second} AS b
FROM sale JOIN shop ON sale.shop = shop.shop_id WHERE {condition} GROUP BY {key}
"""


def connections():
    db, duck = connect(), duckdb.connect()
    for name, rows in TABLES.items():
        db.register(name, rows)
        duck.from_arrow(pa.Table.from_pylist(rows)).create(name)
    return db, duck


def fetch_new(db, sql):
    """Queries of one shape share their generated code, which a new shape would not find."""
    compiled.cache_clear()
    return fetch(db, sql)


def fetch_from_datafusion(context, sql):
    batches = context.sql(sql).collect()
    return [row for b in batches for row in zip(*(c.to_pylist() for c in b.columns), strict=True)]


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


def ibis_table(name):
    import ibis

    return ibis.table(pa.Table.from_pylist(TABLES[name]).schema, name=name)


def build(settings):
    """Build scan, filter, join, aggregate, sort and limit"""
    import ibis
    import sqlalchemy as sa

    db, duck = connections()
    sale, shop = ibis_table("sale"), ibis_table("shop")
    sales, shops = (
        sa.Table(name, sa.MetaData(), *map(sa.Column, rows[0])) for name, rows in TABLES.items()
    )

    def ours(n):
        b = RelBuilder(db).scan("sale").filter(col("amount") > n)
        b.scan("shop").join("inner", col("shop") == col("shop_id"))
        b.aggregate(b.group_key("town"), col("amount").sum().as_("total"))
        return b.sort(col("total").desc()).limit(0, n + 1).build()

    def in_ibis(n):
        kept = sale.filter(sale.amount > n)
        joined = kept.join(shop, kept.shop == shop.shop_id)
        totals = joined.group_by("town").aggregate(total=joined.amount.sum())
        return totals.order_by(totals.total.desc()).limit(n + 1)

    def in_sqlalchemy(n):
        total = sa.func.sum(sales.c.amount).label("total")
        joined = sa.select(shops.c.town, total).join_from(
            sales, shops, sales.c.shop == shops.c.shop_id
        )
        totals = joined.where(sales.c.amount > n).group_by(shops.c.town)
        return totals.order_by(total.desc()).limit(n + 1)

    def rows(contender, built):
        if contender == OURS:
            return fetch(db, built)
        if contender == "Ibis":
            return fetch(duck, ibis.to_sql(built, "duckdb"))
        return fetch(duck, str(built.compile(compile_kwargs={"literal_binds": True})))

    return _in_runs({OURS: ours, "Ibis": in_ibis, "SQLAlchemy": in_sqlalchemy}, 40, rows)


def our_chain(db, steps):
    b = RelBuilder(db).scan("sale")
    for n in steps:
        b.project("id", (col("amount") + n).as_("amount")).filter(col("amount") > n + 99)
    return b.build()


def ibis_chain(table, steps):
    for n in steps:
        table = table.select("id", amount=table.amount + n)
        table = table.filter(table.amount > n + 99)
    return table


def chain(settings):
    """Build 100 project-and-filter steps, and write them as SQL"""
    import ibis

    (db, duck), sale = connections(), ibis_table("sale")
    for name, n in _constants(3):
        steps = range(100 * n, 100 * n + (3 if name == WARM_UP else 100))
        work = {
            OURS: lambda steps=steps: to_sql(our_chain(db, steps), "duckdb"),
            "Ibis": lambda steps=steps: ibis.to_sql(ibis_chain(sale, steps), "duckdb"),
        }
        yield Case(name, work, lambda _, sql: fetch(duck, sql))


def _new_queries():
    """No two have the same key, aggregates and form of condition, nor the same constant."""
    aggregates = ["COUNT(*)", "SUM(amount)", "MIN(amount)", "MAX(id)", "AVG(amount)", "SUM(id)"]
    conditions = ["amount > {}", "amount + id >= {}", "amount > {} AND id < 45", "amount <> {}"]
    pairs = itertools.permutations(aggregates, 2)
    shapes = list(itertools.product(["town", "shop_id"], pairs, conditions))
    random.Random(0).shuffle(shapes)
    return [
        QUERY.format(key=key, first=first, second=second, condition=condition.format(n))
        for n, (key, (first, second), condition) in enumerate(shapes)
    ]


def new_query(settings):
    """A new join-and-group query over 50 rows, text to rows"""
    import datafusion

    (db, duck), context, queries = connections(), datafusion.SessionContext(), _new_queries()
    for name, rows in TABLES.items():
        context.from_pylist(rows, name)
    work = {
        OURS: lambda n: fetch_new(db, queries[n]),
        "sqlglot": lambda n: sqlglot_execute(queries[n], tables=TABLES).rows,
        "DataFusion": lambda n: fetch_from_datafusion(context, queries[n]),
        "DuckDB": lambda n: fetch(duck, queries[n]),
    }
    return _in_runs(work, 20)


def same_query(settings):
    """The same query again, with another value for its ?"""
    (db, duck), lite = connections(), sqlite3.connect(":memory:")
    for name, rows in TABLES.items():
        lite.execute(f"CREATE TABLE {name} ({', '.join(rows[0])})")
        lite.executemany(f"INSERT INTO {name} VALUES (:{', :'.join(rows[0])})", rows)
    sql = QUERY.format(key="town", first="COUNT(*)", second="SUM(amount)", condition="amount > ?")
    systems = {OURS: db, "DuckDB": duck, "SQLite": lite}
    return _in_runs({name: partial(fetch, each, sql) for name, each in systems.items()}, 100)


@contextlib.contextmanager
def new_processes():
    """Gives a function that runs Python with some arguments, and returns what it prints."""

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], env=variables, text=True)

    # An installed package has its bytecode, which a checkout may lack. A warm-up writes it.
    with tempfile.TemporaryDirectory() as cache:
        variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        yield python


_FIRST_QUERY = """
import {module}
db = {module}.connect()
db.execute("CREATE TABLE t (n INTEGER)")
db.execute("INSERT INTO t VALUES ({n}), (100)")
print([db.execute("SELECT SUM(n) FROM t WHERE n > 1").fetchone()])
"""
_FIRST_QUERY_IN_DATAFUSION = """
import {module}
db = {module}.SessionContext()
db.sql("CREATE TABLE t (n INTEGER)")
db.sql("INSERT INTO t VALUES ({n}), (100)").collect()
print([(db.sql("SELECT SUM(n) FROM t WHERE n > 1").collect()[0][0][0].as_py(),)])
"""


def start(settings):
    """A new process, to the first row of a first query"""
    scripts = {OURS: _FIRST_QUERY, "DuckDB": _FIRST_QUERY, "DataFusion": _FIRST_QUERY_IN_DATAFUSION}
    with new_processes() as python:
        for name, n in _constants(5):
            work = {
                contender: partial(python, "-c", script.format(module=contender.lower(), n=n))
                for contender, script in scripts.items()
            }
            yield Case(name, work, lambda _, printed: ast.literal_eval(printed))
