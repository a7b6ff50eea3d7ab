"""Times relbuilder and its peers on the same cases, turn about, and checks that they agree."""

import contextlib
import gc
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
ROWS_DIFFER = "the rows differ"


class Case(NamedTuple):
    """One piece of work, as each contender does it. Each does it once in a process."""

    name: str
    work: dict[str, Callable[[], Any]]
    #: The rows that a contender's result stands for, found off the clock. None if it has none.
    rows: Callable[[str, Any], list] | None = lambda contender, result: result
    #: How many operations the work holds. The time reported is that of one.
    count: int = 1


def measure(benchmark, settings, round):
    """For each case and contender: the seconds that it took, or what went wrong."""
    outcomes = {}
    for number, case in enumerate(benchmark(settings)):
        order = list(case.work)
        found, results = {}, {}
        for contender in _in_turn(order, number + round):
            # Each pays for its own garbage: no collection on its clock looks at older objects.
            gc.collect()
            gc.freeze()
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
                    found[peer] = ROWS_DIFFER
        if case.name != WARM_UP:
            outcomes[case.name] = {contender: found[contender] for contender in order}
    return outcomes


def _in_turn(contenders, step):
    """Each goes before each other as often as after: the earlier warms files and shared code."""
    lap, first = divmod(step, len(contenders))
    order = contenders[first:] + contenders[:first]
    return order[::-1] if lap % 2 and len(order) > 2 else order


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

    def rounding(number):
        """DataFusion cuts a quotient of decimals, to six places or more."""
        exponent = number.as_tuple().exponent if isinstance(number, Decimal) else 0
        return 1e-6 if exponent <= -6 else 1e-9

    def same(a, b):
        if is_number(a) and is_number(b):
            return math.isclose(a, b, rel_tol=1e-9, abs_tol=max(rounding(a), rounding(b)))
        return a == b

    return len(left) == len(right) and all(
        len(a) == len(b) and all(map(same, a, b))
        for a, b in zip(sorted(left, key=key), sorted(right, key=key), strict=True)
    )


def fetch(connection, sql, *parameters):
    return connection.execute(sql, parameters).fetchall()


class Comparison(NamedTuple):
    """Both times, for each case in which both succeeded and agreed. Some work has no peer."""

    peer: str | None
    times: dict[str, tuple[float, float | None]]

    @property
    def ours(self):
        return statistics.geometric_mean(ours for ours, _ in self.times.values())

    @property
    def theirs(self):
        return self.peer and statistics.geometric_mean(x for _, x in self.times.values())


def compare(rounds, best_as=None):
    """A comparison with each peer, from the median of the rounds, and a line for each problem.

    Given `best_as`, whichever peer is fastest in a case stands for them all, under that name.
    """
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
            if best_as and medians:
                medians = {best_as: min(medians.values())}
            for peer, theirs in medians.items() if len(contenders) > 1 else [(None, None)]:
                pairs[peer][case] = ours, theirs
    return [Comparison(*pair) for pair in pairs.items()], problems
