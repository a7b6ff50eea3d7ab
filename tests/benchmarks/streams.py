"""A windowed aggregate over a stream, beside a plain Python loop written for the same query.

    python tests/benchmarks/streams.py [--events 10000000] [--rounds 1]

Both read the same generator, whose own time is part of each figure. Memory is the process's peak
resident size, after a tenth of the events and after all of them.
"""

import argparse
import random
import resource
import sys
import time
from datetime import datetime, timedelta

from relbuilder import Stream, connect

LATENESS, WINDOW, EPOCH = timedelta(seconds=2), timedelta(minutes=1), datetime(1970, 1, 1)
QUERY = """
    SELECT STREAM TUMBLE_START(t, INTERVAL '1' MINUTE), product, COUNT(*), SUM(units)
    FROM orders GROUP BY TUMBLE(t, INTERVAL '1' MINUTE), product"""


def events(count, lateness, peaks):
    """A thousand a second, for a hundred products, each up to `lateness` behind."""
    rng, clock, step = random.Random(0), datetime(2024, 1, 1), timedelta(milliseconds=1)
    cycle = [(rng.random() * lateness, rng.randrange(100), rng.randrange(9)) for _ in range(1000)]
    for number in range(count // len(cycle)):
        if number == count // len(cycle) // 10:
            peaks.append(peak_megabytes())
        for delay, product, units in cycle:
            clock += step
            yield clock - delay, product, units
    peaks.append(peak_megabytes())


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def by_hand(source, lateness):
    windows, latest, mark = {}, datetime.min, datetime.min
    for moment, product, units in source:
        if moment < mark:
            raise ValueError("a late row")
        if moment > latest:
            latest, mark = moment, moment - lateness
            while windows and (start := min(windows)) + WINDOW <= mark:
                yield from ((start, key, *state) for key, state in windows.pop(start).items())
        start = moment - (moment - EPOCH) % WINDOW
        if (groups := windows.get(start)) is None:
            groups = windows[start] = {}
        if (state := groups.get(product)) is None:
            state = groups[product] = [0, 0]
        state[0] += 1
        state[1] += units
    for start, groups in windows.items():
        yield from ((start, key, *state) for key, state in groups.items())


def by_query(source, lateness):
    db, columns = connect(), {"t": datetime, "product": int, "units": int}
    db.register("orders", Stream(source, columns=columns, lateness=lateness))
    return db.execute(QUERY)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=1, help="report the best of so many")
    settings = parser.parse_args()
    list(by_query(events(1000, LATENESS, []), LATENESS))
    for name, lateness in (("out of order", LATENESS), ("in order", timedelta())):
        seconds, digests, peaks = {by_query: [], by_hand: []}, set(), []
        for contender in [*seconds] * settings.rounds:
            start = time.process_time()
            digests.add(
                sum(map(hash, contender(events(settings.events, lateness, peaks), lateness)))
            )
            seconds[contender].append(time.process_time() - start)
        assert len(digests) == 1, "the rows differ"
        ours, loop = map(min, seconds.values())
        print(
            f"{name}: {settings.events / ours:,.0f} events a second, {ours / loop:.2f} times the"
            f" loop's time; memory {peaks[0]:.0f} MB, then {peaks[1]:.0f} MB"
        )


if __name__ == "__main__":
    main()
