"""`relbuilder demo`: one query, from both doors to its rows."""

from __future__ import annotations

import inspect
import textwrap

from planner.nodes import RelNode
from relbuilder.builder import RelBuilder, col
from relbuilder.row_formats import as_table
from relbuilder.sample import connect_sample

SQL = """\
SELECT genre, COUNT(*) AS loans, MAX(stars) AS best
FROM loan JOIN book ON loan.book_id = book.book_id
WHERE published > 1990 AND stars >= 3
GROUP BY genre
ORDER BY loans DESC, genre"""


def _build(b: RelBuilder) -> RelNode:
    return (
        b.scan("loan")
        .scan("book")
        .join("inner", col("loan.book_id") == col("book.book_id"))
        .filter(col("published") > 1990, col("stars") >= 3)
        .aggregate(b.group_key("genre"), b.count().as_("loans"), b.max("stars").as_("best"))
        .sort(col("loans").desc(), "genre")
        .build()
    )


def show_demo(engine: str) -> None:
    with connect_sample(engine=engine) as db:
        plan = _build(RelBuilder(db))
        steps = "".join(inspect.getsourcelines(_build)[0][2:-1])
        _section("A query in SQL", SQL)
        _section("The same query, with b = RelBuilder(db)", textwrap.dedent(steps))
        _section("Both give one plan", f"plan == db.plan(sql): {plan == db.plan(SQL)}")
        _section("The plan", str(plan))
        _section("The plan, optimized", str(db.optimize(plan)))
        rows = db.execute(plan).fetchall()
        _section("Its rows", "\n".join(as_table(plan.row_type.names, rows)))
    print('Try your own: relbuilder --sample -c "SELECT * FROM reader"')


def _section(title: str, text: str) -> None:
    print(f"{title}:\n\n{textwrap.indent(text.rstrip(), '    ')}\n")
