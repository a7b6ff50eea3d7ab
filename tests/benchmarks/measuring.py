"""Times relbuilder and its peers on the same cases, turn about, and checks that they agree."""

import contextlib
import math
import signal
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

OURS = "relbuilder"
WARM_UP = "warm-up"
TIME_LIMIT = 60


class Case(NamedTuple):
    """One piece of work, as each contender does it. Each does it once in a process."""

    name: str
    work: dict[str, Callable[[], Any]]
    #: The rows that a contender's result stands for, found off the clock. None if it has none.
    rows: Callable[[str, Any], list] | None = lambda contender, result: result
    #: How many operations the work holds. The time reported is that of one.
    count: int = 1


def measure(benchmark, settings):
    """For each case and contender: the seconds that it took, or what went wrong."""
    outcomes = {}
    for number, case in enumerate(benchmark(settings)):
        order = list(case.work)
        # Whoever goes first warms the files for the rest.
        turn = number % len(order)
        found, results = {}, {}
        for contender in order[turn:] + order[:turn]:
            try:
                with _time_limit():
                    start = time.perf_counter()
                    results[contender] = case.work[contender]()
                    found[contender] = (time.perf_counter() - start) / case.count
            except Exception as error:
                found[contender] = f"{type(error).__name__}: {error}".splitlines()[0][:100]
        if case.rows and OURS in results:
            ours = case.rows(OURS, results.pop(OURS))
            for peer, result in results.items():
                if not agree(ours, case.rows(peer, result)):
                    found[peer] = "the rows differ"
        if case.name != WARM_UP:
            outcomes[case.name] = {contender: found[contender] for contender in order}
    return outcomes


@contextlib.contextmanager
def _time_limit():
    def give_up(*_):
        raise TimeoutError(f"over {TIME_LIMIT} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(TIME_LIMIT)
    try:
        yield
    finally:
        signal.alarm(0)


def agree(left, right):
    """Whether two results hold the same rows, in any order, with numbers within rounding."""

    def is_number(value):
        return isinstance(value, int | float | Decimal)

    def key(row):
        texts = [str(value) for value in row if not is_number(value)]
        return texts, [(is_number(v), round(float(v), 4) if is_number(v) else 0) for v in row]

    def same(a, b):
        if is_number(a) and is_number(b):
            return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9)
        return a == b

    return len(left) == len(right) and all(
        len(a) == len(b) and all(map(same, a, b))
        for a, b in zip(sorted(left, key=key), sorted(right, key=key), strict=True)
    )


class Comparison(NamedTuple):
    """Geometric means, over the cases in which both succeeded and agreed."""

    peer: str
    cases: int
    ours: float
    theirs: float
    worst_ratio: float
    worst_case: str


def compare(rounds):
    """A comparison with each peer, from the median of the rounds, and a line for each problem."""
    pairs, problems = defaultdict(dict), []
    for case, contenders in rounds[0].items():
        medians = {}
        for contender in contenders:
            outcomes = [outcome[case][contender] for outcome in rounds]
            if failure := next((o for o in outcomes if isinstance(o, str)), None):
                problems.append(f"{case}, {contender}: {failure}")
            else:
                medians[contender] = statistics.median(outcomes)
        if ours := medians.pop(OURS, None):
            for peer, theirs in medians.items():
                pairs[peer][case] = ours, theirs
    comparisons = []
    for peer, times in pairs.items():
        means = map(statistics.geometric_mean, zip(*times.values(), strict=True))
        worst = min((theirs / ours, case) for case, (ours, theirs) in times.items())
        comparisons.append(Comparison(peer, len(times), *means, *worst))
    return comparisons, problems
