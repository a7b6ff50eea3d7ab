"""Plans of great size are optimized with no recursion, and do not grow."""

import functools

import pytest

from planner import construct
from planner.nodes import Join, Union, fields_of
from planner.pipeline import DEFAULT
from rex import call, literal, or_
from rex.nodes import TRUE, SortKey


@pytest.fixture
def emp(company):
    return company.plan("SELECT * FROM emp")


def test_5000_columns(emp):
    sal = fields_of(emp)[3]
    wide = construct.project(emp, [call("+", sal, literal(i)) for i in range(5000)])
    plan = construct.filter(wide, [call("IS NULL", fields_of(wide)[0])])
    plan = construct.sort(plan, [SortKey(fields_of(wide)[7])])
    assert DEFAULT(plan).row_type == plan.row_type


@pytest.mark.parametrize("computes", [True, False])
def test_5000_steps(emp, computes):
    plan = emp
    for i in range(5000):
        a, b, c, d = fields_of(plan)
        plan = construct.project(plan, [a, c, b, call("+", d, literal(1)) if computes else d])
        plan = construct.filter(plan, [call("<>", fields_of(plan)[3], literal(i))])
    assert DEFAULT(plan).depth <= plan.depth + 1


def test_2000_nested_unions_become_one(emp):
    parts = [construct.filter(emp, [call("=", fields_of(emp)[3], literal(i))]) for i in range(2000)]
    plan = functools.reduce(lambda a, b: Union((a, b), True), parts)
    assert len(DEFAULT(plan).operands) == 2000


def test_10000_ors(emp):
    pairs = construct.join(emp, emp, "inner")
    a, b = fields_of(pairs)[3], fields_of(pairs)[7]
    options = (
        call("AND", call("=", a, literal(i)), call("=", b, literal(-i))) for i in range(10000)
    )
    join = DEFAULT(construct.filter(pairs, [or_(options)]))
    assert all("SEARCH" in str(input) for input in join.inputs)


@pytest.mark.parametrize("shape", ["chain", "star"])
def test_64_tables_have_no_cross_product(company, shape):
    tables = ", ".join(f"emp t{i * 27 % 64}" for i in range(64))
    links = (f"t{i}.id = t{i - 1 if shape == 'chain' else 0}.boss" for i in range(1, 64))
    plan = DEFAULT(company.plan(f"SELECT t0.sal FROM {tables} WHERE {' AND '.join(links)}"))
    assert all(rel.condition is not TRUE for rel in plan.walk() if isinstance(rel, Join))


@pytest.mark.parametrize(
    "step",
    [
        "SELECT a.id, b.boss FROM c{0} a JOIN c{0} b ON a.boss = b.id",
        "SELECT * FROM c{0} WHERE boss IN (SELECT id FROM c{0})",
    ],
)
def test_30_ctes_that_each_read_the_last_twice_stay_shared(company, step):
    ctes = ", ".join(f"c{i + 1} AS ({step.format(i)})" for i in range(30))
    plan = company.plan(f"WITH c0 AS (SELECT id, boss FROM emp), {ctes} SELECT * FROM c30")
    assert len(DEFAULT(plan).walk()) < 300
