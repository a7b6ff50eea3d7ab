"""Facts, estimates, and the join orders that follow from them."""

import itertools
import math
import random

import pytest

from planner.metadata.dependencies import determined, determines_row
from planner.metadata.order import sort_order
from planner.metadata.origins import column_origins
from planner.metadata.predicates import constants, predicates
from planner.metadata.query import MetadataQuery, estimate_rows
from planner.nodes import Aggregate, Join, RelNode, TableScan
from planner.passes.join_search import Edge, JoinSearch, Tree
from planner.pipeline import DEFAULT, prepare
from planner.tables import ColumnStatistics, Statistics
from rex.fields import ordinals
from rex.interning import node


def test_predicates_hold_only_of_the_side_that_is_not_padded(company):
    sides = "(SELECT * FROM emp WHERE sal > 9) e LEFT JOIN (SELECT * FROM dept WHERE id = 1) d"
    plan = company.plan(f"SELECT d.id, sal, 7 FROM {sides} ON dept = d.id")
    assert list(map(str, predicates(plan))) == [">($1, 9)", "=($2, 7)"]
    assert list(constants(plan)) == [2]


def test_dependencies_follow_keys_and_equalities(company):
    plan = company.plan("SELECT dept, name, sal, e.id, d.id FROM emp e JOIN dept d ON dept = d.id")
    assert ordinals(determined(plan, 0b1)) == [0, 1, 4]
    assert determines_row(plan, 0b1000) and not determines_row(plan, 0b10111)


def test_order_ends_at_the_first_key_that_is_dropped(company):
    plan = company.plan("SELECT id, dept FROM emp ORDER BY dept DESC, sal, id")
    assert str(sort_order(plan)) == "(1 DESC,)"


def test_origins_tell_copies_from_computed_values(company):
    plan = company.plan("SELECT sal FROM emp UNION SELECT qty * price FROM sale")
    origins = [(x.table.name[-1], x.column, x.is_derived) for x in column_origins(plan, 0)]
    assert origins == [("emp", 3, False), ("sale", 1, True), ("sale", 2, True)]


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT * FROM sale WHERE qty = 3", 100_000),
        ("SELECT * FROM sale WHERE price <= 100 AND qty IN (1, 2)", 40_000),
        ("SELECT * FROM sale JOIN emp ON emp = id", 1_000_000),
        ("SELECT * FROM sale JOIN emp ON emp = id WHERE dept = 7", 10_000),
        ("SELECT * FROM sale JOIN emp ON emp = id WHERE id = 7", 100),
        ("SELECT * FROM sale WHERE emp IN (SELECT id FROM emp WHERE dept = 7)", 10_000),
        ("SELECT qty, price FROM sale GROUP BY qty, price", 5_000),
        ("SELECT * FROM sale WHERE qty = (SELECT COUNT(*) FROM dept)", 100_000),
        ("SELECT * FROM emp LEFT JOIN dept d ON dept = d.id WHERE d.id IS NULL", 3_000),
        ("SELECT * FROM sale LIMIT 3", 3),
        ("SELECT * FROM sale WHERE FALSE", 0),
    ],
)
def test_row_counts_from_ranges_alone(company, mq, sql, rows):
    assert mq.row_count(prepare(company.plan(sql))) == pytest.approx(rows, rel=0.05)


def test_a_new_operator_can_have_its_own_estimate(company, mq):
    @node
    class Halve(RelNode):
        input: RelNode

    estimate_rows.register(Halve, lambda rel, mq: mq.row_count(rel.input) / 2)
    assert mq.row_count(Halve(company.plan("SELECT * FROM dept"))) == 50


def outline(rel):
    match rel:
        case TableScan(table):
            return table.name[-1]
        case Join(left, right, kind=kind):
            return f"({outline(left)} {kind} {outline(right)})"
    return f"γ{outline(rel.input)}" if isinstance(rel, Aggregate) else outline(rel.input)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (
            "SELECT * FROM dept d, sale, emp e WHERE emp = e.id AND dept = d.id AND name = 'art'",
            "(sale inner (emp inner dept))",
        ),
        (
            "SELECT * FROM sale, emp"
            " WHERE emp = id AND dept IN (SELECT id FROM dept WHERE budget = 1)",
            "(sale inner (emp semi dept))",
        ),
        (
            "SELECT * FROM emp e LEFT JOIN sale ON emp = e.id JOIN dept d ON dept = d.id",
            "(sale right (emp inner dept))",
        ),
        (
            "SELECT dept, SUM(qty) FROM emp JOIN sale ON emp = id GROUP BY dept",
            "γ(γsale inner emp)",
        ),
        (
            "SELECT dept, SUM(qty) FROM emp JOIN sale ON emp = id WHERE sal = 1 GROUP BY dept",
            "γ(sale inner emp)",
        ),
    ],
)
def test_joins_shrink_early_and_build_on_the_smaller_input(company, check_rows, mq, sql, expected):
    plan = DEFAULT(company.plan(sql), mq)
    assert outline(plan) == expected
    check_rows(sql, plan)


@pytest.mark.parametrize("seed", range(20))
def test_the_search_finds_the_cheapest_of_all_trees(seed):
    draw = random.Random(seed)
    links = {(draw.randrange(i), i) for i in range(1, 6)} | {(0, 5), (1, draw.randrange(2, 6))}
    search = JoinSearch(
        [], [Edge(1 << a | 1 << b, draw.random() / 50, 1 << a) for a, b in links], {}
    )
    leaves = [Tree(0, draw.randrange(500, 5000), 1 << i, 0) for i in range(6)]

    def cheapest(parts):
        if len(parts) == 1:
            return parts[0].cost
        pairs = itertools.combinations(parts, 2)
        joins = filter(None, itertools.starmap(search.join, pairs))
        rests = ([tree, *(x for x in parts if x not in tree.inputs)] for tree in joins)
        return min(map(cheapest, rests), default=math.inf)

    assert search.best(leaves).cost == pytest.approx(cheapest(leaves))


def test_a_range_of_letters_bounds_a_code(company):
    mq = MetadataQuery(lambda _: Statistics(900, {1: ColumnStatistics(low="A", high="C")}))
    assert mq.row_count(company.plan("SELECT * FROM dept WHERE name = 'B'")) == pytest.approx(300)
