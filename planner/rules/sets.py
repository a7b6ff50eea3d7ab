"""Making one set operation of nested ones."""

from __future__ import annotations

from planner.matching import rule
from planner.nodes import Intersect, Minus, RelNode, SetOp, Union
from rex.types import RelDataType


def _merged(rel: SetOp) -> RelNode | None:
    operands: list[RelNode] = []
    pending = list(reversed(rel.operands))
    while pending:
        operand = pending.pop()
        if (
            isinstance(operand, type(rel))
            and (operand.all == rel.all or (operand.all and not isinstance(rel, Minus)))
            # R − (S − T) is not R − S − T.
            and not (isinstance(rel, Minus) and operands)
            # Its rows are cast to its own type first, which can make different values equal.
            and all(map(RelDataType.is_like, operand.row_type.types, rel.row_type.types))
        ):
            pending += reversed(operand.operands)
        else:
            operands.append(operand)
    return rel.replace(operands=tuple(operands))


@rule(Union)
def union_merge(rel: Union) -> RelNode | None:
    """(R ∪ S) ∪ T = ∪(R, S, T), unless only the inner one drops duplicates

    >>> show("SELECT * FROM emp UNION (SELECT * FROM emp UNION ALL SELECT * FROM emp)")
    Union(all=[false])
      Scan(emp)
      Scan(emp)
      Scan(emp)
    """
    return _merged(rel)


@rule(Intersect)
def intersect_merge(rel: Intersect) -> RelNode | None:
    """(R ∩ S) ∩ T = ∩(R, S, T), unless only the inner one drops duplicates

    >>> show("SELECT * FROM emp INTERSECT (SELECT * FROM emp INTERSECT SELECT * FROM emp)")
    Intersect(all=[false])
      Scan(emp)
      Scan(emp)
      Scan(emp)
    """
    return _merged(rel)


@rule(Minus)
def minus_merge(rel: Minus) -> RelNode | None:
    """(R − S) − T = −(R, S, T), if both keep duplicates or neither does

    >>> show("(SELECT * FROM emp EXCEPT SELECT * FROM emp) EXCEPT SELECT * FROM emp")
    Minus(all=[false])
      Scan(emp)
      Scan(emp)
      Scan(emp)
    """
    return _merged(rel)
