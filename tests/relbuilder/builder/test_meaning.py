"""Where the builder's meaning is Python's, or differs from Calcite's on purpose."""

import functools
import itertools
import operator

import pytest

from planner import LogicalSort
from relbuilder import DataError, RelBuilder, col, connect, lit
from rex import literal


@pytest.fixture
def b(engine):
    return RelBuilder(connect(engine=engine))


def rows(builder):
    return builder.execute().fetchall()


@pytest.mark.parametrize("op", ["add", "sub", "mul", "truediv", "floordiv", "mod", "lt", "ne"])
@pytest.mark.parametrize("numbers", [(-7, -2, 2, 6, 7), (-7.5, -2.0, 0.5, 7.5)])
def test_operators_mean_what_they_do_in_python(b, op, numbers):
    apply, pairs = getattr(operator, op), list(itertools.product(numbers, repeat=2))
    b.scan("t", data=[{"x": x, "y": y} for x, y in pairs])
    got = rows(
        b.project("x", "y", apply(col("x"), col("y")), apply(col("x"), -2), apply(3, col("y")))
    )
    assert sorted(got) == [(x, y, apply(x, y), apply(x, -2), apply(3, y)) for x, y in pairs]


def test_strings_lists_and_none(b):
    b.scan(
        "t",
        data=[{"s": "a ", "xs": [1, 2, 3], "r": {"k": 5}, "n": None}, {"s": "b", "xs": [], "n": 1}],
    )
    first = b.filter(operator.eq(col("n"), None))
    assert rows(
        first.project(col("s") + "! " + "?", col("xs")[0], col("xs")[-1], col("r")["k"], col("r.k"))
    ) == [("a ! ?", 1, 3, 5, 5)]


def test_no_set_up_is_needed():
    assert rows(
        RelBuilder().scan("t", data=[{"n": 1}, {"n": 2}]).aggregate([], col("n").sum())
    ) == [(3,)]


def test_a_cast_keeps_nulls_unless_it_says_not_null(b):
    b.values(["n"], 1, None)
    assert rows(b.fork().filter(col("n").cast("BIGINT").is_null())) == [(None,)]
    with pytest.raises(DataError, match="NULL"):
        rows(b.project(col("n").cast("BIGINT NOT NULL")))


def test_names_that_add_no_node_are_in_the_built_plan(b):
    b.scan("t", data=[{"a": 1, "b": 2}]).project(b.fields(), ["x", "y"]).filter(col("y") > 1)
    assert b.fork().build().row_type.names == ("x", "y")
    assert b.fork().aggregate("y", b.count_star("n")).build().row_type.names == ("y", "n")
    assert b.scan("t").union(True).build().row_type.names == ("x", "y")


def test_a_window_has_sqls_frame_and_keeps_its_filter(b):
    b.values(["n"], 1, 2, 2, 3)
    running = col("n").sum().filter(col("n") > 1).over().order_by("n")
    rest = b.count().over().order_by("n").range_from(b.current_row())
    assert rows(b.project("n", running, rest).sort(0)) == [
        (1, None, 4),
        (2, 4, 3),
        (2, 4, 3),
        (3, 7, 1),
    ]


def test_between_reversed_bounds_is_false(b):
    assert rows(b.values(["n"], 2).project(col("n").between(3, 1))) == [(False,)]


def test_an_offset_after_a_fetch_skips_within_it(b):
    assert rows(b.values(["n"], 1, 2, 3, 4).sort(0).limit(0, 2).limit(1, None)) == [(2,)]


def test_random_values_written_apart_stay_apart_and_a_shared_one_is_drawn_once(b):
    def draw():
        return b.values(["n"], 0).project(b.call("RAND"))

    plan = draw().build()
    assert len(rows(b.push(plan).push(plan).union(False))) == 2
    assert len(rows(draw().push(b.peek()).union(False))) == 1
    assert rows(draw().project(b.equals(b.field(0), b.field(0)))) == [(True,)]


def test_a_pushed_plan_does_not_capture_variables(db):
    def with_books(b, inner):
        return b.scan("author").as_("a").filter(b.exists(inner))

    b = RelBuilder(db)
    writers = with_books(
        b, lambda b: b.scan("book").filter(col("author_id") == col("a.author_id"))
    ).build()
    older = with_books(b, lambda b: b.push(writers).filter(col("born") > col("a.born")))
    plan = older.project("author_id").sort(0).build()
    assert "$cor0" in str(plan) and "$cor1" in str(plan)
    assert db.execute(plan).fetchall() == [(1,), (2,), (5,)]


def test_a_sub_query_in_a_join_sees_both_sides(db):
    def lent(b):
        return b.scan("loan").filter(
            col("book_id") == col("book.book_id"), col("reader_id") == col("reader.reader_id")
        )

    b = RelBuilder(db).scan("book").scan("reader")
    pairs = rows(b.join("inner", b.exists(lent)).project("reader_id", "book_id"))
    assert sorted(pairs) == sorted(db.execute("SELECT DISTINCT reader_id, book_id FROM loan"))


def test_a_long_chain_of_ors(b):
    wanted = functools.reduce(operator.or_, (col("n") == 2 * i for i in range(10_000)))
    assert rows(b.values(["n"], 3, 4).filter(wanted | lit(False))) == [(4,)]


def test_steps_can_follow_a_physical_plan(db):
    sql = "SELECT title, price FROM book JOIN author USING (author_id) WHERE price > 20 ORDER BY 2"
    physical, rows = db.optimize(sql), db.execute(sql).fetchall()
    assert RelBuilder(db).push(physical).limit(1, 2).execute().fetchall() == rows[1:3]
    b = RelBuilder(db).scan("book")
    assert len(b.filter(b.exists(physical)).limit(0, 3).execute().fetchall()) == 3
    assert db.execute(LogicalSort(physical, (), fetch=literal(1))).fetchall() == rows[:1]
