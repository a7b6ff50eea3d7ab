"""Plans across sources, on an engine written against the public interface alone."""

import gc
import pickle
import random
from collections import Counter, defaultdict

import pytest

import relbuilder
from planner import federation
from planner.nodes import Join
from planner.tables import ColumnStatistics
from planner.volcano import Converter
from relbuilder import Engine, Statistics, Table
from relbuilder.engines.execution import Result
from relbuilder.engines.spools import Held
from relbuilder.logical_plans import logical_class

from ..random_queries import TABLES, random_query, random_tables


class Far(Engine):
    """Another connection, which counts the rows that it gives. It can be sent only key lists."""

    name = "Far"

    def __init__(self):
        self.db, self.fetches = relbuilder.connect(engine="python"), []

    def supports(self, rel, find_table):
        return True

    def accepts(self, rel, position):
        return isinstance(rel, Join) and rel.kind == "semi" and position == 1

    def prepare(self, plan, prepare_input):
        def logical(rel, run):
            if isinstance(rel, Converter):
                rows = list(prepare_input(rel.input)(run).rows())
                return (
                    relbuilder.RelBuilder(self.db)
                    .scan(f"sent{id(rel)}", data=Sent(rel, rows))
                    .build()
                )
            fields = dict(zip(rel._defaults, rel.field_values(), strict=True))
            own = logical_class(rel)(**fields)
            return own.with_inputs([logical(input, run) for input in rel.inputs])

        def start(run):
            rows = self.db.execute(logical(plan, run), run.context.parameters).fetchall()
            self.fetches.append(len(rows))
            return Rows(rows)

        return start

    def table(self, name, data=None):
        if data is not None:
            self.db.register(name, data)
        return FarTable(self, self.db.catalog.find([name])[1])


class Rows(Result):
    def __init__(self, rows):
        self._rows = rows

    def rows(self):
        return iter(self._rows)

    def close(self):
        pass


class Sent(relbuilder.ScannableTable):
    row_type = None

    def __init__(self, rel, rows):
        self.row_type, self._rows = rel.row_type, rows

    def scan(self):
        return self._rows


class FarTable(Table):
    row_type = keys = None

    def __init__(self, engine, table):
        self.engine, self.row_type, self.keys = engine, table.row_type, table.keys
        rows = list(table.scan())
        distinct = [len(set(column)) for column in zip(*rows, strict=True)]
        self._statistics = Statistics(len(rows), dict(enumerate(map(ColumnStatistics, distinct))))

    def statistics(self):
        return self._statistics


SALES = [{"id": i, "shop": i % 2000, "kind": i % 4, "qty": i % 7} for i in range(20_000)]


@pytest.fixture(scope="module")
def shared():
    far = Far()
    return far, far.table("sale", SALES)


@pytest.fixture
def far(shared):
    shared[0].fetches.clear()
    return shared[0]


@pytest.fixture
def db(shared):
    db = relbuilder.connect()
    db.register("sale", shared[1])
    db.register("shop", [{"shop": 5, "town": "Hull"}, {"shop": 9, "town": "Ely"}])
    db.register("kind", [{"kind": i, "label": "ab"[i % 2]} for i in range(4)])
    return db


def answer(db, sql):
    """The rows, which must be those that the same data gives when it is all local."""
    local = relbuilder.connect(engine="python")
    for name in ("shop", "kind"):
        local.register(name, db.catalog.find([name])[1])
    local.register("sale", SALES)
    rows = db.execute(sql).fetchall()
    assert Counter(rows) == Counter(local.execute(sql))
    return rows


def test_a_query_of_one_source_runs_there_whole(db, far):
    sql = "SELECT kind, SUM(qty) AS n FROM sale WHERE shop < 9 GROUP BY kind ORDER BY n LIMIT 2"
    assert {rel.name[:3] for rel in db.optimize(sql).walk()} == {"Far"}
    assert far.fetches == [] and len(answer(db, sql)) == 2 and far.fetches == [2]


def test_the_small_sides_keys_are_sent(db, far):
    sql = "SELECT town, id FROM sale JOIN shop USING (shop)"
    assert len(answer(db, sql)) == 20 and far.fetches == [20]
    assert "send_keys" in [step.rule for step in db.trace(sql)]


def test_held_rows_go_with_their_cursor(db):
    gc.collect()
    gc.disable()
    try:
        assert db.execute("SELECT town, id FROM sale JOIN shop USING (shop)").fetchall()
        assert not any(type(each) is Held for each in gc.get_objects())
    finally:
        gc.enable()


def test_keys_are_not_sent_to_the_side_that_an_outer_join_keeps(db, far):
    assert len(answer(db, "SELECT town, id FROM sale LEFT JOIN shop USING (shop)")) == 20_000


def test_the_keys_are_those_of_the_rows_that_are_joined(db, far):
    class Drifting(relbuilder.ScannableTable):
        row_type = relbuilder.row_type(shop=int)
        scans = 0

        def scan(self):
            self.scans += 1
            yield (self.scans,)

    db.register("drifting", Drifting())
    rows = db.execute("SELECT DISTINCT shop FROM sale JOIN drifting USING (shop)").fetchall()
    assert rows == [(1,)] and far.fetches[0] <= 10


def test_rows_are_grouped_at_the_source_only_if_they_shrink(db, far):
    answer(db, "SELECT label, SUM(qty), COUNT(*) FROM sale JOIN kind USING (kind) GROUP BY label")
    assert far.fetches == [4]
    sql = "SELECT id, label, SUM(qty) FROM sale JOIN kind USING (kind) GROUP BY id, label"
    assert "FarAggregate" not in str(db.optimize(sql))


def test_an_anti_join_fetches_no_repeats(db, far):
    answer(
        db, "SELECT label FROM kind k WHERE NOT EXISTS (SELECT 1 FROM sale WHERE qty = k.kind + 4)"
    )
    assert far.fetches[0] <= 7


def test_two_readers_share_one_list_of_keys_and_one_fetch(db, far):
    sql = """SELECT town, id FROM sale s JOIN shop ON shop.shop = s.shop
             WHERE qty > (SELECT AVG(qty) FROM sale WHERE sale.shop = shop.shop)"""
    assert answer(db, sql) and far.fetches == [20]


def test_a_union_of_sources_is_grouped_in_parts(db, far):
    both = "SELECT kind FROM sale UNION ALL SELECT kind FROM kind"
    answer(db, f"SELECT kind, COUNT(*) FROM ({both}) GROUP BY kind")
    assert far.fetches == [4]


def test_a_repeated_scan_is_fetched_once(db, far):
    @db.register_function
    def near(a: int, b: int) -> bool:
        return a == b

    sql = """SELECT COUNT(*) FROM sale a JOIN sale b ON a.id = b.id AND near(a.shop, b.shop)
             AND near(a.qty, b.qty) WHERE a.kind < 3"""
    far.supports = lambda rel, _: not isinstance(rel, Join) and "NEAR" not in str(rel)
    try:
        assert db.execute(sql).fetchall() == [(15_000,)] and far.fetches == [20_000]
    finally:
        del far.supports


@pytest.mark.parametrize("engine", ["python", "duckdb"])
def test_under_a_named_engine_a_source_only_picks_rows_and_columns(shared, far, engine):
    db = relbuilder.connect(engine=engine)
    db.register("sale", shared[1])
    assert db.execute("SELECT SUM(qty) FROM sale WHERE shop = 3").fetchall() == [(31,)]
    assert far.fetches == [10]


def test_a_physical_plan_pickles_and_runs(db):
    plan = db.optimize("SELECT town, id FROM sale JOIN shop USING (shop)")
    assert pickle.loads(pickle.dumps(plan)) is plan
    assert len(db.execute(plan).fetchall()) == 20


@pytest.mark.parametrize("round", range(3))
def test_random_queries_with_any_placement(round, monkeypatch):
    """Random costs make the planner take any mix of rewrites and engines."""
    monkeypatch.setattr(federation.key_lists, "_MAX_SHARE", 100)
    monkeypatch.setattr(federation.partial_groups, "_LEAST_REDUCTION", 0)
    chance, script = random.Random(round), ";".join(random_tables(round))
    local, db, homes = relbuilder.connect(engine="python"), relbuilder.connect(), [Far(), Far()]
    for each in (local, *(home.db for home in homes)):
        each.executescript(script)
    for name in TABLES:
        home = chance.choice([*homes, None])
        db.register(name, home.table(name) if home else local.catalog.find([name])[1])
    costs = defaultdict(lambda: 1e6 * chance.random() ** 8)
    db.cost_model = lambda rel, algorithm, _: costs[rel, algorithm]
    for seed in range(round * 30, round * 30 + 30):
        sql, is_ordered = random_query(seed)
        arrange = list if is_ordered else Counter
        assert arrange(db.execute(sql)) == arrange(local.execute(sql)), sql
