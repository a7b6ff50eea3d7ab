"""Random queries give the same rows on every engine, optimized or not, as in plain DuckDB."""

from __future__ import annotations

import contextlib
import itertools
import os
import random
from collections import Counter, defaultdict
from collections.abc import Iterator

import duckdb
import pytest

import relbuilder
from planner import VolcanoPlanner, rules

from .random_queries import Query, random_query, random_tables

#: For a longer search, set this variable to a larger number of rounds.
ROUNDS = int(os.environ.get("RELBUILDER_RANDOM_ROUNDS", "4"))
QUERIES_PER_ROUND = 25
SETTINGS = {
    "integer_division": True,
    "default_null_order": "nulls_last_on_asc_first_on_desc",
    "threads": 1,
}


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
    script = ";".join(random_tables(round))
    seeds = range(round * QUERIES_PER_ROUND, (round + 1) * QUERIES_PER_ROUND)
    cases = list(answered(script, list(map(random_query, seeds))))
    assert len(cases) > QUERIES_PER_ROUND * 0.8
    return script, cases


@pytest.mark.parametrize("round", range(ROUNDS))
def test_random_queries(round: int) -> None:
    script, cases = round_of(round)
    for engine in ("python", "duckdb"):
        with relbuilder.connect(engine=engine) as db:
            db.executescript(script)
            for ((sql, is_ordered), expected), optimize in itertools.product(cases, (True, False)):
                arrange = list if is_ordered else Counter
                rows = db.execute(sql, optimize=optimize).fetchall()
                assert arrange(rows) == arrange(expected), f"{engine=} {optimize=}: {sql}"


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
