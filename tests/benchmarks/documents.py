"""A selective aggregate in OpenSearch and in MongoDB, against a scan of the same documents.

    python -m tests.benchmarks.documents [--documents 20000] [--only mongodb]

It starts the servers itself. The aggregate reads 1% of the documents, and each round asks for
another 1%, so that no server has kept the answer. The scan fetches only the three fields that the
query reads. MongoDB is first timed with no index, when it too must read every document; the target
is for an indexed field, which in OpenSearch every field is.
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


def opensearch(url, count):
    """Loads the documents, and yields each case: its name, its URL, and whether it has an index."""
    keyword = {"type": "keyword"}
    mapping = {"region": keyword, "kind": keyword, "note": {"type": "text"}}
    documents.fill_index(url, orders(count), mapping, name="orders", shards=1)
    yield "OpenSearch", url, True


def mongodb(url, count):
    import pymongo

    url = documents.fill_collection(url, orders(count), "orders")
    yield "MongoDB, no index", url, False
    with pymongo.MongoClient(url) as client:
        client.get_database().orders.create_index("region")
    yield "MongoDB", url, True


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
    loaders = {"opensearch": opensearch, "mongodb": mongodb}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--documents", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=loaders)
    settings, ratios = parser.parse_args(), []
    for name in [settings.only] if settings.only else loaders:
        with getattr(document_servers, name)() as server:
            for case, url, is_indexed in loaders[name](server, settings.documents):
                fast, slow = compare(url, settings.rounds)
                ratios += [slow / fast] * is_indexed
                print(f"{case}: aggregate {fast:.3f} s, scan {slow:.2f} s, {slow / fast:.1f} times")
    print(f"The target is {TARGET} times, over a million documents.")
    return int(settings.documents >= 1_000_000 and min(ratios) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
