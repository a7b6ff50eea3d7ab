"""Making, refreshing and dropping views; and that a stale one is never read."""

import datetime
import time
from collections.abc import Iterator

import pytest

import relbuilder
from relbuilder import NotSupportedError, ProgrammingError, ScannableTable, row_type

TOTAL = "SELECT SUM(n) AS total FROM t"


@pytest.fixture
def db(engine):
    db = relbuilder.connect(engine=engine)
    db.executescript("CREATE TABLE t (n INT); INSERT INTO t VALUES (1), (2); COMMIT")
    return db


def answers(db):
    """The total, if the query and the view agree on it; and whether it came from stored rows."""
    queries = TOTAL, "SELECT * FROM v", "SELECT (SELECT total FROM v)"
    ((total,),) = {db.execute(sql).fetchone() for sql in queries}
    (is_stored,) = {"[[v]]" in str(db.optimize(sql)) for sql in queries}
    return total, is_stored


def test_a_write_makes_a_view_stale_until_it_is_refreshed(db):
    db.execute(f"CREATE MATERIALIZED VIEW v AS {TOTAL}")
    assert answers(db) == (3, True)
    physical = db.optimize(TOTAL)
    db.execute("INSERT INTO t VALUES (4)")
    assert answers(db) == (7, False)
    assert "stale: t has changed" in db.trace(TOTAL)[-2].rule
    with pytest.raises(ProgrammingError, match="it is stale"):
        db.execute(physical)
    db.execute("REFRESH MATERIALIZED VIEW v")
    assert answers(db) == (7, True)
    db.execute("DROP MATERIALIZED VIEW v")
    assert db.execute(TOTAL).fetchall() == [(7,)] and not db.materializations


def test_a_rollback_or_another_table_makes_it_stale(db):
    db.executescript(f"CREATE MATERIALIZED VIEW v AS {TOTAL}; COMMIT; DELETE FROM t WHERE n = 1")
    db.execute("REFRESH MATERIALIZED VIEW v")
    db.rollback()
    assert answers(db) == (3, False)
    db.executescript("REFRESH MATERIALIZED VIEW v; CREATE OR REPLACE TABLE t (n INT)")
    assert answers(db) == (None, False)
    db.executescript("CREATE MATERIALIZED VIEW w AS SELECT 1; ROLLBACK")
    assert list(db.materializations) == ["v"]


def test_a_changed_file_makes_it_stale(engine, tmp_path):
    db, path = relbuilder.connect(engine=engine), tmp_path / "t.csv"
    path.write_text("n\n1\n2\n")
    db.register("t", path)
    db.execute(f"CREATE MATERIALIZED VIEW v AS {TOTAL}")
    assert answers(db) == (3, True)
    path.write_text("n\n1\n5\n")
    assert answers(db) == (6, False)
    path.write_text("n,other\n1.5,a\n")
    assert answers(db) == (1.5, False)
    db.execute("REFRESH MATERIALIZED VIEW v")
    assert answers(db) == (1.5, True)


class Unseen(ScannableTable):
    row_type = row_type(n=int)
    value = 1

    def scan(self):
        yield (self.value,)


def test_a_source_that_may_change_unseen_needs_a_stated_staleness(engine, monkeypatch):
    db = relbuilder.connect(engine=engine)
    db.register("t", table := Unseen())
    db.execute(f"CREATE MATERIALIZED VIEW v AS {TOTAL}")
    table.value = 2
    assert answers(db) == (2, False)
    assert "no max_staleness" in db.materializations["v"].obstacle
    db.execute(f"CREATE OR REPLACE MATERIALIZED VIEW v WITH (max_staleness = '1 hour') AS {TOTAL}")
    table.value = 3
    assert answers(db) == (2, True)
    db.execute("REFRESH MATERIALIZED VIEW v")
    table.value = 4
    assert answers(db) == (3, True)
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    assert answers(db) == (4, False)


def test_the_clock_is_such_a_source(db):
    query = "SELECT n, CURRENT_TIMESTAMP AS at FROM t"
    assert "CURRENT_TIMESTAMP may change" in db.materializations.create("v", query).obstacle
    assert not db.materializations.create("w", query, max_staleness=datetime.timedelta(1)).obstacle


def test_a_view_may_read_views(db):
    db.executescript("""
        CREATE VIEW plain AS SELECT n FROM t;
        CREATE MATERIALIZED VIEW twice (m) AS SELECT 2 * n FROM plain WITH NO DATA;
        CREATE MATERIALIZED VIEW IF NOT EXISTS twice AS SELECT 0;
        CREATE MATERIALIZED VIEW top AS SELECT MAX(m) FROM twice;
        DROP MATERIALIZED VIEW IF EXISTS missing
    """)
    assert "[[top]]" in str(db.optimize("SELECT * FROM top"))
    assert db.execute("SELECT * FROM top").fetchall() == [(4,)]
    db.execute("CREATE OR REPLACE VIEW plain AS SELECT -n AS n FROM t")
    assert db.execute("SELECT * FROM top").fetchall() == [(-2,)]


def test_a_failed_refresh_keeps_the_view(db):
    db.execute("CREATE MATERIALIZED VIEW v AS SELECT 6 / n FROM t")
    db.execute("INSERT INTO t VALUES (0)")
    with pytest.raises(relbuilder.DataError):
        db.execute("REFRESH MATERIALIZED VIEW v")
    assert db.materializations["v"].rows == 2


@pytest.mark.parametrize(
    ("sql", "error", "message"),
    [
        ("CREATE MATERIALIZED VIEW t AS SELECT 1", ProgrammingError, "exists already"),
        ("CREATE OR REPLACE MATERIALIZED VIEW t AS SELECT 1", ProgrammingError, "exists already"),
        ("CREATE MATERIALIZED VIEW w AS SELECT RAND()", ProgrammingError, "cannot be random"),
        ("CREATE MATERIALIZED VIEW w AS SELECT n FROM t WHERE n = ?", ProgrammingError, "no param"),
        ("CREATE MATERIALIZED VIEW w AS DELETE FROM t", ProgrammingError, "is a query"),
        ("CREATE MATERIALIZED VIEW w (a, b) AS SELECT 1", ProgrammingError, "1 column.s., and 2"),
        ("CREATE MATERIALIZED VIEW w", ProgrammingError, "expected AS"),
        ("CREATE MATERIALIZED VIEW", ProgrammingError, "expected a name"),
        ("CREATE MATERIALIZED VIEW w WITH (x = 1) AS SELECT 1", NotSupportedError, "max_staleness"),
        (
            "CREATE MATERIALIZED VIEW w WITH (max_staleness = 1) AS SELECT 1",
            ProgrammingError,
            "time",
        ),
        ("CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT * FROM v", ProgrammingError, "of itself"),
        ("REFRESH MATERIALIZED VIEW t", ProgrammingError, 'no materialized view "t"'),
        ("DROP TABLE v", ProgrammingError, "write DROP MATERIALIZED VIEW"),
        ("INSERT INTO v VALUES (1)", NotSupportedError, "read-only"),
    ],
)
def test_errors(db, sql, error, message):
    db.execute(f"CREATE MATERIALIZED VIEW v AS {TOTAL}")
    with pytest.raises(error, match=message):
        db.execute(sql)
    assert answers(db) == (3, True)


def test_a_table_function_may_change_unseen(db):
    stock = [1, 2]

    @db.register_function
    def fetched(_: int) -> Iterator[int]:
        yield from stock

    query = "SELECT COUNT(*) FROM TABLE(fetched(0))"
    db.execute(f"CREATE MATERIALIZED VIEW v AS {query}")
    stock.append(3)
    assert db.execute(query).fetchall() == db.execute("SELECT * FROM v").fetchall() == [(3,)]
    assert db.materializations["v"].obstacle.startswith("FETCHED may change unseen")
