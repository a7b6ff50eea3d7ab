"""What is particular to search indexes."""

import contextlib
import json
import threading
import urllib.request
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from relbuilder import DataError, NotSupportedError, OperationalError, connect
from relbuilder.adapters.search import SearchSchema

from .... import documents
from . import stores
from .stores import assert_all_fail, assert_as_scanned, pushed, rows

KEYWORD, LONG = {"type": "keyword"}, {"type": "long"}


def test_columns_come_from_the_mapping(opensearch_url):
    mapping = {
        "day": {"type": "date", "format": "dd.MM.yyyy"},
        "lines": {"type": "nested", "properties": {"on": {"type": "date"}, "n": LONG}},
        "place": {"type": "geo_point"},
        "small": {"type": "short"},
        "tags": KEYWORD,
        "unused": KEYWORD,
    }
    body = {"day": "02.01.2024", "lines": [{"on": "2024-01-01T02:00:00+02:00", "n": 1}, {"n": 2}]}
    body |= {"place": [1.5, 2], "small": "7", "tags": ["a", "b"]}
    db = stores.opensearch(opensearch_url, [body], mapping)
    lines = [(1, datetime(2024, 1, 1)), (2, None)]
    assert rows(db, "SELECT * FROM t WHERE day = TIMESTAMP '2024-01-02 00:00:00'") == [
        ("0", datetime(2024, 1, 2), lines, "[1.5,2]", 7, ["a", "b"], None)
    ]


@pytest.mark.parametrize(
    ("spec", "values", "constant"),
    [
        ({"type": "text"}, ["Red fox", "red", "fox"], "'red'"),
        ({**KEYWORD, "normalizer": "lowercase"}, ["Red", "red", "b"], "'red'"),
        ({**KEYWORD, "ignore_above": 3}, ["long one", "red", "a long one"], "'long one'"),
        ({**KEYWORD, "null_value": "red"}, ["red", "b"], "'red'"),
        ({**KEYWORD, "index": False, "doc_values": False}, ["red", "b"], "'red'"),
        (KEYWORD, [5, "5", True, ["5"], ["5", "5"], [], "b", "c", "d"], "'5'"),
        ({**LONG, "null_value": 5}, [5, "5", 5.0, "", 6, 2**63 - 1, -(2**63)], "5"),
        ({"type": "integer"}, [5, 2**31 - 1, -(2**31)], "5"),
        ({"type": "float"}, [0.1, 0.100000001, 0.099999999, 16777217], "0.1e0"),
        ({"type": "half_float"}, [0.1, 0.10001], "0.1e0"),
        ({"type": "scaled_float", "scaling_factor": 10}, [0.1, 0.14, 0.06], "0.1e0"),
        ({"type": "boolean"}, [True, "true", "false", ""], "TRUE"),
        (
            {"type": "date", "null_value": "2024-01-01"},
            ["2024-01-01", "2024-01-01T01:00:00+01:00", 1704067200001, "2023"],
            "TIMESTAMP '2024-01-01 00:00:00'",
        ),
        ({"type": "date", "format": "epoch_second"}, [60, 61], "TIMESTAMP '1970-01-01 00:01:00'"),
    ],
    ids=lambda each: "-".join(map(str, each.values())) if isinstance(each, dict) else "",
)
def test_the_index_may_hold_other_values_than_the_documents(opensearch_url, spec, values, constant):
    bodies = [{"v": value} for value in [*values, None]] + [{}]
    db = stores.opensearch(opensearch_url, bodies, {"v": spec})
    conditions = [f"v {x} {constant}" for x in ("=", "<>", "<", ">")] + ["v IS NULL"]
    queries = [f"SELECT {x} FROM t WHERE {y}" for x in ("_id", "COUNT(*)") for y in conditions]
    queries += ["SELECT v, COUNT(v) FROM t GROUP BY v", "SELECT MIN(v), MAX(v) FROM t"]
    queries += [f"SELECT v FROM t ORDER BY v {x} LIMIT 3" for x in ("", "DESC", "DESC NULLS LAST")]
    assert_as_scanned(db, queries)


def test_a_constant_of_the_mapping_is_in_every_document(opensearch_url):
    constant = {"type": "constant_keyword", "value": "web"}
    mapping = {"kind": constant, "stream": {"properties": {"set": constant}}, "n": LONG}
    db = stores.opensearch(opensearch_url, [{"n": 1, "kind": "web"}, {"n": 2}], mapping)
    assert rows(db, "SELECT kind, COUNT(*) FROM t GROUP BY kind") == [("web", 2)]
    assert rows(db, """SELECT SUM(n) FROM t WHERE t."stream"."set" = 'web'""") == [(3,)]


def test_a_field_that_others_are_copied_to(opensearch_url):
    mapping = {"a": {**KEYWORD, "copy_to": "b"}, "b": KEYWORD}
    db = stores.opensearch(opensearch_url, [{"a": "x"}, {"b": "x"}], mapping)
    assert rows(db, "SELECT COUNT(*) FROM t WHERE b = 'x'") == [(1,)]


def test_a_malformed_value_is_named(opensearch_url):
    mapping = {"n": {**LONG, "ignore_malformed": True}}
    db = stores.opensearch(opensearch_url, [{"n": 1}, {"n": "many"}], mapping)
    queries = ["SELECT SUM(n) FROM t", "SELECT _id FROM t WHERE n > 0"]
    assert_all_fail(db, queries, DataError, "document '1' has 'many'")


def test_dotted_keys_are_nested_fields(opensearch_url):
    db = stores.opensearch(
        opensearch_url, [{"a.b": 1, "a": {"c": 2}}, {"a": [{"b": 3}]}, {"a.b": 4.5, "z": 1}]
    )
    assert rows(db, "SELECT t.a.b, t.a.c FROM t WHERE z IS NULL ORDER BY 1") == [(1, 2), (3, None)]
    assert_all_fail(db, ["SELECT SUM(t.a.b) FROM t"], DataError, "document '2' has 4.5")


def test_documents_are_found_by_id(opensearch_url):
    db = stores.opensearch(opensearch_url, [{"n": 5}, {"n": 6}])
    sql = "SELECT SUM(n) FROM t WHERE _id IN ('1', '', 'x')"
    assert rows(db, sql) == [(6,)] and "Aggregate" in pushed(db, sql)


def test_a_pattern_unites_indexes_whose_mappings_differ(opensearch_url):
    name = documents.new_name()
    documents.fill_index(opensearch_url, [{"n": 1, "s": "b"}], {"s": KEYWORD}, name=f"{name}-1")
    documents.fill_index(opensearch_url, [{"n": 2.5, "s": "B c", "k": 3}], name=f"{name}-2")
    db = stores.opened(SearchSchema(opensearch_url, tables={"t": {"index": f"{name}-*"}}))
    assert rows(db, "SELECT n, s, k FROM t ORDER BY k LIMIT 5") == [
        (2.5, "B c", 3),
        (1.0, "b", None),
    ]
    assert_as_scanned(db, ["SELECT k, COUNT(*), MAX(k) FROM t GROUP BY k", "SELECT SUM(n) FROM t"])


def test_an_index_that_joins_a_pattern_later(opensearch_url):
    name, sql = documents.new_name(), "SELECT COUNT(*) FROM t WHERE s = 'Red'"
    documents.fill_index(opensearch_url, [{"s": "Red"}], {"s": KEYWORD}, name=f"{name}-1")
    db = table_at(opensearch_url, f"{name}-*")
    assert rows(db, sql) == [(1,)]
    documents.fill_index(opensearch_url, [{"s": "Red"}], name=f"{name}-2", dynamic=False)
    assert rows(db, sql) == [(2,)]
    documents.fill_index(opensearch_url, [{"s": "Red"}], name=f"{name}-3")
    assert rows(db, sql) == [(3,)]


def test_a_sub_field_that_older_documents_lack(opensearch_url):
    index = documents.fill_index(opensearch_url, [{"s": "Red"}], {"s": {"type": "text"}})
    with documents.search_client(opensearch_url) as client:
        added = {"s": {"type": "text", "fields": {"raw": KEYWORD}}}
        client.indices.put_mapping(index=index, body={"properties": added})
    assert rows(table_at(opensearch_url, index), "SELECT MIN(s) FROM t") == [("Red",)]


def test_what_is_not_kept_is_not_null(opensearch_url):
    db = stores.opensearch(opensearch_url, [{"a": 1, "b": 2}], _source={"excludes": ["b"]})
    assert rows(db, "SELECT * FROM t") == [("0", 1)]
    with pytest.raises(NotSupportedError, match="does not keep its _source"):
        rows(stores.opensearch(opensearch_url, [{"a": 1}], _source={"enabled": False}), "TABLE t")


@pytest.fixture(scope="module")
def large(opensearch_url):
    return documents.fill_index(opensearch_url, ({"n": n} for n in range(11_000)))


@contextlib.contextmanager
def relay(url, change_reply=lambda path, reply: reply, change_request=lambda *request: request):
    """The address of a server on loopback that passes requests to OpenSearch, and alters them."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            sent = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
            path, body = change_request(self.path, sent)
            request = urllib.request.Request(
                url.replace("opensearch", "http") + path,
                body and json.dumps(body).encode(),
                {"content-type": "application/json"},
                method=self.command,
            )
            with direct.open(request) as reply:
                text = json.dumps(change_reply(self.path, json.load(reply))).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("x-elastic-product", "Elasticsearch")
            self.end_headers()
            self.wfile.write(text)

        do_GET = do_POST = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def table_at(url, index):
    return stores.opened(SearchSchema(url, index, tables={"t": {"index": index}}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"timed_out": True}, "timed out"),
        ({"_shards": {"total": 2, "successful": 1, "failed": 1}}, "only 1 of 2 shards"),
    ],
)
def test_a_partial_reply_is_an_error(opensearch_url, large, change, message):
    def spoil(path, reply):
        return reply | change if path.startswith("/_search?") else reply

    with relay(opensearch_url, spoil) as address:
        db = table_at(f"opensearch://{address}", large)
        assert_all_fail(db, ["TABLE t", "SELECT COUNT(*) FROM t"], OperationalError, message)


def test_elasticsearchs_client(opensearch_url, large):
    """No Elasticsearch is at hand, so OpenSearch is made to answer as one."""
    pytest.importorskip("elasticsearch")

    def as_opensearch(path, body):
        body = {"pit_id": [body["id"]]} if path == "/_pit" else body
        return path.replace("/_pit", "/_search/point_in_time"), body

    def as_elasticsearch(path, reply):
        if path == "/":
            return {"version": {"number": "9.0.0"}}
        return {"id": reply["pit_id"]} if "/_pit?" in path else reply

    with relay(opensearch_url, as_elasticsearch, as_opensearch) as address:
        schema = SearchSchema(f"elasticsearch://{address}", large, tables={"t": {"index": large}})
        db = stores.opened(schema)
        assert len(set(rows(db, "SELECT n FROM t"))) == 11_000
        assert rows(db, "SELECT SUM(n) FROM t WHERE n < 4") == [(6,)]
        assert type(schema.store.client).__name__ == "Elasticsearch"


def test_paging_on_an_older_opensearch(opensearch_url, large):
    def older(path, reply):
        return {"version": {"number": "2.19.0"}} if path == "/" else reply

    with relay(opensearch_url, older) as address:
        assert len(set(rows(table_at(f"opensearch://{address}", large), "TABLE t"))) == 11_000


def test_a_cancel_does_not_wait_for_the_reply(opensearch_url, large):
    is_over = threading.Event()

    def stall(path, reply):
        if path.startswith("/_search?"):
            db.cancel()
            is_over.wait(60)
        return reply

    with relay(opensearch_url, stall) as address:
        db = table_at(f"opensearch://{address}", large)
        assert_all_fail(db, ["SELECT n FROM t"], OperationalError, "cancelled")
        is_over.set()


def test_a_scan_reads_one_point_in_time_and_frees_it(opensearch_url):
    index = documents.fill_index(opensearch_url, ({"n": n} for n in range(11_000)))
    with documents.search_client(opensearch_url) as client, connect() as db:

        def points():
            return client.indices.stats(index=index)["_all"]["total"]["search"][
                "point_in_time_current"
            ]

        db.register("s", SearchSchema(client))
        whole, left, lost = (db.execute(f"SELECT n FROM s.{index}") for _ in "abc")
        assert whole.fetchone() and left.fetchone() and points() == 4
        client.delete_by_query(
            index=index, body={"query": {"range": {"n": {"gt": 10_900}}}}, refresh=True
        )
        left.close()
        assert len(whole.fetchall()) == 10_999 and points() == 0
        lost.fetchone()
        client.indices.delete(index=index)
        with pytest.raises(OperationalError, match=r"OpenSearch at .* failed reading"):
            lost.fetchall()
