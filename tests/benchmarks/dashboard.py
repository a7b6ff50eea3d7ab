"""A dashboard over TPC-H: from recommended tiles, planning included, against DuckDB on the files."""

# ruff: noqa: E501

import argparse
import statistics
import sys
import time
from pathlib import Path

import duckdb
from measuring import OURS, Case, compare, measure

from relbuilder import connect

TABLES = ["lineitem", "orders", "customer", "part", "supplier", "nation", "region"]
STARS = {
    "sales": """lineitem
        JOIN orders ON l_orderkey = o_orderkey JOIN customer ON o_custkey = c_custkey
        JOIN nation cn ON c_nationkey = cn.n_nationkey JOIN region cr ON cn.n_regionkey = cr.r_regionkey
        JOIN supplier ON l_suppkey = s_suppkey JOIN nation sn ON s_nationkey = sn.n_nationkey
        JOIN region sr ON sn.n_regionkey = sr.r_regionkey JOIN part ON l_partkey = p_partkey""",
    "bookings": """orders JOIN customer ON o_custkey = c_custkey
        JOIN nation ON c_nationkey = n_nationkey JOIN region ON n_regionkey = r_regionkey""",
}
REVENUE = "SUM(l_extendedprice * (1 - l_discount))"
ORDERS = "lineitem JOIN orders ON l_orderkey = o_orderkey"
BUYERS = f"{ORDERS} JOIN customer ON o_custkey = c_custkey"
BUYER_LANDS = f"{BUYERS} JOIN nation ON c_nationkey = n_nationkey"
SELLER_LANDS = (
    "lineitem JOIN supplier ON l_suppkey = s_suppkey JOIN nation ON s_nationkey = n_nationkey"
)
REGIONS = "JOIN region ON n_regionkey = r_regionkey"
PARTS = "lineitem JOIN part ON l_partkey = p_partkey"


def dashboard(year, region, segment, mode):
    """Its panels, for one setting of its controls."""

    def in_year(column):
        return f"{column} >= DATE '{year}-01-01' AND {column} < DATE '{year + 1}-01-01'"

    return {
        "headline": f"SELECT {REVENUE}, COUNT(*), AVG(l_discount) FROM lineitem WHERE {in_year('l_shipdate')}",
        "pricing summary": f"""SELECT l_returnflag, l_linestatus, SUM(l_quantity), {REVENUE},
            SUM(l_extendedprice * (1 - l_discount) * (1 + l_tax)), AVG(l_quantity), AVG(l_extendedprice), COUNT(*)
            FROM lineitem WHERE l_shipdate <= DATE '{year}-09-02' GROUP BY 1, 2 ORDER BY 1, 2""",
        "monthly revenue": f"""SELECT YEAR(l_shipdate), MONTH(l_shipdate), {REVENUE} FROM lineitem
            WHERE l_shipmode = '{mode}' GROUP BY 1, 2 ORDER BY 1, 2""",
        "daily revenue": f"""SELECT l_shipdate, {REVENUE} FROM lineitem
            WHERE l_shipdate BETWEEN DATE '{year}-03-10' AND DATE '{year}-04-20' GROUP BY 1 ORDER BY 1""",
        "ship modes": f"""SELECT l_shipmode, l_shipinstruct, COUNT(*), AVG(l_quantity) FROM lineitem
            WHERE {in_year("l_shipdate")} GROUP BY ROLLUP (l_shipmode, l_shipinstruct)""",
        "return rate": f"""SELECT YEAR(l_shipdate), 100.0 * SUM(CASE WHEN l_returnflag = 'R' THEN 1 ELSE 0 END) / COUNT(*)
            FROM lineitem WHERE l_shipmode <> '{mode}' GROUP BY 1""",
        "discount bands": f"""SELECT l_discount, SUM(l_extendedprice * l_discount) FROM lineitem
            WHERE {in_year("l_shipdate")} AND l_quantity < 24 GROUP BY 1""",
        "late lines": f"""SELECT l_shipmode, o_orderpriority, COUNT(*) FROM {ORDERS}
            WHERE l_commitdate < l_receiptdate AND {in_year("l_receiptdate")} GROUP BY 1, 2""",
        "quarters": f"""SELECT QUARTER(o_orderdate), o_orderstatus, {REVENUE} FROM {ORDERS}
            WHERE YEAR(o_orderdate) = {year} GROUP BY 1, 2""",
        "segments": f"""SELECT c_mktsegment, {REVENUE}, AVG(l_discount) FROM {BUYERS}
            WHERE o_orderdate BETWEEN DATE '{year}-04-01' AND DATE '{year}-06-30' GROUP BY 1""",
        "top nations": f"""SELECT n_name, {REVENUE} AS revenue FROM {BUYER_LANDS}
            WHERE c_mktsegment = '{segment}' AND {in_year("o_orderdate")} GROUP BY 1 ORDER BY revenue DESC LIMIT 10""",
        "regions": f"""SELECT r_name, n_name, {REVENUE} FROM {BUYER_LANDS} {REGIONS}
            WHERE {in_year("o_orderdate")} GROUP BY ROLLUP (r_name, n_name)""",
        "growth": f"""SELECT y, revenue - LAG(revenue) OVER (ORDER BY y) FROM (
            SELECT YEAR(o_orderdate) AS y, {REVENUE} AS revenue FROM {BUYER_LANDS} {REGIONS}
            WHERE r_name = '{region}' GROUP BY 1) t""",
        "seller nations": f"""SELECT n_name, SUM(l_quantity), MAX(l_extendedprice) FROM {SELLER_LANDS} {REGIONS}
            WHERE r_name = '{region}' AND {in_year("l_shipdate")} GROUP BY 1 HAVING AVG(l_quantity) > 25.45""",
        "trade": f"""SELECT s.n_name, c.n_name, {REVENUE}
            FROM supplier, lineitem, orders, customer, nation s, nation c
            WHERE s_suppkey = l_suppkey AND o_orderkey = l_orderkey AND c_custkey = o_custkey
            AND s_nationkey = s.n_nationkey AND c_nationkey = c.n_nationkey AND {in_year("l_shipdate")}
            AND s.n_name IN ('FRANCE', 'GERMANY') AND c.n_name IN ('CHINA', 'JAPAN') GROUP BY 1, 2""",
        "top suppliers": f"""SELECT s_name, {REVENUE} AS revenue FROM lineitem JOIN supplier ON l_suppkey = s_suppkey
            WHERE {in_year("l_shipdate")} GROUP BY 1 ORDER BY revenue DESC, s_name LIMIT 10""",
        "brands": f"""SELECT p_brand, {REVENUE} AS revenue FROM {PARTS} WHERE l_shipmode = '{mode}'
            GROUP BY 1 HAVING COUNT(*) > 100 ORDER BY revenue DESC LIMIT 5""",
        "promotions": f"""SELECT 100.0 * SUM(CASE WHEN p_type LIKE 'PROMO%' THEN l_extendedprice * (1 - l_discount) ELSE 0 END) / {REVENUE}
            FROM {PARTS} WHERE l_shipdate >= DATE '{year}-09-01' AND l_shipdate < DATE '{year}-10-01'""",
        "containers": f"""SELECT p_mfgr, p_container, AVG(l_quantity), MIN(l_extendedprice) FROM {PARTS}
            WHERE p_container LIKE 'SM%' AND {in_year("l_shipdate")} GROUP BY CUBE (p_mfgr, p_container)""",
        "makers by segment": f"""SELECT p_mfgr, {REVENUE}, COUNT(DISTINCT p_brand)
            FROM {BUYERS} JOIN part ON l_partkey = p_partkey WHERE c_mktsegment = '{segment}' GROUP BY 1""",
        "priorities": f"""SELECT o_orderpriority, COUNT(*), AVG(o_totalprice) FROM orders
            WHERE o_orderdate >= DATE '{year}-07-01' AND o_orderdate < DATE '{year}-10-01' GROUP BY 1""",
        "order values": f"""SELECT n_name, AVG(o_totalprice), MAX(o_totalprice) FROM orders
            JOIN customer ON o_custkey = c_custkey JOIN nation ON c_nationkey = n_nationkey {REGIONS}
            WHERE r_name = '{region}' AND c_mktsegment = '{segment}' GROUP BY 1""",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a Parquet file for each table")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 5))
    parser.add_argument("--max-rows", type=int, default=200_000, help="the budget of each star")
    settings = parser.parse_args()
    db, peer = connect(), duckdb.connect()
    for table in TABLES:
        db.register(table, settings.data / f"{table}.parquet")
        peer.read_parquet(str(settings.data / f"{table}.parquet")).create_view(table)
    # The tiles are chosen for one setting, and each round has another. So no plan is cached.
    workload, *rounds = (
        dashboard(1993 + i, *controls)
        for i, controls in enumerate(
            zip(
                ["AFRICA", "AMERICA", "ASIA", "EUROPE", "MIDDLE EAST"],
                ["AUTOMOBILE", "BUILDING", "FURNITURE", "HOUSEHOLD", "MACHINERY"],
                ["AIR", "MAIL", "RAIL", "SHIP", "TRUCK"],
                strict=True,
            )
        )
    )
    left, start = list(workload.values()), time.perf_counter()
    for name, join in STARS.items():
        lattice = db.lattices.create(name, join, on_demand=False, max_rows=settings.max_rows)
        report = lattice.recommend(left)
        print(f"{name}\n{report}\n")
        left = report.unserved
    seconds, size = time.perf_counter() - start, sum(x.tiles.bytes for x in db.lattices.values())
    print(f"choosing and building the tiles: {seconds:.1f} s, {size / 1e6:.1f} MB\n")

    def cases(panels):
        for name, sql in panels.items():
            systems = {OURS: db, "duckdb": peer}
            yield Case(name, {x: _fetching(system, sql) for x, system in systems.items()})

    outcomes = [measure(cases, panels, n) for n, panels in enumerate(rounds[: settings.rounds])]
    comparisons, problems = compare(outcomes)
    if problems:
        sys.exit("\n".join(problems))
    medians = {
        name: [statistics.median(x[name][who] for x in outcomes) for who in (OURS, "duckdb")]
        for name in workload
    }
    medians["the whole dashboard"] = list(map(sum, zip(*medians.values(), strict=True)))
    medians["geometric mean"] = [comparisons[0].ours, comparisons[0].theirs]
    print(f"{'':20}{'tiles':>12}{'DuckDB':>12}")
    for name, (ours, theirs) in medians.items():
        print(f"{name:20}{ours * 1e3:9.1f} ms{theirs * 1e3:9.1f} ms{theirs / ours:7.1f} times")


def _fetching(system, sql):
    return lambda: system.execute(sql).fetchall()


if __name__ == "__main__":
    main()
