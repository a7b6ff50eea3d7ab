import pickle
import re
from pathlib import Path

import pytest

from relbuilder import ProgrammingError, connect
from relbuilder.sample import connect_sample
from relbuilder.teaching import COURSE, grade

DB = connect_sample()
TITLES = "SELECT title FROM book"
PAIRS = "SELECT genre, COUNT(*) AS n FROM book GROUP BY genre"
TURNED = "SELECT COUNT(*), genre FROM book GROUP BY genre"
DEAREST = f"{TITLES} ORDER BY published DESC LIMIT 1"


def graded(answer, reference, db=DB, **options):
    return grade(db, answer, reference, steps=1000, **options)


@pytest.mark.parametrize(
    ("answer", "reference", "options"),
    [
        ('b.scan("book").project("title")', TITLES, {}),
        ("π title (book)", TITLES, {}),
        ("use bags; π title (book)", TITLES, {}),
        ("π title (book)", TITLES, {"bags": True}),
        (TITLES, "π title (book)", {"duplicates": False}),
        (TURNED, PAIRS, {}),
        ("SELECT genre AS n, COUNT(*) AS genre FROM book GROUP BY genre", PAIRS, {}),
        (f"{TITLES} ORDER BY price", TITLES, {}),
        (f"{TITLES} ORDER BY genre, price", f"{TITLES} ORDER BY genre", {}),
        (TITLES, f"{TITLES} ORDER BY genre", {"order": False}),
        ("τ title desc (π title (book))", f"{TITLES} ORDER BY title DESC", {}),
        (f"{TITLES} ORDER BY -published, title LIMIT 1", DEAREST, {}),
        ("SELECT SUM(price) / COUNT(price) FROM book", "SELECT AVG(price) FROM book", {}),
        ("SELECT MAX(born) FROM author", "SELECT MAX(born) FROM author ORDER BY 1", {}),
    ],
)
def test_right(answer, reference, options):
    result = graded(answer, reference, **options)
    assert result, result


@pytest.mark.parametrize(
    ("answer", "reference", "options", "words", "rows"),
    [
        (f"{TITLES} WHERE price >= 20", f"{TITLES} WHERE price > 20", {}, "should not", 1),
        (f"{TITLES} WHERE price = price", TITLES, {}, "misses a row", 1),
        (TITLES, "π title (book)", {}, "right on the given data, but .* repeats", 2),
        ("use bags; ∂ (π title (book))", TITLES, {}, "too few copies", 2),
        (TITLES, f"{TITLES} ORDER BY book_id", {}, "wrong order", 2),
        (f"{TITLES} ORDER BY genre", f"{TITLES} ORDER BY genre, title", {}, "wrong order", 2),
        (f"{TITLES} LIMIT 1", DEAREST, {}, "other rows", 2),
        (f"{TITLES} LIMIT 10", TITLES, {}, "right on the given data", 11),
        ("VALUES (10)", "SELECT COUNT(*) FROM book", {}, "right on the given data", 0),
        ("SELECT * FROM book", TITLES, {}, "6 columns, and should have 1: title", 1),
        (TURNED, PAIRS, {"columns": "position"}, "other rows", 1),
        ("SELECT born / born FROM author", "SELECT born * 0 + 1 FROM author", {}, "fails", 1),
    ],
)
def test_wrong_with_the_smallest_database(answer, reference, options, words, rows):
    result = pickle.loads(pickle.dumps(graded(answer, reference, **options)))
    assert result.verdict == "wrong" and re.search(words, result.message), result
    assert sum(map(len, result.counterexample.tables.values())) == rows


def test_a_grade_prints_the_database_and_both_results(snapshot):
    assert str(graded("σ born ≥ 1950 (author)", "σ born > 1950 (author)")) == snapshot


def test_names_can_count():
    assert "called genre, n" in graded(TURNED, PAIRS, columns="names").message
    assert graded(TURNED.replace("(*)", "(*) AS N"), PAIRS, columns="names")


def test_a_difference_that_only_the_given_data_shows():
    result = graded(f"{TITLES} WHERE NOT REGEXP_LIKE(title, '^N.*L[a-z]+s$')", TITLES)
    assert not result.right_on_data
    assert [row[1] for row in result.counterexample.tables["book"]] == ["Nine Locks"]


def test_large_data_is_cut_down():
    db = connect()
    db.register("t", [{"n": n} for n in range(8000)])
    result = graded(
        "SELECT n FROM t WHERE MOD(n * 7, 7919) <> 4242", "SELECT n FROM t WHERE n = n", db
    )
    assert result.counterexample.tables == {"t": [(606,)]}


def test_to_algebra_a_table_with_no_key_is_a_set():
    db = connect()
    db.register("r", [{"a": 1, "b": 2}, {"a": 1, "b": 3}])
    count = "γ count(*) → n (r)", "SELECT COUNT(*) FROM r"
    assert graded(*count, db) and graded(*count[::-1], db)
    assert not graded("SELECT a FROM r", "π a (r)", db)
    db.register("r", [{"a": 1, "b": 2}] * 2)
    assert not graded(*count[::-1], db)


@pytest.mark.parametrize(
    ("answer", "order", "verdict"),
    [
        ("ORDER BY a IS NULL DESC, a DESC", "a DESC", "right"),
        ("GROUP BY g ORDER BY MAX(a) DESC", "a DESC", "wrong"),
        ("GROUP BY g ORDER BY MIN(a)", "a", "right"),
        ("GROUP BY g ORDER BY MIN(a), MIN(b)", "a, b", "wrong"),
    ],
)
def test_a_repeated_row_counts_where_it_first_comes(answer, order, verdict):
    db = connect()
    db.execute("CREATE TABLE t (g INT, a INT, b INT)")
    queries = f"SELECT g FROM t {answer}", f"SELECT g FROM t ORDER BY {order}"
    assert grade(db, *queries, duplicates=False, steps=3000).verdict == verdict


def test_foreign_keys_can_be_relied_on():
    both = "SELECT stars FROM loan", "SELECT stars FROM loan NATURAL JOIN book"
    keys = {"loan.book_id": "book.book_id"}
    assert not graded(*both) and graded(*both, references=keys)
    tables = graded(both[0] + " WHERE stars > 0", both[1], references=keys).counterexample.tables
    assert tables["loan"][0][1] == tables["book"][0][0]
    for typo in ("laon.book_id", "loan.bookid", "book_id"):
        with pytest.raises(ProgrammingError):
            graded(*both, references={typo: "book.book_id"})


@pytest.mark.parametrize(
    ("answer", "options", "verdict", "words"),
    [
        ("SELECT titel FROM book", {}, "malformed", "did you mean"),
        ("DELETE FROM book", {}, "malformed", "only a query"),
        (f"{TITLES} WHERE price > ?", {}, "malformed", "cannot be graded"),
        (TITLES, {"language": "algebra"}, "malformed", "answer in algebra"),
        ("-- your answer here\n", {}, "missing", "no answer"),
        (
            "SELECT MAX(a.title) FROM book a, "
            + ", ".join(f"book b{i}" for i in range(11))
            + " WHERE a.price + "
            + " + ".join(f"b{i}.price" for i in range(11))
            + " < 0",
            {"seconds": 0.3},
            "too slow",
            "0.3 s",
        ),
    ],
)
def test_an_answer_that_cannot_be_compared(answer, options, verdict, words):
    result = graded(answer, TITLES, connect_sample(engine="python"), **options)
    assert result.verdict == verdict and words in result.message, result


def test_rows_that_never_end_are_too_slow():
    endless = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n FROM t) SELECT * FROM t"
    assert graded(endless, "SELECT 1", seconds=0.3).verdict == "too slow"


def test_the_course_in_a_dialect_that_folds_names():
    answer = "SELECT title, name FROM book NATURAL JOIN author"
    assert COURSE[5].grade(connect_sample(dialect="calcite"), answer, steps=200)


def test_a_fault_of_the_reference_is_the_teachers():
    with pytest.raises(ProgrammingError, match="titel"):
        graded(TITLES, "SELECT titel FROM book")


# For each exercise, a right answer in SQL, and the mistake that the exercise is there for.
ANSWERS = [
    ("SELECT * FROM book WHERE price > 20", (">", ">=")),
    ("SELECT DISTINCT genre FROM book", ("DISTINCT", "")),
    (
        "SELECT title, published FROM book WHERE genre = 'mystery' AND published >= 1990",
        (">=", ">"),
    ),
    ("SELECT name FROM author WHERE country IS DISTINCT FROM 'Chile'", ("IS DISTINCT FROM", "<>")),
    ("SELECT name, title FROM book JOIN author USING (author_id)", ("JOIN", "LEFT JOIN")),
    (
        "SELECT name FROM reader NATURAL JOIN loan NATURAL JOIN book WHERE genre = 'poetry'",
        ("NATURAL JOIN book", ", book"),
    ),
    (
        "SELECT g.name, h.name FROM reader g, reader h WHERE g.invited_by = h.reader_id",
        ("g.name, h.name", "h.name, g.name"),
    ),
    (
        "SELECT book_id FROM book NATURAL LEFT JOIN loan WHERE genre = 'poetry' OR stars = 5",
        ("LEFT", ""),
    ),
    (
        """SELECT reader_id FROM loan NATURAL JOIN book WHERE genre IN ('mystery', 'science')
           GROUP BY reader_id HAVING COUNT(DISTINCT genre) = 2""",
        ("DISTINCT", ""),
    ),
    (
        """SELECT author_id, name FROM author
           WHERE author_id NOT IN (SELECT author_id FROM book WHERE author_id IS NOT NULL)""",
        ("WHERE author_id IS NOT NULL", ""),
    ),
    ("SELECT name, title FROM author NATURAL LEFT JOIN book", ("LEFT", "FULL")),
    ("SELECT genre, COUNT(*) FROM book GROUP BY genre HAVING COUNT(*) > 2", ("> 2", "= 3")),
    (
        "SELECT reader_id, COUNT(lent) FROM reader NATURAL LEFT JOIN loan GROUP BY reader_id",
        ("lent", "*"),
    ),
    (
        "SELECT title FROM book WHERE price = (SELECT MAX(price) FROM book)",
        ("price = (SELECT MAX(price) FROM book)", "price > 0 ORDER BY price DESC LIMIT 1"),
    ),
    (
        """SELECT reader_id FROM loan l WHERE NOT EXISTS (SELECT book_id FROM book
           WHERE genre = 'mystery'
           EXCEPT SELECT book_id FROM loan WHERE reader_id = l.reader_id)""",
        ("loan l", "reader l"),
    ),
    ("SELECT published, title FROM book ORDER BY 1 DESC, 2", (", 2", "")),
]


@pytest.mark.parametrize(("exercise", "answers"), list(zip(COURSE, ANSWERS, strict=True)))
def test_the_course_can_be_done_in_sql(exercise, answers):
    right, mistake = answers
    result = exercise.grade(DB, right, steps=1000)
    assert result, result
    assert exercise.grade(DB, right.replace(*mistake)).counterexample


def test_the_page_of_the_course_has_the_exercises_of_its_sheet():
    page = (Path(__file__).parents[3] / "docs" / "course.md").read_text(encoding="utf-8")
    asked = re.findall(r"^\*\*Exercise (\w+)\.\*\* (.*?)\n\n", page, re.M | re.S)
    assert [(id, " ".join(x.split())) for id, x in asked] == [(x.id, x.question) for x in COURSE]
    solved = re.findall(r"^\| (\d+) \| (.*) \| `(.*)` \|$", page, re.M)
    assert solved == [(x.id, x.hint.replace("*", r"\*"), x.reference) for x in COURSE]


@pytest.mark.parametrize("shape", ["{}", "ARRAY[{}]"])
def test_a_truth_value_is_not_a_number(shape):
    truth, number = (
        f"SELECT {shape.format(x)} FROM book"
        for x in ("published > 1990", "CASE WHEN published > 1990 THEN 1 ELSE 0 END")
    )
    for result in (graded(number, truth), graded(truth, number)):
        assert (result.verdict, result.message) == ("wrong", "on this database it gives other rows")


def test_a_comment_ends_at_a_carriage_return():
    assert graded("-- mine\rπ title -- only\r(book)", TITLES)
    at = graded("-- mine\rπ titel (book)", TITLES).error.at
    assert (at.line, at.column) == (2, 3)


@pytest.mark.parametrize("answer", ["pi_title(book)", "no idea", "42"])
def test_an_answer_that_is_no_statement_is_not_taken_for_a_write(answer):
    assert graded(answer, TITLES).message.startswith("this is not a query")
