"""Algebra gives the plans and the rows that SQL gives, in each tool's own notation."""

import random
from collections import Counter

import pytest

from relbuilder import Error, NotSupportedError, ProgrammingError, RelBuilder, connect
from relbuilder.algebra import SYMBOLS, is_algebra, is_complete
from relbuilder.algebra.tokens import TOKEN
from relbuilder.sample import connect_sample

TABLES = """
CREATE TABLE R (a INTEGER, b INTEGER);
INSERT INTO R VALUES (1, 1), (1, 1), (1, 2), (2, 1), (3, NULL);
CREATE TABLE S (b INTEGER, c VARCHAR); INSERT INTO S VALUES (1, 'x'), (4, 'y'), (NULL, 'z');
CREATE TABLE year (year INTEGER, day DATE, S BOOLEAN);
INSERT INTO year VALUES (2020, '2020-02-29', TRUE), (2021, '2024-05-01', FALSE);
"""
SET = "(SELECT DISTINCT * FROM R) R"

#: Algebra, and SQL with the same rows.
SAME_ROWS = [
    ("R", "SELECT DISTINCT * FROM R"),
    ("use bags; π a R", "SELECT a FROM R"),
    ("pi a, R.b sigma a > 1 and b != 5 R", "VALUES (2, 1)"),
    ("PI a*2 -> twice, half <- a/2 (R)", "SELECT DISTINCT a * 2, a / 2e0 FROM R"),
    ("π [2], R.[1] R", "SELECT DISTINCT b, a FROM R"),
    ("σ b = null R", "VALUES (3, NULL)"),
    ("π a σ b != null R", "VALUES (1), (2)"),
    ("σ a<-1 R", "SELECT * FROM R WHERE FALSE"),
    ("π a σ a = 1 ⊕ b = 1 R", "VALUES (1), (2)"),
    ("π a σ a = 3 ∨ a = 1 ∧ b = 7 R", "VALUES (3)"),
    ("σ ¬(b = 1) R", "VALUES (1, 2)"),
    ("γ sum(a) → s π a R", "VALUES (6)"),
    ("γ ; max(a) -> m, n <- count(*) R", "VALUES (3, 4)"),
    ("γ b, a; count(b) → n R", f"SELECT b, a, count(b) FROM {SET} GROUP BY a, b"),
    ("γ a, count(*) → n (R)", f"SELECT a, count(*) FROM {SET} GROUP BY a"),
    ("R ⨝ S", f"SELECT a, b, c FROM {SET} NATURAL JOIN S"),
    ("R inner join R.b < S.b S", f"SELECT * FROM {SET} JOIN S ON R.b < S.b"),
    ("R ⟕ S", f"SELECT a, b, c FROM {SET} NATURAL LEFT JOIN S"),
    ("R right outer join S", f"SELECT a, b, c FROM {SET} NATURAL RIGHT JOIN S"),
    ("R ⟗ S", f"SELECT * FROM {SET} FULL JOIN S ON R.b = S.b"),
    ("R ⋉ S", "VALUES (1, 1), (2, 1)"),
    ("R right semi join S", "VALUES (1, 'x')"),
    ("R ▷ S", "VALUES (1, 2), (3, NULL)"),
    ("R anti join a < S.b S", "SELECT * FROM R WHERE FALSE"),
    ("π a R x π c S", "SELECT DISTINCT a, c FROM R, S"),
    ("π a R ⨝ π c S", "SELECT DISTINCT a, c FROM R, S"),
    ("R / {b\n1\n2}", "VALUES (1)"),
    ("π{b, a}(σ{a = 2}(R))", "VALUES (1, 2)"),
    ("π(b, a)(σ(a = 2)(R))", "VALUES (1, 2)"),
    ("π(n)(γ(a; count(*) → n)(R))", "VALUES (1), (2)"),
    ("π (coalesce(b, 0)) + 1, a σ a = 3 R", "VALUES (1, 3)"),
    ("A = R -- all\rA / {b\r1 -- one\r2}", "VALUES (1)"),
    ("π a R -- it's not all\r∪ π b S", "SELECT a FROM R UNION SELECT b FROM S"),
    ("π length('a\rb'), ascii('\r') S", "VALUES (3, 13)"),
    ("π a，c（σ a ＞ 1 && b ＜ 2（R ⊲⊳ S））", "VALUES (2, 'x')"),
    ("π a R \\ π b S", "VALUES (2), (3)"),
    ("π a (R) - π b (S) ∪ π b (S) ∩ π a (R)", "VALUES (1), (2), (3)"),
    ("π c (ρ T R ⨝ T.a = S.b S)", "VALUES ('x')"),
    ("π z σ z = 3 ρ z <- a, b -> y R", "VALUES (3)"),
    ("π T.q ρ T(p, q) S", "SELECT c FROM S"),
    ("A = σ a = 1 R\nB = π b A -- twice\n/* so */ B ∩ π b S", "VALUES (1)"),
    ("B = π R.a A\nA = σ b = 2 R\nB", "VALUES (1)"),
    ("A ← π a (R)\nB := A − π b (S)", "VALUES (2), (3)"),
    ("use bags; π a R - π b S", "VALUES (1), (1), (2), (3)"),
    ("use bags; ∂ (π a R ∪ π a R)", "VALUES (1), (2), (3)"),
    # A name may be a column, a function and a relation at once.
    ("π year (year)", "SELECT year FROM year"),
    ("π year(year) ∪ π a(R)", "SELECT year FROM year UNION SELECT a FROM R"),
    ("π year σ year = year(day) year", "VALUES (2020)"),
    ("π year σ year = abs(year) - 0 (year)", "SELECT year FROM year"),
    ("π year, a (year ⨝ (S) R)", "SELECT DISTINCT 2020, a FROM R"),
    ("π c (R ⨝ (S)) - π c (σ b = 1 S)", "SELECT c FROM S WHERE FALSE"),
    ("π a (R ⨝ a - 1 = S.b S)", "VALUES (2)"),
    (
        "π adddate(day, 1) → d, dayofmonth(day) → n σ day < date('2021-01-01') year",
        "VALUES (DATE '2020-03-01', 29)",
    ),
    (
        "π ucase(c) || 'a' → u, div(b, 8) → d, case when c like 'x%' then 1 end → k σ b = 4 S",
        "VALUES ('Ya', 0.5e0, NULL)",
    ),
    ("π c σ c regexp '^[xy]' and c ilike 'Y' S", "VALUES ('y')"),
    ("𝜋_{a}(𝜎[b ⩾ 2](R)) – Π b (σc=‘y’(S))", "VALUES (1)"),
    (r"$\pi_{a}(\sigma_{b \geq 2 \land a \ne 0}(R \bowtie R))$", "VALUES (1)"),
    ("\uf070 𝑎 (σ_b = 2 (𝑅)) U π_a (σ a = 3 (R))", "VALUES (1), (3)"),
    ("{a -- it's a comment\n1}", "VALUES (1)"),
    # radb
    (r"\project_{a / 2, b} \select_{not a = 1 and b is not null} R;", "VALUES (1, 1)"),
    (r"\project_{c} \select_{c || 'q' = 'xq'} S; // a comment", "VALUES ('x')"),
    (r"\project_{a} (R \join_{R.b = S.b} S \cross \rename_{T: *} S);", "VALUES (1), (2)"),
    (r"\project_{T.p} \rename_{T: p, q} R \diff \project_{p} \rename_{p, q} S;", "VALUES (2), (3)"),
    (r"A :- \project_{a} R; B :- \project_{b} S; A \union B \intersect B;", "SELECT b FROM S"),
    (r"A :- \project_{a} R; A \diff A \union A;", "SELECT a FROM R WHERE FALSE"),
    (r"\aggr_{count(b)} \project_{b} R \union \project_{b} S;", "VALUES (3)"),
    (r"R; \aggr_{a: sum(b) + 1} R;", f"SELECT a, sum(b) + 1 FROM {SET} GROUP BY a"),
]


@pytest.fixture(scope="module")
def small():
    db = connect(engine="python")
    db.executescript(TABLES)
    return db


@pytest.mark.parametrize(("text", "sql"), SAME_ROWS)
def test_rows(small, text, sql):
    assert Counter(small.execute(small.algebra(text))) == Counter(small.execute(sql))
    assert is_algebra(text)


@pytest.mark.parametrize(
    ("text", "sql"),
    [
        ("σ price > 20 (book)", "SELECT * FROM book WHERE price > 20"),
        ("π genre (book)", "SELECT DISTINCT genre FROM book"),
        ("use bags; π title, price*2 → p book", "SELECT title, price * 2 AS p FROM book"),
        ("γ genre; count(*) → n (book)", "SELECT genre, count(*) AS n FROM book GROUP BY genre"),
        ("σ rownum() ≤ 3 τ price desc book", "SELECT * FROM book ORDER BY price DESC LIMIT 3"),
        ("book ⟕ title = name author", "SELECT * FROM book LEFT JOIN author ON title = name"),
    ],
)
def test_the_same_plan_as_sql(text, sql):
    db = connect_sample()
    assert db.algebra(text) == db.plan(sql)


def test_the_same_plan_as_the_builder():
    db = connect_sample()
    assert (
        db.algebra("book ⋈ author")
        == RelBuilder(db).scan("book").scan("author").natural_join().build()
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("π genre τ published desc book", ["novel", "mystery", "science", "poetry"]),
        ("π genre τ genre book", ["mystery", "novel", "poetry", "science"]),
        ("π book_id σ genre = 'poetry' σ rownum() < 10 τ published book", [10, 9, 8]),
        ("π book_id σ rownum() > 1 ∧ rownum() <= 3 τ book_id desc book", [9, 8]),
        ("π book_id σ rownum() % 4 = 0 τ book_id desc book", [7, 3]),
        ("π rownum() * book_id → n σ book_id < 4 τ book_id desc book", [3, 4]),
    ],
)
def test_order_outlasts_selection_and_projection(db, text, expected):
    assert [value for (value,) in db.execute(db.algebra(text))] == expected


def test_bags_are_an_option_that_the_text_overrides(small):
    def count(text, **options):
        return len(small.execute(small.algebra(text, **options)).fetchall())

    assert [count("R"), count("R", bags=True), count("use sets; R", bags=True)] == [4, 5, 4]


@pytest.mark.parametrize(
    ("text", "message", "line", "column"),
    [
        ("π a\n  σ bb > 1 (R)", 'no column "bb"', 2, 5),
        ("R ⋈ Sx", 'no table "Sx"', 1, 5),
        ("π a (R", "not complete", 1, 7),
        ("π a, (R) ∪ S", "unexpected ∪", 1, 10),
        ("π b (R × S)", "write R.b or S.b", 1, 3),
        ("σ R.a = 1 (R × R)", "rename one side", 1, 3),
        ("σ a (R)", "must be BOOLEAN", 1, 3),
        ("σ c || 'a' = 'xa' S", "put it in parentheses", 1, 3),
        ('σ c = "x" S', "single quotes", 1, 7),
        ("σ c = 'x (S)", "never closed", 1, 7),
        ("R ∪ π a R", "2 and 1 columns", 1, 1),
        ("π sum(a) → s R", "compute it with γ", 1, 1),
        ("γ a; b R", "neither a key nor aggregated", 1, 1),
        ("A = R\nA = S\nA", "assigned twice", 2, 1),
        ("{a, b\n1, 2\n3}", "1 value", 3, 1),
        ("{a\n1\nx}", "x is not a number", 3, 1),
        ("R ⋈ S @", "commercial at", 1, 7),
        (r"\selct_{a = 1} R;", r'did you mean "\select"', 1, 1),
        (r"\sigma_{\mathit{zz} > 1}(R)", 'no column "zz"', 1, 9),
        ("", "no expression", 1, 1),
    ],
)
def test_a_mistake_has_its_place(small, text, message, line, column):
    with pytest.raises(ProgrammingError) as caught:
        small.algebra(text)
    assert message in str(caught.value)
    assert (caught.value.at.line, caught.value.at.column) == (line, column)


@pytest.mark.parametrize(
    "text", [r"\list;", r"\source 'f.ra';", r"R; \clear! v;", r"\sqlexec_{DROP TABLE R};"]
)
def test_radbs_commands_are_explained(small, text):
    assert is_algebra(text)
    with pytest.raises(NotSupportedError, match="command of radb"):
        small.algebra(text)


@pytest.mark.parametrize(
    "text",
    ["(" * 100_000 + "R", "σ " + "(" * 100_000, "σ " + "¬" * 20_000, "δ " * 20_000 + "R"],
    ids=len,
)
def test_deep_nesting_is_refused(small, text):
    with pytest.raises(ProgrammingError, match="nested at most"):
        small.algebra(text)


def test_long_chains_and_deep_ones_within_the_limit(small):
    terms = " ∨ ".join(f"a = {i}" for i in range(3, 1000))
    assert small.execute(small.algebra(f"σ {terms} R")).fetchall() == [(3, None)]
    assert len(small.execute(small.algebra(" ∪ ".join(["S"] * 500))).fetchall()) == 3
    assert small.algebra("(" * 490 + "S" + ")" * 490) == small.algebra("S")


def test_only_our_errors_come_from_damaged_text(small):
    chance, texts = random.Random(0), [text for text, _ in SAME_ROWS]
    pieces = [found[0] for text in texts for found in TOKEN.finditer(text)]
    pieces += [each.symbol for each in SYMBOLS]
    read = 0
    for _ in range(1500):
        parts = [found[0] for found in TOKEN.finditer(chance.choice(texts))]
        for _ in range(chance.choice([1, 1, 2, 4])):
            at = chance.randrange(len(parts) + 1)
            parts[at : at + chance.choice([0, 1])] = chance.choices(pieces, k=chance.choice([0, 1]))
        text = "".join(parts)
        assert {is_algebra(text), is_complete(text)} <= {True, False}
        try:
            read += bool(small.algebra(text))
        except Error as error:
            assert error.at, text
    assert read > 100


@pytest.mark.parametrize(
    "text",
    [
        "select * from R",
        "(SELECT 1)",
        "-- σ\nWITH x AS (VALUES 1) TABLE x",
        "COMMIT",
        "selec 1",
        "USE hr",
        "plan = b.scan('R').build()",
        "",
    ],
)
def test_what_is_not_algebra(text):
    assert not is_algebra(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("π a (R)", True),
        ("A = π a (R)\nA", True),
        ("\\project_{a} R;", True),
        ("R ⋈ ⋈", True),
        ("π a", False),
        ("γ year(day);", False),
        ("R ⋈ a = b", False),
        ("{a, b\n1, 2", False),
        ("A = π a (R)", False),
        ("use bags;", False),
        ("\\project_{a} R", False),
    ],
)
def test_when_an_entry_is_complete(text, expected):
    assert is_complete(text) is expected
