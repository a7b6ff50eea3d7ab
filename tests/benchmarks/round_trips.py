"""Takes each query of the workloads to another form and back, and counts those that survive.

    python tests/benchmarks/round_trips.py WORKLOADS DATA [--trips sql duckdb] [--only q1]

WORKLOADS holds `tpch/queries.sql` and `tpcds/queries.sql`. DATA holds a folder of Parquet files
for each. To add a form, write one function under `@trip`.
"""

import argparse
import functools
import math
import re
import sys
from decimal import Decimal
from pathlib import Path

from workloads import named_queries

import relbuilder
from relbuilder.algebra import STYLES

FOLDERS = {"tpch": "tpch001", "tpcds": "tpcds01"}
TRIPS = {}


def trip(function):
    """Declares a round trip: a function of a `Workload` and a plan, true if the plan survives."""
    TRIPS[function.__name__] = function
    return function


class Workload:
    """The tables of one suite, in relbuilder and, on first use, in other databases."""

    def __init__(self, folder, settings):
        self.files, self.settings = sorted(folder.glob("*.parquet")), settings
        self.db, self.texts = relbuilder.connect(), {}
        for path in self.files:
            self.db.register(path.stem, path)
        self.rows = functools.cache(lambda plan: self.db.execute(plan).fetchall())

    def gives(self, plan, rows, tolerance=1e-9):
        """Whether those are the plan's rows, in any order, with floats equal within rounding."""
        ours, theirs = (sorted(each, key=_rough) for each in (self.rows(plan), rows))
        same = functools.partial(_same_row, tolerance=tolerance)
        return len(ours) == len(theirs) and all(map(same, ours, theirs))

    @functools.cached_property
    def duck(self):
        import duckdb

        connection = duckdb.connect()
        connection.execute(f"SET max_execution_time = {self.settings.timeout * 1000}")
        for path in self.files:
            connection.read_parquet(str(path)).create_view(path.stem)
        return connection

    @functools.cached_property
    def datafusion(self):
        from datafusion import SessionContext

        context = SessionContext()
        for path in self.files:
            context.register_parquet(path.stem, str(path))
        return context

    @functools.cached_property
    def postgres(self):
        """A connection with the tables as temporary ones, each indexed on its key columns."""
        import psycopg

        connection = psycopg.connect(self.settings.postgres, autocommit=True)
        for path in self.files:
            table = self.duck.table(path.stem)
            columns = ", ".join(map("{} {}".format, table.columns, table.types))
            connection.execute(f"CREATE TEMPORARY TABLE {path.stem} ({columns})")
            with connection.cursor().copy(f"COPY {path.stem} FROM STDIN") as copy:
                for row in table.fetchall():
                    copy.write_row(row)
            for key in filter(re.compile("(key|customer_sk|item_sk)$").search, table.columns):
                connection.execute(f"CREATE INDEX ON {path.stem} ({key})")
            connection.execute(f"ANALYZE {path.stem}")
        connection.execute(f"SET jit = off; SET statement_timeout = '{self.settings.timeout}s'")
        return connection


def _rough(row):
    return [f"{float(x):.4e}" if isinstance(x, int | float | Decimal) else repr(x) for x in row]


def _same_row(a, b, tolerance):
    def same(x, y):
        is_float = float in (type(x), type(y)) and None not in (x, y)
        return math.isclose(x, y, rel_tol=1e-9, abs_tol=tolerance) if is_float else x == y

    return len(a) == len(b) and all(map(same, a, b))


@trip
def python(work, plan):
    names = {"b": relbuilder.RelBuilder(work.db)}
    exec(relbuilder.to_python(plan), names)
    return names["plan"] == plan


@trip
def json(work, plan):
    plans = [plan, work.db.optimize(plan)]
    return [work.db.from_json(relbuilder.to_json(each)) for each in plans] == plans


@trip
def sql(work, plan):
    again = work.db.plan(relbuilder.to_sql(plan))
    return again.row_type.names == plan.row_type.names and work.gives(plan, work.rows(again))


@trip
def physical_sql(work, plan):
    return work.gives(plan, work.db.execute(relbuilder.to_sql(work.db.optimize(plan))).fetchall())


@trip
def algebra(work, plan):
    """Every style must give one plan, so only that one is run."""
    again, *others = (work.db.algebra(relbuilder.to_algebra(plan, style)) for style in STYLES)
    return set(others) == {again} and work.gives(plan, work.rows(again))


@trip
def physical_algebra(work, plan):
    again = work.db.algebra(relbuilder.to_algebra(work.db.optimize(plan)))
    return work.gives(plan, work.rows(again))


@trip
def duckdb(work, plan):
    return work.gives(plan, work.duck.execute(relbuilder.to_sql(plan, "duckdb")).fetchall())


@trip
def postgres(work, plan):
    return work.gives(plan, work.postgres.execute(relbuilder.to_sql(plan, "postgres")).fetchall())


@trip
def substrait(work, plan):
    again = work.db.from_substrait(relbuilder.to_substrait(plan))
    return again.row_type.names == plan.row_type.names and work.gives(plan, work.rows(again))


@trip
def to_datafusion(work, plan):
    from datafusion.substrait import Consumer, Serde

    message = Serde.deserialize_bytes(relbuilder.to_substrait(plan))
    theirs = Consumer.from_substrait_plan(work.datafusion, message)
    table = work.datafusion.create_dataframe_from_logical_plan(theirs).to_arrow_table()
    return work.gives(plan, zip(*(column.to_pylist() for column in table), strict=True))


@trip
def from_datafusion(work, plan):
    """DataFusion plans the query's text. It cuts a DECIMAL quotient after six digits."""
    from datafusion.substrait import Serde

    theirs = work.db.from_substrait(Serde.serialize_bytes(work.texts[plan], work.datafusion))
    return work.gives(plan, work.rows(theirs), tolerance=1e-6)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("workloads", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--suites", nargs="+", choices=FOLDERS, default=list(FOLDERS))
    parser.add_argument("--trips", nargs="+", choices=TRIPS)
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for query names")
    parser.add_argument("--postgres", help="the URL of a server, for the trip of that name")
    parser.add_argument("--timeout", type=int, default=30, help="seconds for a query elsewhere")
    settings = parser.parse_args()
    trips = settings.trips or [name for name in TRIPS if name != "postgres" or settings.postgres]
    if "postgres" in trips and not settings.postgres:
        parser.error("the trip through postgres needs --postgres")
    failures = 0
    for suite in settings.suites:
        work = Workload(settings.data / FOLDERS[suite], settings)
        queries = named_queries(settings, suite)
        plans = {name: work.db.plan(text) for name, text in queries}
        work.texts = {plans[name]: text for name, text in queries}
        for name in trips:
            survivors = sum(_survives(name, work, *each) for each in plans.items())
            failures += len(plans) - survivors
            print(f"{suite} through {name}: {survivors} of {len(plans)}", flush=True)
    return bool(failures)


def _survives(name, work, query, plan):
    try:
        problem = None if TRIPS[name](work, plan) else "differs"
    except Exception as error:
        problem = f"{type(error).__name__}: {error}".partition("\n")[0]
    if problem:
        print(f"  {query} through {name}: {problem}", flush=True)
    return not problem


if __name__ == "__main__":
    sys.exit(main())
