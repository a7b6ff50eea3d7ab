"""Queries on the sample tables, each chosen to show one idea. The page opens on the first."""

EXAMPLES = {
    "Select, join and project": """\
-- Which books did a reader give four stars or more?
π title, genre (σ stars ≥ 4 (loan ⋈ book))""",
    "A product that the optimizer turns into a join": """\
π name, title (
  σ author.author_id = book.author_id ∧ country = 'Chile' ∧ price < 20 (author × book)
)""",
    "Sets or bags: flip the switch": "π genre (book)",
    "Group and sort": "τ books desc (γ genre; count(*) → books, max(price) → dearest (book))",
    "An outer join keeps the author who has no book": "π name, title (author ⟕ book)",
    "Division: who has borrowed every mystery?": """\
Mysteries = π book_id (σ genre = 'mystery' (book))
π name (reader ⋈ (π reader_id, book_id (loan) ÷ Mysteries))""",
    "A SQL sub-query is a join: switch to algebra": """\
SELECT title
FROM book
WHERE NOT EXISTS (SELECT * FROM loan WHERE loan.book_id = book.book_id)""",
    "A correlated sub-query, step by step in the optimizer": """\
SELECT title, price
FROM book AS b
WHERE price > (SELECT AVG(price) FROM book WHERE genre = b.genre)""",
}
