"""What MongoDB and OpenSearch are given, on data that they would get wrong if left to it."""

import math
import random
from datetime import datetime
from decimal import Decimal

import pytest

from relbuilder import DataError, Statistics, connect

from . import stores
from .stores import assert_all_fail, assert_as_scanned, pushed, rows

TEXTS = ["", "a", "A", "a ", "ab", "é", "ｚ", "😀", "$n", "a*", "a?", "a\\", ".*", "a\nb", "a" * 40]
VALUES = {
    "n": [0, 1, 2, 3, -4, 2**31],
    "big": [5, 2**53, 2**53 + 1, -(2**53) - 1],
    "x": [0.0, -0.0, 0.1, 2.5, -1.5, 3],
    "s": TEXTS,
    "ok": [True, False],
    "seen": [datetime(2024, 1, 31, 23, 59, 59, 999000), datetime(2024, 2, 1), datetime(1969, 5, 5)],
}
MAPPING = {
    **{name: {"type": "long"} for name in ("id", "n", "big")},
    "x": {"type": "double"},
    "s": {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 20}}},
    "ok": {"type": "boolean"},
    "seen": {"type": "date"},
    "o": {"properties": {"k": {"type": "keyword"}}},
}
CONSTANTS = {
    "n": [0, 1, 2, 9, Decimal("1.5"), Decimal("-3.5"), 10**30, -(10**30)],
    "big": VALUES["big"],
    "x": [0, 0.1, 2.5, Decimal("0.1")],
    "s": TEXTS,
    "ok": [True, False],
    "seen": [*VALUES["seen"], datetime(2024, 1, 31, 23, 59, 59, 999500)],
    "t.o.k": ["p", "q"],
}


@pytest.fixture(scope="module", params=["mongodb", "opensearch"])
def store(request):
    """Makes a connection from documents, and from a mapping if the store has those."""
    url = request.getfixturevalue(f"{request.param}_url")

    def make(bodies, mapping=None, columns=None):
        if request.param == "mongodb":
            return stores.mongodb(url, bodies, columns)
        return stores.opensearch(url, bodies, mapping, columns)

    return make


@pytest.fixture(scope="module")
def db(store):
    chance = random.Random(0)
    values = {**VALUES, "o": [{"k": "p"}, {"k": "q"}, {}]}
    bodies = [
        {"id": i}
        | {x: chance.choice([*y, None]) for x, y in values.items() if chance.random() < 0.9}
        for i in range(150)
    ]
    with store(bodies, MAPPING) as db:
        yield db


def literal(value):
    if isinstance(value, str | datetime):
        return f"{'TIMESTAMP ' * isinstance(value, datetime)}'{value}'"
    return f"{value}e0" if isinstance(value, float) else str(value)


def random_query(seed):
    chance = random.Random(seed)
    pick = chance.choice

    def condition(depth):
        if depth and chance.random() < 0.5:
            both = pick([" AND ", " OR "]).join(condition(depth - 1) for _ in "ab")
            return f"{pick(['', 'NOT '])}({both})"
        column, negation = pick(list(CONSTANTS)), pick(["", "NOT "])
        a, b = (literal(pick(CONSTANTS[column])) for _ in "ab")
        return pick(
            [
                *(f"{column} {operator} {a}" for operator in ("=", "<>", "<", "<=", ">", ">=")),
                f"{column} {negation}IN ({a}, {b})",
                f"{column} {negation}BETWEEN {a} AND {b}",
                f"{column} IS {negation}NULL",
                f"{column} IS {negation}DISTINCT FROM {a}",
                f"s {negation}LIKE '{pick(TEXTS)}{pick(['', '%', '_', '%b', '_%'])}'",
                f"ok IS {negation}{pick(['TRUE', 'FALSE'])}",
            ]
        )

    first, second = chance.sample(list(CONSTANTS), 2)
    source, number = f"FROM t WHERE {condition(2)}", pick(["n", "x", "big"])
    direction = pick(["", "DESC", "NULLS FIRST", "DESC NULLS LAST"])
    measures = f"COUNT(*), COUNT({second}), MIN({second}), MAX({second}), SUM({number}), AVG(n)"
    return pick(
        [
            f"SELECT id, {first} {source}",
            f"SELECT id {source} ORDER BY {first} {direction}, id {pick(['', 'LIMIT 7 OFFSET 2'])}",
            f"SELECT {first}, {measures} {source} GROUP BY {first}",
            f"SELECT {measures} {source}",
            f"SELECT DISTINCT {first}, {second} {source}",
        ]
    )


def test_random_queries_give_what_a_scan_gives(db):
    assert_as_scanned(db, map(random_query, range(120)))


@pytest.mark.parametrize(
    ("sql", "operators"),
    [
        ("SELECT id FROM t WHERE n <> 1 AND (s LIKE 'a%' OR t.o.k IS NULL)", "Filter Project"),
        ("SELECT id FROM t WHERE s LIKE ?", "Filter"),
        ("SELECT id FROM t WHERE n = 1 AND UPPER(s) = 'A'", "Filter"),
        ("SELECT id FROM t WHERE n = ? LIMIT 3", "Filter Sort"),
        ("SELECT id FROM t ORDER BY s DESC, seen LIMIT 3", "Sort"),
        ("SELECT s, COUNT(*), SUM(n), AVG(x), MAX(seen) FROM t WHERE ok GROUP BY s", "Aggregate"),
    ],
)
def test_the_store_is_given_the_work(db, sql, operators):
    assert set(operators.split()) <= pushed(db, sql)


def test_parameters(db):
    queries = [(f"SELECT id FROM t WHERE s {x} ?", y) for x in ("=", "LIKE") for y in TEXTS]
    queries += [
        (f"SELECT COUNT(*) FROM t WHERE x {x} ?", y)
        for x in ("<>", "<")
        for y in (None, math.nan, math.inf)
    ]
    queries += [("SELECT id FROM t ORDER BY id LIMIT ? OFFSET ?", x, 3) for x in (0, 2, 10**12)]
    assert_as_scanned(db, queries)


def test_the_padding_of_a_pattern(db):
    assert_as_scanned(db, ["SELECT id FROM t WHERE s LIKE CAST('a%' AS CHAR(4))"])


def test_a_sum_of_nothing_is_null(db):
    for condition in ("n IS NULL", "id < 0"):
        assert rows(db, f"SELECT SUM(n), AVG(n), COUNT(n) FROM t WHERE {condition}") == [
            (None, None, 0)
        ]


def test_a_sum_is_exact_or_an_error(store):
    db = store([{"g": 1, "n": 2**62}, {"g": 1, "n": 1}, {"g": 2, "n": 2**62}])
    assert rows(db, "SELECT SUM(n) FROM t WHERE g = 1") == [(2**62 + 1,)]
    assert_all_fail(db, ["SELECT SUM(n) FROM t"], DataError, "out of range")


@pytest.mark.parametrize("bad", [[1, 9], 5.5], ids=repr)
def test_a_value_that_does_not_fit_is_never_hidden_or_counted(store, bad):
    db = store(
        [{"n": 5, "g": 1}, {"n": 2, "g": 2}, {"n": bad, "g": 1}],
        {"n": {"type": "long"}},
        {"n": int, "g": int},
    )
    queries = ["SELECT n FROM t", "SELECT g FROM t WHERE n > 5", "SELECT g FROM t WHERE n <> 5"]
    queries += [
        "SELECT SUM(n) FROM t",
        "SELECT COUNT(*) FROM t WHERE n > 5",
        "SELECT DISTINCT n FROM t",
    ]
    queries += ["SELECT g FROM t ORDER BY n DESC LIMIT 1"]
    assert_all_fail(
        db, queries, DataError, r"""table s.t, document '?2'? has .* in "n", which is not BIGINT"""
    )
    assert rows(db, "SELECT SUM(n) FROM t WHERE g = 2") == [(2,)]
    assert rows(db, "SELECT SUM(g) FROM t") == [(4,)]


def test_any_value_can_be_read_as_json(store):
    db = store([{"n": [1, 9]}, {"n": 2}, {}], columns={"n": "JSON"})
    assert rows(db, "SELECT n FROM t ORDER BY n") == [("2",), ("[1,9]",), (None,)]


def test_nested_fields(store):
    bodies = [{"a": {"b": {"c": 1}, "tags": ["x", "y"]}}, {"a": {"tags": []}}, {"z": 1}]
    db = store(bodies)
    assert rows(db, "SELECT t.a.b.c, t.a.tags FROM t ORDER BY _id") == [
        (1, ["x", "y"]),
        (None, []),
        (None, None),
    ]
    assert rows(db, "SELECT tag FROM t, UNNEST(t.a.tags) AS u (tag) ORDER BY 1") == [("x",), ("y",)]
    db = store(bodies, columns={"c": {"path": "a.b.c", "type": int}, "a.tags": list[str]})
    assert rows(db, "SELECT * FROM t WHERE c = 1") == [(1, ["x", "y"])]


@pytest.fixture(scope="module")
def many(store):
    with store([{"n": n, "g": n % 7} for n in range(12_000)]) as db:
        yield db


def test_rows_and_groups_go_on_past_ten_thousand(many):
    every = [(n,) for n in range(12_000)]
    assert sorted(rows(many, "SELECT n FROM t")) == every
    assert sorted(rows(many, "SELECT n FROM t GROUP BY n")) == every
    assert rows(many, "SELECT n FROM t ORDER BY n LIMIT 3 OFFSET 11000") == every[11_000:11_003]


@pytest.mark.parametrize("size", [0, 3, 25_000])
def test_a_joins_keys_are_sent(many, size):
    many.register("wanted", {"n": [None, -1, *range(2 * size, 0, -2)]})
    many.set_statistics("wanted", Statistics(3))
    found = [n for n in range(2, 2 * size + 1, 2) if n < 12_000]
    for sql in (
        "SELECT COUNT(*), MAX(t.n) FROM t JOIN wanted ON t.n = wanted.n",
        "SELECT COUNT(*), MAX(n) FROM t WHERE n IN (SELECT n FROM wanted)",
    ):
        assert "Join" in pushed(many, sql)
        assert rows(many, sql) == [(len(found), max(found, default=None))]


@pytest.mark.parametrize("engine", ["python", "duckdb"])
def test_under_a_named_engine(many, engine):
    with connect(engine=engine) as db:
        db.register("t", many.catalog.find(["t"])[1])
        assert rows(db, "SELECT COUNT(DISTINCT g), SUM(n + 1) FROM t WHERE n < 10") == [(7, 55)]


def test_a_table_joins_itself(many):
    sql = "SELECT COUNT(*) FROM t WHERE n IN (SELECT g FROM t WHERE n < 3)"
    assert rows(many, sql) == [(3,)]
