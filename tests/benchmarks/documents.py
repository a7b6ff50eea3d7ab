"""A selective aggregate in OpenSearch and in MongoDB, against a scan of the same documents.

    python -m tests.benchmarks.documents [--documents 20000] [--only mongodb]

It starts the servers itself. The aggregate reads 1% of the documents, by a field that MongoDB has
no index on unless `--index` is given. Each round asks for another 1%, so that no server has kept
the answer. The scan fetches only the three fields that the query reads.
"""

import argparse
import statistics
import sys
import time

from relbuilder import connect

from .. import document_servers, documents

TARGET = 10
REGIONS = 100
QUERY = """SELECT kind, COUNT(*), SUM(quantity) FROM {table} WHERE region = '{region}'
           GROUP BY kind ORDER BY kind"""


def orders(count):
    for n in range(count):
        region, kind = f"r{n * 7919 % REGIONS}", f"k{n % 7}"
        yield {"region": region, "kind": kind, "quantity": n % 13, "note": f"order number {n}"}


def load_opensearch(url, settings):
    keyword = {"type": "keyword"}
    mapping = {"region": keyword, "kind": keyword, "note": {"type": "text"}}
    documents.fill_index(url, orders(settings.documents), mapping, name="orders", shards=1)
    return url


def load_mongodb(url, settings):
    import pymongo

    url = documents.fill_collection(url, orders(settings.documents), "orders")
    if settings.index:
        with pymongo.MongoClient(url) as client:
            client.get_database().orders.create_index("region")
    return url


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def compare(url, rounds):
    """The median seconds of the aggregate in the store, and of the scan."""
    with connect() as db:
        db.register("store", url)

        def pushed(region):
            return db.execute(QUERY.format(table="store.orders", region=region)).fetchall()

        def scanned(wanted):
            groups = {}
            for region, kind, quantity in db.execute(
                "SELECT region, kind, quantity FROM store.orders"
            ):
                if region == wanted:
                    count, total = groups.get(kind, (0, 0))
                    groups[kind] = count + 1, total + quantity
            return [(kind, *groups[kind]) for kind in sorted(groups)]

        pushed(f"r{REGIONS - 1}")  # It reads the schema, and warms the server.
        times = []
        for number in range(rounds):
            (found, fast), (expected, slow) = (timed(x, f"r{number}") for x in (pushed, scanned))
            assert found == expected, "the rows differ"
            times.append((fast, slow))
        return [statistics.median(each) for each in zip(*times, strict=True)]


def main():
    loaders = {"opensearch": load_opensearch, "mongodb": load_mongodb}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--documents", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=loaders)
    parser.add_argument("--index", action="store_true", help="give MongoDB an index on the field")
    settings, ratios = parser.parse_args(), []
    for name in [settings.only] if settings.only else loaders:
        with getattr(document_servers, name)() as url:
            fast, slow = compare(loaders[name](url, settings), settings.rounds)
        ratios.append(slow / fast)
        print(f"{name}: aggregate {fast:.3f} s, scan {slow:.2f} s, {slow / fast:.1f} times as fast")
    print(f"The target is {TARGET} times, over a million documents.")
    return int(settings.documents >= 1_000_000 and min(ratios) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
