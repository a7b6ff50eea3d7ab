"""Tables in memory that are large enough to have many pages, beside SQLite."""

import random
import sqlite3
from collections import Counter

import pytest

from relbuilder import IntegrityError, connect

WRITES = [
    "UPDATE t SET n = n + 1 WHERE id = {a}",
    "UPDATE t SET id = {b} WHERE id = {a}",
    "UPDATE t SET n = NULL WHERE id BETWEEN {a} AND {a} + 300",
    "DELETE FROM t WHERE id = {a}",
    "DELETE FROM t WHERE id BETWEEN {a} AND {a} + 700",
    "DELETE FROM t WHERE id % 50 <> 0",
    "INSERT INTO t VALUES ({a}, {b})",
    "INSERT INTO t SELECT id, n FROM spare WHERE id > {a} AND id NOT IN (SELECT id FROM t)",
]


@pytest.mark.parametrize("key", ["PRIMARY KEY", "NOT NULL"])
def test_random_writes_give_the_rows_that_sqlite_gives(key):
    chance, ours, theirs = random.Random(1), connect(engine="python"), sqlite3.connect(":memory:")
    for db in (ours, theirs):
        db.execute(f"CREATE TABLE t (id BIGINT {key}, n BIGINT)")
        db.execute("CREATE TABLE spare (id BIGINT NOT NULL, n BIGINT)")
        db.executemany("INSERT INTO spare VALUES (?, ?)", [(n, n % 7) for n in range(6000)])
        db.execute("INSERT INTO t SELECT * FROM spare")
        db.commit()
    for _ in range(80):
        a, b = chance.sample(range(6000), 2)
        write, before = chance.choice(WRITES).format(a=a, b=b), ours.execute("SELECT * FROM t")
        rows = Counter(theirs.execute("SELECT * FROM t"))
        try:
            count = theirs.execute(write).rowcount
        except sqlite3.IntegrityError:
            with pytest.raises(IntegrityError):
                ours.execute(write)
        else:
            assert ours.execute(write).rowcount == count
        assert Counter(before) == rows
        ending = chance.choice(["commit", "rollback", "cursor", "cursor"])
        getattr(ours, ending)(), getattr(theirs, ending)()
        one = "SELECT * FROM t WHERE id = ?"
        assert Counter(ours.execute(one, [b])) == Counter(theirs.execute(one, [b]))
    theirs.close()


@pytest.mark.parametrize("order", ["x, id", "x DESC, id", "x NULLS FIRST, id DESC"])
def test_the_first_rows_of_many_are_those_of_a_whole_sort(order):
    chance, db = random.Random(2), connect(engine="python")
    odd = {4500: None, 9000: float("nan"), 9500: float("inf"), 9900: -1.0}
    db.register("t", [{"id": n, "x": odd.get(n, chance.randrange(900) / 2)} for n in range(10_000)])
    everything = db.execute(f"SELECT id FROM t ORDER BY {order}").fetchall()
    assert db.execute(f"SELECT id FROM t ORDER BY {order} LIMIT 30").fetchall() == everything[:30]
