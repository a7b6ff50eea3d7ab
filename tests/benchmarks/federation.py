"""Checks TPC-H in PostgreSQL, and times joins across sources against DuckDB's scanner.

    python tests/benchmarks/federation.py --data tpch01 --workloads FOLDER --scanner PYTHON

`--data` has a Parquet file for each table, and `--workloads` has `tpch/queries.sql`. `--scanner`
is a Python with `duckdb` and `duckdb-extension-postgres-scanner` of one version. Each run is
planned afresh, on an open connection. It fails if any rows differ.
"""

import argparse
import contextlib
import pickle
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import duckdb
from measuring import agree
from workloads import named_queries

from relbuilder import connect
from relbuilder.adapters.databases import DatabaseSchema

sys.path.insert(0, str(Path(__file__).parents[1]))
import servers

REMOTE = ("lineitem", "orders")
KEYS = {"lineitem": "l_orderkey, l_linenumber", "partsupp": "ps_partkey, ps_suppkey"}
INDEXES = {"by_part": "lineitem (l_partkey)", "by_customer": "orders (o_custkey)"}
SELECTIVE = {
    "one-brand": """SELECT p_name, SUM(l_quantity) FROM part JOIN lineitem ON l_partkey = p_partkey
        WHERE p_brand = 'Brand#23' AND p_container = 'MED BOX' GROUP BY p_name""",
    "one-buyer": """SELECT o_orderdate, l_extendedprice FROM customer
        JOIN orders ON o_custkey = c_custkey JOIN lineitem ON l_orderkey = o_orderkey
        WHERE c_name = 'Customer#000000370'""",
    "debtors": """SELECT c_name, MAX(l_shipdate) FROM customer
        JOIN orders ON o_custkey = c_custkey JOIN lineitem ON l_orderkey = o_orderkey
        WHERE c_acctbal < -990 GROUP BY c_name""",
    "small-lots": """SELECT SUM(l_extendedprice) FROM lineitem, part
        WHERE p_partkey = l_partkey AND p_brand = 'Brand#23' AND p_container = 'MED BOX'
        AND l_quantity < (SELECT AVG(l_quantity) / 5 FROM lineitem WHERE l_partkey = p_partkey)""",
}


def load(url, files):
    """Makes the tables that the database lacks, with primary keys only."""
    for name, path in files.items():
        if servers.run(url, f"SELECT to_regclass('{name}')") == [(None,)]:
            first = duckdb.read_parquet(str(path)).columns[0]
            servers.copy_into_postgres(url, name, duckdb.read_parquet(str(path)))
            key = f"ALTER TABLE {name} ADD PRIMARY KEY ({KEYS.get(name, first)})"
            servers.run(url, key, f"VACUUM ANALYZE {name}")


def check(url, files, queries):
    """The names of the queries that are wrong with every table in PostgreSQL."""
    duck, wrong = duckdb.connect(config={"integer_division": True}), []
    for name, path in files.items():
        duck.read_parquet(str(path)).create_view(name)
    with connect() as db:
        db.register("pg", DatabaseSchema(url))
        db.execute("USE pg")
        for name, sql in queries:
            start = time.perf_counter()
            is_right = agree(db.execute(sql).fetchall(), duck.execute(sql).fetchall())
            seconds = time.perf_counter() - start
            print(f"{name:12}{'right' if is_right else 'WRONG'}{seconds:8.2f} s", flush=True)
            wrong += [name] * (not is_right)
    return wrong


@contextlib.contextmanager
def relbuilder(url, files):
    with connect() as db:
        db.register("pg", DatabaseSchema(url))
        for name, path in files.items():
            if name not in REMOTE:
                db.register(name, path)
            else:
                db.execute(f"CREATE VIEW {name} AS SELECT * FROM pg.{name}")

        def run(sql):
            db.pipeline = db.pipeline  # Drops the cached plans.
            start = time.perf_counter()
            rows = db.execute(sql).fetchall()
            return time.perf_counter() - start, rows

        yield run


@contextlib.contextmanager
def scanner(python, url, files):
    command = [python, Path(__file__).with_name("scanner.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def run(sql):
            pickle.dump(sql, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)

        def text(value):
            return "'" + str(value).replace("'", "''") + "'"

        run(f"ATTACH {text(url)} AS pg (TYPE postgres, READ_ONLY)")
        for name, path in files.items():
            source = f"pg.public.{name}" if name in REMOTE else f"read_parquet({text(path)})"
            run(f"CREATE VIEW {name} AS SELECT * FROM {source}")
        yield run


def race(settings, url, files, queries):
    """Prints the median times, and gives the names of the queries on which the two differ."""
    ratios, wrong = [], []
    print(f"{'':12}{'relbuilder':>12}{'scanner':>12}{'ratio':>9}")
    with relbuilder(url, files) as ours, scanner(settings.scanner, url, files) as theirs:
        for name, sql in queries:
            # The first run of each warms the caches, and is the one whose rows are checked.
            wrong += [name] * (not agree(ours(sql)[1], theirs(sql)[1]))
            rounds = [(ours(sql)[0], theirs(sql)[0]) for _ in range(settings.rounds)]
            mine, peer = (1000 * statistics.median(x) for x in zip(*rounds, strict=True))
            ratios.append(peer / mine)
            note = "  the rows differ" * (name in wrong)
            print(f"{name:12}{mine:9.1f} ms{peer:9.1f} ms{peer / mine:8.2f}×{note}", flush=True)
    if ratios:
        print(f"{'geometric mean':36}{statistics.geometric_mean(ratios):8.2f}×")
    return wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--workloads", type=Path, required=True)
    parser.add_argument("--scanner", default=sys.executable)
    parser.add_argument("--url", help="a PostgreSQL to load the tables into, and leave them in")
    parser.add_argument("--parts", default="check,tpch,index", help="which of the three to run")
    parser.add_argument("--only", type=re.compile, default=re.compile(""), help="names of queries")
    parser.add_argument("--rounds", type=int, default=3)
    settings, wrong = parser.parse_args(), []
    files = {path.stem: path for path in sorted(settings.data.glob("*.parquet"))}
    queries = named_queries(settings, "tpch")
    with contextlib.nullcontext(settings.url) if settings.url else servers.postgres() as url:
        load(url, {x: files[x] for x in (files if "check" in settings.parts else REMOTE)})
        if "check" in settings.parts:
            print("Every table in PostgreSQL")
            wrong += check(url, files, queries)
        if "tpch" in settings.parts:
            print("\nlineitem and orders in PostgreSQL, the rest in Parquet")
            wrong += race(settings, url, files, queries)
        if "index" in settings.parts:
            print("\nSelective joins over an index")
            servers.run(url, *(f"CREATE INDEX {name} ON {on}" for name, on in INDEXES.items()))
            try:
                wanted = [x for x in SELECTIVE.items() if settings.only.search(x[0])]
                wrong += race(settings, url, files, wanted)
            finally:
                servers.run(url, f"DROP INDEX {', '.join(INDEXES)}")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
