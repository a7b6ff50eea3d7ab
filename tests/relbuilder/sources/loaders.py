"""Puts the suite's tables into each kind of source.

A loader takes pytest's `request`, a folder of its own, and the tables by name. It gives a `Schema`,
or a folder, that has them all. A source joins the suite with one `@loader`.
"""

import csv
import json
from datetime import date, datetime, time
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from relbuilder import Schema
from relbuilder.adapters import CsvTable
from relbuilder.adapters.memory import MemoryTable
from rex.types import RelDataType

from ... import documents, servers

LOADERS = {}


class Data(NamedTuple):
    row_type: RelDataType
    rows: list[tuple]
    keys: tuple[tuple[int, ...], ...]
    arrow: pa.Table

    @property
    def columns(self):
        """Each column's name, and its type as SQL spells it."""
        types = [str(each).removesuffix(" NOT NULL") for each in self.row_type.types]
        return dict(zip(self.row_type.names, types, strict=True))


class Tables(Schema):
    def __init__(self, tables):
        self._tables = tables

    def tables(self):
        return self._tables


def loader(function):
    LOADERS[function.__name__] = function
    return function


@loader
def memory(request, folder, tables):
    return Tables(
        {name: MemoryTable(x.row_type, x.rows, unique=x.keys) for name, x in tables.items()}
    )


@loader
def parquet(request, folder, tables):
    for name, data in tables.items():
        pq.write_table(data.arrow, folder / f"{name}.parquet")
    return folder


@loader
def typed_csv(request, folder, tables):
    for name, data in tables.items():
        header = [f"{column}:{type}" for column, type in data.columns.items()]
        rows = [["NULL" if x is None else x for x in row] for row in data.rows]
        with open(folder / f"{name}.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *rows])
    return Tables({name: CsvTable(folder / f"{name}.csv", nulls=["NULL"]) for name in tables})


def _schema(url):
    from relbuilder.adapters.databases import DatabaseSchema

    return DatabaseSchema(url)


def _fill(url, tables, types, quote='"', marker="%s", adapt=lambda value: value):
    """Loads through the driver, so that our own writing is no part of what is tested."""
    with servers.direct(url) as connection:
        cursor = connection.cursor()
        for name, data in tables.items():
            names = [quote + x.replace(quote, quote * 2) + quote for x in data.columns]
            columns = [
                f"{column} {types.get(type, type)}{' NOT NULL' * (not field.nullable)}"
                for column, type, field in zip(
                    names, data.columns.values(), data.row_type.types, strict=True
                )
            ]
            columns += [f"PRIMARY KEY ({', '.join(names[i] for i in key)})" for key in data.keys]
            cursor.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
            insert = f"INSERT INTO {name} VALUES ({', '.join([marker] * len(names))})"
            cursor.executemany(insert, [tuple(map(adapt, row)) for row in data.rows])


@loader
def postgres(request, folder, tables):
    url = servers.new_database(request.getfixturevalue("postgres_url"))
    types = {"DOUBLE": "DOUBLE PRECISION", "VARCHAR(20)": 'VARCHAR(20) COLLATE "und-x-icu"'}
    _fill(url, tables, types)
    return _schema(url)


@loader
def mariadb(request, folder, tables):
    url = servers.new_database(request.getfixturevalue("mariadb_url"))
    _fill(url, tables, {"VARCHAR": "TEXT", "TIMESTAMP(6)": "DATETIME(6)"}, "`")
    return _schema(url)


def _fill_sqlite(url, tables):
    def adapt(value):
        return str(value) if isinstance(value, Decimal | date) else value

    types = {"VARCHAR(20)": "VARCHAR(20) COLLATE NOCASE"}
    _fill(url, tables, types, marker="?", adapt=adapt)


@loader
def sqlite(request, folder, tables):
    url = f"sqlite:///{folder}/data.db"
    _fill_sqlite(url, tables)
    return _schema(url)


@loader
def sqlalchemy(request, folder, tables):
    """SQLite, under a name that tells us nothing of it."""
    registry = pytest.importorskip("sqlalchemy.dialects").registry
    registry.register("unheard", "sqlalchemy.dialects.sqlite.pysqlite", "SQLiteDialect_pysqlite")
    _fill_sqlite(f"sqlite:///{folder}/data.db", tables)
    return _schema(f"unheard:///{folder}/data.db")


@loader
def spark(request, folder, tables):
    """Temporary views of Parquet files, in a session of their own."""
    session = request.getfixturevalue("spark").newSession()
    for name, data in tables.items():
        pq.write_table(data.arrow, path := folder / f"{name}.parquet")
        session.read.parquet(str(path)).createTempView(name)
    from relbuilder.engines.spark import SparkEngine

    return SparkEngine(session).schemas()["spark"]


def _documents(data, adapt):
    """Every other NULL is a missing field."""
    for number, row in enumerate(data.rows):
        cells = zip(data.row_type.names, row, strict=True)
        yield {x: y if y is None else adapt(y) for x, y in cells if y is not None or number % 2}


@loader
def mongodb(request, folder, tables):
    """Each collection has a collation that ignores case and accents."""
    url = f"{request.getfixturevalue('mongodb_url')}/{documents.new_name()}"
    from bson import Decimal128

    from relbuilder.adapters.mongodb import MongoSchema

    def adapt(value):
        if type(value) is datetime and value.microsecond % 1000:
            return value.isoformat()  # BSON's dates end at milliseconds.
        if type(value) is date:
            return datetime.combine(value, time())
        return Decimal128(value) if isinstance(value, Decimal) else value

    for name, data in tables.items():
        collation = {"locale": "en", "strength": 1}
        documents.fill_collection(url, _documents(data, adapt), name, collation=collation)
    return MongoSchema(url, tables={name: {"columns": x.row_type} for name, x in tables.items()})


@loader
def opensearch(request, folder, tables):
    url, declared = request.getfixturevalue("opensearch_url"), {}
    from relbuilder.adapters.search import SearchSchema

    text = {"type": "text", "fields": {"raw": {"type": "keyword", "ignore_above": 4}}}
    kinds = {"INTEGER": "integer", "BIGINT": "long", "TIMESTAMP": "keyword", "DECIMAL": "double"}
    for name, data in tables.items():
        properties = {
            column: text if x.name == "VARCHAR" else {"type": kinds.get(x.name, x.name.lower())}
            for column, x in zip(data.row_type.names, data.row_type.types, strict=True)
        }
        bodies = _documents(data, lambda x: str(x) if isinstance(x, Decimal) else x)
        index = documents.fill_index(url, bodies, properties)
        declared[name] = {"index": index, "columns": data.row_type}
    return SearchSchema(url, tables=declared)


@loader
def redis(request, folder, tables):
    """Hashes and JSON strings take turns."""
    url, prefix = request.getfixturevalue("redis_url"), documents.new_name()
    from redis import Redis

    from relbuilder.adapters.redis import RedisSchema

    with Redis.from_url(url) as client:
        for name, data in tables.items():
            for number, body in enumerate(_documents(data, lambda x: x)):
                key = f"{prefix}:{name}:{number}"
                if number % 2 or not body:
                    plain = {x: float(y) if isinstance(y, Decimal) else y for x, y in body.items()}
                    client.set(key, json.dumps(plain, default=str))
                else:
                    client.hset(key, mapping={x: str(y) for x, y in body.items()})
    declared = {x: {"pattern": f"{prefix}:{x}:*", "columns": tables[x].row_type} for x in tables}
    return RedisSchema(url, tables=declared)
