"""Which queries a view answers, and that the rows are those that the tables give."""

# ruff: noqa: E501

import os
import random
from collections import Counter

import pytest

import relbuilder

from ..random_queries import random_query, random_tables

ROUNDS = int(os.environ.get("RELBUILDER_RANDOM_ROUNDS", "4"))
STAR = """
CREATE TABLE land (id INT PRIMARY KEY, zone VARCHAR);
CREATE TABLE shop (id INT PRIMARY KEY, land INT, town VARCHAR);
CREATE TABLE item (id INT, kind VARCHAR, cost DECIMAL(5, 2));
CREATE TABLE sale (shop INT, item BIGINT, day INT, qty INT, price DECIMAL(6, 2));
INSERT INTO land VALUES (1, 'N'), (2, 'S');
INSERT INTO shop VALUES (1, 1, 'Ely'), (2, 1, 'Hull'), (3, 2, 'Rye'), (4, 2, NULL);
INSERT INTO item VALUES (1, 'tea', 1.5), (2, 'tea', 2.5), (3, 'jam', NULL);
"""
SHOPS = "sale JOIN shop ON sale.shop = shop.id"


def star(engine="python", seed=0, items=(1, 2, 3, 9)):
    """Item 9 does not exist, so a join to `item` loses rows, and one to `shop` does not."""
    pick, db = random.Random(seed).choice, relbuilder.connect(engine=engine)
    db.executescript(STAR)
    choices = [1, 2, 3, 4], items, [1, 2, 3, 4, None], [1, 2, 5, None], [1, 2.5, 7.25, None]
    db.executemany(
        "INSERT INTO sale VALUES (?, ?, ?, ?, ?)", [list(map(pick, choices)) for _ in range(80)]
    )
    return db


def rows(db, sql):
    return Counter(
        tuple(round(x, 9) if isinstance(x, float) else x for x in row) for row in db.execute(sql)
    )


def uses(db, sql, name="v"):
    return f"[[{name}]]" in str(db.optimize(sql))


ANSWERED = f"""
SELECT * FROM sale WHERE day > 1 | SELECT qty FROM sale WHERE day > 2 AND price < 5
SELECT day, qty FROM sale WHERE day BETWEEN 1 AND 3 | SELECT qty + 1 FROM sale WHERE day IN (1, 3)
SELECT qty FROM sale WHERE day = 2 | SELECT qty FROM sale WHERE 2 = day
SELECT qty * price AS total, day FROM sale | SELECT SUM(price * qty) FROM sale WHERE day < 3
SELECT qty, town FROM {SHOPS} WHERE town LIKE 'E%' OR qty > 1 | SELECT town FROM {SHOPS} WHERE qty > 2
SELECT qty, zone FROM {SHOPS} JOIN land ON land.id = land | SELECT zone, qty FROM land l, shop s, sale WHERE l.id = s.land AND s.id = sale.shop
SELECT shop.id, qty FROM {SHOPS} | SELECT sale.shop, qty FROM {SHOPS}
SELECT qty, zone FROM {SHOPS} JOIN land ON land.id = land | SELECT qty FROM sale
SELECT zone, day, SUM(qty) FROM {SHOPS} JOIN land ON land.id = land GROUP BY 1, 2 | SELECT day, SUM(qty) FROM sale GROUP BY 1
SELECT town, day, SUM(qty) FROM sale LEFT JOIN shop ON shop.id = item GROUP BY 1, 2 | SELECT day, SUM(qty) FROM sale GROUP BY 1
SELECT kind, day, SUM(qty) FROM sale LEFT JOIN item ON item.id = item GROUP BY 1, 2 | SELECT kind, SUM(qty) FROM sale LEFT JOIN item ON item = item.id GROUP BY 1
SELECT item, SUM(qty) FROM sale GROUP BY 1 | SELECT kind, SUM(qty), COUNT(*), MAX(cost) FROM sale JOIN item ON item = id GROUP BY 1
SELECT item, SUM(qty) FROM sale GROUP BY 1 | SELECT kind, SUM(qty), COUNT(cost) FROM sale LEFT JOIN item ON item = id GROUP BY 1
SELECT shop, day, SUM(price), COUNT(price), MIN(qty) FROM sale GROUP BY 1, 2 | SELECT shop, AVG(price), MIN(qty), COUNT(DISTINCT day) FROM sale GROUP BY 1
SELECT shop, day, AVG(qty) FROM sale GROUP BY 1, 2 | SELECT AVG(qty), SUM(qty) FROM sale WHERE day > 9
SELECT shop, day, SUM(qty) FROM sale GROUP BY 1, 2 | SELECT shop, day / 2, GROUPING(shop), SUM(qty) FILTER (WHERE day > 2) FROM sale GROUP BY ROLLUP (shop, day / 2)
SELECT shop, COUNT(DISTINCT qty), STDDEV(qty) FROM sale GROUP BY 1 | SELECT STDDEV(qty), COUNT(DISTINCT qty) FROM sale WHERE shop > 1 GROUP BY shop
SELECT SUM(qty) FROM sale GROUP BY day | SELECT day FROM sale GROUP BY day HAVING SUM(qty) > 30
SELECT SUM(qty), COUNT(*) FROM sale | SELECT * FROM shop WHERE id * 30 < (SELECT SUM(qty) FROM sale)
SELECT day, SUM(qty) AS n FROM sale GROUP BY 1 HAVING SUM(qty) > 10 | SELECT day FROM sale GROUP BY 1 HAVING SUM(qty) > 30
SELECT DISTINCT shop, day FROM sale | SELECT DISTINCT day FROM sale UNION ALL SELECT id FROM land
SELECT a.id AS x, b.id AS y FROM shop a JOIN shop b ON a.land = b.land WHERE a.id = 1 | SELECT p.id FROM shop p JOIN shop q ON p.land = q.land WHERE q.id = 1
SELECT day, RANK() OVER (ORDER BY day) FROM sale EXCEPT SELECT 1, 1 | SELECT COUNT(*) FROM (SELECT day, RANK() OVER (ORDER BY day) FROM sale EXCEPT SELECT 1, 1)
"""
REFUSED = f"""
SELECT * FROM sale WHERE day > 2 | SELECT * FROM sale WHERE day > 1 | it lacks rows: it has a condition on sale.day
SELECT * FROM sale WHERE day > 2 | SELECT * FROM sale WHERE day > 2 OR day IS NULL | it lacks rows
SELECT qty FROM sale | SELECT price FROM sale | it lacks sale.price
SELECT qty, kind FROM sale JOIN item ON item = id | SELECT qty FROM sale | its join to item may drop or repeat rows
SELECT qty FROM sale JOIN shop ON shop = land | SELECT qty FROM sale | its join to shop may drop or repeat rows
SELECT qty, town FROM sale LEFT JOIN shop ON shop = land | SELECT qty FROM sale | its join to shop may drop or repeat rows
SELECT qty FROM {SHOPS} WHERE town = 'Ely' | SELECT qty FROM sale | it has a condition on shop.town
SELECT qty, town FROM sale LEFT JOIN shop ON shop = id AND id > 1 | SELECT qty, town FROM sale LEFT JOIN shop ON shop = id | an outer join on another condition
SELECT day, SUM(qty) FROM sale GROUP BY 1 | SELECT shop, SUM(qty) FROM sale GROUP BY 1 | it is not grouped by sale.shop
SELECT day, SUM(qty) FROM sale GROUP BY 1 | SELECT day FROM sale | it has groups
SELECT day, SUM(qty) FROM sale GROUP BY 1 | SELECT SUM(price) FROM sale | it lacks SUM of sale.price
SELECT day, STDDEV(qty) FROM sale GROUP BY 1 | SELECT STDDEV(qty) FROM sale | cannot be combined
SELECT day, COUNT(DISTINCT qty) FROM sale GROUP BY 1 | SELECT COUNT(DISTINCT qty) FROM sale | cannot be combined
SELECT COUNT(*) FROM sale WHERE day > 9 | SELECT id, COUNT(*) FROM sale, land WHERE day > 9 GROUP BY id | it is not grouped by anything
"""


def cases(text):
    return [line.split(" | ") for line in text.strip().splitlines()]


@pytest.mark.parametrize(("view", "query"), cases(ANSWERED))
def test_a_view_answers(engine, view, query):
    db = star(engine)
    expected, own = rows(db, query), rows(db, view)
    db.execute(f"CREATE MATERIALIZED VIEW v AS {view}")
    assert uses(db, query) and uses(db, "SELECT * FROM v")
    assert rows(db, query) == expected and rows(db, "SELECT * FROM v") == own


@pytest.mark.parametrize(("view", "query", "reason"), cases(REFUSED))
def test_the_trace_says_why_a_view_is_not_used(view, query, reason):
    db = star()
    db.execute(f"CREATE MATERIALIZED VIEW v AS {view}")
    assert not uses(db, query)
    (note,) = [step.rule for step in db.trace(query) if "not used" in step.rule]
    assert note.startswith("materialized view v not used: ") and reason in note


def test_the_smallest_view_that_fits_is_used():
    db = star()
    for name, keys in {"fine": "shop, day, item", "fair": "shop, day", "coarse": "day"}.items():
        db.execute(
            f"CREATE MATERIALIZED VIEW {name} AS SELECT {keys}, SUM(qty) FROM sale GROUP BY {keys}"
        )
    assert uses(db, "SELECT shop, SUM(qty) FROM sale GROUP BY shop", "fair")


def test_a_view_is_not_used_if_the_tables_are_cheaper():
    db = star()
    db.execute(
        "CREATE MATERIALIZED VIEW v AS SELECT a.day AS x, b.day AS y, a.shop FROM sale a, sale b"
    )
    query = "SELECT a.shop FROM sale a, sale b WHERE a.day = 1 AND b.day = 2"
    assert not uses(db, query)
    assert any("another plan is cheaper" in step.rule for step in db.trace(query))


def test_a_sorted_view_keeps_its_order(engine):
    db = star(engine)
    for name, limit in (("v", ""), ("w", "LIMIT 3")):
        query = f"SELECT shop FROM sale GROUP BY shop ORDER BY SUM(qty) DESC, shop {limit}"
        expected = db.execute(query).fetchall()
        db.execute(f"CREATE MATERIALIZED VIEW {name} AS {query}")
        assert uses(db, query, name)
        assert (
            db.execute(query).fetchall()
            == db.execute(f"SELECT * FROM {name}").fetchall()
            == expected
        )


def random_block(chance):
    """Few choices for each part, so that one query often fits another."""
    pick, some = (
        chance.choice,
        lambda xs, most: chance.sample(xs, chance.randint(0, min(most, len(xs)))),
    )
    tables, columns = "sale", ["day", "sale.shop", "item"]
    tests = [
        "day > 1",
        "day > 2",
        "day IN (2, 3)",
        "day IS NULL",
        "qty > day",
        "day = sale.shop",
        "(day = 1 OR qty = 1)",
        "qty IS NOT NULL",
    ]
    if chance.random() < 0.5:
        tables += (
            f" {pick(['', '', 'LEFT'])} JOIN shop ON shop.id = {pick(['sale.shop'] * 4 + ['day'])}"
        )
        columns, tests = [*columns, "town", "shop.id"], [*tests, "town <> 'Ely'", "shop.id < 3"]
        if chance.random() < 0.5:
            tables, columns = (
                f"{tables} {pick(['', 'LEFT'])} JOIN land ON land.id = land",
                [*columns, "zone"],
            )
    if chance.random() < 0.3:
        tables += f" {pick(['', 'LEFT'])} JOIN item ON item.id = item{pick(['', ' AND cost > 2'])}"
        columns, tests = [*columns, "kind"], [*tests, "kind IS NULL"]
    where = " AND ".join(some(tests, pick([0, 1, 2])) or ["TRUE"])
    keys = some(columns, pick([1, 2, 6]))
    calls = [
        "COUNT(*)",
        *some(
            [
                "SUM(qty)",
                "AVG(qty)",
                "COUNT(qty)",
                "MIN(price)",
                "SUM(price * qty)",
                "MAX(day)",
                "COUNT(day)",
                "COUNT(DISTINCT day)",
            ],
            pick([1, 8]),
        ),
    ]
    is_grouped = chance.random() < 0.75
    outputs = [*keys, *calls] if is_grouped else [*keys, "qty", *some(["price", "day"], 2)]
    grouping = (
        f"GROUP BY {pick(['{}', '{}', '{}', 'CUBE ({})']).format(', '.join(keys))}"
        if is_grouped and keys
        else ""
    )
    return f"SELECT {', '.join(f'{x} AS c{i}' for i, x in enumerate(outputs))} FROM {tables} WHERE {where} {grouping}"


WRITES = [
    "INSERT INTO sale VALUES (7, 1, 2, 3, 4)",
    "DELETE FROM sale WHERE shop = 7 OR item = 9",
    "UPDATE sale SET qty = qty + 1 WHERE day = 2",
    "INSERT INTO item VALUES (1, 'twin', 3)",
    "DELETE FROM shop WHERE id = 4",
]


@pytest.mark.parametrize("round", range(ROUNDS))
def test_random_queries_give_the_same_rows_with_views_and_writes(round):
    chance, items = random.Random(round), (1, 2, 3, 9)[: 3 + round % 2]
    plain, db = star("python", round, items), star("auto", round, items)
    db.pipeline = db.pipeline.checked()
    for n in range(25):
        db.execute(f"CREATE MATERIALIZED VIEW v{n} AS {random_block(chance)}")
    used = 0
    for n in range(100):
        sql = random_block(chance)
        assert rows(db, sql) == rows(plain, sql), f"{sql}\n{db.optimize(sql)}"
        used += "[[v" in str(db.optimize(sql))
        if n % 25 == 24:
            write = chance.choice(WRITES)
            for each in (plain, db):
                each.execute(write)
            assert rows(db, sql) == rows(plain, sql), f"after {write}: {sql}"
            for name in chance.sample(list(db.materializations), 20):
                db.materializations.refresh(name)
    assert used > 10


@pytest.mark.parametrize("round", range(ROUNDS // 2))
def test_any_query_can_be_a_view(round):
    plain, db = relbuilder.connect(engine="python"), relbuilder.connect()
    for each in (plain, db):
        each.executescript(";".join(random_tables(round)))
    for seed in range(round * 25, round * 25 + 25):
        sql, is_ordered = random_query(seed)
        arrange = list if is_ordered else Counter
        expected = arrange(plain.execute(sql))
        assert arrange(db.execute(sql)) == expected, sql
        db.materializations.create(f"v{seed}", sql)
        assert (
            arrange(db.execute(sql)) == arrange(db.execute(f"SELECT * FROM v{seed}")) == expected
        ), sql
