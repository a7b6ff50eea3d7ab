"""Generated queries over views that join many more tables than any one query needs."""

import random
from functools import partial

import duckdb
from measuring import OURS, WARM_UP, Case, fetch

from relbuilder import connect
from relbuilder.adapters.columnar import ColumnarTable

DIMENSIONS = 12
#: For each view, the table that refers to each dimension.
VIEWS = {
    "star": ["fact"] * DIMENSIONS,
    "narrow_star": ["fact"] * 5,
    "snowflake": ["fact"] * 4 + [f"d{d}" for d in range(DIMENSIONS - 4)],
}
SHAPES = [
    "SELECT {a}, SUM(amount) FROM {view} WHERE {b} > {n} GROUP BY {a}",
    "SELECT {a}, {b}, COUNT(*), MAX(amount) FROM {view} WHERE {c} <> {n} GROUP BY {a}, {b}",
    "SELECT COUNT(*), AVG(amount) FROM {view} WHERE amount > {n}",
    "SELECT DISTINCT {a} FROM {view} WHERE amount < 10 * {n}",
    "SELECT id, {a}, {b} FROM {view} WHERE {c} = {n} ORDER BY amount DESC, id LIMIT 20",
    "SELECT id, amount, {a} FROM {view} WHERE id BETWEEN 1000 * {n} AND 1000 * {n} + 50",
    "SELECT {a}, COUNT(*) FROM {view} WHERE amount > (SELECT AVG(amount) FROM {view}) GROUP BY {a}",
    """SELECT {a}, SUM(amount) FROM {view} GROUP BY {a}
       UNION ALL SELECT {b}, MIN(amount) FROM {view} WHERE amount > {n} GROUP BY {b}""",
]


class _KeyedTable(ColumnarTable):
    keys = ((0,),)


def _view(name, parents):
    labels = ", ".join(f"label{d}" for d in range(len(parents)))
    joins = " ".join(
        f"LEFT JOIN d{d} ON {parent}.{f'k{d}' if parent == 'fact' else 'parent'} = d{d}.id"
        for d, parent in enumerate(parents)
    )
    return f"CREATE VIEW {name} AS SELECT fact.id, amount, {labels} FROM fact {joins}"


def wide_view(settings):
    """Queries of 8 shapes over 3 views, which join 5 to 12 keyed tables to a million rows"""
    db, duck, chance = connect(), duckdb.connect(), random.Random(0)
    keys = ", ".join(f"(range * {2 * d + 3}) % 10000 AS k{d}" for d in range(DIMENSIONS))
    duck.sql(f"""CREATE TABLE fact AS SELECT range AS id, range % 997 AS amount, {keys}
                 FROM range({int(1_000_000 * settings.scale)})""")
    db.register("fact", duck.table("fact").to_arrow_table())
    for d in range(DIMENSIONS):
        duck.sql(f"CREATE TABLE d{d} (id BIGINT PRIMARY KEY, parent BIGINT, label{d} BIGINT)")
        duck.sql(f"INSERT INTO d{d} SELECT range, range // 2, range % {d + 5} FROM range(10000)")
        db.register(f"d{d}", _KeyedTable(duck.table(f"d{d}").to_arrow_table()))

    def case(name, sql):
        return Case(name, {OURS: partial(fetch, db, sql), "DuckDB": partial(fetch, duck, sql)})

    for view, parents in VIEWS.items():
        for connection in (db, duck):
            connection.execute(_view(view, parents))
        yield case(WARM_UP, f"SELECT label0, MIN(id) FROM {view} GROUP BY label0")
        for number, shape in enumerate(SHAPES, 1):
            a, b, c = (f"label{d}" for d in chance.sample(range(len(parents)), 3))
            sql = shape.format(view=view, a=a, b=b, c=c, n=chance.randint(1, 3))
            yield case(f"{view} {number}", sql)
