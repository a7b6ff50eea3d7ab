"""DuckDB with its PostgreSQL scanner, in the Python that has both. `federation.py` drives it.

It reads pickled SQL texts, and answers each with its seconds and rows.
"""

import pickle
import sys
import time
from importlib.resources import files

import duckdb

duck = duckdb.connect(config={"autoinstall_known_extensions": False, "integer_division": True})
extensions = files("duckdb_extension_postgres_scanner") / "extensions" / f"v{duckdb.__version__}"
duck.load_extension(str(extensions / "postgres_scanner.duckdb_extension"))
while sys.stdin.buffer.peek():
    sql = pickle.load(sys.stdin.buffer)
    start = time.perf_counter()
    rows = duck.execute(sql).fetchall()
    pickle.dump((time.perf_counter() - start, rows), sys.stdout.buffer)
    sys.stdout.flush()
