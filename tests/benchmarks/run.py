"""Times relbuilder beside Ibis, sqlglot and DuckDB, and prints a table of ratios.

    pip install -e ".[benchmarks]"
    python tests/benchmarks/run.py [--workloads FOLDER] [--data FOLDER [--generate]] [NAME ...]

Each round is a new process, in which each contender meets each case once. A time is the geometric
mean over the cases of their median over the rounds. A ratio above 1 is in relbuilder's favour.
A case that fails, or whose rows differ, is left out and listed, and the exit code is 1.
"""

import argparse
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import synthetic
import workloads
from measuring import compare, measure

BENCHMARKS = {
    "build": synthetic.build,
    "chain": synthetic.chain,
    "plan-tpch": partial(workloads.plan, "tpch"),
    "plan-tpcds": partial(workloads.plan, "tpcds"),
    "plan-job": partial(workloads.plan, "job"),
    "new-query": synthetic.new_query,
    "same-query": synthetic.same_query,
    "start": synthetic.start,
    "run-tpch": partial(workloads.run, "tpch"),
    "run-tpcds": partial(workloads.run, "tpcds"),
    "wide-view": synthetic.wide_view,
    "python-tpch": partial(workloads.run_in_python, "tpch"),
}


def _settings():
    listed = (f"  {name:12} {getattr(b, 'func', b).__doc__}" for name, b in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(["benchmarks:", *listed]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="the benchmarks to run (default: all)")
    add("--workloads", type=Path, help="holds tpch/, tpcds/ and job/: schema.sql and queries.sql")
    add("--data", type=Path, help="holds Parquet files in tpch1/, tpcds1/ and tpch001/")
    add("--generate", action="store_true", help="make missing data with tpcgen-cli")
    add("--scale", type=float, default=1, help="of the data for run-tpch and run-tpcds")
    add("--only", type=re.compile, default="", help="a pattern for the names of workload queries")
    add("--rounds", type=int, default=3)
    settings = parser.parse_intermixed_args()
    if unknown := set(settings.names) - set(BENCHMARKS):
        parser.error(f"no benchmark {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
    return settings


def _prepare(benchmark, settings):
    """Makes the data if asked to, and returns what is still lacking."""
    if not isinstance(benchmark, partial):
        return None
    (suite,) = benchmark.args
    if not settings.workloads or not (settings.workloads / suite).is_dir():
        return f"a --workloads folder with {suite}/"
    if benchmark.func is workloads.plan:
        return None
    if not settings.data:
        return "--data"
    scale = settings.scale if benchmark.func is workloads.run else workloads.PYTHON_SCALE
    folder = workloads.data_folder(settings, suite, scale)
    if settings.generate and not folder.exists():
        workloads.generate(folder, suite, scale)
    return None if folder.exists() else f"{folder}, or --generate"


def _in_new_process(benchmark, settings):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, benchmark, settings).result()


def main():
    settings, notes, has_failed = _settings(), [], False
    print("| Benchmark   | Cases | relbuilder, ms | Peer    |  Peer, ms |  Ratio | Worst case")
    print("|-------------|------:|---------------:|---------|----------:|-------:|-----------")
    for name in settings.names or BENCHMARKS:
        if lacking := _prepare(BENCHMARKS[name], settings):
            notes.append(f"{name} was not run: it needs {lacking}")
            continue
        rounds = [_in_new_process(BENCHMARKS[name], settings) for _ in range(settings.rounds)]
        comparisons, problems = compare(rounds)
        for c in comparisons:
            print(
                f"| {name:11} | {c.cases:5} | {c.ours * 1000:14.3f} | {c.peer:7} "
                f"| {c.theirs * 1000:9.3f} | {c.theirs / c.ours:5.2f}× "
                f"| {c.worst_ratio:.2f}× ({c.worst_case})",
                flush=True,
            )
        notes += [f"{name}, {problem}" for problem in problems]
        has_failed |= bool(problems)
    print("", *notes, sep="\n")
    return int(has_failed)


if __name__ == "__main__":
    raise SystemExit(main())
