"""What the pipeline promises of any plan, and how a user changes it."""

import pytest

from planner import Phase, rule, rules
from planner.nodes import Filter, Join, Sort
from planner.pipeline import DEFAULT, Stage, prepare
from relbuilder import connect
from rex.errors import DataError, InternalError, ProgrammingError
from rex.nodes import SUB_QUERY, TRUE, VOLATILE

JOINED = "SELECT name FROM emp, sale, dept WHERE emp.id = emp AND dept = dept.id AND sal > 1 + 1"


def fired(pipeline, plan):
    return [step.rule for step in pipeline.trace(plan)]


def test_a_trace_leads_from_the_plan_to_the_result(company):
    plan = company.plan("SELECT DISTINCT id FROM emp WHERE id IN (SELECT emp FROM sale) AND id > 1")
    steps = DEFAULT.trace(plan)
    assert steps[0].rule == "remove_sub_queries"
    assert [step.before for step in steps] == [plan, *(step.after for step in steps[:-1])]
    assert steps[-1].after == DEFAULT(plan)


def test_stages_and_rules_can_be_dropped_and_reordered(company):
    plan = company.plan(f"{JOINED} ORDER BY emp.id, sal")
    assert {"order_joins", "SORT_REMOVE_DUPLICATE_KEYS"} < {*fired(DEFAULT, plan)}
    fewer = DEFAULT.without("order_joins", "SORT_REMOVE_DUPLICATE_KEYS")
    assert fired(fewer, plan) == ["push_filters", "trim_fields"]
    backwards = DEFAULT.in_order("trim_fields", "push_filters")
    assert fired(backwards, plan) == ["trim_fields", "push_filters"]


def test_stages_and_rules_can_be_added(company):
    @rule(Sort)
    def ignore_order(rel):
        return None if rel.expressions else rel.input

    plan = company.plan("SELECT * FROM emp, dept WHERE dept = dept.id ORDER BY sal")
    assert "IGNORE_ORDER" in fired(DEFAULT.with_rules(ignore_order), plan)
    early = DEFAULT.with_stage(
        Stage("early", Phase([rules.FILTER_INTO_JOIN])), before="push_filters"
    )
    assert fired(early, plan)[0] == "FILTER_INTO_JOIN"


def test_a_wrong_name_suggests_the_right_one():
    with pytest.raises(ProgrammingError, match='did you mean "order_joins"'):
        DEFAULT.without("order_join")
    with pytest.raises(ProgrammingError, match="is a pass"):
        DEFAULT.with_rules(rules.FILTER_MERGE, stage="order_joins")


def test_checking_names_the_stage_at_fault(company):
    broken = DEFAULT.with_stage(Stage("careless", lambda plan, _: plan.input)).checked()
    with pytest.raises(InternalError, match="careless changed the row type"):
        broken(company.plan("SELECT sal FROM emp"))


def test_preparing_leaves_no_sub_query_and_no_cross_product(company):
    plan = prepare(company.plan(f"{JOINED} AND qty IN (SELECT boss FROM emp)"))
    assert not plan.flags & SUB_QUERY
    assert all(rel.condition is not TRUE for rel in plan.walk() if isinstance(rel, Join))


def test_order_survives_a_sub_query_above_it(company):
    inner = "SELECT id FROM emp ORDER BY sal DESC, id"
    plan = company.plan(f"SELECT id, (SELECT COUNT(*) FROM sale WHERE emp = id) FROM ({inner})")
    assert [id for id, _ in company.execute(plan)] == [4, 1, 6, 2, 3, 5]
    assert any(isinstance(rel, Sort) for rel in DEFAULT(plan).walk()[-2:])


def test_a_write_keeps_the_columns_of_its_input(company):
    plan = company.plan("UPDATE emp SET sal = 0 WHERE dept IN (SELECT id FROM dept)")
    assert DEFAULT(plan).input.row_type == plan.input.row_type


def test_a_sub_query_with_two_rows_is_an_error_only_where_it_is_used(company):
    qty = "(SELECT qty FROM sale WHERE emp = id)"
    guarded = f"SELECT CASE WHEN id > 1 THEN {qty} END FROM emp WHERE id < 3 ORDER BY id"
    assert company.execute(guarded).fetchall() == [(None,), (1,)]
    unused = "SELECT id FROM emp WHERE id > 99 AND sal = (SELECT qty FROM sale)"
    assert company.execute(unused).fetchall() == []
    with pytest.raises(DataError, match="more than one row"):
        company.execute(f"SELECT {qty} FROM emp").fetchall()


def test_a_shared_random_draw_is_made_once(company):
    drawn = "WITH t AS (SELECT id, RAND() AS r FROM emp)"
    plan = company.plan(f"{drawn} SELECT a.id FROM t a JOIN t b ON a.r = b.r WHERE a.id < 4")
    assert sorted(company.execute(plan)) == [(1,), (2,), (3,)]


def test_a_volatile_filter_stays_above_its_join(company):
    plan = DEFAULT(company.plan("SELECT * FROM emp, sale WHERE RAND() < 0.5 AND id = emp"))
    (drawing,) = (x for x in plan.walk() if any(e.flags & VOLATILE for e in x.expressions))
    assert isinstance(drawing, Filter) and isinstance(drawing.input, Join)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("(b, c) IN (SELECT b, c FROM t o WHERE o.a <> t.a)", [True, True, None]),
        ("RANK() OVER (ORDER BY (SELECT c FROM t o WHERE o.a = t.a))", [1, 1, 3]),
    ],
)
def test_both_engines_run_what_sub_queries_become(engine, column, expected):
    with connect(engine=engine) as db:
        db.register(
            "t", [{"a": a, "b": b, "c": c} for a, b, c in [(1, 5, 6), (2, 5, 6), (3, None, None)]]
        )
        assert [x for (x,) in db.execute(f"SELECT {column} FROM t ORDER BY a")] == expected
