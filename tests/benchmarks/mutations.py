"""How many small changes to real queries `counterexample` catches, with its default settings.

    python tests/benchmarks/mutations.py sample tpch --workloads FOLDER --data FOLDER

A mutant that is not caught may mean the same as its query. It is *equal* if the optimizer makes one
plan of the two. Any other gets a far longer search with another seed, and a run on real data where
there is some: if either shows a difference, it was *missed*. The rest are *undecided*, and `--list`
prints them to be read. The true share caught lies between the two figures printed, which take none
and all of the undecided to differ.
"""

import argparse
import re
import statistics
import time
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

import pyarrow.parquet as pq
from mutants import mutants
from workloads import PYTHON_SCALE, data_folder, named_queries

from planner.pipeline import DEFAULT, prepare
from relbuilder import Error, connect, counterexample
from relbuilder.counterexamples.search import STEPS
from relbuilder.sample import connect_sample

SAMPLE_QUERIES = [
    "SELECT title FROM book WHERE published BETWEEN 1990 AND 2010 AND price < 20",
    "SELECT DISTINCT country FROM author JOIN book USING (author_id) WHERE genre <> 'poetry'",
    "SELECT name, COUNT(book_id) FROM author LEFT JOIN book USING (author_id) GROUP BY name",
    "SELECT name FROM author WHERE author_id NOT IN (SELECT author_id FROM book WHERE price > 15)",
    """SELECT genre, AVG(stars), MIN(lent) FROM book JOIN loan USING (book_id)
       GROUP BY genre HAVING COUNT(DISTINCT reader_id) >= 3""",
    """SELECT name FROM reader r WHERE NOT EXISTS (SELECT 1 FROM book b WHERE genre = 'mystery'
       AND NOT EXISTS (SELECT 1 FROM loan l WHERE l.book_id = b.book_id
                       AND l.reader_id = r.reader_id))""",
    """SELECT title FROM book b
       WHERE price > (SELECT AVG(price) + 1 FROM book WHERE genre = b.genre)""",
    "SELECT name FROM author WHERE born < 1950 UNION SELECT name FROM reader WHERE town LIKE 'E%'",
    "SELECT book_id FROM book EXCEPT SELECT book_id FROM loan WHERE returned IS NULL OR stars > 3",
    "SELECT reader_id FROM loan WHERE stars = 5 INTERSECT ALL SELECT invited_by FROM reader",
    """SELECT * FROM (SELECT title, RANK() OVER (PARTITION BY genre ORDER BY price DESC) AS place
       FROM book) WHERE place <= 2""",
    """SELECT lent, LAG(stars) OVER (PARTITION BY reader_id ORDER BY lent),
       SUM(stars) OVER (PARTITION BY book_id ORDER BY lent) FROM loan""",
    """SELECT a.name, b.name FROM reader a FULL JOIN reader b
       ON a.invited_by = b.reader_id AND a.joined > b.joined""",
    """SELECT town, SUM(CASE WHEN returned > lent + INTERVAL '21' DAY THEN 1 ELSE 0 END) AS late
       FROM reader JOIN loan USING (reader_id) GROUP BY town ORDER BY late DESC, town LIMIT 3""",
]


def workload(suite, settings):
    """A connection with the suite's tables and any data for them, and its queries."""
    if suite == "sample":
        return connect_sample(engine="python"), list(enumerate(SAMPLE_QUERIES, 1))
    db = connect()
    db.executescript((settings.workloads / suite / "schema.sql").read_text())
    folder = settings.data and data_folder(settings, suite, PYTHON_SCALE)
    for path in sorted(folder.glob("*.parquet")) if folder else ():
        db.register("loaded", pq.read_table(path))
        db.execute(f"INSERT INTO {path.stem} SELECT * FROM loaded")
    return db, named_queries(settings, suite)


def differ_on_data(db, *plans):
    def rows(plan):
        rounded = ([f"{x:.9g}" if type(x) is float else x for x in row] for row in db.execute(plan))
        return Counter(map(tuple, rounded))

    try:
        return rows(plans[0]) != rows(plans[1])
    except Error:
        return False


def second_opinion(db, plan, mutant, steps):
    # By text, since an outer join that became inner leaves its fields nullable.
    if any(str(rewrite(plan)) == str(rewrite(mutant)) for rewrite in (prepare, DEFAULT)):
        return "equal"
    if differ_on_data(db, plan, mutant) or counterexample(plan, mutant, seed=1, steps=steps):
        return "missed"
    return "undecided"


def measure(suite, settings):
    db, queries = workload(suite, settings)
    outcomes, seconds = defaultdict(Counter), defaultdict(list)
    for name, sql in queries:
        plan = db.plan(sql)
        every = list(mutants(plan))
        chosen = Random(name).sample(every, min(settings.each or len(every), len(every)))
        for kind, what, mutant in chosen:
            start = time.process_time()
            outcome = "caught" if counterexample(plan, mutant) else "undecided"
            seconds[outcome].append(time.process_time() - start)
            if outcome != "caught":
                outcome = second_opinion(db, plan, mutant, STEPS * settings.longer)
            if settings.list and outcome in ("missed", "undecided"):
                print(f"{outcome} {name} {kind}: {' '.join(what.split()):.150}", flush=True)
            outcomes[kind][outcome] += 1
    report(suite, outcomes, seconds)


def report(suite, outcomes, seconds):
    total = sum(outcomes.values(), Counter())
    columns = ("caught", "missed", "undecided", "equal")
    print(f"{suite:18}", *(f"{column:>9}" for column in columns))
    for kind, counts in [*sorted(outcomes.items()), ("all", total)]:
        print(f"  {kind:16}", *(f"{counts[column]:9}" for column in columns))
    caught, missed, undecided, _ = (total[column] for column in columns)
    low, high = caught / (caught + missed + undecided), caught / (caught + missed)
    print(f"  caught {low:.1%} to {high:.1%} of those that change the meaning")
    for outcome, times in seconds.items():
        what = "to catch one" if outcome == "caught" else "to give up"
        print(f"  CPU seconds {what}: median {statistics.median(times):.2f}, most {max(times):.2f}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suites", nargs="*", default=["sample"], help="sample, tpch, tpcds or job")
    parser.add_argument("--workloads", type=Path, help="has SUITE/schema.sql and SUITE/queries.sql")
    parser.add_argument("--data", type=Path, help="has Parquet files in folders such as tpch001")
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for query names")
    parser.add_argument("--each", type=int, help="try only this many mutants of each query")
    parser.add_argument(
        "--longer", type=int, default=10, help="how much longer the second search is"
    )
    parser.add_argument("--list", action="store_true", help="print the mutants that are not caught")
    settings = parser.parse_args()
    if not settings.workloads and set(settings.suites) - {"sample"}:
        parser.error("only the sample suite runs without --workloads")
    for suite in settings.suites:
        measure(suite, settings)


if __name__ == "__main__":
    main()
