"""Where repeats make no difference, a many-to-many join finds one match and stops."""

import itertools

import pytest

from planner.metadata.query import MetadataQuery
from planner.nodes import Join
from planner.pipeline import DEFAULT
from planner.tables import Statistics

PAIRS = "sale a JOIN sale b ON a.emp = b.emp AND a.qty >= b.qty"


def inner_joins(plan):
    return sum(isinstance(rel, Join) and rel.kind == "inner" for rel in plan.walk())


@pytest.mark.parametrize("side", "ab")
@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM emp WHERE id IN (SELECT {side}.emp FROM {pairs})",
        "SELECT id FROM emp WHERE sal NOT IN (SELECT {side}.price + 25 FROM {pairs})",
        "SELECT {side}.price FROM {pairs} UNION SELECT budget FROM dept",
        "SELECT sal FROM emp EXCEPT SELECT {side}.price FROM {pairs}",
        "SELECT MAX({side}.qty), COUNT(DISTINCT {side}.price) FROM {pairs}",
        "WITH w AS (SELECT {side}.emp FROM {pairs})"
        " SELECT id FROM emp WHERE id IN (FROM w) AND boss IN (FROM w)",
    ],
)
def test_unseen_repeats_are_not_made(query, side, company, check_rows, mq):
    sql = query.format(side=side, pairs=PAIRS)
    plan = DEFAULT.checked()(company.plan(sql), mq)
    assert inner_joins(plan) == 0
    check_rows(sql, plan)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT a.price FROM {pairs}",
        "SELECT a.price FROM {pairs} UNION ALL SELECT budget FROM dept",
        "SELECT a.price FROM {pairs} EXCEPT ALL SELECT sal FROM emp",
        "SELECT MAX(a.qty), COUNT(a.price) FROM {pairs}",
        "SELECT id FROM emp WHERE id IN (SELECT a.qty + b.qty FROM {pairs})",
        "SELECT DISTINCT a.price, b.price FROM {pairs}",
        "SELECT DISTINCT COUNT(*) OVER (PARTITION BY a.emp) FROM {pairs}",
        "SELECT DISTINCT * FROM (SELECT a.emp FROM {pairs} ORDER BY 1 LIMIT 3)",
        "WITH w AS (SELECT a.emp FROM {pairs})"
        " SELECT emp FROM w UNION ALL SELECT id FROM emp WHERE id IN (FROM w)",
    ],
)
def test_repeats_that_are_seen_stay(query, company, check_rows, mq):
    sql = query.format(pairs=PAIRS)
    plan = DEFAULT.checked()(company.plan(sql), mq)
    assert inner_joins(plan) == 1
    check_rows(sql, plan)


def test_nor_are_they_where_only_the_sizes_are_known(company):
    plan = company.plan(f"SELECT DISTINCT a.emp FROM {PAIRS}")
    assert inner_joins(DEFAULT(plan, MetadataQuery(lambda _: Statistics(50_000)))) == 0


def test_each_repeat_draws_its_own_number(company, mq):
    plan = company.plan(f"SELECT DISTINCT a.emp, RAND() FROM {PAIRS}")
    assert inner_joins(DEFAULT(plan, mq)) == 1


@pytest.mark.parametrize(
    ("operator", "bound"), list(itertools.product(["<", "<=", "=", "<>", ">"], [-1, 0, 0.5, 1, 2]))
)
def test_a_count_that_is_compared_with_a_constant(operator, bound, company, check_rows):
    count = "(SELECT COUNT(*) FROM sale WHERE emp = emp.id)"
    sql = f"SELECT id FROM emp WHERE {count} {operator} {bound}"
    check_rows(sql, DEFAULT.checked()(company.plan(sql)))
