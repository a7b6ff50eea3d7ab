"""TPC-H on Spark with two workers: checked against DuckDB, and timed beside Spark's own SQL.

    python tests/benchmarks/spark.py WORKLOADS DATA [--scale 0.01] [--rounds 1] [--plans]

WORKLOADS has `tpch/queries.sql`. The Parquet files are generated in DATA if they are not there.
"""

import argparse
import os
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pyspark
from measuring import agree
from pyspark.sql import SparkSession
from workloads import data_folder, duckdb_with_our_meaning, generate, named_queries

from relbuilder import connect

TARGET = 1.2
COSTLY = re.compile(r"\b(\w+Join|CartesianProduct|Exchange|FileScan|ArrowEvalPython)\b")


def start_cluster(folder, memory):
    """A master and two workers, each with an executor in a process of its own, on loopback."""
    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1", SPARK_HOME=pyspark.__path__[0], PYSPARK_PYTHON=sys.executable
    )
    os.environ["SPARK_WORKER_DIR"] = folder
    cores = max(1, (os.cpu_count() or 2) // 2)
    settings = {
        "driver.host": "127.0.0.1",
        "driver.bindAddress": "127.0.0.1",
        "executor.memory": f"{memory}m",
        "master.rest.enabled": False,
        "log.level": "ERROR",
        "ui.enabled": False,
        "ui.showConsoleProgress": False,
        "sql.ansi.doubleQuotedIdentifiers": True,
        "sql.warehouse.dir": folder,
        "sql.shuffle.partitions": 4 * cores,
    }
    builder = SparkSession.builder.master(f"local-cluster[2,{cores},{memory}]")
    return builder.config(map={f"spark.{k}": v for k, v in settings.items()}).getOrCreate()


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def plan_difference(spark, ours, theirs):
    """The costly operators that only one of the two physical plans has."""
    a, b = (
        Counter(COSTLY.findall(spark.sql(f"EXPLAIN {sql}").collect()[0][0]))
        for sql in (ours, theirs)
    )
    return f"only ours: {dict(a - b)}; only Spark's: {dict(b - a)}"


def compare(spark, db, duck, settings):
    """Prints a line for each query. Gives whether all were right, and each one's two times."""
    is_right, pairs = True, []
    for number, (name, sql) in enumerate(named_queries(settings, "tpch")):
        work = [lambda q=sql: db.execute(q).fetchall(), lambda q=sql: spark.sql(q).collect()]
        agrees = agree(work[0](), duck.execute(sql).fetchall())
        is_whole = str(db.optimize(sql)).count("Converter") == 1
        work[1]()
        times = [], []
        for round in range(settings.rounds):
            for turn in (0, 1) if (number + round) % 2 else (1, 0):
                times[turn].append(timed(work[turn])[0])
        ours, theirs = map(statistics.median, times)
        verdict = ("right" if agrees else "WRONG") + ("" if is_whole else ", partly here")
        print(
            f"{name:6} {verdict:6} {ours:7.2f} s {theirs:7.2f} s {ours / theirs:5.2f}", flush=True
        )
        if settings.plans:
            explain = f"EXPLAIN PLAN INCLUDING ALL ATTRIBUTES FOR {sql}"
            sent = db.execute(explain).fetchone()[0].splitlines()[0].partition("query = ")[2]
            print(f"       {plan_difference(spark, sent, sql)}")
        is_right &= agrees
        pairs.append((ours, theirs))
    return is_right, pairs


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=3, help="after one that is not timed")
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for query names")
    parser.add_argument("--memory", type=int, default=3072, help="megabytes for each worker")
    parser.add_argument("--plans", action="store_true", help="compare the physical plans too")
    settings = parser.parse_args()
    if not (data := data_folder(settings, "tpch", settings.scale)).exists():
        generate(data, "tpch", settings.scale)
    with (
        tempfile.TemporaryDirectory() as folder,
        start_cluster(folder, settings.memory) as spark,
        connect(engine=spark) as db,
    ):
        duck = duckdb_with_our_meaning()
        for path in data.absolute().glob("*.parquet"):
            db.register(path.stem, path)
            duck.read_parquet(str(path)).create_view(path.stem)
            spark.read.parquet(str(path)).createTempView(path.stem)
        print(f"Spark {spark.version}, scale {settings.scale:g}: relbuilder, Spark's own, ratio")
        is_right, pairs = compare(spark, db, duck, settings)
    total = sum(ours for ours, _ in pairs) / sum(theirs for _, theirs in pairs)
    mean = statistics.geometric_mean(ours / theirs for ours, theirs in pairs)
    print(f"ratio of the totals {total:.2f}, geometric mean {mean:.2f}, target {TARGET}")
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
