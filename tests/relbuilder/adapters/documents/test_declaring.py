"""Stores in models and beside other sources, and their passwords."""

import json
import traceback
from urllib.parse import urlsplit

import pytest

from relbuilder import Error, ProgrammingError, connect
from relbuilder.adapters import schema_of

from .... import documents, servers
from .stores import pushed, rows

CALCITE = "org.apache.calcite.adapter"
ZIPS = [{"city": "Ely", "pop": 20}, {"city": "Hull", "pop": 260, "loc": [-0.25, 53.75]}]


def model(factory, operand, **more):
    schema = {"name": "s", "type": "custom", "factory": factory, "operand": operand, **more}
    return {"defaultSchema": "s", "schemas": [schema]}


def test_a_search_index_joins_mysql_and_a_csv_file(opensearch_url, mariadb_url, tmp_path):
    clicks = [{"customer": n % 500, "item": f"i{n % 3}"} for n in range(3000)]
    index, url = documents.fill_index(opensearch_url, clicks), servers.new_database(mariadb_url)
    servers.run(
        url,
        "CREATE TABLE customer (id INT PRIMARY KEY, name TEXT)",
        "INSERT INTO customer VALUES (1, 'Ada'), (2, 'Ben')",
    )
    (tmp_path / "items.csv").write_text("item,price\ni0,1\ni1,10\ni2,100\n")
    with connect() as db:
        db.register("web", opensearch_url)
        db.register("crm", url)
        db.register("items", tmp_path / "items.csv")
        sql = f"""SELECT name, SUM(price) FROM web.{index} c JOIN crm.customer ON c.customer = id
                  JOIN items USING (item) GROUP BY name ORDER BY name"""
        assert rows(db, sql) == [("Ada", 222), ("Ben", 222)]
        assert "Join" in pushed(db, sql)


def assert_calcites_view_works(factory, operand, table):
    sql = f"""SELECT CAST(_MAP['city'] AS VARCHAR(20)) AS city, CAST(_MAP['pop'] AS INTEGER) AS pop,
              CAST(_MAP['loc'][0] AS FLOAT) AS longitude FROM "{table}" """
    view = {"name": "v", "type": "view", "sql": sql}
    with connect(model(f"{CALCITE}.{factory}", operand, tables=[view])) as db:
        assert rows(db, "SELECT city, longitude FROM v WHERE pop > 100") == [("Hull", -0.25)]
        sql = f"SELECT _MAP['city'] FROM {table} WHERE _MAP['pop'] = 20"
        assert rows(db, sql) == [("Ely",)] and "Filter" in pushed(db, sql)


def test_models_of_mongodb(mongodb_url):
    url = documents.fill_collection(mongodb_url, ZIPS, "zips")
    tables = {
        "towns": {"collection": "zips", "columns": {"name": {"path": "city", "type": "VARCHAR"}}}
    }
    with connect(model("mongodb", {"url": url, "tables": tables})) as db:
        assert rows(db, "TABLE towns") == [("Ely",), ("Hull",)]
    operand = {"host": urlsplit(url).netloc, "database": urlsplit(url).path[1:]}
    assert_calcites_view_works("mongodb.MongoSchemaFactory", operand, "zips")


def test_models_of_a_search_index(opensearch_url):
    index, address = documents.fill_index(opensearch_url, ZIPS), urlsplit(opensearch_url)
    with connect(model("opensearch", {"url": opensearch_url})) as db:
        assert rows(db, f"SELECT SUM(pop) FROM {index}") == [(280,)]
    for node in (
        {"coordinates": f"{{'127.0.0.1': {address.port}}}"},
        {"hosts": json.dumps([f"http://{address.netloc}"])},
    ):
        factory = "elasticsearch.ElasticsearchSchemaFactory"
        assert_calcites_view_works(factory, {**node, "index": index}, index)


def test_models_of_redis(redis_url):
    import redis

    with redis.Redis.from_url(f"{redis_url}/2") as client:
        client.flushdb()
        client.hset("zip:1", mapping=ZIPS[0])
        client.rpush("listed", "10:Sales", "20:Legal")
        client.hset("hashed", "a", '{"NO": 10}')
        client.set("whole", "text")
    with connect(model("redis", {"url": f"{redis_url}/2", "tables": {"z": "zip:*"}})) as db:
        assert rows(db, "SELECT city, pop FROM z") == [("Ely", 20)]

    def table(name, format, *fields):
        fields = [dict(zip(("name", "type", "mapping"), x, strict=True)) for x in fields]
        operand = {"dataFormat": format, "fields": fields}
        return {"name": name, "factory": f"{CALCITE}.redis.RedisTableFactory", "operand": operand}

    tables = [
        table("listed", "csv", ("no", "int", 0), ("name", "varchar", 1)),
        table("hashed", "json", ("no", "varchar", "NO")),
        table("whole", "raw"),
    ]
    address = urlsplit(redis_url)
    operand = {
        "host": "127.0.0.1",
        "port": address.port,
        "database": 2,
        "password": address.password,
    }
    with connect(model(f"{CALCITE}.redis.RedisSchemaFactory", operand, tables=tables)) as db:
        assert rows(db, "TABLE listed") == [(10, "Sales"), (20, "Legal")]
        assert rows(db, "TABLE hashed") == [("10",)] and rows(db, "TABLE whole") == [("text",)]


@pytest.mark.parametrize("store", ["redis", "mongodb", "opensearch"])
@pytest.mark.parametrize("password", ["s3cr@t", "s3cr%40t", "s3cr/t"])
def test_a_wrong_password_appears_nowhere(request, store, password):
    """Our OpenSearch asks for none, so it is given a path that it lacks."""
    port = urlsplit(request.getfixturevalue(f"{store}_url")).port
    with connect() as db, pytest.raises(Error) as caught:
        schema = schema_of(f"{store}://someone:{password}@127.0.0.1:{port}/3")
        assert "s3cr" not in repr(schema)
        db.register("s", schema)
        db.execute("TABLE s.t")
    assert "s3cr" not in "".join(traceback.format_exception(caught.value))


def test_a_mistyped_option(redis_url):
    with pytest.raises(ProgrammingError, match=r'no option "patern".*did you mean "pattern"'):
        connect(model("redis", {"url": redis_url, "tables": {"t": {"patern": "a*"}}}))


def test_a_password_after_the_port_is_not_quoted():
    with pytest.raises(ProgrammingError, match="no URL of Redis") as caught:
        schema_of("redis://127.0.0.1:1,password=s3cret")
    assert "s3cr" not in str(caught.value)
