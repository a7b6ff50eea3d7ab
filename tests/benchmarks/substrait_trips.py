"""Checks that a workload's queries give the same rows after a trip through Substrait.

Usage: python tests/benchmarks/substrait_trips.py WORKLOAD DATA [TRIP ...]

WORKLOAD is a folder with `queries.sql`, and DATA one with a Parquet file for each table. The trips
are `ours` (we write and read), `to_datafusion` and `from_datafusion`.
"""

import math
import re
import sys
from decimal import Decimal
from pathlib import Path

from datafusion import SessionContext
from datafusion.substrait import Consumer, Serde

from relbuilder import DataError, connect, to_substrait


def direct(db, _, sql):
    return db.execute(sql).fetchall()


def ours(db, _, sql):
    return db.execute(db.from_substrait(to_substrait(db.plan(sql)))).fetchall()


def to_datafusion(db, context, sql):
    plan = Serde.deserialize_bytes(to_substrait(db.plan(sql)))
    frame = context.create_dataframe_from_logical_plan(Consumer.from_substrait_plan(context, plan))
    return list(zip(*(column.to_pylist() for column in frame.to_arrow_table()), strict=True))


def from_datafusion(db, context, sql):
    return db.execute(db.from_substrait(Serde.serialize_bytes(sql, context))).fetchall()


def outcome(trip, db, context, sql):
    """On small data a query may divide by zero. It must then do so after the trip too."""
    try:
        return trip(db, context, sql)
    except DataError as error:
        print(f"{trip.__name__}: {error.message}")
        return [(error.message,)]


def is_number(value):
    return isinstance(value, int | float | Decimal)


def same_rows(first, second):
    """Numbers may differ by a millionth, which is where DataFusion cuts a DECIMAL quotient."""

    def ordered(rows):
        return sorted(rows, key=lambda row: [f"{x:.3f}" if is_number(x) else str(x) for x in row])

    return len(first) == len(second) and all(
        math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-6) if is_number(a) and is_number(b) else a == b
        for pair in zip(ordered(first), ordered(second), strict=True)
        for a, b in zip(*pair, strict=True)
    )


def main(workload, data, *names):
    db, context = connect(engine="duckdb"), SessionContext()
    for path in Path(data).glob("*.parquet"):
        db.register(path.stem, path)
        context.register_parquet(path.stem, str(path))
    text = Path(workload, "queries.sql").read_text()
    _, *parts = re.split(r"^-- name: (\S+)\n", text, flags=re.MULTILINE)
    trips = [x for x in (ours, to_datafusion, from_datafusion) if x.__name__ in names or not names]
    right = dict.fromkeys(trips, 0)
    for name, sql in zip(parts[::2], parts[1::2], strict=True):
        expected = outcome(direct, db, context, sql)
        for trip in trips:
            try:
                is_same = same_rows(outcome(trip, db, context, sql), expected)
                problem = "" if is_same else "the rows differ"
            except Exception as error:  # DataFusion raises nothing narrower.
                problem = f"{error!s:.300}"
            if problem:
                print(f"{name} {trip.__name__}: {problem}", flush=True)
            right[trip] += not problem
    for trip, count in right.items():
        print(f"{trip.__name__}: {count} of {len(parts) // 2} give the same rows")
    return int(min(right.values()) < len(parts) // 2)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
