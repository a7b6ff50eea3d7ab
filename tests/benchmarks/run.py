"""Times relbuilder beside its peers, and prints each ratio beside its target.

    pip install -e ".[benchmarks]"
    python tests/benchmarks/run.py [--workloads FOLDER] [--data FOLDER [--generate]] [NAME ...]

Each round is a new process, in which each contender meets each case once. A time is the geometric
mean over the cases of their median over the rounds. A ratio above 1 is in relbuilder's favour.
A case that fails, or whose rows differ, is left out and listed. The exit code is 1 if relbuilder
fails, if rows differ, or if a target is missed.
"""

import argparse
import json
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import data_features
import synthetic
import tool_features
import workloads
from figures import HEADER, Figure, Target, draw
from measuring import OURS, ROWS_DIFFER, compare, measure
from wide_views import wide_view

GROUPS = {
    "core": {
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
        "wide-view": wide_view,
        "python-tpch": partial(workloads.run_in_python, "tpch"),
    },
    "features": {
        "register": data_features.register,
        "fetch": data_features.fetching,
        "executemany": data_features.executemany,
        "single-rows": data_features.single_rows,
        "windows": data_features.windows,
        "recursion": data_features.recursion,
        "functions": data_features.functions,
        "plan-forms": tool_features.plan_forms,
        "snapshots": tool_features.snapshots,
        "shell": tool_features.shell,
        "page": tool_features.page,
        "auto": data_features.auto,
    },
}
BENCHMARKS = GROUPS["core"] | GROUPS["features"]

_BETTER_ENGINE = "better engine"
_PLANNING = {"sqlglot": Target(2), "Calcite": Target(4), "DataFusion": Target(1, is_aim=True)}
TARGETS = {
    "build": {"Ibis": Target(10), "SQLAlchemy": Target(1, is_aim=True)},
    "chain": {"Ibis": Target(20)},
    **dict.fromkeys(["plan-tpch", "plan-tpcds", "plan-job"], _PLANNING),
    "new-query": {"sqlglot": Target(5), "DataFusion": Target(1)},
    "same-query": {"DuckDB": Target(10)},
    "start": {"DuckDB": Target(1)},
    "run-tpch": {"DuckDB": Target(0.9, each=0.5)},
    "run-tpcds": {"DuckDB": Target(0.8, each=0.5)},
    "wide-view": {"DuckDB": Target(2)},
    "python-tpch": {"sqlglot": Target(10)},
    "auto": {_BETTER_ENGINE: Target(each=1 / 1.5)},
}


def _settings():
    listed = (f"  {name:12} {getattr(b, 'func', b).__doc__}" for name, b in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(["benchmarks:", *listed]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="benchmarks, `core` or `features` (default: all)")
    add("--workloads", type=Path, help="holds tpch/, tpcds/ and job/: schema.sql and queries.sql")
    add("--data", type=Path, help="holds Parquet files in tpch1/, tpcds1/ and tpch001/")
    add("--generate", action="store_true", help="make missing data with tpcgen-cli")
    add("--scale", type=float, default=1, help="of the data, and of the large cases")
    add("--only", type=re.compile, default="", help="a pattern for the names of workload queries")
    add("--rounds", type=int, default=3)
    add("--calcite", metavar="COMMAND", help="times Calcite's planning: see docs/performance.md")
    add("--each", action="store_true", help="print a line for each case too")
    add("--save", type=Path, metavar="FILE", help="write the figures, and each case's, as JSON")
    add("--chart", type=Path, metavar="FILE", help="draw the ratios, in a file such as ratios.svg")
    settings = parser.parse_intermixed_args()
    settings.names = [x for name in settings.names or GROUPS for x in GROUPS.get(name, [name])]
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


def _in_new_process(benchmark, settings, round):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, benchmark, settings, round).result()


def _figures(name, settings):
    """A figure for each peer, and a line for each problem."""
    benchmark = BENCHMARKS[name]
    rounds = [_in_new_process(benchmark, settings, n) for n in range(settings.rounds)]
    if settings.calcite and "Calcite" in TARGETS.get(name, ()):
        for case, outcome in workloads.plan_in_calcite(*benchmark.args, settings).items():
            for outcomes in rounds:
                outcomes[case]["Calcite"] = outcome
    comparisons, problems = compare(rounds, _BETTER_ENGINE if name == "auto" else None)
    targets = TARGETS.get(name, {})
    figures = [
        Figure(name, c.peer, c.ours, c.theirs, targets.get(c.peer), c.times) for c in comparisons
    ]
    return figures, problems


def main():
    settings, figures, notes = _settings(), [], []
    print(HEADER)
    for name in settings.names:
        if lacking := _prepare(BENCHMARKS[name], settings):
            notes.append(f"{name} was not run: it needs {lacking}")
            continue
        found, problems = _figures(name, settings)
        for figure in found:
            print(figure, *figure.cases() if settings.each else (), sep="\n", flush=True)
        figures += found
        notes += [f"{name}, {problem}" for problem in problems]
        unmeasured = TARGETS.get(name, {}).keys() - {figure.peer for figure in found}
        notes += [f"{name} has a target beside {peer}, which was not timed" for peer in unmeasured]
    print("", *notes, sep="\n")
    if settings.save:
        settings.save.write_text(json.dumps([figure._asdict() for figure in figures], indent=1))
    if settings.chart:
        draw(figures, settings.chart)
    is_missed = any(x.target and not x.target.is_aim and not x.holds for x in figures)
    return int(is_missed or any(f", {OURS}: " in x or ROWS_DIFFER in x for x in notes))


if __name__ == "__main__":
    raise SystemExit(main())
