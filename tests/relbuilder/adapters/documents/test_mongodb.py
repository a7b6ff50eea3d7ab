"""What is particular to MongoDB."""

import math
import threading
import time
import uuid
from datetime import datetime
from decimal import Decimal

import pytest

from relbuilder import DataError, OperationalError, ProgrammingError, connect

from .... import document_servers, documents
from . import stores
from .stores import assert_all_fail, assert_as_scanned, pushed, rows

pymongo = pytest.importorskip("pymongo")
bson = pytest.importorskip("bson")

from relbuilder.adapters.mongodb import MongoSchema  # noqa: E402


def test_types_come_from_the_documents(mongodb_url):
    id, code, moment = bson.ObjectId(), uuid.uuid4(), datetime(2024, 1, 2, 3)
    first = {"_id": id, "n": bson.Int64(1), "x": 1, "d": bson.Decimal128("1.50"), "t": moment}
    first |= {"b": b"\xff", "u": code, "o": {"l": [1]}}
    with connect() as db:
        db.register("m", documents.fill_collection(mongodb_url, [first, {"_id": "k", "x": 0.5}]))
        assert rows(db, "SELECT * FROM m.t") == [
            (str(id), 1, 1.0, Decimal("1.50"), moment, b"\xff", code, ([1],)),
            ("k", None, 0.5, *[None] * 5),
        ]


def test_a_document_that_contradicts_the_sample_is_named(mongodb_url):
    bodies = [{"n": 1}] * 5 + [{"n": "7"}] + [{"n": 1}] * 5
    db = stores.mongodb(mongodb_url, bodies, sample=4)
    queries = ["SELECT n FROM t", "SELECT _id FROM t WHERE n = 7", "SELECT MIN(n) FROM t"]
    assert_all_fail(db, queries, DataError, "document 5 has '7' in \"n\", which is not BIGINT")


def test_a_path_through_something_that_is_no_object(mongodb_url):
    db = stores.mongodb(mongodb_url, [{"a": {"b": 1}}] * 2 + [{"a": 3}])
    queries = ["SELECT _id FROM t WHERE t.a.b = 1", "SELECT COUNT(t.a.b) FROM t"]
    assert_all_fail(db, queries, DataError, 'document 2 has 3 in "a", which is not an object')


@pytest.mark.parametrize("is_indexed", [False, True])
def test_values_that_are_converted_are_compared_as_converted(mongodb_url, is_indexed):
    ids, exact = sorted(bson.ObjectId() for _ in "ab"), bson.Decimal128
    bodies = [
        {"n": 5, "x": 0.1, "d": exact("0.10"), "day": datetime(2024, 1, 1), "ref": ids[0]},
        {"n": 5.0, "x": exact("0.1"), "d": 0.1, "day": "2024-01-01", "ref": str(ids[0])},
        {"n": exact("7"), "x": math.nan, "d": 2, "day": "2023-05-05", "ref": "other"},
        {"n": 6, "x": 7, "d": exact("1"), "day": datetime(2025, 1, 1), "ref": ids[1]},
    ]
    columns = {"_id": int, "n": int, "x": float, "d": "DECIMAL(6, 2)", "day": "DATE", "ref": str}
    url = documents.fill_collection(mongodb_url, bodies)
    with pymongo.MongoClient(url) as client:
        for name in columns if is_indexed else ():
            client.get_database().t.create_index(name)
    constants = {"n": 5, "x": "0.1e0", "d": "0.1", "day": "DATE '2024-01-01'", "ref": f"'{ids[0]}'"}
    queries = [
        "SELECT SUM(n), SUM(x), SUM(d), AVG(d) FROM t",
        "SELECT MAX(n) FROM t WHERE ref > 'f'",
    ]
    for name, value in constants.items():
        queries += [f"SELECT _id FROM t WHERE {name} {x} {value}" for x in ("=", "<>", ">", "<=")]
        queries += [f"SELECT {name}, COUNT(*) FROM t GROUP BY {name}"]
        queries += [f"SELECT MIN({name}), MAX({name}) FROM t"]
        queries += [f"SELECT _id FROM t ORDER BY {name} DESC, _id LIMIT 3"]
    assert_as_scanned(stores.opened(MongoSchema(url, tables={"t": {"columns": columns}})), queries)


def test_an_index_is_used(mongodb_url):
    url = documents.fill_collection(
        mongodb_url, ({"n": n, "s": f"s{n}", "x": n / 2} for n in range(500))
    )
    with pymongo.MongoClient(url) as client:
        database = client.get_database()
        for name in "nsx":
            database.t.create_index(name)
        db = stores.opened(MongoSchema(client, database.name))
        rows(db, "SELECT * FROM t LIMIT 1")
        database.command("profile", 2)
        for condition in ("_id = 7", "n BETWEEN 7 AND 8", "s = 's7'", "x = 3.5e0", "s LIKE 's77%'"):
            assert rows(db, f"SELECT n FROM t WHERE {condition}")
        read = [x["docsExamined"] for x in database.system.profile.find({"command.aggregate": "t"})]
        assert len(read) == 5 and max(read) <= 2


def test_names_that_mean_something_to_mongodb(mongodb_url):
    db = stores.mongodb(mongodb_url, [{"a.b": 1, "$n": 2, "a": {"b": 3}, "n": 4}])
    assert rows(db, 'SELECT "a.b", "$n", t.a.b FROM t WHERE "a.b" = 1 AND "$n" = 2') == [(1, 2, 3)]
    assert rows(db, 'SELECT SUM("$n"), MAX("a.b") FROM t WHERE n = 4') == [(2, 1)]


def test_a_view_with_a_collation_is_not_given_text(mongodb_url):
    url = documents.fill_collection(mongodb_url, [{"s": "a"}, {"s": "A"}], "base")
    documents.fill_collection(url, [], viewOn="base", collation={"locale": "en", "strength": 1})
    db = stores.opened(url)
    assert rows(db, "SELECT _id FROM t WHERE s = 'A'") == [(1,)]
    assert "Filter" in pushed(db, "SELECT s FROM t WHERE _id = 1")


def test_a_missing_database_or_collection(mongodb_url):
    with pytest.raises(ProgrammingError, match="names no database"):
        MongoSchema(mongodb_url)
    url = documents.fill_collection(mongodb_url, [{}], "orders")
    with pytest.raises(ProgrammingError, match='did you mean "orders"'):
        rows(stores.opened(MongoSchema(url, tables={"t": {"collection": "order"}})), "TABLE t")


def operations(url):
    """Those that are still there after a while."""
    with pymongo.MongoClient(url) as client:
        namespace = f"{client.get_database().name}.t"
        stages = [{"$currentOp": {"idleCursors": True}}, {"$match": {"ns": namespace}}]
        for _ in range(100):
            if not (found := list(client.admin.aggregate(stages))):
                break
            time.sleep(0.05)
        return found


def test_a_cursor_that_is_left_is_closed(mongodb_url):
    url = documents.fill_collection(mongodb_url, [{}] * 30_000)
    cursor = stores.opened(url).execute("SELECT _id FROM t")
    assert cursor.fetchone() == (0,)
    cursor.close()
    assert operations(url) == []


def test_a_cancel_stops_the_server(mongodb_url):
    url = documents.fill_collection(mongodb_url, [{}] * 20_000, "base")
    slow = {"from": "base", "let": {"n": "$_id"}, "as": "x"}
    slow["pipeline"] = [{"$match": {"$expr": {"$lt": [{"$add": ["$_id", "$$n"]}, 0]}}}]
    documents.fill_collection(
        url, [], viewOn="base", pipeline=[{"$lookup": slow}, {"$set": {"n": {"$size": "$x"}}}]
    )
    db = stores.opened(MongoSchema(url, sample=1))
    db.optimize("SELECT SUM(n) FROM t")
    threading.Timer(0.5, db.cancel).start()
    assert_all_fail(db, ["SELECT SUM(n) FROM t"], OperationalError, "cancelled")
    assert operations(url) == []


def test_a_server_that_dies(mongodb_url):
    with document_servers.mongodb() as own:
        url = documents.fill_collection(own, [{}] * 30_000)
        cursor = stores.opened(f"{url}?serverSelectionTimeoutMS=300").execute("SELECT _id FROM t")
        cursor.fetchone()
    with pytest.raises(OperationalError, match=r'MongoDB at .* failed reading "t"'):
        cursor.fetchall()


def test_a_collection_that_comes_later_is_found(mongodb_url):
    import pymongo

    url = documents.fill_collection(mongodb_url, [{"n": 1}])
    with connect() as db, pymongo.MongoClient(url) as client:
        db.register("m", url)
        assert rows(db, "SELECT n FROM m.t") == [(1,)]
        client.get_database().late.insert_one({"n": 2})
        assert rows(db, "SELECT n FROM m.late") == [(2,)]
