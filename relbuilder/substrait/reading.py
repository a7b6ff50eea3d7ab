"""Substrait as plans. Whatever is not understood is refused, never skipped."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence

from planner import construct
from planner.correlation import adopted, fields_read, finished, outer_accesses
from planner.metadata.keys import is_unique
from planner.names import matching, unique_names
from planner.nodes import Intersect, Join, RelNode, Union, fields_of
from planner.nodes.joins import joined_type
from relbuilder.substrait.call_reader import CallReader
from relbuilder.substrait.data_types import read_schema, with_names
from relbuilder.substrait.expression_reader import ExpressionReader, Outer
from relbuilder.substrait.messages import (
    MAX_NESTING,
    Message,
    at,
    check_understood,
    chosen,
    one_of,
    plan_class,
)
from relbuilder.substrait.vocabulary import JOINS, KEYS, SET_OPERATIONS
from rex import types
from rex.calls import aggregate_call, call, condition
from rex.casts import cast, cast_exactly
from rex.errors import Error, ProgrammingError
from rex.fields import field_set, remap
from rex.functions.table import Function
from rex.literals import literal
from rex.nodes import TRUE, RexLiteral, RexNode
from rex.types import RelDataType

Scan = Callable[[Sequence[str]], RelNode]

#: Joins that we have only with the inputs the other way round.
_MIRRORED = {
    "JOIN_TYPE_RIGHT_SEMI": "semi",
    "JOIN_TYPE_RIGHT_ANTI": "anti",
    "JOIN_TYPE_RIGHT_MARK": "left_mark",
}
_JOINS = {k: (kind, k in _MIRRORED) for k, kind in (JOINS | _MIRRORED).items()}
_SET_OPERATIONS = {**SET_OPERATIONS, "SET_OP_INTERSECTION_PRIMARY": (None, False)}


def from_substrait(data: bytes, functions: Mapping[str, Function], scan: Scan) -> RelNode:
    """`functions` has the user's own, and `scan` reads a table or view by its name."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise ProgrammingError(f"from_substrait takes bytes, not a {type(data).__name__}")
    message = plan_class()()
    try:
        message.ParseFromString(bytes(data))
    except Exception as error:
        hint = (
            f"they are damaged, or nest more than the {MAX_NESTING} messages that protobuf allows"
        )
        raise ProgrammingError("these bytes are not a Substrait plan", hint) from error
    try:
        check_understood(message)
        return finished(_Reader(CallReader(message, functions), scan).plan(message))
    # Constructors expect well-formed parts, and fail in many ways when given others.
    except Exception as error:
        reason, hint = (error.message, error.hint) if isinstance(error, Error) else (error, "")
        raise ProgrammingError(f"cannot read the Substrait plan: {reason}", hint) from error


class _Reader:
    def __init__(self, calls: CallReader, scan: Scan) -> None:
        self.calls, self.scan = calls, scan
        self.subtrees: list[RelNode] = []

    def plan(self, message: Message) -> RelNode:
        roots = []
        for kind, own in map(one_of, message.relations):
            rel = self.relation(own.input if kind == "root" else own, ())
            self.subtrees.append(rel)
            if kind == "root":
                row = with_names(rel.row_type, list(own.names))
                roots.append(construct.convert(rel, row.replace(names=unique_names(row.names))))
        if len(roots) != 1:
            raise ProgrammingError(f"it must have one root, and has {len(roots)}")
        return roots[0]

    def relation(self, message: Message, outer: Outer) -> RelNode:
        kind, own = one_of(message)
        match kind:
            case "reference":
                return at(self.subtrees, own.subtree_ordinal, "earlier relation")  # type: ignore[no-any-return]
            case "read":
                rel = self._read(own, outer)
            case "join" | "nested_loop_join" | "cross":
                rel = self._join(kind, own, outer)
            case "set":
                rel = self._set(own, [self.relation(input, outer) for input in own.inputs])
            case _:
                rel = self._over_one_input(kind, own, self.relation(own.input, outer), outer)
        return (
            _selected(rel, own.common.emit.output_mapping) if own.common.HasField("emit") else rel
        )

    def _expressions(self, row: RelDataType, outer: Outer) -> ExpressionReader:
        return ExpressionReader(row, outer, self.calls, self.relation)

    def _over_one_input(self, kind: str, message: Message, input: RelNode, outer: Outer) -> RelNode:
        reader = self._expressions(input.row_type, outer)
        match kind:
            case "filter":
                return self._filtered(input, message, "condition", outer, required=True)
            case "project":
                exprs = [*fields_of(input), *map(reader.read, message.expressions)]
                return construct.project(input, exprs, (), reader.variable)
            case "sort":
                keys = reader.sorts(message.sorts)
                return construct.sort(input, keys, variable=reader.variable)
            case "fetch":
                bounds = (reader.optional(message, x) for x in ("offset_expr", "count_expr"))
                offset, count = (
                    None if isinstance(x, RexLiteral) and x.value is None else x for x in bounds
                )
                return construct.sort(input, (), offset, count)
        return self._aggregate(message, input, reader)

    def _filtered(
        self, input: RelNode, message: Message, field: str, outer: Outer, required: bool = False
    ) -> RelNode:
        if not required and not message.HasField(field):
            return input
        reader = self._expressions(input.row_type, outer)
        test = reader.read(getattr(message, field))
        return construct.filter(input, [test], reader.variable)

    def _read(self, message: Message, outer: Outer) -> RelNode:
        row = read_schema(message.base_schema, self.calls.variations)
        if message.HasField("named_table"):
            rel = self._scan(message, row)
        elif message.HasField("virtual_table"):
            reader = self._expressions(types.row_of((), ()), outer)
            rows = [list(map(reader.read, x.fields)) for x in message.virtual_table.expressions]
            rel = _constant_rows(row.replace(names=unique_names(row.names)), rows)
        else:
            raise ProgrammingError("a ReadRel has no table")
        rel = self._filtered(rel, message, "filter", outer)
        if message.HasField("projection"):
            return _selected(rel, [item.field for item in message.projection.select.struct_items])
        return rel

    def _scan(self, message: Message, row: RelDataType) -> RelNode:
        """The columns that the plan lists, which are found by name, and must still fit."""
        path = list(message.named_table.names)
        if not path:
            raise ProgrammingError("a named table has no name")
        rel = adopted(self.scan(path))
        actual, places = rel.row_type, []

        def changed(how: str) -> ProgrammingError:
            text = f'the table "{path[-1]}" has changed since this plan was made: {how}'
            return ProgrammingError(text, "make the plan again")

        for name, type in zip(row.names, row.types, strict=True):
            found = matching(name, actual.names, ignore_case=True)
            if len(found) != 1:
                raise changed(f'it has no column "{name}"')
            now = actual.types[found[0]]
            # Another system may know that a file has no NULLs. That is checked as rows are read.
            if not _fits(type if self.calls.is_ours else type.with_nullable(True), now):
                raise changed(f'"{name}" was {type.full_text}, and is {now.full_text}')
            places += found
        for advice in message.advanced_extension.optimization:
            for key in json.loads(advice.value) if advice.type_url == KEYS else ():
                if not is_unique(rel, field_set(places[i] for i in key)):
                    raise changed(f"({', '.join(row.names[i] for i in key)}) is no longer a key")
        refs = [fields_of(rel)[place] for place in places]
        checked = [
            ref if type.nullable else cast_exactly(ref, ref.type.with_nullable(False))
            for ref, type in zip(refs, row.types, strict=True)
        ]
        return construct.project(rel, checked)

    def _join(self, form: str, message: Message, outer: Outer) -> RelNode:
        left, right = self.relation(message.left, outer), self.relation(message.right, outer)
        if form == "cross":
            return Join(left, right, TRUE)
        kind, is_mirrored = chosen(message, "type", _JOINS)
        reader = self._expressions(joined_type(left.row_type, right.row_type), outer)
        on = condition(reader.optional(message, "expression") or TRUE, "a join")
        if not fields_read(reader.variable, outer_accesses([on])):
            if is_mirrored:
                on = remap(on, [*range(right.width, right.width + left.width), *range(right.width)])
                left, right = right, left
            if kind == "left_mark" and self.calls.is_datafusion:  # Its mark is never UNKNOWN.
                on = call("IS TRUE", on)
            rel = construct.join(left, right, kind, [on])
        elif kind == "inner":
            rel = construct.filter(Join(left, right, TRUE), [on], reader.variable)
        else:
            raise ProgrammingError(f"a sub-query cannot read the row of a {kind} join")
        return self._filtered(rel, message, "post_join_filter", outer) if form == "join" else rel

    def _set(self, message: Message, inputs: list[RelNode]) -> RelNode:
        kind, all = chosen(message, "op", _SET_OPERATIONS)
        if len(inputs) < 2:
            raise ProgrammingError("a set operation needs two or more inputs")
        if kind is None:  # The rows of the first input that any other has.
            kind, inputs = Intersect, [inputs[0], construct.set_operation(Union, inputs[1:], True)]
        return construct.set_operation(kind, inputs, all)

    def _aggregate(self, message: Message, input: RelNode, reader: ExpressionReader) -> RelNode:
        keys = list(map(reader.read, message.grouping_expressions))
        sets = [
            [at(keys, i, "grouping expression") for i in grouping.expression_references]
            for grouping in message.groupings
        ] or [[]]
        measures = [
            reader.aggregate(x.measure, reader.optional(x, "filter"), reader.sorts(x.measure.sorts))
            for x in message.measures
        ]
        calls, distinct = [each for each, _ in measures], list(dict.fromkeys(keys))
        is_numbered = len(sets) > 1
        if is_numbered:
            calls += [aggregate_call("GROUPING", *distinct), aggregate_call("GROUP_ID")]
        if not keys and not calls:
            return _selected(construct.ONE_ROW, [])
        rel, key_fields = construct.group(
            input,
            distinct,
            calls,
            grouping_sets=[list(map(distinct.index, members)) for members in sets],
            variable=reader.variable,
        )
        refs = fields_of(rel)
        results = refs[len(refs) - len(calls) :]
        outputs: list[RexNode] = [refs[key_fields[distinct.index(key)]] for key in keys]
        values = [cast(ref, type) for ref, (_, type) in zip(results, measures, strict=False)]
        if not is_numbered:
            return construct.project(rel, outputs + values)
        # DataFusion lists a key once for each set, and has a mask of the keys before the measures.
        if self.calls.is_datafusion:
            return construct.project(rel, [*dict.fromkeys(outputs), results[-2], *values])
        masks = [int("".join("01"[key not in members] for key in distinct), 2) for members in sets]
        return construct.project(rel, [*outputs, *values, _set_number(masks, *results[-2:])])


def _set_number(masks: list[int], mask: RexNode, repeat: RexNode) -> RexNode:
    """The position of a row's grouping set, from its GROUPING and GROUP_ID."""
    arms: list[RexNode] = []
    for i, own in enumerate(masks[:-1]):
        is_repeat = call("=", repeat, literal(masks[:i].count(own)))
        arms += [call("AND", call("=", mask, literal(own)), is_repeat), literal(i)]
    return call("CASE", *arms, literal(len(masks) - 1))


def _selected(rel: RelNode, fields: Sequence[int]) -> RelNode:
    return construct.select(rel, [at(range(rel.width), field, "field") for field in fields])


def _constant_rows(row: RelDataType, rows: list[list[RexNode]]) -> RelNode:
    if any(len(cells) != len(row.types) for cells in rows):
        raise ProgrammingError(f"each row of a virtual table must have {len(row.types)} values")
    literals = [[x for x in cells if isinstance(x, RexLiteral)] for cells in rows]
    if literals == rows:
        return construct.values(row, literals)
    parts = (construct.project(construct.ONE_ROW, cells, row.names) for cells in rows)
    return construct.set_operation(Union, [construct.convert(x, row) for x in parts], True)


def _fits(declared: RelDataType, actual: RelDataType) -> bool:
    """Other producers have one type for all strings."""
    if declared.is_like(types.VARCHAR) and actual.family == "STRING":
        actual = types.VARCHAR.with_nullable(actual.nullable)
    return actual is types.NULL or declared.admits(actual)
