"""Rewriting expressions, and all arithmetic on field ordinals.

A set of fields is an `int` whose bit `i` stands for field `i`, as in `RexNode.refs`.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence

from rex.nodes import DYNAMIC, RexDynamicParam, RexInputRef, RexLiteral, RexNode
from rex.types import RelDataType


def field_set(ordinals: Iterable[int]) -> int:
    fields = 0
    for ordinal in ordinals:
        fields |= 1 << ordinal
    return fields


def first_fields(count: int) -> int:
    """The set of fields 0 up to `count`."""
    return (1 << count) - 1


def ordinals(fields: int) -> list[int]:
    """The members of a set of fields, in order."""
    return [*itertools.compress(itertools.count(), map("1".__eq__, bin(fields)[:1:-1]))]


def moved_fields(fields: int, targets: Mapping[int, int]) -> int:
    """The set of fields in which field `i` has become field `targets[i]`."""
    return field_set(map(targets.__getitem__, ordinals(fields)))


def are_fields(exprs: Iterable[RexNode]) -> bool:
    """Whether each is just a reference to a field."""
    return {RexInputRef}.issuperset(map(type, exprs))


def fields_used(exprs: Iterable[RexNode]) -> int:
    fields = 0
    for expr in exprs:
        fields |= expr.refs
    return fields


@functools.lru_cache(maxsize=2048)
def input_refs(row_type: RelDataType, offset: int = 0) -> tuple[RexInputRef, ...]:
    """A reference to each field of a row whose first field has the ordinal `offset`."""
    return tuple(map(RexInputRef, itertools.count(offset), row_type.types))


def rewriter(replacement: Callable[[RexNode], RexNode | None]) -> Callable[[RexNode], RexNode]:
    """A function that replaces, from the top down, each part for which `replacement` has one.

    It does not look inside a replacement, so returning a part itself skips that part.
    """
    done: dict[RexNode, RexNode] = {}

    def visit(expr: RexNode) -> RexNode:
        result = done.get(expr)
        if result is None:
            result = replacement(expr)
            if result is None:
                operands = tuple(map(visit, expr.operands))
                result = expr if operands == expr.operands else expr.with_operands(operands)
            done[expr] = result
        return result

    def rewrite(expr: RexNode) -> RexNode:
        if not (parts := expr.deep_parts()):
            return visit(expr)
        # Which of the deep parts the top-down order reaches is not known until it has looked.
        reached = {expr}
        deep = []
        for part in reversed(parts):
            if part in reached and part not in done:
                if (result := replacement(part)) is None:
                    reached.update(part.operands)
                    deep.append(part)
                else:
                    done[part] = result
        for part in reversed(deep):
            visit(part)
        return visit(expr)

    return rewrite


def map_fields(expr: RexNode, replacement: Callable[[RexInputRef], RexNode]) -> RexNode:
    """`expr`, with each reference to a field replaced."""
    if isinstance(expr, RexInputRef):
        return replacement(expr)
    if not expr.refs:
        return expr
    if expr.size < 50:
        operands = tuple(map(map_fields, expr.operands, itertools.repeat(replacement)))
        return expr if operands == expr.operands else expr.with_operands(operands)
    return rewriter(functools.partial(_of_field, replacement))(expr)


def _of_field(replacement: Callable[[RexInputRef], RexNode], expr: RexNode) -> RexNode | None:
    return replacement(expr) if isinstance(expr, RexInputRef) else None if expr.refs else expr


def with_parameters(expr: RexNode, values: Sequence[object]) -> RexNode:
    """`expr` with a literal for each parameter."""

    def literal(part: RexNode) -> RexNode | None:
        if not isinstance(part, RexDynamicParam):
            return None if part.flags & DYNAMIC else part
        value = values[part.index]
        return RexLiteral(value, part.type.with_nullable(value is None))

    return rewriter(literal)(expr)


def substitute(expr: RexNode, exprs: Sequence[RexNode] | Mapping[int, RexNode]) -> RexNode:
    """`expr`, with field `i` replaced by `exprs[i]`: what it means below that projection."""
    return map_fields(expr, lambda ref: exprs[ref.index])


def remap(expr: RexNode, targets: Sequence[int] | Mapping[int, int]) -> RexNode:
    """`expr`, reading field `targets[i]` where it read field `i`."""
    return map_fields(expr, lambda ref: RexInputRef(targets[ref.index], ref.type))


def shift(expr: RexNode, by: int, start: int = 0) -> RexNode:
    """`expr`, with the fields from `start` on moved `by` places."""
    if not by or not expr.refs >> start:
        return expr
    if isinstance(expr, RexInputRef):
        return RexInputRef(expr.index + by, expr.type)
    return map_fields(expr, functools.partial(shift, by=by, start=start))


def positions(kept: Iterable[int]) -> dict[int, int]:
    """Where each of the `kept` fields lands when only they remain, in that order."""
    return dict(zip(kept, itertools.count()))
