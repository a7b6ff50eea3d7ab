"""Which tiles a lattice gets, and that queries give the rows that the tables give."""

import datetime
import os
import random
import threading

import pytest

import relbuilder
from relbuilder import ProgrammingError, RelBuilder

from ..materialized.test_matching import rows

ROUNDS = int(os.environ.get("RELBUILDER_RANDOM_ROUNDS", "3"))
TABLES = """
CREATE TABLE land (id INT PRIMARY KEY, zone VARCHAR);
CREATE TABLE shop (id INT PRIMARY KEY, land INT, town VARCHAR);
CREATE TABLE item (id INT, land INT, kind VARCHAR);
CREATE TABLE sale (shop INT, item INT, day DATE, qty INT, price DECIMAL(6, 2));
INSERT INTO land VALUES (1, 'N'), (2, 'S');
INSERT INTO shop VALUES (1, 1, 'Ely'), (2, 1, 'Hull'), (3, 2, 'Rye'), (4, 2, NULL);
INSERT INTO item VALUES (1, 1, 'tea'), (2, 2, 'tea'), (3, 2, 'jam');
"""
SHOPS = "JOIN shop ON sale.shop = shop.id"
SOLD_IN = f"{SHOPS} JOIN land sold ON shop.land = sold.id"
ITEMS = "JOIN item ON sale.item = item.id"
MADE_IN = f"{ITEMS} JOIN land made ON item.land = made.id"
STAR = f"SELECT 1 FROM sale {SOLD_IN} {MADE_IN}"
DAYS = ["2023-12-31", "2024-01-01", "2024-01-31", "2024-02-01", "2024-04-01", "2025-01-01"]
BY_TOWN = f"SELECT town, SUM(qty) FROM sale {SHOPS} GROUP BY town"


def shops(engine="python", seed=0, count=300):
    pick, db = random.Random(seed).choice, relbuilder.connect(engine=engine)
    db.executescript(TABLES)
    days = [*map(datetime.date.fromisoformat, DAYS), None]
    choices = [1, 2, 3, 4], [1, 2, 3], days, [0, 1, 2, 5, None], [1, 2.5, 7.25, None]
    sales = [list(map(pick, choices)) for _ in range(count)]
    db.executemany("INSERT INTO sale VALUES (?, ?, ?, ?, ?)", sales)
    db.commit()
    return db


def read(db, sql):
    """The dimensions of each tile that a query reads."""
    plan = str(db.optimize(sql))
    return [x.dimensions for each in db.lattices.values() for x in each.tiles if x.name in plan]


def test_a_query_rolls_up_from_the_smallest_tile():
    db, plain = shops(), shops()
    tiles = [["town", "kind", "day"], ["town", "kind"], ["kind"]]
    db.lattices.create("s", STAR, measures=["AVG(qty)"], tiles=tiles, on_demand=False)
    assert read(db, BY_TOWN) == [("town", "kind")]
    assert read(db, "SELECT AVG(qty) FROM sale") == [("kind",)]
    assert read(db, "SELECT MAX(qty) FROM sale") == []
    assert rows(db, BY_TOWN) == rows(plain, BY_TOWN)
    largest, middle, _ = db.lattices["s"].tiles
    assert (largest.built_from, middle.built_from) == ((), (largest.name,))


@pytest.mark.parametrize(("role", "joins"), [("sold", SOLD_IN), ("made", MADE_IN)])
def test_a_table_with_two_roles(role, joins):
    db, sql = shops(), f"SELECT zone, COUNT(*) FROM sale {joins} GROUP BY 1"
    dimensions = {"sold": "sold.zone", "made": "made.zone"}
    db.lattices.create("s", STAR, dimensions=dimensions, tiles=dimensions, on_demand=False)
    assert read(db, sql) == [(role,)]
    assert rows(db, sql) == rows(shops(), sql)


@pytest.mark.parametrize(
    ("dimensions", "test", "is_answered"),
    [
        (["YEAR(day)"], "day >= DATE '2024-01-01' AND day < DATE '2025-01-01'", True),
        (["YEAR(day)"], "day BETWEEN DATE '2024-01-01' AND DATE '2024-12-31'", True),
        (["YEAR(day)"], "day > DATE '2023-12-31' OR day IS NULL", True),
        (["YEAR(day)"], "day > DATE '2024-01-01'", False),
        (["YEAR(day)"], "day <= DATE '9999-12-31'", False),
        (["YEAR(day)"], "day < DATE '2024-02-01'", False),
        (["YEAR(day)", "MONTH(day)"], "day < DATE '2024-02-01'", True),
        (["YEAR(day)", "QUARTER(day)"], "day >= DATE '2024-04-01'", True),
        (["YEAR(day)", "QUARTER(day)"], "day >= DATE '2024-02-01'", False),
        (["MONTH(day)"], "day < DATE '2024-02-01'", False),
        (["FLOOR(day TO MONTH)"], "day <= DATE '2024-01-31' AND QUARTER(day) = 1", True),
        (["FLOOR(day TO MONTH)"], "day = DATE '2024-02-01'", False),
        (["FLOOR(day TO MONTH)"], "EXTRACT(DAY FROM day) = 1", False),
        (["FLOOR(day TO QUARTER)"], "MONTH(day) = 1", False),
    ],
)
def test_dates_are_tested_by_their_periods(dimensions, test, is_answered):
    db, sql = shops(count=60), f"SELECT COUNT(*) FROM sale WHERE {test}"
    expected = rows(db, sql)
    db.lattices.create("s", "sale", tiles=[dimensions], on_demand=False)
    assert bool(read(db, sql)) == is_answered
    assert rows(db, sql) == expected


def test_a_plan_as_the_join():
    db = shops()
    b = RelBuilder(db).scan("sale").scan("shop")
    join = b.join("inner", b.equals(b.field(2, 0, "shop"), b.field(2, 1, "id"))).build()
    db.lattices.create("s", join, measures=["SUM(qty)"], tiles=[["town"]], on_demand=False)
    assert read(db, BY_TOWN) == [("town",)]


def test_only_running_a_query_builds_a_tile():
    db = shops()
    lattice = db.lattices.create("s", STAR)
    db.optimize(BY_TOWN), db.trace(BY_TOWN), db.execute(BY_TOWN, optimize=False)
    db.executescript(f"EXPLAIN {BY_TOWN}; EXPLAIN ANALYZE {BY_TOWN}")
    assert not lattice.tiles
    assert rows(db, BY_TOWN) == rows(shops(), BY_TOWN)
    db.rollback()
    assert read(db, BY_TOWN) == [("town",)]
    db.execute("SELECT SUM(qty) FROM sale")
    assert len(lattice.tiles) == 1
    db.lattices.drop("s")
    assert not db.materializations


def test_a_parameter_is_no_part_of_a_tile():
    db, sql = shops(), "SELECT SUM(qty), MAX(shop * ?) FROM sale WHERE item = ?"
    lattice = db.lattices.create("s", STAR)
    for values in [(1, 1), (2, 3)]:
        assert db.execute(sql, values).fetchall() == shops().execute(sql, values).fetchall()
    assert [tile.dimensions for tile in lattice.tiles] == [("shop", "item")]


@pytest.mark.parametrize("tiles", [[], [["town", "kind"]]])
def test_a_stale_tile_is_rebuilt_on_demand(tiles):
    db = shops()
    lattice = db.lattices.create("s", STAR, measures=["SUM(qty)"], tiles=tiles)
    before = dict(db.execute(BY_TOWN).fetchall())
    db.execute("INSERT INTO sale VALUES (1, 1, NULL, 1000, 1)")
    assert "stale" in lattice.tiles[0].obstacle
    assert dict(db.execute(BY_TOWN).fetchall())["Ely"] == before["Ely"] + 1000
    assert [tile.obstacle for tile in lattice.tiles] == [""]


def test_the_budget_evicts_the_tile_longest_unread():
    db = shops()
    lattice = db.lattices.create("s", STAR, max_rows=9)
    for key in ["shop", "item", "shop", "price", "day, qty"]:
        db.execute(f"SELECT {key}, COUNT(*) FROM sale GROUP BY {key}")
    assert {tile.dimensions for tile in lattice.tiles} == {("shop",), ("price",)}
    assert list(lattice.declined.values()) == ["it has more than 9 rows"]


def test_a_tile_that_fails_changes_nothing():
    db, sql = shops(), "SELECT SUM(10 / qty) FROM sale WHERE qty > 0"
    lattice = db.lattices.create("s", STAR)
    assert rows(db, sql) == rows(shops(), sql)
    assert "zero" in "".join(lattice.declined.values())
    guarded_key = "SELECT 10 / qty, COUNT(*) FROM sale WHERE qty > 0 GROUP BY 1"
    assert lattice.recommend([sql, guarded_key, BY_TOWN]).unserved == [sql, guarded_key]


def test_only_declared_dimensions_are_grouped_by():
    db = shops()
    lattice = db.lattices.create("s", STAR, dimensions={"year": "YEAR(day)", "town": "town"})
    db.execute("SELECT qty, COUNT(*) FROM sale GROUP BY 1")
    db.execute("SELECT COUNT(*) FROM sale WHERE day < DATE '2024-01-01'")
    assert [tile.dimensions for tile in lattice.tiles] == [("year",)]


class Counted(relbuilder.ScannableTable):
    row_type = relbuilder.row_type(k=int)

    def __init__(self, on_scan=lambda: None):
        self.scans, self._on_scan = 0, on_scan

    def scan(self):
        self.scans += 1
        self._on_scan()
        return iter([(1,), (1,), (2,)] * 5000)


@pytest.mark.parametrize(("staleness", "scans"), [(None, 2), (datetime.timedelta(hours=1), 1)])
def test_a_source_whose_changes_are_unseen(staleness, scans):
    db, table = relbuilder.connect(), Counted()
    db.register("t", table)
    db.lattices.create("s", "t", max_staleness=staleness).row_count_estimate = 15_000
    for sql in ["SELECT k, COUNT(*) FROM t GROUP BY k", "SELECT COUNT(*) FROM t"]:
        db.execute(sql).fetchall()
    assert table.scans == scans


def test_cancelling_a_query_stops_its_tile():
    db = relbuilder.connect(engine="python")
    cursor = db.cursor()

    def cancel():
        thread = threading.Thread(target=cursor.cancel)
        thread.start()
        thread.join()

    db.register("t", Counted(cancel))
    lattice = db.lattices.create("s", "t", max_staleness=datetime.timedelta(hours=1))
    with pytest.raises(relbuilder.OperationalError, match="cancelled"):
        cursor.execute("SELECT k, COUNT(*) FROM t GROUP BY k").fetchall()
    assert not lattice.tiles


def test_recommending_by_benefit_per_row():
    db = shops()
    by = {x: f"SELECT {x}, AVG(price) FROM sale GROUP BY {x}" for x in ["shop", "item", "day"]}
    lattice = db.lattices.create("s", STAR, on_demand=False)
    proposed = lattice.recommend(by.values(), max_rows=8, build=False)
    assert [(x.dimensions, x.estimated_rows) for x in proposed] == [(("shop",), 4), (("item",), 3)]
    assert proposed.unserved == [by["day"]]
    assert not lattice.tiles
    assert lattice.recommend(by.values(), max_rows=8).rows == 7
    weighted = lattice.recommend({by["shop"]: 1, by["item"]: 1, by["day"]: 10}, max_rows=8)
    assert [(x.dimensions, x.serves) for x in weighted] == [(("day",), (by["day"],))]
    assert weighted.bytes > 0
    assert str(weighted).endswith("no tile serves 1 2")


def test_one_tile_serves_queries_whose_dimensions_go_together():
    db = shops()
    workload = [BY_TOWN, f"SELECT zone, MAX(price) FROM sale {SOLD_IN} GROUP BY 1"]
    (tile,) = db.lattices.create("s", STAR).recommend(workload, max_rows=5)
    assert (tile.dimensions, tile.rows, len(tile.serves)) == (("town", "zone"), 4, 2)


def test_a_join_that_loses_rows_is_not_shared():
    db = shops()
    db.execute("DELETE FROM item WHERE id = 3")
    workload = [f"SELECT shop, COUNT(*) FROM sale {joins} GROUP BY 1" for joins in ("", ITEMS)]
    report = db.lattices.create("s", STAR).recommend(workload)
    assert (len(report), report.unserved) == (2, [])


def test_sizes_are_estimated_from_a_sample():
    import pyarrow

    db, numbers = relbuilder.connect(), range(400_000)
    columns = {"a": [n % 50_000 for n in numbers], "b": [n % 100 for n in numbers]}
    db.register("t", pyarrow.table(columns))
    report = db.lattices.create("s", "t").recommend(["SELECT DISTINCT a, b FROM t"])
    assert report[0].rows == 50_000
    assert report[0].estimated_rows == pytest.approx(50_000, rel=0.1)


@pytest.mark.parametrize(
    ("join", "options", "message"),
    [
        ("SELECT 1", {}, "a join of tables"),
        ("SELECT shop FROM sale GROUP BY shop", {}, "a join of tables"),
        ("sale, shop", {}, "nothing joins shop"),
        (f"sale {SHOPS} WHERE qty > 1", {}, "equate two tables"),
        (STAR, {"dimensions": ["twon"]}, 'did you mean "town"'),
        (STAR, {"dimensions": ["SUM(qty)"]}, "not a dimension"),
        (STAR, {"dimensions": ["qty + RAND()"]}, "one row of the star"),
        (STAR, {"measures": ["qty"]}, "not a measure"),
        (STAR, {"measures": [1]}, "expressions in SQL"),
        (STAR, {"tiles": [["town"], ["twon"]]}, "twon"),
        (STAR, {"tiles": 3}, "list"),
        (STAR, {"max_rows": "1k"}, "number of rows"),
        (None, {}, "SQL or a plan"),
    ],
)
def test_mistakes(join, options, message):
    db = shops(count=3)
    with pytest.raises(ProgrammingError, match=message):
        db.lattices.create("s", join, **options)
    assert not db.lattices
    assert not db.materializations


def random_query(chance, items):
    joins = chance.choice(["", SHOPS, SOLD_IN]) + " " + chance.choice(["", items, MADE_IN])
    columns = ["sale.shop", "qty", "YEAR(day)", "MONTH(day)", "FLOOR(day TO QUARTER)", "day"]
    known = {"town": "shop", "kind": "item", "sold.zone": "sold", "made.zone": "made"}
    texts = [column for column, table in known.items() if f" {table} " in joins]
    keys = ", ".join(chance.sample(columns + texts * 2, chance.randint(1, 2)))
    calls = ["SUM(qty)", "AVG(price)", "COUNT(*)", "MIN(price)", "COUNT(DISTINCT qty)"]
    calls += ["SUM(qty * price)", "COUNT(day)", "SUM(qty) FILTER (WHERE sale.shop > 2)"]
    compared = f"day {chance.choice(['<', '<=', '>', '>=', '<>'])} DATE '{chance.choice(DAYS)}'"
    tests = [
        "TRUE",
        compared,
        compared,
        "qty > price",
        "day IS NULL",
        *(f"{x} > 'P'" for x in texts),
    ]
    source = f"sale {joins} WHERE {chance.choice(tests)} AND {chance.choice(tests)}"
    outputs = ", ".join(chance.sample(calls, 2))
    if chance.random() < 0.2:
        return f"SELECT {outputs} FROM {source}"
    groups = chance.choice([keys, keys, f"ROLLUP ({keys})", f"{keys} HAVING COUNT(*) > 9"])
    return f"SELECT {keys}, {outputs} FROM {source} GROUP BY {groups}"


WRITES = [
    "INSERT INTO sale VALUES (2, 2, DATE '2024-02-29', 3, 4.5)",
    "INSERT INTO sale VALUES (9, 9, DATE '2024-12-31', 1, 1)",
    "INSERT INTO item VALUES (1, 2, 'twin')",
    "UPDATE shop SET land = 3 - land WHERE id = 1",
    "DELETE FROM sale WHERE shop = 9 OR qty = 5",
    "DELETE FROM sale",
]


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_random_queries_and_writes(seed):
    chance, engine = random.Random(seed), ["python", "auto", "duckdb"][seed % 3]
    db, plain = shops(engine, seed, 120), shops("python", seed, 120)
    items = chance.choice([ITEMS, f"LEFT {ITEMS}"])
    join = STAR if items == ITEMS else f"sale {SOLD_IN} {items}"
    tiles = [["town", "YEAR(day)", "MONTH(day)"], ["kind", "FLOOR(day TO MONTH)"]]
    lattice = db.lattices.create(
        "s",
        join,
        measures=["AVG(price)", "SUM(qty)"],
        tiles=tiles,
        on_demand=seed % 2 == 0,
        max_rows=400,
    )
    queries = [random_query(chance, items) for _ in range(12)]
    assert len(lattice.recommend(queries).unserved) < 6
    for step in range(36):
        sql = queries[step % 12] if step % 24 < 12 else random_query(chance, items)
        assert rows(db, sql) == rows(plain, sql), sql
        if step > 12 and chance.random() < 0.2:
            write, ends = chance.choice(WRITES), chance.choice(["commit", "rollback"])
            for each in (db, plain):
                each.execute(write)
                rows(each, sql)
                getattr(each, ends)()
            if chance.random() < 0.5:
                lattice.refresh()
        assert lattice.tiles.rows <= 400 or not lattice.on_demand
