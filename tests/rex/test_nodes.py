"""Types and expressions are values: immutable, interned, picklable, and printed as Calcite does."""

import copy
import datetime
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from rex import RexInputRef, RexLiteral, Sarg, call, cast, evaluate, literal, types
from rex.errors import ProgrammingError
from rex.fields import remap, shift, substitute
from rex.type_system import CALCITE, DEFAULT

X = RexInputRef(0, types.INTEGER)


def chain(depth):
    expr = X
    for i in range(depth):
        expr = call("+", expr, literal(i % 3))
    return expr


def test_equal_nodes_are_one_object_on_every_thread():
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(chain, [300] * 32))
    assert len(set(map(id, made))) == 1
    assert copy.deepcopy(made[0]) is pickle.loads(pickle.dumps(made[0])) is made[0]


def test_a_node_is_frozen_and_is_freed_when_nobody_holds_it():
    expr = call("*", chain(5000), literal(123456))
    with pytest.raises(AttributeError):
        expr.type = types.BIGINT
    gone = weakref.ref(expr.operands[0])
    del expr
    gc.collect()
    assert gone() is None


def test_values_that_python_equates_stay_apart():
    values = [1, True, 1.0, Decimal("1.0"), Decimal("1.00"), 0.0, -0.0, "1", b"1"]
    assert len(set(map(literal, values))) == len(values)
    assert literal(float("nan")) is literal(float("nan"))
    assert Sarg.of_points([1]) is not Sarg.of_points([1.0])


@pytest.mark.parametrize(
    "make",
    [
        lambda: RexLiteral("one", types.INTEGER),
        lambda: RexLiteral(None, types.INTEGER),
        lambda: RexInputRef(-1, types.INTEGER),
        lambda: types.decimal(39),
        lambda: call("NOT", X),
        lambda: cast(X, types.DATE),
        lambda: chain(10_001),
    ],
)
def test_a_node_is_checked_when_it_is_made(make):
    with pytest.raises(ProgrammingError):
        make()


def test_text(snapshot):
    sal = RexInputRef(5, types.decimal(7, 2).with_nullable(True))
    exprs = [
        *map(literal, [1e7, 0.001, -1.5e-9, float("inf"), b"\n", "", "a ", Decimal("-0.50")]),
        literal(datetime.datetime(2024, 2, 29, 1, 2, 3, 400_000)),
        literal(datetime.timedelta(minutes=1, microseconds=500)),
        call(">", sal, literal(1000)),
        call(">", sal, literal(1000), system=CALCITE),
        call(">", X, literal(Decimal("2.5"))),
        call("COALESCE", sal, literal(None), literal(1)),
        cast(call("ARRAY", X), types.array_of(types.BIGINT)),
    ]
    assert "\n".join(f"{expr}  is  {expr.type.full_text}" for expr in exprs) == snapshot


@pytest.mark.parametrize(
    ("given", "default", "calcite"),
    [
        ([types.SMALLINT, types.BIGINT], "BIGINT", "BIGINT"),
        ([types.INTEGER, types.decimal(4, 2)], "DECIMAL(12, 2)", "DECIMAL(12, 2)"),
        ([types.INTEGER, types.REAL], "DOUBLE", "REAL"),
        ([types.sized("CHAR", 1), types.sized("CHAR", 3)], "VARCHAR(3)", "CHAR(3)"),
        ([types.DATE, types.sized("TIMESTAMP", 3), types.NULL], "TIMESTAMP(3)", "TIMESTAMP(3)"),
        ([types.DATE, types.INTEGER], "None", "None"),
    ],
)
def test_least_restrictive_type(given, default, calcite):
    assert [str(s.least_restrictive(given)) for s in (DEFAULT, CALCITE)] == [default, calcite]


def test_deep_expressions_are_rewritten_and_evaluated():
    deep = chain(6000)
    assert evaluate(remap(shift(deep, 2), {2: 1}), [None, 7]) == 6007
    assert evaluate(substitute(deep, [literal(1)])) == 6001


def test_a_call_becomes_nullable_with_its_operand():
    unknown = RexInputRef(0, types.INTEGER.with_nullable(True))
    assert substitute(chain(2), [unknown]).type.nullable
    assert not substitute(call("IS NULL", X), [unknown]).type.nullable


def test_sargs_are_sets():
    sargs = [Sarg.of_comparison(op, n) for op in ("<", "<=", "=", "<>", ">=", ">") for n in (1, 3)]
    for value in (0, 1, 2, 3, 4):
        for a in sargs:
            assert (value in ~a) == (value not in a)
            for b in sargs:
                assert (value in a & b) == (value in a and value in b)
                assert (value in Sarg.any_of([a, b])) == (value in a or value in b)
