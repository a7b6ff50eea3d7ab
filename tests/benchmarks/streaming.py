"""Streams many rows from each kind of source through a cursor, and prints the peak memory.

    python tests/benchmarks/streaming.py [--rows 10000000] [--only csv,parquet]

Each source is read on each engine in a fresh process. It fails if one takes over 500 MB.
"""

import argparse
import contextlib
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
import servers

LIMIT_MB = 500
ROWS = """
SELECT i AS id, 'name ' || hash(i) % 1000000 AS name, (i % 100000 / 100)::DECIMAL(9, 2) AS price,
       DATE '2020-01-01' + (i % 2000)::INTEGER AS day
FROM range({rows}) AS numbers(i)
"""


def saved(name, options=""):
    def save(folder, rows):
        import duckdb

        path = str(Path(folder, name))
        duckdb.execute(f"COPY ({ROWS.format(rows=rows)}) TO ? {options}", [path])
        return path

    return save


def loaded(url, rows):
    import duckdb

    servers.copy_into_postgres(url, "t", duckdb.sql(ROWS.format(rows=rows)))
    return url


#: Each makes its data, and gives its path or URL.
SOURCES = {
    "csv": saved("rows.csv"),
    "jsonl": saved("rows.jsonl", "(FORMAT json)"),
    "parquet": saved("rows.parquet"),
    # With a space after each comma, DuckDB is fed by our own reader.
    "spaced-csv": saved("spaced.csv", "(DELIMITER ', ', QUOTE '')"),
    "postgres": loaded,
}


@contextlib.contextmanager
def place_for(source):
    """A server's URL, or a folder."""
    with servers.postgres() if source == "postgres" else tempfile.TemporaryDirectory() as place:
        yield place


def make(source, place, rows):
    return SOURCES[source](place, rows)


def stream(data, engine, rows):
    """The seconds to the first row and to the last, and the peak memory in MB."""
    from relbuilder import connect

    start = time.perf_counter()
    if "://" in data:
        db = connect(data, engine=engine)
    else:
        db = connect(engine=engine)
        db.register("t", data)
    cursor = db.execute("SELECT * FROM t")
    total, first = cursor.fetchone()[0], time.perf_counter() - start
    total += sum(row[0] for row in cursor)
    assert total == rows * (rows - 1) // 2, "rows are missing"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return first, time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


def in_fresh_process(function, *arguments):
    """A child starts with its parent's peak, so the parent does no work of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(SOURCES))
    settings, peaks = parser.parse_args(), []
    print(f"{'source':12}{'engine':8}{'first row':>11}{'last row':>11}{'peak':>10}")
    for source in settings.only:
        with place_for(source) as place:
            data = in_fresh_process(make, source, place, settings.rows)
            for engine in ("python", "duckdb"):
                first, last, peak = in_fresh_process(stream, data, engine, settings.rows)
                print(f"{source:12}{engine:8}{first:9.1f} s{last:9.1f} s{peak:7.0f} MB", flush=True)
                peaks.append(peak)
    return int(max(peaks) > LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
