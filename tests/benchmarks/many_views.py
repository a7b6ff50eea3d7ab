"""How much 500 materialized views add to the time to plan a query. All are over its tables."""

import argparse
import itertools
import random
import statistics
import time

from relbuilder import connect

TABLES = """
CREATE TABLE land (id INT PRIMARY KEY, zone VARCHAR);
CREATE TABLE shop (id INT PRIMARY KEY, land INT, town VARCHAR, size INT);
CREATE TABLE sale (shop INT, item INT, day INT, qty INT, price DECIMAL(6, 2), note VARCHAR);
INSERT INTO land VALUES (1, 'N'), (2, 'S');
INSERT INTO shop VALUES (1, 1, 'Ely', 1), (2, 1, 'Hull', 2), (3, 2, 'Rye', 3);
INSERT INTO sale SELECT n % 3 + 1, n % 7, n % 30, n % 5, n, 'x' FROM generate_series(1, 500) t (n)
"""
SOURCES = {
    "sale": ["item", "day", "qty", "shop"],
    "sale JOIN shop ON shop = shop.id": ["item", "day", "qty", "town", "size"],
    "sale JOIN shop ON shop = shop.id JOIN land ON land = land.id": ["day", "town", "zone", "item"],
}


def random_query(chance):
    source, columns = chance.choice(list(SOURCES.items()))
    keys = ", ".join(chance.sample(columns, chance.randint(1, 3)))
    calls = chance.sample(["SUM(qty)", "AVG(price)", "COUNT(*)", "MAX(price)", "SUM(price)"], 2)
    number = chance.randrange(30)
    tests = ["TRUE", f"day > {number}", f"item = {number % 7}", f"note LIKE '%{number}%'"]
    outputs = ", ".join([keys, *calls])
    return f"SELECT {outputs} FROM {source} WHERE {chance.choice(tests)} GROUP BY {keys}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--views", type=int, default=500)
    parser.add_argument("--queries", type=int, default=300)
    settings, chance = parser.parse_args(), random.Random(0)
    plain, viewed = connect(), connect()
    for db in (plain, viewed):
        db.executescript(TABLES)
    for number in range(settings.views):
        viewed.materializations.create(f"v{number}", random_query(chance))
    ratios = {True: [], False: []}
    turns = itertools.cycle([(plain, viewed), (viewed, plain)])
    for number in range(settings.queries + 20):
        sql, seconds = random_query(chance), {}
        for db in next(turns):
            start = time.perf_counter()
            db.optimize(sql)
            seconds[db] = time.perf_counter() - start
        if number >= 20:
            ratios["[[v" in str(viewed.optimize(sql))].append(seconds[viewed] / seconds[plain])
    for is_answered, found in ratios.items():
        what = "answered from a view" if is_answered else "that no view answers"
        if found:
            print(
                f"{len(found)} queries {what}: {statistics.geometric_mean(found):.2f} times as long"
            )


if __name__ == "__main__":
    main()
