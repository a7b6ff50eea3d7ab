"""Random queries give the same rows on every engine, optimized or not, as in plain DuckDB."""

from __future__ import annotations

import contextlib
import itertools
import os
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal

import duckdb
import pytest

import relbuilder
from planner import VolcanoPlanner, rules

from . import random_queries, typed_queries
from .random_queries import Query

#: For a longer search, set this variable to a larger number of rounds.
ROUNDS = int(os.environ.get("RELBUILDER_RANDOM_ROUNDS", "4"))
QUERIES_PER_ROUND = 25
#: They take turns, each with fresh tables.
GENERATORS = [random_queries, typed_queries]
SETTINGS = {
    "integer_division": True,
    "default_null_order": "nulls_last_on_asc_first_on_desc",
    "threads": 1,
}
#: A connection with its name, and whether to optimize.
Way = tuple[tuple[str, relbuilder.Connection], bool]


def answered(script: str, queries: list[Query]) -> Iterator[tuple[Query, list[tuple]]]:
    """The queries that DuckDB can answer, with its rows. A failure may spoil its database."""
    pending = iter(queries)
    while True:
        with duckdb.connect(config=SETTINGS) as outside:
            outside.execute(script)
            with contextlib.suppress(duckdb.Error):
                for query in pending:
                    yield query, outside.execute(query.sql).fetchall()
                return


def round_of(round: int) -> tuple[str, list[tuple[Query, list[tuple]]]]:
    generator = GENERATORS[round % len(GENERATORS)]
    script = ";".join(generator.random_tables(round))
    seeds = range(round * QUERIES_PER_ROUND, (round + 1) * QUERIES_PER_ROUND)
    cases = list(answered(script, list(map(generator.random_query, seeds))))
    assert len(cases) > QUERIES_PER_ROUND * 0.8
    return script, cases


def comparable(rows: list[tuple], is_ordered: bool) -> list[tuple] | Counter[tuple]:
    """Numbers count by their first ten digits, since each database has types of its own."""
    cells = [
        tuple(float(f"{x:.10g}") if isinstance(x, float | Decimal) else x for x in row)
        for row in rows
    ]
    return cells if is_ordered else Counter(cells)


def outcomes(query: Query, ways: Iterable[Way]) -> dict[str, object]:
    """The rows, or else the error, of each way to run it. One plan serves them all."""
    plan, found = None, {}
    for (name, db), optimize in ways:
        try:
            plan = plan or db.plan(query.sql)
            outcome = comparable(db.execute(plan, optimize=optimize).fetchall(), query.is_ordered)
        except relbuilder.Error as error:
            outcome = error
        found[name + " optimized" * optimize] = outcome
    return found


@pytest.mark.parametrize("round", range(ROUNDS))
def test_random_queries(round: int) -> None:
    script, cases = round_of(round)
    with relbuilder.connect(engine="python") as ours, relbuilder.connect(engine="duckdb") as other:
        connections = {"python": ours, "duckdb": other}
        for db in connections.values():
            db.executescript(script)
        for query, rows in cases:
            ways = itertools.product(connections.items(), (False, True))
            for way, outcome in outcomes(query, ways).items():
                assert outcome == comparable(rows, query.is_ordered), f"{way}: {query.sql}"


@pytest.mark.filterwarnings("ignore::planner.volcano.BudgetWarning")
@pytest.mark.parametrize("round", range(ROUNDS // 2))
def test_any_plan_that_the_cost_based_planner_can_reach(round: int) -> None:
    """Random costs make it pick any mix of rewrites, algorithms, sorts and engines."""
    script, cases = round_of(round)
    chance = random.Random(round)
    costs: dict[object, float] = defaultdict(lambda: chance.random() ** 8)
    with relbuilder.connect() as db:
        db.executescript(script)
        db.cost_model = lambda rel, algorithm, _: costs[rel, algorithm]
        db.cost_rules = [rules.JOIN_COMMUTE_OUTER, rules.PROJECT_MERGE, rules.FILTER_INTO_JOIN]
        for (sql, is_ordered), expected in cases:
            picked, plan = chance.sample(list(rules.all_rules().values()), 50), db.plan(sql)
            best = VolcanoPlanner(picked, cost_model=db.cost_model, budget=300).optimize(plan)
            assert best.row_type is plan.row_type
            arrange = list if is_ordered else Counter
            assert arrange(db.execute(best).fetchall()) == arrange(expected), f"{sql}\n{best}"
