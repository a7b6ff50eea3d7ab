"""Compares the rows that relbuilder's joins really produce with those of DuckDB's, on TPC-H.

    python tests/benchmarks/join_quality.py --workloads FOLDER --data FOLDER [--generate]

Each side plans the same SQL over the same Parquet files, and runs it. A ratio is the sum of the
rows of our joins over that of DuckDB's, so below 1 is in relbuilder's favour. It counts rows and
takes no times. The exit code is 1 if the geometric mean is over 1.2, or a query is over 5.
"""

import argparse
import json
import re
import statistics
from pathlib import Path

import duckdb
from workloads import data_folder, generate, named_queries

from planner import MetadataQuery, pipeline
from planner.nodes import Correlate, Join
from relbuilder import connect
from relbuilder.engines.execution import Run
from relbuilder.engines.executor import Executor
from rex.compiler import new_context

MAX_MEAN, MAX_RATIO = 1.2, 5
# A DELIM_JOIN only wraps the join that does the work.
DUCKDB_JOIN = re.compile("(?<!DELIM)_JOIN$|CROSS_PRODUCT")


def our_rows(db, sql):
    """The order of joins is the same on every engine, and Python's counts each operator's rows."""
    executor, mq = Executor("python", db.catalog.table), MetadataQuery(db.catalog.statistics)
    physical = executor.physical(pipeline.DEFAULT(db.plan(sql), mq), mq)
    measured = executor.analyze(physical, Run(new_context(), db.catalog.table))
    return sum(real.rows for rel, real in measured.items() if isinstance(rel, Join | Correlate))


def duckdb_rows(duck, sql):
    ((_, profile),) = duck.sql(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}").fetchall()
    pending, total = json.loads(profile)["operator"], 0
    while pending:
        operator = pending.pop()
        pending += operator.get("children", [])
        if DUCKDB_JOIN.search(operator["type"]):
            total += operator["intermediate_rows"]
    return total


def _settings():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--workloads", type=Path, required=True, help="holds tpch/queries.sql")
    add("--data", type=Path, required=True, help="holds Parquet files in tpch01/")
    add("--generate", action="store_true", help="make missing data with tpcgen-cli")
    add("--scale", type=float, default=0.1, help="of the data")
    add("--only", type=re.compile, default="", help="a pattern for the names of queries")
    return parser.parse_args()


def main():
    settings = _settings()
    folder = data_folder(settings, "tpch", settings.scale)
    if not folder.exists():
        if not settings.generate:
            raise SystemExit(f"there is no {folder}: add --generate to make it")
        generate(folder, "tpch", settings.scale)
    ratios = {}
    with connect() as db, duckdb.connect() as duck:
        for path in sorted(folder.glob("*.parquet")):
            db.register(path.stem, path)
            duck.read_parquet(str(path)).create_view(path.stem)
        print(f"{'query':8}{'relbuilder':>12}{'DuckDB':>12}{'ratio':>8}")
        for name, sql in named_queries(settings, "tpch"):
            ours, theirs = our_rows(db, sql), duckdb_rows(duck, sql)
            if ours or theirs:
                ratios[name] = max(ours, 1) / max(theirs, 1)
                print(f"{name:8}{ours:12,}{theirs:12,}{ratios[name]:8.2f}", flush=True)
    if not ratios:
        raise SystemExit("none of these queries has a join")
    mean, worst = statistics.geometric_mean(ratios.values()), max(ratios, key=ratios.get)
    print(f"geometric mean {mean:.2f}; highest {ratios[worst]:.2f}, for {worst}")
    return int(mean > MAX_MEAN or ratios[worst] > MAX_RATIO)


if __name__ == "__main__":
    raise SystemExit(main())
