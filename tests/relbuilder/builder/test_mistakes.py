"""A mistake gets an error that says what to try, and leaves the stack as it was."""

import pytest

from relbuilder import ProgrammingError, RelBuilder, col, lit

MISTAKES = {
    "unknown table": (lambda b: b.scan("bok"), 'did you mean "book"'),
    "unknown column": (
        lambda b: b.filter(col("titel") == 1),
        'no column "titel" in book; did you mean "title"',
    ),
    "unknown field": (lambda b: b.project(b.field("prize")), 'did you mean "price"'),
    "unknown alias": (lambda b: b.project(col("x.title")), 'did you mean "book.title"'),
    "ordinal out of range": (lambda b: b.field(6), "no field 6"),
    "python bool": (lambda b: b.filter(b.field("book_id") == 10), "Python bool False"),
    "python bool in and_": (lambda b: b.filter(b.and_(b.field(0) != 1, lit(True))), "Python bool"),
    "python bool as a column": (lambda b: b.project(b.field(0) == 1), "Python bool"),
    "and": (lambda b: b.filter(col("price") > 1 and col("price") < 9), r"write \(a > 1\) & "),
    "or": (lambda b: b.filter(col("price") > 1 or col("price") < 9), "no truth value"),
    "chained comparison": (lambda b: b.filter(1 < col("price") < 9), "between"),
    "in": (lambda b: b.filter(col("price") in (1, 2)), "isin"),
    "missing parentheses": (lambda b: b.filter(col("price") > 1 & col("book_id")), "bind tighter"),
    "filter on a number": (lambda b: b.filter(col("price")), "must be BOOLEAN, not DECIMAL"),
    "filter on a string": (lambda b: b.filter("price > 1"), "a column or a string"),
    "join on a number": (lambda b: b.join("inner", b.field("author_id")), r'join\("inner", "id"\)'),
    "join on a col": (lambda b: b.join("inner", col("price")), r'join\("inner", "id"\)'),
    "join with no type": (lambda b: b.join(col("price") > 1), "its type"),
    "unknown join type": (lambda b: b.join("iner", "author_id"), 'did you mean "inner"'),
    "ambiguous in a join": (
        lambda b: b.join("inner", col("author_id") > 1),
        'col\\("author.author_id"\\) or',
    ),
    "two strings": (lambda b: b.equals("genre", "novel"), r"write col\('genre'\) or lit"),
    "a string and a literal": (lambda b: b.equals("genre", lit("novel")), "a column or a string"),
    "a bare number": (lambda b: b.project(1), r"b.field\(1\) or lit\(1\)"),
    "wrong types": (lambda b: b.project(col("title") * col("title").is_null()), r"cannot apply \*"),
    "aggregate in a filter": (lambda b: b.filter(col("price").sum() > 1), "earlier step"),
    "ungrouped column": (lambda b: b.aggregate("genre", col("title")), "neither a group key"),
    "a direction inside a key": (lambda b: b.sort(col("price").desc() + 1), "put it last"),
    "None as a key": (lambda b: b.aggregate(None, b.count()), r"give \[\]"),
    "a Python type in a cast": (lambda b: b.project(col("price").cast(float)), "is a string"),
    "a Python function": (lambda b: b.project(col("price").call(abs)), "is a string"),
    "an operator on a field": (lambda b: b.filter(b.field("price") > 1), r"lit\(node\) > 10"),
    "limit with one number": (lambda b: b.limit(2), r"limit\(0, 10\)"),
    "union of unlike widths": (lambda b: b.union(True), "4 and 6 columns"),
    "union with a plan": (lambda b: b.union(b.peek()), "is a bool"),
    "error in a sub-query": (
        lambda b: b.exists(lambda b: b.scan("loan").project("x")),
        "no column",
    ),
    "unknown setting": (lambda b: b.transform(simplfy=False), 'did you mean "simplify"'),
    "unknown type": (lambda b: b.project(col("price").cast("INTEGR")), 'did you mean "INTEGER"'),
}


@pytest.mark.parametrize("name", MISTAKES)
@pytest.mark.parametrize("engine", ["python"])
def test_mistake(db, name):
    b = RelBuilder(db).scan("author").scan("book")
    before = str(b)
    step, message = MISTAKES[name]
    with pytest.raises(ProgrammingError, match=message):
        step(b)
    assert str(b) == before


def test_a_column_of_both_sides_is_ambiguous_after_a_join(db):
    joined = RelBuilder(db).scan("author").scan("reader").join("inner")
    with pytest.raises(ProgrammingError, match=r'col\("author.name"\) or col\("reader.name"\)'):
        joined.project(col("name"))
    assert len(joined.project(col("reader.name")).execute().fetchall()) == 42


def test_a_chain_is_built_once(db):
    chain = RelBuilder(db).scan("book").filter(col("price") > 20)
    plan = chain.fork().build()
    assert chain.build() == plan
    with pytest.raises(ProgrammingError, match=r"fork\(\).*push\(\)"):
        chain.build()
