"""The operators of the algebra that have at most one input.

`variable`, where an operator has one, numbers the correlation variable through which its
sub-queries see its input row.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner.names import unique_names
from planner.nodes.base import RelNode, Terms, check_expressions
from planner.tables import TableDescription
from rex import types
from rex.errors import ProgrammingError
from rex.fields import input_refs
from rex.interning import Node, node
from rex.nodes import (
    AGGREGATE,
    RECURSIVE,
    TRUE,
    WINDOW,
    RexAggregate,
    RexInputRef,
    RexLiteral,
    RexNode,
    type_of,
)
from rex.text import node_text, value_text
from rex.types import RelDataType


def set_text(ordinals: Sequence[int]) -> str:
    return "{" + ", ".join(map(str, ordinals)) + "}"


def list_text(items: Sequence[object]) -> str:
    return "[" + ", ".join(map(str, items)) + "]"


def variable_terms(variable: int | None) -> Terms:
    return [] if variable is None else [("variablesSet", f"[$cor{variable}]")]


def check_condition(rel: RelNode, condition: RexNode, fields: tuple[RelDataType, ...]) -> None:
    if condition.type.name != "BOOLEAN":
        raise ProgrammingError(f"the condition of {rel.name} must be BOOLEAN, not {condition.type}")
    if condition is not TRUE:
        check_expressions(rel, [condition], fields)


def check_ordinals(rel: RelNode, ordinals: Sequence[int], input: RelNode) -> None:
    if ordinals and not 0 <= min(ordinals) <= max(ordinals) < input.width:
        fields = set_text(ordinals)
        raise ProgrammingError(f"{rel.name} reads {fields} of an input with {input.width} field(s)")


@node
class TableScan(RelNode):
    """The rows of a table."""

    table: TableDescription

    def derive_row_type(self) -> RelDataType:
        return self.table.row_type

    def own_flags(self) -> int:
        return RECURSIVE if self.table.is_transient else 0


@node
class Values(RelNode):
    """Constant rows."""

    type: RelDataType
    rows: tuple[tuple[RexLiteral, ...], ...]

    def derive_row_type(self) -> RelDataType:
        fields = self.type.types
        for row in self.rows:
            if len(row) != len(fields) or not all(
                field.admits(cell.type) for field, cell in zip(fields, row, strict=True)
            ):
                raise ProgrammingError(f"{list_text(row)} is not a row of {self.type}")
        return self.type

    def terms(self) -> Terms:
        rows = (", ".join(value_text(x.value, x.type) for x in row) for row in self.rows)
        return [("tuples", list_text([f"{{ {row} }}" for row in rows]))]


@node
class Filter(RelNode):
    """The rows of `input` for which `condition` is TRUE. FALSE and UNKNOWN both drop the row."""

    input: RelNode
    condition: RexNode
    variable: int | None = None

    def derive_row_type(self) -> RelDataType:
        check_condition(self, self.condition, self.input.row_type.types)
        return self.input.row_type

    def terms(self) -> Terms:
        return [("condition", self.condition), *variable_terms(self.variable)]


def _projected_type(rel: Project | Calc) -> RelDataType:
    row = rel.input.row_type
    if len(rel.exprs) != len(row.types) or rel.exprs != input_refs(row):
        check_expressions(rel, rel.exprs, row.types, allowed=WINDOW)
    if len(set(rel.names)) != len(rel.names):
        raise ProgrammingError(f"the names of a {rel.name} must differ: {list_text(rel.names)}")
    return types.row_of(rel.names, map(type_of, rel.exprs))


@node
class Project(RelNode):
    """For each row of `input`, the row of `exprs`. A window call in them sees all the rows."""

    input: RelNode
    exprs: tuple[RexNode, ...]
    names: tuple[str, ...]
    variable: int | None = None

    def derive_row_type(self) -> RelDataType:
        return _projected_type(self)

    def terms(self) -> Terms:
        return [*variable_terms(self.variable), *zip(self.names, self.exprs, strict=True)]


@node
class Calc(RelNode):
    """A Filter and then a Project, in one. It prints as a program of numbered steps."""

    input: RelNode
    exprs: tuple[RexNode, ...]
    names: tuple[str, ...]
    condition: RexNode = TRUE

    def derive_row_type(self) -> RelDataType:
        check_condition(self, self.condition, self.input.row_type.types)
        return _projected_type(self)

    def as_project(self) -> Project:
        """The Project, above a Filter if it needs one, that has its rows."""
        input = self.input if self.condition is TRUE else Filter(self.input, self.condition)
        return Project(input, self.exprs, self.names)

    def terms(self) -> Terms:
        width = self.input.width
        steps: dict[str, int] = {}
        places: dict[RexNode, int] = {}

        def place(expr: RexNode) -> str:
            return f"$t{places[expr]}"

        results = dict(zip(self.names, self.exprs, strict=True))
        results |= {} if self.condition is TRUE else {"$condition": self.condition}
        for part in (part for expr in results.values() for part in expr.walk()):
            if isinstance(part, RexInputRef):
                places[part] = part.index
            else:
                places[part] = steps.setdefault(node_text(part, place), width + len(steps))
        terms = [(f"expr#0..{width - 1}" if width > 1 else "expr#0", "{inputs}")] if width else []
        terms += [(f"expr#{number}", text) for text, number in steps.items()]
        kept = 0
        own = zip(self.names, self.exprs, self.input.row_type.names, strict=False)
        for i, (name, expr, input_name) in enumerate(own):
            kept += kept == i and places[expr] == i and name == input_name
        if kept > 1:
            terms.append((f"proj#0..{kept - 1}", "{exprs}"))
        return terms + [(name, place(x)) for name, x in results.items()][kept if kept > 1 else 0 :]


@node
class FieldOrder(Node):
    """A field to order by. NULL sorts high unless `nulls_first` differs from `descending`."""

    index: int
    descending: bool = False
    nulls_first: bool = False
    _kept = 256

    @property
    def direction(self) -> str:
        nulls = "-nulls-first" if self.nulls_first else "-nulls-last"
        return ("DESC" if self.descending else "ASC") + nulls * (
            self.nulls_first != self.descending
        )

    def __repr__(self) -> str:
        return f"{self.index} {self.direction}".removesuffix(" ASC")


@node
class Sort(RelNode):
    """The rows in order, less the first `offset`, and then at most `fetch` of them.

    A Project above keeps the order, and so does a Sort with no keys.
    """

    input: RelNode
    order: tuple[FieldOrder, ...]
    offset: RexNode | None = None
    fetch: RexNode | None = None

    def derive_row_type(self) -> RelDataType:
        check_ordinals(self, [key.index for key in self.order], self.input)
        for bound in self.expressions:
            check_expressions(self, [bound], ())
            if bound.type.name not in types.NUMBERS:
                raise ProgrammingError(f"OFFSET and FETCH take a number, not {bound.type}")
            if isinstance(bound, RexLiteral) and (bound.value is None or bound.value < 0):
                raise ProgrammingError(f"OFFSET and FETCH cannot be {bound}")
        return self.input.row_type

    def terms(self) -> Terms:
        bounds = [("offset", self.offset), ("fetch", self.fetch)]
        return [
            *((f"sort{i}", f"${key.index}") for i, key in enumerate(self.order)),
            *((f"dir{i}", key.direction) for i, key in enumerate(self.order)),
            *((name, bound) for name, bound in bounds if bound),
        ]


@node
class Aggregate(RelNode):
    """A row for each group of `input`: its `keys`, in the input's order, and then its `calls`.

    With `sets`, it groups by each of them in turn, and the other keys are NULL. Grouping by
    nothing gives one row, even from an empty input. The operands of the calls are fields.
    """

    input: RelNode
    keys: tuple[int, ...]
    calls: tuple[RexAggregate, ...] = ()
    #: One for each call. A call named None has `unnamed` and its position for a name.
    names: tuple[str | None, ...] = ()
    sets: tuple[tuple[int, ...], ...] | None = None
    unnamed: str = "$f"

    @property
    def grouping_sets(self) -> tuple[tuple[int, ...], ...]:
        """Its sets of keys. A plain GROUP BY has one."""
        return self.sets or (self.keys,)

    def derive_row_type(self) -> RelDataType:
        row, sets = self.input.row_type, self.grouping_sets
        self._check(sets)
        fields = [*map(row.types.__getitem__, self.keys), *map(type_of, self.calls)]
        if self.sets:
            always = set(self.keys).intersection(*sets)
            for i, key in enumerate(self.keys):
                fields[i] = fields[i].with_nullable(fields[i].nullable or key not in always)
        names = [*map(row.names.__getitem__, self.keys), *self.names]
        return types.row_of(unique_names(names, self.unnamed, "_"), fields)

    def _check(self, sets: tuple[tuple[int, ...], ...]) -> None:
        check_ordinals(self, self.keys, self.input)
        check_expressions(self, self.calls, self.input.row_type.types, allowed=AGGREGATE)
        if list(self.keys) != sorted(set().union(*sets)) or len(set(sets)) != len(sets):
            raise ProgrammingError("the keys must be in order, and be those of distinct sets")
        if len(self.names) != len(self.calls):
            raise ProgrammingError(f"{len(self.names)} names for {len(self.calls)} aggregate calls")
        for call in self.calls:
            function = call.function
            if function.window:
                raise ProgrammingError(f"{function.name} needs OVER")
            expected = RexLiteral if function.name == "LITERAL_AGG" else RexInputRef
            if not {expected}.issuperset(map(type, call.operands)):
                raise ProgrammingError(f"the operands of {call} must be fields")
            if not call.type.nullable and function.is_nullable(call.arguments, () in sets):
                raise ProgrammingError(f"{call} may be NULL, but its type is {call.type.full_text}")

    def terms(self) -> Terms:
        terms = [("group", set_text(self.keys))]
        if self.sets:
            terms.append(("groups", list_text(list(map(set_text, self.sets)))))
        named = enumerate(zip(self.names, self.calls, strict=True))
        return terms + [(name or f"agg#{i}", _call_text(call)) for i, (name, call) in named]


def _call_text(call: RexAggregate) -> str:
    prefixes = ["APPROXIMATE"] * call.approximate + ["DISTINCT"] * call.distinct
    arguments = " ".join(filter(None, [*prefixes, ", ".join(map(str, call.arguments))]))
    text = f"{call.function.name}({arguments})" + " IGNORE NULLS" * call.ignore_nulls
    if call.distinct_keys:
        text += f" WITHIN DISTINCT ({', '.join(map(str, call.distinct_keys))})"
    if call.order:
        keys = [
            FieldOrder(k.expr.refs.bit_length() - 1, k.descending, k.nulls_first)
            for k in call.order
        ]
        text += f" WITHIN GROUP ({list_text(keys)})"
    return text + (f" FILTER {call.filter}" if call.filter else "")


def fields_of(rel: RelNode) -> tuple[RexInputRef, ...]:
    """A reference to each field of `rel`, for an operator that has it as its only input."""
    return input_refs(rel.row_type)
