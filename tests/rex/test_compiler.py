"""The code that the compiler writes in place of a call does what the call would."""

from __future__ import annotations

import itertools
import math
from decimal import Decimal

import pytest

from rex import RexCall, RexInputRef, RexLiteral, Sarg, call, evaluate, types
from rex.errors import DataError
from rex.functions.comparison import COMPARISONS, SEARCH


@pytest.mark.parametrize("name", COMPARISONS)
def test_comparisons_of_floats(name):
    comparison = call(name, *(RexInputRef(i, types.DOUBLE) for i in range(2)))
    declared = comparison.op.evaluation(comparison)
    for row in itertools.product([-math.inf, -0.0, 0.0, 1.5, math.inf, math.nan], repeat=2):
        assert evaluate(comparison, row) is declared(*row), row


@pytest.mark.parametrize("null_as", [None, False, True])
def test_searches(null_as):
    inside = Sarg.of_comparison(">", 1) & Sarg.of_comparison("<=", 4)
    sargs = [Sarg.of_points([]), Sarg.of_points([1, 3]), inside, Sarg.of_points(range(0, 9, 2))]
    operand = RexInputRef(0, types.INTEGER.with_nullable(True))
    for sarg in (*sargs, *(~sarg for sarg in sargs)):
        sought = RexLiteral(Sarg(sarg.ranges, null_as), types.INTEGER)
        search = RexCall(SEARCH, (operand, sought), types.BOOLEAN.with_nullable(True))
        assert [evaluate(search, [n]) for n in range(6)] == [n in sarg for n in range(6)]
        assert evaluate(search, [None]) is null_as


def test_a_decimal_sum_is_checked_against_its_type():
    total = call("+", *(RexInputRef(i, types.decimal(38, 2)) for i in range(2)))
    largest = Decimal("9" * 36 + ".99")
    assert evaluate(total, [largest, Decimal("0.00")]) == largest
    with pytest.raises(DataError, match="out of range"):
        evaluate(total, [largest, Decimal("0.01")])
