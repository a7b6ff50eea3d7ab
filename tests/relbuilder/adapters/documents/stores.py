"""A connection to one table `t` of each store, and what tests ask of it."""

from collections import Counter

import pytest

from relbuilder import Statistics, connect
from relbuilder.adapters.memory import MemoryTable

from .... import documents


def opened(schema):
    db = connect()
    db.register("s", schema)
    db.execute("USE s")
    # So many rows make it pay to leave to the store all that it can do.
    db.set_statistics("t", Statistics(1_000_000))
    return db


def mongodb(url, bodies, columns=None, **options):
    from relbuilder.adapters.mongodb import MongoSchema

    url = documents.fill_collection(url, bodies)
    return opened(MongoSchema(url, tables={"t": {"columns": columns}}, **options))


def opensearch(url, bodies, properties=None, columns=None, **mappings):
    from relbuilder.adapters.search import SearchSchema

    index = documents.fill_index(url, bodies, properties, **mappings)
    return opened(SearchSchema(url, index, tables={"t": {"index": index, "columns": columns}}))


def rows(db, sql, *parameters):
    return db.execute(sql, parameters).fetchall()


def pushed(db, sql):
    """The kinds of operator that the store runs."""
    plan = db.optimize(sql).walk()
    own = (rel for rel in plan if rel.convention in ("Mongo", "Elasticsearch", "Redis"))
    return {rel.name.removeprefix(rel.convention) for rel in own}


def scanned(db):
    """A connection that has the same rows in memory."""
    local, plan = connect(engine="python"), db.plan("SELECT * FROM t")
    local.register("t", MemoryTable(plan.row_type, rows(db, plan)))
    return local


def assert_as_scanned(db, queries):
    def comparable(found, sql):
        cells = [[f"{x + 0.0:.11g}" if type(x) is float else repr(x) for x in row] for row in found]
        return cells if "ORDER BY" in sql else Counter(map(tuple, cells))

    local = scanned(db)
    for sql, *parameters in ([x] if isinstance(x, str) else x for x in queries):
        found, expected = (comparable(rows(x, sql, *parameters), sql) for x in (db, local))
        assert found == expected, f"{sql} {parameters}\n{found}\n{expected}"


def assert_all_fail(db, queries, error, match):
    for sql in queries:
        with pytest.raises(error, match=match):
            print(sql, rows(db, sql))
