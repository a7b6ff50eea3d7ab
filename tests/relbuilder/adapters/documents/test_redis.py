"""What is particular to Redis."""

import json
from decimal import Decimal

import pytest

from relbuilder import DataError, NotSupportedError, OperationalError, Statistics, connect
from relbuilder.adapters.redis import RedisSchema
from relbuilder.adapters.redis.patterns import matcher

from .... import document_servers
from . import stores
from .stores import assert_all_fail, pushed, rows

redis = pytest.importorskip("redis")


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(f"{redis_url}/1") as client:
        client.flushdb()
        yield client


def table(client, pattern="u:*", **options):
    return stores.opened(RedisSchema(client, tables={"t": {"pattern": pattern, **options}}))


def fill(client, size):
    with client.pipeline(transaction=False) as pipeline:
        for n in range(size):
            pipeline.hset(f"u:{n}", "n", n)
        pipeline.execute()


def test_each_prefix_is_a_table_of_hashes_and_json(client, redis_url):
    client.hset("user:1", mapping={"age": 30, "zip": "01234", "score": "1.5", "photo": b"\xff"})
    client.set("user:2", json.dumps({"age": 41, "score": 2, "home": {"town": "Ely"}}))
    client.sadd("user:all", 1, 2)
    client.hset("a*[b:1", "n", 1)
    with connect() as db:
        db.register("r", f"{redis_url}/1")
        assert rows(
            db, "SELECT _key, age, zip, score, photo, u.home.town FROM r.user u ORDER BY 1"
        ) == [
            ("user:1", 30, "01234", 1.5, b"\xff", None),
            ("user:2", 41, None, 2.0, None, "Ely"),
        ]
        assert rows(db, 'SELECT * FROM r."a*[b"') == [("a*[b:1", 1)]


def test_declared_columns_read_a_hashs_text(client):
    client.hset("u:1", mapping={"d": "1.50", "ok": "true", "l": "[1, 2]", "n": "-7"})
    client.hset("u:2", "other", 1)
    db = table(client, columns={"d": "DECIMAL(4, 2)", "ok": bool, "l": list[int], "n": int})
    assert rows(db, "TABLE t ORDER BY n") == [(Decimal("1.50"), True, [1, 2], -7), (None,) * 4]
    client.hset("u:3", "n", "7.5")
    assert_all_fail(table(client, columns={"n.x": int}), ["TABLE t"], DataError, "not an object")
    assert_all_fail(db, ["SELECT SUM(n) FROM t"], DataError, "document 'u:3' has '7.5' in \"n\"")


def test_tables_are_neither_made_nor_dropped(client):
    fill(client, 2)
    db = connect()
    db.register("r", RedisSchema(client))
    for sql in ["CREATE TABLE r.copy AS SELECT * FROM r.u", "DROP TABLE r.u"]:
        with pytest.raises(NotSupportedError, match='the schema "r" is read-only'):
            db.execute(sql)
    db.execute("CREATE TEMPORARY TABLE r.copy AS SELECT * FROM r.u")
    assert rows(db, "SELECT COUNT(*) FROM r.copy") == [(2,)]
    db.execute("DROP TABLE r.copy")


def test_a_string_that_is_no_object(client):
    fill(client, 2)
    client.set("u:next", 2)
    assert_all_fail(table(client), ["TABLE t"], DataError, "'u:next' has '2', which is not a JSON")
    assert rows(table(client, format="hash"), "SELECT COUNT(*) FROM t") == [(2,)]


def test_a_key_that_the_query_gives_is_looked_up(client):
    fill(client, 50)
    client.hset("v:1", "n", -1)
    db = table(client)
    db.register("wanted", {"k": ["u:3", "u:3", "u:*", "v:1", None]})
    db.set_statistics("wanted", Statistics(4))
    client.config_resetstat()
    assert rows(db, "SELECT n FROM t WHERE _key = ?", "u:7") == [(7,)]
    assert rows(db, "SELECT n FROM t WHERE _key IN ('u:*', 'v:1', 'u:99', 'u:2')") == [(2,)]
    assert rows(db, "SELECT n FROM t JOIN wanted ON _key = k") == [(3,), (3,)]
    assert rows(table(client, columns={"_key": str}), "SELECT * FROM t WHERE _key = 'u:1'")
    assert "cmdstat_scan" not in client.info("commandstats")


def test_a_like_narrows_the_scan(client):
    for key in ("u:[a]1:x", "u:a1:x", "u:[a]2:y"):
        client.hset(key, "n", 1)
    db, sql = table(client, "u:*:x"), "SELECT _key FROM t WHERE _key LIKE 'u:[a]%'"
    assert rows(db, sql) == [("u:[a]1:x",)] and "Filter" in pushed(db, sql)


def test_patterns_mean_what_they_mean_to_redis(client):
    keys = {x.encode() for x in ["a", "ab", "a*", "a\\", "a]", "a-", "a^", "b\nb", "aé", "abab"]}
    client.mset(dict.fromkeys(keys, 1))
    for pattern in rb"* a? a?? a\* a[*b] a[^b] a[c-a] a[\]] a[] a[b a\ *b *a*b a[^]".split():
        assert set(filter(matcher(pattern), keys)) == set(client.keys(pattern)), pattern


def test_a_key_that_scan_repeats_is_one_row(client, redis_url):
    """Redis does that only now and then, so this connection adds the repeats."""

    class Repeating(redis.Connection):
        def read_response(self, *arguments, **options):
            reply = super().read_response(*arguments, **options)
            if isinstance(reply, list) and isinstance(reply[-1], list):
                reply[-1].append(b"u:5")
            return reply

    fill(client, 3000)
    db = table(redis.Redis.from_url(f"{redis_url}/1", connection_class=Repeating))
    assert sorted(rows(db, "SELECT n FROM t")) == [(n,) for n in range(3000)]


def test_a_scan_does_not_go_on_over_a_new_connection(client):
    fill(client, 5000)
    cursor = table(client).execute("SELECT n FROM t")
    cursor.fetchone()
    client.client_kill_filter(_type="normal", skipme=True)
    with pytest.raises(OperationalError, match="Redis at"):
        cursor.fetchall()


def test_a_limit_or_a_cancel_ends_the_scan(client):
    fill(client, 5000)
    db = table(client)
    client.config_resetstat()
    assert len(rows(db, "SELECT n FROM t LIMIT 3")) == 3
    assert client.info("commandstats")["cmdstat_hmget"]["calls"] == 10
    cursor = db.execute("SELECT n FROM t")
    cursor.fetchone()
    db.cancel()
    with pytest.raises(OperationalError, match="cancelled"):
        cursor.fetchall()


def test_a_server_that_dies(redis_url):
    with document_servers.redis() as url:
        fill(redis.Redis.from_url(url), 5000)
        cursor = table(url).execute("SELECT n FROM t")
        cursor.fetchone()
    with pytest.raises(OperationalError, match=r"Redis at redis://127.0.0.1"):
        cursor.fetchall()
