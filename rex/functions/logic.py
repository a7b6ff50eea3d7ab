"""Three-valued logic, and the choices between values.

AND, OR, CASE and COALESCE evaluate their operands from left to right and only as far as they
must, so `rex.compiler` writes their code itself.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from rex import types
from rex.functions.parameters import ANY, BOOL, RESULT, Parameter
from rex.functions.table import NEVER, Operator, any_nullable, scalar
from rex.nodes import RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType


def united(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    """For `returns`: the type that all operands have in common."""
    return system.common_type([operand.type for operand in operands]) or types.NULL


def case_values(operands: Sequence[RexNode]) -> list[RexNode]:
    return [*operands[1::2], operands[-1]]


@scalar("AND", (BOOL, BOOL, ...), types.BOOLEAN, nulls=any_nullable, fails=False)
def AND() -> None:
    """FALSE if any operand is; else UNKNOWN if any is; else TRUE.

    >>> evaluate("TRUE AND NULL, FALSE AND NULL")
    (None, False)
    """


@scalar("OR", (BOOL, BOOL, ...), types.BOOLEAN, nulls=any_nullable, fails=False)
def OR() -> None:
    """TRUE if any operand is; else UNKNOWN if any is; else FALSE.

    >>> evaluate("TRUE OR NULL, FALSE OR NULL")
    (True, None)
    """


@scalar("NOT", (BOOL,), types.BOOLEAN, per_call=True, fails=False, sql={"": "NOT {0}"})
def NOT(_: RexNode) -> Callable[[bool], bool]:
    """The opposite. That of UNKNOWN is UNKNOWN.

    >>> evaluate("NOT TRUE, NOT NULL")
    (False, None)
    """
    return operator.not_


def _case_signature(count: int) -> list[Parameter] | None:
    return [BOOL, RESULT] * (count // 2) + [RESULT] if count % 2 and count > 1 else None


@scalar(
    "CASE",
    _case_signature,
    lambda operands, system: united(case_values(operands), system),
    nulls=lambda operands: any_nullable(case_values(operands)),
    fails=False,
)
def CASE() -> None:
    """The value after the first condition that is TRUE, or else the last value.

    >>> evaluate("CASE WHEN 1 = 0 THEN 1 / 0 WHEN NULL THEN 2 ELSE 3 END")
    (3,)
    """


@scalar(
    "COALESCE",
    (RESULT, ...),
    united,
    nulls=lambda operands: all(operand.type.nullable for operand in operands),
    fails=False,
    called=("COALESCE", "IFNULL", "NVL"),
)
def COALESCE() -> None:
    """The first operand that is not NULL.

    >>> evaluate("COALESCE(NULL, 2, 3)")
    (2,)
    """


#: For each test such as IS NOT TRUE: the value that it looks for, and whether it is negated.
TESTS: dict[Operator, tuple[bool | None, bool]] = {}


def _test(value: bool | None, negated: bool) -> Operator:
    name = f"IS {'NOT ' * negated}{'NULL' if value is None else str(value).upper()}"

    def evaluate(operand: Any) -> bool:
        return (operand is value) != negated

    evaluate.__doc__ = f"""Never UNKNOWN.

    >>> evaluate("NULL {name}, TRUE {name}")
    {evaluate(None), evaluate(True)}
    """
    signature = (ANY if value is None else BOOL,)
    declare = scalar(
        name, signature, types.BOOLEAN, nulls=NEVER, fails=False, sql={"": f"{{0}} {name}"}
    )
    test = declare(evaluate)
    TESTS[test] = value, negated
    return test


IS_NULL, IS_NOT_NULL = _test(None, False), _test(None, True)
IS_TRUE, IS_NOT_TRUE = _test(True, False), _test(True, True)
IS_FALSE, IS_NOT_FALSE = _test(False, False), _test(False, True)
