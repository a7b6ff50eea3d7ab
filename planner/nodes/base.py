"""What all operators share. Walking, rebuilding and printing follow from their fields."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from rex.errors import ProgrammingError
from rex.interning import Node, derived
from rex.nodes import (
    AGGREGATE,
    CORRELATED,
    SUB_QUERY,
    WINDOW,
    RexInputRef,
    RexNode,
    RexSubQuery,
    can_fail,
    flags_of,
)
from rex.traversal import postorder
from rex.types import RelDataType

Terms = Iterable[tuple[str, object]]

#: The depth of plan into which it is safe to recurse.
SHALLOW = 32

_CLASS_NUMBERS = itertools.count(1)
_inputs_of = operator.attrgetter("inputs")


class RelNode(Node):
    """A relation: a bag of rows of one type. Declare a subclass with `@node`.

    A field whose annotation names `RelNode` holds inputs, and one whose annotation names
    `RexNode` or `RexAggregate` holds expressions: one, an optional one, or a tuple.
    """

    #: Who runs it: the first part of its printed name.
    convention: ClassVar[str] = "Logical"

    #: Draws a plan as SVG for notebooks. The layer above, which can draw, sets it.
    painter: ClassVar[Callable[[RelNode], str] | None] = None

    _input_fields: ClassVar[tuple[str, ...]] = ()
    _expression_fields: ClassVar[tuple[str, ...]] = ()

    if TYPE_CHECKING:

        @property
        def row_type(self) -> RelDataType: ...
        @property
        def width(self) -> int: ...
        @property
        def inputs(self) -> tuple[RelNode, ...]: ...
        @property
        def expressions(self) -> tuple[RexNode, ...]: ...

    #: The flags of `rex.nodes` that hold anywhere in the plan.
    flags: int
    depth: int
    #: A bit for each class that one of its operators is an instance of, outside sub-queries.
    kinds: int
    kind_bit: ClassVar[int] = 1
    _own_kinds: ClassVar[int] = 1

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.kind_bit = 1 << next(_CLASS_NUMBERS)
        cls._own_kinds = sum(vars(base).get("kind_bit", 0) for base in cls.__mro__)
        for name, annotation in vars(cls).get("__annotations__", {}).items():
            if name in cls._input_fields + cls._expression_fields:
                continue
            if "RelNode" in str(annotation):
                cls._input_fields += (name,)
            elif "RexNode" in str(annotation) or "RexAggregate" in str(annotation):
                cls._expression_fields += (name,)

    def __attrs_post_init__(self) -> None:
        fields = self.__dict__
        fields["inputs"] = inputs = _gather(fields, self._input_fields)
        fields["expressions"] = expressions = _gather(fields, self._expression_fields)
        flags, kinds, depth = self.own_flags(), self._own_kinds, 0
        for input in inputs:
            if not isinstance(input, RelNode):
                raise ProgrammingError(f"the input of {self.name} is a plan, not {input!r}")
            flags |= input.flags
            kinds |= input.kinds
            if input.depth > depth:
                depth = input.depth
        for expr in expressions:
            if not isinstance(expr, RexNode):
                raise ProgrammingError(f"{self.name} needs an expression, not {expr!r}")
            flags |= expr.flags
        fields["flags"], fields["kinds"], fields["depth"] = flags & ~AGGREGATE, kinds, depth + 1
        fields["row_type"] = row_type = self.derive_row_type()
        fields["width"] = len(getattr(row_type, "types", ()))

    def derive_row_type(self) -> RelDataType:
        """Checks the node, and gives the type of its rows. Runs once, when it is made."""
        return self.inputs[0].row_type

    def own_flags(self) -> int:
        """The flags that it has whatever its inputs and expressions."""
        return 0 if self.__dict__.get("variable") is None else CORRELATED

    def terms(self) -> Terms:
        """What its line of plan text says, as (name, value) pairs."""
        fields = self.__dict__
        return [(name, fields[name]) for name in self._defaults if name not in self._input_fields]

    @property
    def name(self) -> str:
        """As in a plan's text, such as `LogicalFilter`."""
        name = type(self).__name__
        return name if name.startswith(self.convention) else self.convention + name

    @property
    def max_rows(self) -> float:
        """A proven upper bound on its rows, which may be infinite."""
        from planner.metadata.bounds import max_rows

        return max_rows(self)

    @property
    def can_fail(self) -> bool:
        """Whether this operator's own expressions may raise an error."""
        return can_fail(self.expressions)

    def holds(self, kind: type[RelNode]) -> bool:
        """Whether the plan has such an operator, outside its sub-queries. It takes no walk."""
        return self.kinds & kind.kind_bit != 0

    def with_inputs(self, inputs: Iterable[RelNode]) -> Self:
        """The same operator over other inputs, whose fields must be where they were."""
        inputs = tuple(inputs)
        return self if inputs == self.inputs else type(self)(*self.values_over(inputs))

    def values_over(self, inputs: Sequence[RelNode]) -> list[Any]:
        """The arguments that make this operator over other inputs."""
        fields = self.__dict__.copy()
        if self._input_fields == ("input",):
            fields["input"] = inputs[0]
        else:
            fields |= _scatter(fields, self._input_fields, iter(inputs))
        return [*map(fields.get, self._defaults)]

    def map_expressions(self, change: Callable[[RexNode], RexNode]) -> Self:
        """A copy with `change` applied to each of its own expressions."""
        changed = tuple(map(change, self.expressions))
        if changed == self.expressions:
            return self
        return self.replace(**_scatter(self.__dict__, self._expression_fields, iter(changed)))

    def sub_plans(self) -> list[RelNode]:
        """The plans of the sub-queries in its own expressions."""
        if not self.flags & SUB_QUERY or not flags_of(self.expressions) & SUB_QUERY:
            return []
        parts = (part for expr in self.expressions for part in expr.walk(SUB_QUERY))
        return [plan_of(part) for part in parts if isinstance(part, RexSubQuery)]

    def walk(self, sub_queries: bool = False) -> list[RelNode]:
        """Every operator, inputs first, and a shared one once."""
        if sub_queries and self.flags & SUB_QUERY:
            return postorder([self], lambda rel: (*rel.inputs, *rel.sub_plans()))
        return [*self._below, self] if self.depth <= SHALLOW else postorder([self], _inputs_of)

    @derived
    def _below(self) -> list[RelNode]:
        """For shallow plans only: along a deep one, these lists would take quadratic memory."""
        return postorder(self.inputs, _inputs_of)

    def transform(self, change: Callable[[RelNode], RelNode]) -> RelNode:
        """The plan with `change` applied to each operator, inputs first."""
        done: dict[RelNode, RelNode] = {}
        for rel in self.walk():
            done[rel] = change(rel.with_inputs(map(done.__getitem__, rel.inputs)))
        return done[self]

    def __repr__(self) -> str:
        from planner.explain import explain

        return explain(self)

    def _repr_svg_(self) -> str | None:
        return RelNode.painter(self) if RelNode.painter else None


def checked_plan(plan: object) -> RelNode:
    """What a user gave for a plan, if it is one."""
    if not isinstance(plan, RelNode):
        hint = "make one with db.plan(sql), or with a builder's build()"
        raise ProgrammingError(f"expected a plan, not a {type(plan).__name__}", hint)
    return plan


def plan_of(sub_query: RexSubQuery) -> RelNode:
    assert isinstance(sub_query.plan, RelNode)
    return sub_query.plan


def check_expressions(
    rel: RelNode, exprs: Iterable[RexNode], fields: tuple[RelDataType, ...], allowed: int = 0
) -> None:
    """Checks that `exprs` read only `fields`, and as their types.

    A reference may be nullable though its field is not, so that narrowing a plan's type never
    breaks the operators above it.
    """
    pending, seen = list(exprs), set()
    for expr in pending:
        if isinstance(expr, RexInputRef):
            if expr.index >= len(fields) or expr.type is not fields[expr.index]:
                _check_reference(rel, expr, fields)
        elif expr.flags & (WINDOW | AGGREGATE) & ~allowed:
            kind = "a window" if expr.flags & WINDOW & ~allowed else "an aggregate"
            hint = "compute it as a column in an earlier step"
            raise ProgrammingError(f"{kind} function is not allowed in a {rel.name}", hint)
        elif expr.refs and expr not in seen:
            seen.add(expr)
            pending += expr.operands


def _check_reference(rel: RelNode, ref: RexInputRef, fields: tuple[RelDataType, ...]) -> None:
    hint = "an expression is for the relation that was on top when it was made"
    if ref.index >= len(fields):
        problem = f"{rel.name} reads {ref}, but its input has {len(fields)} field(s)"
        raise ProgrammingError(problem, hint)
    if not ref.type.admits(field := fields[ref.index]):
        problem = f"{rel.name} reads {ref} as {ref.type.full_text}, not {field.full_text}"
        raise ProgrammingError(problem, hint)


def _gather(fields: dict[str, Any], names: tuple[str, ...]) -> tuple[Any, ...]:
    found: tuple[Any, ...] = ()
    for name in names:
        value = fields[name]
        if value is not None:
            found += value if value.__class__ is tuple else (value,)
    return found


def _scatter(fields: dict[str, Any], names: tuple[str, ...], new: Iterator[Any]) -> dict[str, Any]:
    return {
        name: tuple([next(new) for _ in old]) if old.__class__ is tuple else next(new)
        for name in names
        if (old := fields[name]) is not None
    }
