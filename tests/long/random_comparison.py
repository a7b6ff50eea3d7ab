"""Runs random queries on both engines and on PostgreSQL as a source, optimized and not.

    python tests/long/random_comparison.py [--first 0] [--count 100000] [--ways 6] [--seconds N]

A seed gives one query and its tables. All six answers must be equal, and equal to plain DuckDB's.
Where DuckDB gives none or another, plain PostgreSQL is asked. Exits with 1 after any difference.
With fewer `--ways`, each query is run in so many of the six, drawn by its seed, which is quicker.
"""

import argparse
import contextlib
import itertools
import math
import random
import signal
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import psycopg

from relbuilder import Statistics, connect
from relbuilder.adapters.databases import DatabaseSchema
from tests import servers
from tests.relbuilder import random_queries
from tests.relbuilder.test_random_queries import GENERATORS, answered, comparable, outcomes

SEEDS_PER_ROUND = 100


@contextlib.contextmanager
def connections_to(url, script):
    """Each has the tables under the same names, so that one plan serves them all."""
    servers.run(url, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public", script, "ANALYZE")
    with connect(engine="python") as ours, connect(engine="duckdb") as other, connect() as remote:
        for db in (ours, other):
            db.executescript(f"CREATE SCHEMA source; USE source; {script}")
        remote.register("source", DatabaseSchema(url))
        remote.execute("USE source")
        for name in random_queries.TABLES:
            # So many rows make it pay to leave to PostgreSQL all that it can do.
            remote.set_statistics(name, Statistics(1_000_000))
        yield {"python": ours, "duckdb": other, "postgres": remote}


def verdict(url, query, found, duckdb_rows):
    """How the query is counted. The outside answers that were needed are added to `found`."""
    ours = next(iter(found.values()))
    agrees = not isinstance(ours, Exception) and all(x == ours for x in found.values())
    if duckdb_rows is not None:
        found["plain DuckDB"] = comparable(duckdb_rows, query.is_ordered)
        if agrees and ours == found["plain DuckDB"]:
            return "as in plain DuckDB"
    with contextlib.suppress(psycopg.Error):
        found["plain PostgreSQL"] = comparable(servers.run(url, query.sql), query.is_ordered)
        if agrees and ours == found["plain PostgreSQL"]:
            return "as in plain PostgreSQL"
    has_judge = any(way.startswith("plain") for way in found)
    return "equal with no outside answer" if agrees and not has_judge else "different"


def compared(url, seeds, way_count):
    """Yields a verdict for each seed, and prints each difference."""
    seen = set()
    for round, batch in itertools.groupby(seeds, lambda seed: seed // SEEDS_PER_ROUND):
        generator = GENERATORS[round % len(GENERATORS)]
        script = ";".join(generator.random_tables(round))
        queries = {seed: generator.random_query(seed) for seed in batch}
        expected = dict(answered(script, list(queries.values())))
        with connections_to(url, script) as connections:
            ways = list(itertools.product(connections.items(), (False, True)))
            for seed, query in queries.items():
                drawn = random.Random(f"ways {seed}").sample(ways, way_count)
                found = outcomes(query, drawn if query in expected else ways)
                result = verdict(url, query, found, expected.get(query))
                if result == "different":
                    found = outcomes(query, ways) | found
                    answers = "".join(f"\n  {way}: {x!r:.400}" for way, x in found.items())
                    print(f"seed {seed}: {query.sql}{answers}", flush=True)
                yield "repeated" if query.sql in seen and result != "different" else result
                seen.add(query.sql)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100_000, help="how many seeds")
    parser.add_argument("--ways", type=int, default=6, choices=range(1, 7), help="for each query")
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop after so long")
    options, counts = parser.parse_args(), Counter(different=0)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server is stopped.
    deadline = time.monotonic() + options.seconds
    seeds = range(options.first, options.first + options.count)
    with (
        servers.postgres("-c jit=off") as url,
        contextlib.closing(compared(url, seeds, options.ways)) as verdicts,
        contextlib.suppress(KeyboardInterrupt),
    ):
        for result in verdicts:
            counts[result] += 1
            if counts.total() % 1000 == 0:
                print(dict(counts), file=sys.stderr)
            if time.monotonic() > deadline:
                break
    distinct = counts.total() - counts["repeated"]
    print(f"{counts.total()} seeds from {options.first}: {distinct} distinct queries,", end=" ")
    print(f"each in {options.ways} of 6 ways: {dict(counts)}")
    return int(counts["different"] > 0)


if __name__ == "__main__":
    sys.exit(main())
