"""Tables and schemas that users write, at each level."""

import datetime
import itertools
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from decimal import Decimal

import pytest

import relbuilder
from relbuilder import (
    Comparison,
    DataError,
    FilterableTable,
    NotSupportedError,
    OperationalError,
    ScannableTable,
    Schema,
    row_type,
)

from ..random_queries import TABLES, random_query, random_tables


@pytest.fixture
def db(engine):
    with relbuilder.connect(engine=engine) as connection:
        yield connection


class Given(ScannableTable):
    row_type = None

    def __init__(self, rows, **columns):
        self.row_type, self.rows = row_type(**columns), rows

    def scan(self):
        return self.rows


class Endless(ScannableTable):
    row_type = row_type(n=int)
    opened = closed = 0

    def scan(self):
        self.opened += 1
        try:
            yield from zip(itertools.count())
        finally:
            self.closed += 1


class Picky(FilterableTable):
    row_type = None

    def __init__(self, type, rows):
        self.row_type, self.rows, self.asked = type, rows, []

    def takes(self, condition):
        return Comparison.of(condition) is not None

    def scan_where(self, filters, fields):
        tests = list(map(Comparison.of, filters))
        self.asked.append((tests, list(fields)))
        for row in self.rows:
            if all(test.holds(row[test.field]) for test in tests):
                yield tuple(row[field] for field in fields)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ((1,), "table t, row 2 has 1 value.s., not 3; its columns are id, name, price"),
        (("1", "a", None), "table t, row 2, column \"id\" has '1', which is not INTEGER NOT NULL"),
        ((None, "a", None), 'table t, row 2, column "id" has None'),
        ((True, "a", None), 'column "id" has True'),
        ((2**31, "a", None), 'column "id" has 2147483648'),
        ((1.5, "a", None), 'column "id" has 1.5'),
        ((1, "abcd", None), 'column "name" has .abcd., which is not VARCHAR.3.'),
        ((1, "a", Decimal("0.001")), 'column "price" has Decimal..0.001'),
        ((1, "a", Decimal("1000")), 'column "price"'),
        ((1, "a", Decimal("NaN")), 'column "price"'),
        ((1, object(), None), 'column "name" has <object'),
        ("abc", "table t, row 2 is a str"),
        ({"id": 1}, 'table t, row 2 has no "name"'),
    ],
)
def test_a_row_that_does_not_fit_is_named(db, row, message):
    rows = [(1, "a", Decimal("1.50")), row]
    db.register("t", Given(rows, id="INTEGER NOT NULL", name="VARCHAR(3)", price="DECIMAL(4, 2)"))
    with pytest.raises(DataError, match=message):
        db.execute("SELECT COUNT(*), MAX(id) FROM t").fetchall()


def test_values_become_those_of_their_types(db):
    day = datetime.date(2024, 1, 2)
    rows = [[1, 2, "a", day, (1,)], {"x": 1.5, "d": None, "c": None, "t": None, "l": None}]
    db.register(
        "t", Given(rows, x=float, d="DECIMAL(4, 2)", c="CHAR(2)", t="TIMESTAMP", l=list[int])
    )
    first = "(1.0, Decimal('2.00'), 'a ', datetime.datetime(2024, 1, 2, 0, 0), [1])"
    assert (
        str(db.execute("SELECT * FROM t").fetchall()) == f"[{first}, (1.5, None, None, None, None)]"
    )


def test_a_scan_is_lazy_stops_under_a_limit_and_is_closed_on_any_exit(db):
    db.register("t", table := Endless())
    db.optimize("SELECT * FROM t")
    assert table.opened == 0
    assert db.execute("SELECT n FROM t WHERE n > 4 LIMIT 2").fetchall() == [(5,), (6,)]
    with pytest.raises(DataError, match="zero"):
        db.execute("SELECT 1 / (n - 3) FROM t").fetchall()
    with db.execute("SELECT n FROM t") as cursor:
        cursor.fetchone()
    assert table.opened == table.closed == 3


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COUNT(*) FROM t",
        "SELECT MAX(a.n * b.n * c.n + d.n) FROM few a, few b, few c, few d",
        "WITH RECURSIVE r (n) AS (VALUES (1) UNION ALL SELECT n FROM r) SELECT COUNT(*) FROM r",
        "INSERT INTO few SELECT MAX(n) FROM t",
    ],
)
@pytest.mark.parametrize("on_main", [True, False])
def test_another_thread_can_cancel(db, sql, on_main):
    db.register("t", table := Endless())
    db.register("few", [{"n": n} for n in range(1000)])
    cursor, raised = db.cursor(), []

    def query():
        with pytest.raises(OperationalError, match="cancelled") as error:
            cursor.execute(sql).fetchall()
        raised.append(error)

    def cancel():
        while not raised:
            time.sleep(0.1)
            (db if on_main else cursor).cancel()

    other = threading.Thread(target=cancel if on_main else query, daemon=True)
    other.start()
    (query if on_main else cancel)()
    other.join()
    assert table.opened == table.closed
    assert db.execute("SELECT COUNT(*) FROM few").fetchall() == [(1000,)]


def test_a_blocked_scan_is_woken_and_its_short_result_is_an_error(db):
    class Waiting:
        woken = threading.Event()
        cancel = woken.set

        def __iter__(self):
            yield (1,)
            threading.Thread(target=db.cancel).start()
            assert self.woken.wait(20)

    db.register("t", Given(Waiting(), n=int))
    with pytest.raises(OperationalError, match="cancelled"):
        db.execute("SELECT COUNT(*) FROM t").fetchall()


def test_a_filterable_table_is_offered_each_condition_and_the_columns(db):
    rows = [(i, "abc"[i % 3], i * 1.5) for i in range(9)]
    db.register("t", table := Picky(row_type(id=int, tag=str, x=float), rows))
    sql = "SELECT x FROM t WHERE id BETWEEN 2 AND 7 AND tag IN ('a', 'c') AND id % 2 = 0 AND ? > x"
    assert db.execute(sql, [5]).fetchall() == [(3.0,)]
    wanted = [(0, ">=", 2), (0, "<=", 7), (1, "IN", ("a", "c")), (2, "<", 5.0)]
    assert table.asked == [(wanted, [0, 2])]
    assert db.execute("SELECT x FROM t WHERE tag = ?", [None]).fetchall() == []
    assert len(table.asked) == 1


def test_a_condition_that_may_fail_is_not_offered_ahead_of_its_guard(db):
    class Greedy(Picky):
        def takes(self, condition):
            return "/" in str(condition)

    db.register("t", table := Greedy(row_type(n=int), [(0,), (2,)]))
    assert db.execute("SELECT n FROM t WHERE n <> 0 AND 4 / n = 2").fetchall() == [(2,)]
    assert table.asked == [([], [0])]


def test_random_queries_give_the_same_rows_from_filterable_tables(db):
    plain = relbuilder.connect(engine="python")
    plain.executescript(";".join(random_tables(7)))
    for name in TABLES:
        table = plain.catalog.find([name])[1]
        db.register(name, Picky(table.row_type, list(table.scan())))
    for sql, is_ordered in map(random_query, range(40)):
        arrange = list if is_ordered else Counter
        assert arrange(db.execute(sql)) == arrange(plain.execute(sql)), sql


class Lazy(Mapping):
    def __getitem__(self, name):
        if name == "broken":
            raise RuntimeError("no luck")
        return [{"n": 1}]

    def __iter__(self):
        return iter(["fine", "broken"])

    def __len__(self):
        return 2


class Inner(Schema):
    def tables(self):
        return Lazy()


class Outer(Schema):
    def __init__(self):
        self.rows, self.view, self.is_closed = [{"n": 1}, {"n": 2}], "SELECT 1 AS one", False

    def tables(self):
        return {"t": self.rows}

    def views(self):
        return {"big": "SELECT twice(n) AS m FROM t WHERE n > 1", "v": self.view}

    def functions(self):
        def twice(n: int) -> int:
            return 2 * n

        def upto(n: int) -> Iterator[int]:
            yield from range(n)

        return {"twice": twice, "upto": upto}

    def aggregates(self):
        def first(values: list[int]) -> int:
            return min(values)

        return {"lowest": first}

    def schemas(self):
        return {"deep": Inner()}

    def close(self):
        self.is_closed = True


def test_a_schema_has_tables_views_functions_and_sub_schemas(db):
    db.register("s", schema := Outer())
    assert db.execute("SELECT m, s.twice(m) FROM s.big").fetchall() == [(4, 8)]
    assert db.execute("SELECT s.lowest(n) FROM S.T").fetchall() == [(1,)]
    assert db.execute("SELECT COUNT(*) FROM TABLE(s.upto(3))").fetchall() == [(3,)]
    assert db.execute("SELECT * FROM s.deep.fine").fetchall() == [(1,)]
    with pytest.raises(OperationalError, match=r'the schema "s\.deep" failed with .*no luck'):
        db.execute("SELECT * FROM s.deep.broken")
    with pytest.raises(relbuilder.ProgrammingError, match='did you mean "TWICE"'):
        db.execute("SELECT s.twise(1)")
    with pytest.raises(NotSupportedError, match="comes from the source"):
        db.execute("DROP TABLE s.t")
    db.execute("USE s")
    assert db.execute("SELECT twice(n) FROM t").fetchall() == [(2,), (4,)]
    db.close()
    assert schema.is_closed


def test_a_changed_schema_drops_cached_plans_and_keeps_created_tables(db):
    db.register("s", schema := Outer())
    db.execute("CREATE TABLE s.deep.mine AS SELECT 5 AS n")
    queries = "SELECT * FROM s.t", "SELECT * FROM s.v", "SELECT * FROM s.deep.mine"
    assert [db.execute(sql).fetchall() for sql in queries] == [[(1,), (2,)], [(1,)], [(5,)]]
    schema.rows, schema.view = [{"word": "new"}], "SELECT 2"
    schema.changed()
    assert [db.execute(sql).fetchall() for sql in queries[::-1]] == [[(5,)], [(2,)], [("new",)]]


class Breaking(ScannableTable):
    row_type = row_type(n=int)

    def __init__(self, scan):
        self._scan = scan

    def scan(self):
        return self._scan()


@pytest.mark.parametrize("scan", [lambda: None, lambda: int("x"), lambda: zip(map(int, "1x"))])
def test_a_scan_that_fails_is_named(db, scan):
    db.register("feed", Breaking(scan))
    with pytest.raises(OperationalError, match="the scan of table feed failed with"):
        db.execute("SELECT * FROM feed").fetchall()


@pytest.mark.parametrize("first", ["fetchall", "to_arrow", "__iter__"])
def test_a_result_that_broke_off_never_looks_complete(db, first):
    db.register("feed", Breaking(lambda: zip(map(int, "1x"))))
    cursor = db.cursor()
    with pytest.raises(OperationalError):
        list(getattr(cursor.execute("SELECT * FROM feed"), first)())
    for fetch in (cursor.fetchone, cursor.fetchall, cursor.to_arrow, lambda: list(cursor)):
        with pytest.raises(OperationalError, match="table feed"):
            fetch()
    assert cursor.execute("SELECT 1").fetchall() == [(1,)]


def test_a_schema_of_only_schemas_names_them_for_a_missing_table(db):
    class Server(Schema):
        def schemas(self):
            return {"shop": Schema(), "crm": Schema()}

    db.register("server", Server())
    with pytest.raises(relbuilder.ProgrammingError, match="put its schema in front: crm, shop"):
        db.execute("SELECT * FROM server.t")
