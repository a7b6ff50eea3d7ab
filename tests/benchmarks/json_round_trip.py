"""Checks that each workload's plans, logical and physical, come back equal from JSON.

Usage: python tests/benchmarks/json_round_trip.py WORKLOADS [SUITE ...]
"""

import re
import sys
from pathlib import Path

from relbuilder import Error, connect, to_json


def round_trips(folder):
    db = connect()
    db.executescript((folder / "schema.sql").read_text())
    text = (folder / "queries.sql").read_text()
    _, *parts = re.split(r"^-- name: (\S+)\n", text, flags=re.MULTILINE)
    for name, sql in zip(parts[::2], parts[1::2], strict=True):
        try:
            plan = db.plan(sql)
            yield all(db.from_json(to_json(x)) == x for x in (plan, db.optimize(plan)))
        except Error as error:
            print(f"{folder.name} {name}: {error}")
            yield False


def main(workloads, *suites):
    failures = 0
    for suite in suites or ("tpch", "tpcds"):
        results = list(round_trips(Path(workloads, suite)))
        print(f"{suite}: {sum(results)} of {len(results)} come back equal")
        failures += results.count(False)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
