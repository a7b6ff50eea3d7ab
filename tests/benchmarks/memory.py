"""Runs many different queries on one connection, and prints what is alive as it goes.

    python tests/benchmarks/memory.py [--queries 1000000]

Names, constants and types all differ, so every cache fills. After that the figures should be flat.
"""

import argparse
import gc

import psutil

from relbuilder import RelBuilder, col, connect, to_sql


def _ask(db, n):
    sql = f"""SELECT note || '{n}' AS a{n}, CAST(note AS VARCHAR({n + 1})), SUM(id + {n})
              FROM t WHERE note NOT LIKE '%x{n}_' GROUP BY note"""
    if n % 4 == 0:
        db.execute(sql).fetchall()
    elif n % 4 == 1:
        to_sql(db.plan(sql), "postgres")
    elif n % 4 == 2:
        b = RelBuilder(db).scan("t").filter(col("id") < n)
        b.project((col("id") * n).as_(f"b{n}")).execute().fetchall()
    else:
        db.register("other", [{f"c{n}": n}])
        db.execute(f"SELECT note FROM t JOIN other ON id < c{n}").fetchall()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=1_000_000)
    parser.add_argument("--engine", default="auto")
    settings = parser.parse_args()
    db = connect(engine=settings.engine)
    db.register("t", [{"id": n, "note": f"note {n}"} for n in range(5)])
    print("   Queries     Objects      MB")
    for n in range(1, settings.queries + 1):
        _ask(db, n)
        if n % max(settings.queries // 10, 1) == 0:
            gc.collect()
            megabytes = psutil.Process().memory_info().rss / 1e6
            print(f"{n:10,} {len(gc.get_objects()):11,} {megabytes:7.1f}", flush=True)


if __name__ == "__main__":
    main()
