"""The cost-based planner on logical plans."""

import functools
import itertools
import math
import random

import pytest

from planner import MetadataQuery, VolcanoPlanner, rule, rules
from planner.nodes import Filter, Join, Project, RelNode, Sort, TableScan, Union, fields_of
from planner.tables import Statistics, TableDescription
from planner.volcano import BudgetWarning, row_steps
from planner.volcano.memo import Memo
from rex import RexInputRef, call, literal, types
from rex.errors import InternalError, ProgrammingError
from rex.interning import node

A = RexInputRef(0, types.INTEGER)
T, U = (TableScan(TableDescription((name,), types.row_of("a", [types.INTEGER]))) for name in "tu")
JOIN_RULES = [
    rules.FILTER_INTO_JOIN,
    rules.JOIN_COMMUTE,
    rules.JOIN_ASSOCIATE,
    rules.PROJECT_MERGE,
]


def above(input, bound):
    return Filter(input, call(">", A, literal(bound)))


def total(plan, mq, cost_model=row_steps):
    return sum(cost_model(rel, type(rel), mq) for rel in plan.walk())


def scans(plan):
    return [rel.table.name[-1] for rel in plan.walk() if isinstance(rel, TableScan)]


def test_the_filter_goes_into_the_join_and_the_small_side_to_the_right(company, check_rows, mq):
    sql = "SELECT * FROM dept, emp WHERE emp.dept = dept.id AND budget > 5"
    plan, steps = company.plan(sql), []
    best = VolcanoPlanner([rules.JOIN_COMMUTE, rules.FILTER_INTO_JOIN]).optimize(plan, mq, steps)
    assert str(best).splitlines()[1:] == [
        "  LogicalJoin(condition=[=($1, $4)], joinType=[inner])",
        "    LogicalTableScan(table=[[emp]])",
        "    LogicalFilter(condition=[>($2, 5)])",
        "      LogicalTableScan(table=[[dept]])",
    ]
    assert best.row_type is plan.row_type
    assert steps == [("FILTER_INTO_JOIN, JOIN_COMMUTE", plan, best)]
    check_rows(sql, best)


def test_a_plan_stays_as_written_unless_another_is_cheaper(company, mq):
    plan = company.plan("SELECT * FROM emp JOIN dept ON emp.dept = dept.id")
    assert VolcanoPlanner(JOIN_RULES).optimize(plan, mq) is plan
    assert VolcanoPlanner(JOIN_RULES, cost_model=lambda *_: 0).optimize(plan, mq) is plan
    assert VolcanoPlanner().optimize(plan) is plan


def test_the_cost_model_decides(company, mq):
    def small_side_left(rel, algorithm, mq):
        return mq.row_count(rel.left) if isinstance(rel, Join) else 0

    plan = company.plan("SELECT * FROM emp JOIN dept ON emp.dept = dept.id")
    best = VolcanoPlanner(JOIN_RULES, cost_model=small_side_left).optimize(plan, mq)
    assert scans(best) == ["dept", "emp"]


@rule(Filter, Filter)
def swap_filters(rel):
    return rel.input.with_inputs([rel.with_inputs(rel.input.inputs)])


@pytest.mark.parametrize("seed", range(20))
def test_pruning_never_loses_the_cheapest_plan(seed):
    """Swapping reaches each order of the filters, and groups merge as orders meet."""
    draw = random.Random(seed).random
    costs = {(bound, depth): draw() for bound in range(5) for depth in range(2, 7)}

    def cost_model(rel, algorithm, mq):
        return costs[rel.condition.operands[1].value, rel.depth] if rel.inputs else 0

    plans = [functools.reduce(above, order, T) for order in itertools.permutations(range(5))]
    best = VolcanoPlanner([swap_filters], cost_model=cost_model).optimize(plans[0])
    assert best is min(plans, key=lambda plan: total(plan, None, cost_model))


def test_a_branch_that_costs_too_much_is_not_entered():
    costly, asked = Sort(above(U, 1), ()), []

    def cost_model(rel, algorithm, mq):
        asked.append(rel)
        return 100 if rel is costly else 1

    other = rule(Filter, name="OTHER")(lambda rel: costly if rel.input is T else None)
    VolcanoPlanner([other], cost_model=cost_model).optimize(above(T, 1))
    assert set(asked) == {T, above(T, 1), costly}


def test_when_groups_merge_so_do_their_readers():
    one, other = (above(above(scan, 1), 2) for scan in (T, U))
    memo = Memo(Union((one, other), True))
    assert memo.group_of(one) is not memo.group_of(other)
    memo.add(T, U)
    assert memo.group_of(one) is memo.group_of(other)


def test_a_group_may_be_its_own_input():
    idle = Project(T, fields_of(T), T.row_type.names)
    assert VolcanoPlanner([rules.PROJECT_REMOVE]).optimize(above(idle, 1)) is above(T, 1)


def test_a_cycle_is_searched_from_each_way_in():
    """Either table can be had from the other, so each reader should read the cheap one."""
    from_other = rule(TableScan, name="OTHER")(lambda rel: above(U if rel is T else T, 0))

    def cost_model(rel, algorithm, mq):
        return 100 if rel is U else 1

    best = VolcanoPlanner([from_other], cost_model=cost_model).optimize(Union((T, U), True))
    assert best is Union((T, above(T, 0)), True)


def test_a_result_with_other_names_gets_the_old_ones_back():
    renamed = TableScan(TableDescription(("copy",), types.row_of("b", [types.INTEGER])))
    use_copy = rule(TableScan, name="COPY")(lambda rel: renamed if rel is T else None)
    mq = MetadataQuery(lambda table: Statistics(1 if table is renamed.table else 1000))
    best = VolcanoPlanner([use_copy]).optimize(T, mq)
    assert (scans(best), best.row_type) == (["copy"], T.row_type)


@node
class Indexed(RelNode):
    scan: TableDescription
    bound: int

    def derive_row_type(self):
        return self.scan.row_type


def test_a_rule_may_bring_an_operator_of_its_own():
    @rule(Filter, TableScan)
    def use_index(rel):
        return Indexed(rel.input.table, rel.condition.operands[1].value)

    assert VolcanoPlanner([use_index]).optimize(above(T, 7)) is Indexed(T.table, 7)


def test_the_budget_names_the_rule_that_loops_and_leaves_the_best_plan_so_far(company, mq):
    @rule(Sort)
    def ever_more(rel):
        return rel.replace(fetch=call("+", rel.fetch, literal(0)))

    plan = company.plan("SELECT * FROM emp, dept WHERE emp.dept = dept.id LIMIT 5")
    with pytest.warns(BudgetWarning, match="after 100 steps: EVER_MORE kept firing"):
        best = VolcanoPlanner([ever_more, rules.FILTER_INTO_JOIN], budget=100).optimize(plan, mq)
    assert best is VolcanoPlanner([rules.FILTER_INTO_JOIN]).optimize(plan, mq) is not plan


def test_a_shared_sub_plan_is_not_rewritten_for_one_reader(company, mq):
    shared = company.plan("SELECT emp.id FROM emp JOIN dept ON emp.dept = dept.id").inputs[0]
    plan = Union(
        tuple(Filter(shared, call("=", fields_of(shared)[0], literal(n))) for n in (1, 2)), True
    )
    planner = VolcanoPlanner([rules.FILTER_INTO_JOIN])
    assert planner.optimize(plan, mq) is plan
    assert planner.optimize(plan.inputs[0], mq) is not plan.inputs[0]


def test_a_shared_sub_plan_is_costed_once():
    plan, asked = T, []
    for _ in range(60):
        plan = Union((above(plan, 1), above(plan, 2)), True)
    planner = VolcanoPlanner([swap_filters], cost_model=lambda rel, *_: asked.append(rel) or 1)
    # Only the scan is paid for twice: each of its two readers may take it in a way of its own.
    assert planner.choose(plan, MetadataQuery()).cost - 1 == len(asked) == len(plan.walk())


def test_a_plan_of_any_depth():
    plan = functools.reduce(lambda rel, n: Sort(above(rel, n), ()), range(2500), T)
    best = VolcanoPlanner([rules.SORT_REMOVE]).optimize(plan)
    assert best is functools.reduce(above, range(2500), T)


def test_mistakes_are_named():
    narrow = rule(Filter, name="NARROW")(lambda rel: Project(rel, (), ()))
    with pytest.raises(InternalError, match="NARROW changed the row type"):
        VolcanoPlanner([narrow]).optimize(above(T, 1))
    for cost in (-1, None, math.nan):
        with pytest.raises(ProgrammingError, match=f"the cost model gave {cost} for"):
            VolcanoPlanner([swap_filters], cost_model=lambda *_, cost=cost: cost).optimize(T)
    with pytest.raises(ProgrammingError, match="no plan for this query has a finite cost"):
        VolcanoPlanner([swap_filters], cost_model=lambda *_: math.inf).optimize(T)
    with pytest.raises(ProgrammingError, match="is not a rule"):
        VolcanoPlanner([print])
    with pytest.raises(ProgrammingError, match="is not a cost model"):
        VolcanoPlanner(cost_model=1)
