"""The heuristic planner, with rules and operators of a user's own."""

import pytest

from planner import HepPlanner, Phase, rule, rules
from planner.conditions import swapped
from planner.construct import select
from planner.nodes import Filter, Join, Project, RelNode, Sort, TableScan, Union
from rex.errors import InternalError, ProgrammingError
from rex.interning import node
from rex.literals import literal


@node
class Cache(RelNode):
    input: RelNode


@rule(Cache, Cache)
def cache_once(rel):
    return rel.input


@rule(Join)
def commute(rel):
    return select(*swapped(rel))


def test_a_rule_sees_only_operators_of_its_shape(company):
    scan = company.plan("SELECT * FROM emp")
    assert cache_once(Cache(scan)) is None
    assert HepPlanner([cache_once]).optimize(Cache(Cache(Cache(scan)))) == Cache(scan)


def test_a_rule_may_ask_for_estimates(company):
    @rule(Cache, TableScan)
    def skip_small(rel, mq):
        return rel.input if mq.row_count(rel.input) < 1000 else None

    scan = company.plan("SELECT * FROM emp")
    assert HepPlanner([skip_small]).optimize(Cache(scan)) == scan


def test_a_parent_is_tried_again_when_its_input_has_changed(company):
    plan = company.plan("SELECT -sal FROM (SELECT * FROM emp LIMIT 0) WHERE sal > 1")
    planner = HepPlanner([rules.PRUNE_EMPTY_PROJECT, rules.PRUNE_EMPTY_FILTER])
    assert str(planner.optimize(plan)) == "LogicalValues(tuples=[[]])"


def test_a_shared_operator_is_rewritten_once_and_stays_shared(company):
    plan = Cache(Cache(company.plan("SELECT * FROM emp")))
    for _ in range(50):
        plan = Union((plan, plan), True)
    planner = HepPlanner([cache_once], budget=1)
    assert len(planner.optimize(plan).walk()) == 52


def test_depth_is_no_concern(company):
    plan = scan = company.plan("SELECT * FROM emp")
    for _ in range(3000):
        plan = Cache(Cache(Sort(plan, (), None, literal(1))))
    assert HepPlanner([cache_once]).optimize(plan).depth == scan.depth + 6000


@pytest.mark.parametrize("bottom_up", [False, True])
def test_steps_hold_whole_plans_and_lead_to_the_result(company, bottom_up):
    plan = company.plan("SELECT name FROM (SELECT -sal AS x, dept FROM emp), dept WHERE x < 0")
    phases = [rules.FILTER_INTO_JOIN], Phase([rules.FILTER_PROJECT_TRANSPOSE], bottom_up=bottom_up)
    first, second = HepPlanner(*phases).trace(plan)
    assert (first.rule, second.rule) == ("FILTER_INTO_JOIN", "FILTER_PROJECT_TRANSPOSE")
    assert (first.before, first.after) == (plan, second.before)
    assert second.after == HepPlanner(*phases).optimize(plan)


def test_rules_that_loop_are_named(company):
    with pytest.raises(InternalError, match="after 20 rewrites: COMMUTE kept firing"):
        HepPlanner([commute], budget=20).optimize(company.plan("SELECT * FROM emp, sale"))


def test_a_limit_ends_a_phase_quietly(company):
    plan = HepPlanner(Phase([commute], limit=1)).optimize(company.plan("SELECT * FROM emp, sale"))
    assert [str(scan.table) for scan in plan.input.inputs] == ["[sale]", "[emp]"]


@pytest.mark.parametrize(
    ("kind", "rewrite", "message"),
    [
        (Project, lambda rel: rel.input, "changed the row type"),
        (Project, lambda rel: rel.replace(input=select(rel.input, [0])), "made an invalid plan"),
        (Project, lambda rel: 1 / 0, r"raised ZeroDivisionError.*\nbefore:"),
        (Project, lambda rel: "done", "gave 'done', which is not a plan"),
        (Filter, lambda rel: rel.replace(variable=None), r"left \$cor0 with no operator"),
    ],
)
def test_checking_names_the_rule_at_fault(company, kind, rewrite, message):
    plan = company.plan("SELECT sal FROM emp WHERE EXISTS (SELECT 1 FROM sale WHERE qty = id)")
    with pytest.raises(InternalError, match=f"BROKEN {message}"):
        HepPlanner([rule(kind, name="BROKEN")(rewrite)], check=True).optimize(plan)


def test_a_plain_function_is_not_a_rule():
    with pytest.raises(ProgrammingError, match="declare it with @rule"):
        HepPlanner([lambda rel: None])
