"""Protobuf: the `substrait` package, how deep a message may be, and the fields that we read."""

from __future__ import annotations

import importlib
from typing import Any

from relbuilder.extras import optional_module
from rex.errors import ProgrammingError

#: A message as it is written: its fields by name, with messages as dicts and enums as names.
Fields = dict[str, Any]
#: A message as it is read.
Message = Any

#: Protobuf's parsers refuse messages that are nested deeper.
MAX_NESTING = 100

_TYPE = "nullability type_variation_reference"
_CALL = "function_reference arguments options output_type"
_JOIN = "common left right expression type"
# Every field that the reader acts on. A plan that sets any other is refused.
_UNDERSTOOD = {
    name: frozenset(fields.split())
    for names, fields in {
        "Plan": "version extension_urns extensions relations expected_type_urls",
        "Version": "major_number minor_number patch_number git_hash producer",
        "SimpleExtensionURN": "extension_urn_anchor urn",
        "SimpleExtensionDeclaration": "extension_function extension_type_variation",
        "ExtensionFunction": "extension_urn_reference function_anchor name",
        "ExtensionTypeVariation": "extension_urn_reference type_variation_anchor name",
        "PlanRel": "rel root",
        "RelRoot": "input names",
        "Rel": "read filter fetch aggregate sort join nested_loop_join project set cross reference",
        "RelCommon": "direct emit",
        "Emit": "output_mapping",
        "ReadRel": "common base_schema filter projection virtual_table named_table",
        "NamedTable": "names",
        "NamedStruct": "names struct",
        "VirtualTable": "expressions",
        "MaskExpression": "select maintain_singular_struct",
        "StructSelect": "struct_items",
        "StructItem": "field",
        "ProjectRel": "common input expressions",
        "FilterRel": "common input condition",
        "JoinRel": f"{_JOIN} post_join_filter",
        "NestedLoopJoinRel": _JOIN,
        "CrossRel": "common left right",
        "FetchRel": "common input offset_expr count_expr",
        "SortRel": "common input sorts",
        "SortField": "expr direction",
        "SetRel": "common inputs op",
        "ReferenceRel": "subtree_ordinal",
        "AggregateRel": "common input groupings measures grouping_expressions",
        "Grouping": "expression_references",
        "Measure": "measure filter",
        "Expression": "literal selection scalar_function window_function if_then cast subquery "
        "switch_expression singular_or_list dynamic_parameter",
        "FieldReference": "direct_reference expression root_reference outer_reference",
        "OuterReference": "steps_out",
        "ReferenceSegment": "struct_field",
        "StructField": "field child",
        "ScalarFunction": _CALL,
        "AggregateFunction": f"{_CALL} phase sorts invocation",
        "WindowFunction": f"{_CALL} phase sorts invocation partitions bounds_type lower_bound "
        "upper_bound",
        "FunctionArgument": "enum value",
        "FunctionOption": "name preference",
        "Bound": "preceding following current_row unbounded",
        "Preceding Following": "offset offset_expr",
        "IfThen SwitchExpression": "match ifs else",
        "IfClause IfValue": "if then",
        "Cast": "type input failure_behavior",
        "SingularOrList": "value options",
        "DynamicParameter": "type parameter_reference",
        "Subquery": "scalar in_predicate set_predicate set_comparison",
        "Scalar": "input",
        "InPredicate": "needles haystack",
        "SetPredicate": "predicate_op tuples",
        "SetComparison": "reduction_op comparison_op left right",
        "Literal": "boolean i8 i16 i32 i64 fp32 fp64 string binary date interval_year_to_month "
        "interval_day_to_second interval_compound fixed_char var_char fixed_binary decimal uuid "
        "precision_time precision_timestamp precision_timestamp_tz null nullable "
        "type_variation_reference",
        "IntervalYearToMonth": "years months",
        "IntervalDayToSecond": "days seconds precision subseconds",
        "IntervalCompound": "interval_year_to_month interval_day_to_second",
        "Type": "bool i8 i16 i32 i64 fp32 fp64 string binary date interval_year interval_day uuid "
        "fixed_char varchar fixed_binary decimal precision_time precision_timestamp "
        "precision_timestamp_tz struct list map",
        "Boolean I8 I16 I32 I64 FP32 FP64 String Binary Date IntervalYear UUID": _TYPE,
        "FixedChar VarChar FixedBinary": f"{_TYPE} length value",
        "Decimal": f"{_TYPE} precision scale value",
        "IntervalDay PrecisionTime PrecisionTimestamp PrecisionTimestampTZ": f"{_TYPE} precision "
        "value",
        "Struct": f"{_TYPE} types fields",
        "List": f"{_TYPE} type",
        "Map": f"{_TYPE} key value",
    }.items()
    for name in names.split()
}
# Substrait lets a consumer ignore these: none changes the rows.
_ADVICE = ("hint", "best_effort_filter", "optimization")


def plan_class() -> Any:
    return optional_module("substrait.plan_pb2", "substrait").Plan


def check_understood(plan: Message) -> None:
    unknown_fields = importlib.import_module("google.protobuf.unknown_fields").UnknownFieldSet
    pending = [plan]
    while pending:
        message = pending.pop()
        name = message.DESCRIPTOR.name
        unknown = [field.field_number for field in unknown_fields(message)]
        # Older producers give a grouping's expressions twice: in full, and by reference.
        if unknown and not (
            name == "Grouping" and unknown == [1] * len(message.expression_references)
        ):
            hint = "the bytes are damaged, or are of another version of Substrait"
            raise ProgrammingError(f"{name} has an unknown field, number {unknown[0]}", hint)
        for field, value in message.ListFields():
            if field.name in _ADVICE:
                continue
            is_wrapper = field.name in ("advanced_extension", "advanced_extensions")
            if not is_wrapper and field.name not in _UNDERSTOOD.get(name, ()):
                raise ProgrammingError(f"{name}.{field.name} is not supported")
            if field.message_type:
                pending += [value] if hasattr(value, "ListFields") else value


def one_of(message: Message) -> tuple[str, Any]:
    """The name and the value of the choice that a message makes."""
    kind = message.WhichOneof(message.DESCRIPTOR.oneofs[0].name)
    if kind is None:
        raise ProgrammingError(f"a {message.DESCRIPTOR.name} is missing or empty")
    return kind, getattr(message, kind)


def chosen(message: Message, field: str, meanings: dict[str, Any]) -> Any:
    """The meaning of an enum field, from a table by the names of its values."""
    number = getattr(message, field)
    value = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number.get(number)
    name = value.name if value else number
    if name not in meanings:
        raise ProgrammingError(f"{name} is not supported as {message.DESCRIPTOR.name}.{field}")
    return meanings[name]


def at(items: Any, index: int, what: str) -> Any:
    if not 0 <= index < len(items):
        raise ProgrammingError(f"there is no {what} {index} among {len(items)}")
    return items[index]


def inverse(table: dict[Any, Any]) -> dict[Any, Any]:
    return {value: key for key, value in table.items()}
