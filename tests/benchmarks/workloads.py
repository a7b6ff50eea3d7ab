"""Benchmarks on standard workloads: a folder for each, with `schema.sql` and `queries.sql`."""

import json
import re
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from decimal import Decimal
from functools import partial
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import sqlglot
from measuring import OURS, WARM_UP, Case, fetch
from sqlglot.executor import execute as sqlglot_execute
from sqlglot.executor.table import Table
from sqlglot.optimizer import optimize as sqlglot_optimize
from sqlglot.schema import MappingSchema
from synthetic import fetch_from_datafusion

from planner.tables import ScannableTable, Statistics
from relbuilder import connect

PYTHON_SCALE = 0.01


def data_folder(settings, suite, scale):
    """Such as `tpch1` for scale 1, and `tpch001` for 0.01."""
    return settings.data / f"{suite}{scale:g}".replace("0.", "0")


def generate(folder, suite, scale):
    # Under another name until it is whole, so that an interrupted run leaves no half of it.
    unfinished = folder.with_name(f"{folder.name}.unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    program = Path(sysconfig.get_path("scripts"), "tpcgen-cli")
    subprocess.run([program, suite, "parquet", "-s", f"{scale:g}", "-o", unfinished], check=True)
    unfinished.rename(folder)


def named_queries(settings, suite):
    """Each wanted query, by its `-- name:` line."""
    text = (settings.workloads / suite / "queries.sql").read_text()
    _, *parts = re.split(r"^-- name: (\S+)\n", text, flags=re.MULTILINE)
    named = zip(parts[::2], parts[1::2], strict=True)
    return [(name, sql.strip().rstrip(";")) for name, sql in named if settings.only.search(name)]


def _queries(settings, suite, schema):
    """The queries, after one that only loads the contenders' code."""
    table, columns = next(iter(schema.items()))
    key = next(iter(columns))
    warm_up = f"""SELECT a.{key}, COUNT(*) FROM {table} a JOIN {table} b ON a.{key} = b.{key}
                  WHERE a.{key} < 3 GROUP BY a.{key}"""
    return [(WARM_UP, warm_up), *named_queries(settings, suite)]


def duckdb_with_our_meaning():
    """DuckDB, set to give the meaning that relbuilder gives."""
    order = "nulls_last_on_asc_first_on_desc"
    return duckdb.connect(config={"integer_division": True, "default_null_order": order})


def _schema(duck):
    tables = [name for (name,) in duck.sql("SHOW TABLES").fetchall()]
    return {t: {row[0]: row[1] for row in duck.sql(f"DESCRIBE {t}").fetchall()} for t in tables}


class _Declared(ScannableTable):
    """A table with a size but no rows, so that the order of joins matters to the planner."""

    row_type = keys = None

    def __init__(self, description, size):
        self.row_type, self.keys, self.size = description.row_type, description.keys, size

    def statistics(self):
        return Statistics(self.size)

    def scan(self):
        raise NotImplementedError


def _sizes(settings, suite):
    if (listed := settings.workloads / suite / "rowcounts.json").exists():
        return json.loads(listed.read_text())
    files = data_folder(settings, suite, settings.scale).glob("*.parquet") if settings.data else ()
    return {path.stem: pq.read_metadata(path).num_rows for path in files}


def plan(suite, settings):
    """SQL to optimized plan, each query seen for the first time"""
    import datafusion

    script = (settings.workloads / suite / "schema.sql").read_text()
    db, duck, sizes = connect(), duckdb_with_our_meaning(), _sizes(settings, suite)
    db.executescript(script)
    duck.execute(script)
    schema, context = _schema(duck), datafusion.SessionContext()
    for name in schema:
        context.from_arrow(duck.table(name).to_arrow_table(), name)
        db.register(name, _Declared(db.plan(f"SELECT * FROM {name}").table, sizes.get(name)))
    known = MappingSchema(schema, dialect="duckdb")
    # The warm-up may be too small to load the code that writes SQL for DuckDB.
    connect(engine="duckdb").optimize("SELECT 1")
    for name, sql in _queries(settings, suite, schema):
        work = {
            OURS: partial(db.optimize, sql),
            "sqlglot": lambda sql=sql: sqlglot_optimize(sqlglot.parse_one(sql), known),
            "DuckDB": partial(fetch, duck, f"EXPLAIN {sql}"),
            "DataFusion": lambda sql=sql: context.sql(sql).optimized_logical_plan(),
        }
        yield Case(name, work, rows=None)


def plan_in_calcite(suite, settings):
    """What the `--calcite` command says of each query: its seconds, or that it gave no time."""
    queries = dict(named_queries(settings, suite))
    with tempfile.TemporaryDirectory() as folder:
        schema = shutil.copy(settings.workloads / suite / "schema.sql", folder)
        Path(folder, "rowcounts.json").write_text(json.dumps(_sizes(settings, suite)))
        listed = Path(folder, "queries.sql")
        listed.write_text("".join(f"-- name: {name}\n{sql};\n" for name, sql in queries.items()))
        printed = subprocess.check_output([*shlex.split(settings.calcite), schema, listed])
    timed = json.loads(printed)["optimized"]["queries"]
    return {q: timed[q]["warm_ms"] / 1000 if q in timed else "no plan" for q in queries}


def run(suite, settings):
    """From Parquet files, text to rows, planning included"""
    import datafusion

    db, duck, context = connect(), duckdb_with_our_meaning(), datafusion.SessionContext()
    for path in sorted(data_folder(settings, suite, settings.scale).glob("*.parquet")):
        db.register(path.stem, path)
        duck.read_parquet(str(path)).create_view(path.stem)
        context.register_parquet(path.stem, path)
    fetchers = {OURS: partial(fetch, db), "DuckDB": partial(fetch, duck)}
    if suite == "tpch":
        fetchers["DataFusion"] = partial(fetch_from_datafusion, context)
    schema = _schema(duck)
    # The usual warm-up may be too small for `auto` to start DuckDB.
    counts = [(WARM_UP, f"SELECT COUNT({next(iter(schema[t]))}) FROM {t}") for t in schema]
    for name, sql in counts + _queries(settings, suite, schema):
        yield Case(name, {contender: partial(each, sql) for contender, each in fetchers.items()})


def run_in_python(suite, settings):
    """On the Python engine at scale 0.01, from rows in memory"""
    db, duck, tables = connect(engine="python"), duckdb_with_our_meaning(), {}
    for path in sorted(data_folder(settings, suite, PYTHON_SCALE).glob("*.parquet")):
        data = pq.read_table(path)
        duck.from_arrow(data).create(path.stem)
        db.register(path.stem, rows := data.to_pylist())
        # sqlglot's executor cannot mix a Decimal with its own floats.
        floats = [tuple(float(v) if type(v) is Decimal else v for v in r.values()) for r in rows]
        tables[path.stem] = Table(data.column_names, floats)
    schema = _schema(duck)
    execute = partial(sqlglot_execute, schema=MappingSchema(schema), tables=tables)
    for name, sql in _queries(settings, suite, schema):
        work = {OURS: partial(fetch, db, sql), "sqlglot": lambda sql=sql: execute(sql).rows}
        yield Case(name, work)
