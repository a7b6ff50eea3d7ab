import pytest

from relbuilder import ProgrammingError, RelBuilder, to_python
from relbuilder.builder import AggCall, Expr, GroupKey, OverCall
from relbuilder.sample import connect_sample
from relbuilder.teaching import language_of, read_query, vocabulary

DB = connect_sample()
CHEAP = DB.plan("SELECT book_id FROM book WHERE price < 10")


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sql", "\ufeff-- b.scan(\nSELECT book_id FROM book WHERE price < 10;"),
        ("algebra", "π book_id (σ price < 10 (book))"),
        ("algebra", r"\project_{book_id} \select_{price < 10} book;"),
        ("python", 'b.scan("book").filter(col("price") < 10).project("book_id")'),
        (
            "python",
            '    b.scan("book")\n    b.filter(col("price") < 5 * 2)\n    b.project("book_id")',
        ),
        (
            "python",
            "# Ada's answer\nfrom relbuilder import RelBuilder, col as c\n"
            "from relbuilder.sample import connect_sample\nimport decimal\n"
            "db = connect_sample()\nr = RelBuilder(db)\n"
            'def cheap(x):\n    return x.filter(c("price") < decimal.Decimal("10"))\n'
            'q = r.scan("book").let(cheap).project(*["book_id"]).build()\nprint(q)',
        ),
    ],
)
def test_each_language_is_told_apart_and_gives_the_same_plan(language, text):
    assert language_of(text) == language
    assert read_query(DB, text) == CHEAP


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1 FROM author a WHERE EXISTS (SELECT * FROM book WHERE author_id = a.author_id)",
        "SELECT COUNT(DISTINCT price) FILTER (WHERE price > 9.5) FROM book GROUP BY ROLLUP (genre)",
        "SELECT SUM(-stars) OVER (PARTITION BY book_id ORDER BY lent ROWS 1 PRECEDING) FROM loan",
        "SELECT COUNT(*) OVER (ORDER BY born GROUPS 1 PRECEDING) FROM author",
        "SELECT lent + INTERVAL '1' MONTH, ARRAY[1, 2][1] FROM loan WHERE lent > DATE '2024-02-01'",
        "WITH RECURSIVE t(n) AS (SELECT 1 UNION SELECT n + 1 FROM t WHERE n < 4) SELECT * FROM t",
        "SELECT " + " + ".join(["born"] * 40) + " FROM author ORDER BY 1 DESC LIMIT 2",
    ],
)
def test_what_to_python_writes_reads_back(sql):
    plan = DB.plan(sql)
    assert read_query(DB, to_python(plan)) == plan


def test_every_method_of_the_builder_is_known_but_execute():
    for kind in (RelBuilder, Expr, AggCall, OverCall, GroupKey):
        public = {x for x in dir(kind) if x[0] != "_" and callable(getattr(kind, x))}
        listed = (x.split() for base, x in vocabulary._METHODS.items() if issubclass(kind, base))
        assert public - {"execute"} == set().union(*listed)


@pytest.mark.parametrize(
    "text",
    [
        "DELETE FROM book",
        "INSERT INTO author VALUES (9, 'x', NULL, NULL)",
        "DROP TABLE book",
        "CREATE TABLE t AS SELECT 1",
        "SELECT 1; DELETE FROM book",
        "EXPLAIN ANALYZE SELECT 1",
        "USE metadata",
        "-- nothing",
        r"\sqlexec_{DELETE FROM book};",
        'open("{file}", "w")',
        'import os\nb.scan("book")',
        'b.scan("book", data="{file}")',
        'b.scan("book", **{"data": []})',
        'b.scan("book").execute()',
        'b.db.execute("DELETE FROM book")',
        'x = b.db\nb.scan("book")',
        'b.scan("book").__class__()',
        'b.scan("book").build().walk()',
        'b.scan("book").project("{0.db}".format(b))',
        'b.scan("book").limit(0, 9 ** 9 ** 9)',
        'b.scan("book" * 10000000000)',
        'while True: b.scan("book")',
        'f = lambda b: b.let(f)\nb.scan("book").let(f)',
        'b.scan("book").scan("author")',
        'b.scan("book").limit("x", [])',
        'b.scan("book").filter(' + "~" * 100_000 + 'col("a"))',
    ],
    ids=lambda text: text[:40],
)
def test_anything_but_a_query_is_refused(text, tmp_path):
    db = connect_sample()
    with pytest.raises(db.DatabaseError) as raised:
        read_query(db, text.replace("{file}", (tmp_path / "made.csv").as_posix()))
    assert not isinstance(raised.value, db.InternalError)
    assert db.execute("SELECT COUNT(*) FROM book").fetchall() == [(10,)]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("step", ["t = (t,)\n" * 201, "t = (t, t)\n" * 60], ids=["deep", "wide"])
def test_names_cannot_build_a_value_that_is_too_much_to_hash(step):
    with pytest.raises(ProgrammingError, match="a value may have up to"):
        read_query(DB, f't = 1\n{step}{{t: 1}}\nb.scan("book")')


@pytest.mark.parametrize(
    ("text", "marked", "words"),
    [
        ('b.scan("book").as_("é").filtre(1)', "filtre", 'did you mean "filter"'),
        ('  (b.scan("book")\n    .project("titel"))', "project", 'did you mean "title"'),
        ('b.scan("book").filter(col("a") and col("b"))', 'col("a") and col("b")', "&"),
        ('b.scan("book").filter("price" > 1)', '"price" > 1', "col("),
        ('b.scan("book").project("title"', "(", "never closed"),
    ],
)
def test_an_error_in_builder_code_says_where(text, marked, words):
    with pytest.raises(ProgrammingError) as raised:
        read_query(DB, text)
    at = raised.value.at
    assert text[at.start : at.end] == marked
    assert words in str(raised.value)


def test_a_long_chain_needs_no_deep_stack():
    text = 'b.scan("book")' + '.filter(col("price") > 1)' * 400
    assert len(DB.execute(read_query(DB, text)).fetchall()) == 8
