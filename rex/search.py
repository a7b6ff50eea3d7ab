"""IN lists, BETWEEN and other comparisons with constants, as SEARCH calls and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from rex import types
from rex.calls import and_, call, is_not_null, is_null, or_, predicate
from rex.casts import literal_like, would_lose_blanks
from rex.conversions import converter
from rex.functions.comparison import COMPARISONS, REVERSED, SEARCH, sarg_of
from rex.functions.logic import IS_NOT_NULL, IS_NULL
from rex.interning import remembered
from rex.nodes import FALSE, TRUE, UNKNOWN, RexCall, RexLiteral, RexNode
from rex.sarg import HIGHEST, LOWEST, Sarg, above, below
from rex.type_system import DEFAULT, TypeSystem
from rex.types import RelDataType

_CHARS_STAY_CHAR = TypeSystem(pads=True)


class Search(NamedTuple):
    """A condition that only asks which values `operand` has. `type` is that of the Sarg's."""

    operand: RexNode
    sarg: Sarg
    type: RelDataType


def in_list(operand: RexNode, values: Sequence[RexNode], system: TypeSystem = DEFAULT) -> RexNode:
    """`operand IN (values)`: a SEARCH for the literals, and an equality for each other value."""
    constants: list[RexLiteral] = []
    others = []
    for value in values:
        if constant := _searchable(operand, value, system):
            constants.append(constant)
        else:
            others.append(call("=", operand, value, system=system))
    if len(constants) == 1:
        return or_([call("=", operand, constants[0], system=system), *others])
    if constants:
        type = _value_type([constant.type for constant in constants])
        sarg = Sarg.of_points(_value(constant, type) for constant in constants)
        others.insert(0, condition_of(Search(operand, sarg, type)))
    return or_(others)


def between(operand: RexNode, low: RexNode, high: RexNode, system: TypeSystem = DEFAULT) -> RexNode:
    start, end = _searchable(operand, low, system), _searchable(operand, high, system)
    if start and end:
        type = _value_type([start.type, end.type])
        sarg = Sarg.of_ranges([(below(_value(start, type)), above(_value(end, type)))])
        # An empty range would fold by the operand's type, which a grouping set may yet change.
        if sarg.ranges:
            return condition_of(Search(operand, sarg, type))
    return and_([call(">=", operand, low, system=system), call("<=", operand, high, system=system)])


def _searchable(operand: RexNode, value: RexNode, system: TypeSystem) -> RexLiteral | None:
    if isinstance(value, RexLiteral) and system.casts == "between families":
        value = literal_like(value, operand.type) or value
    elif system.pads and would_lose_blanks(value, operand.type):
        return None
    return value if isinstance(value, RexLiteral) and _compares_as_is(operand.type, value) else None


def _compares_as_is(type: RelDataType, constant: RexLiteral) -> bool:
    """Whether Python orders values of `type` against the constant's as SQL does."""
    value, other = constant.value, constant.type
    if value is None or value != value:
        return False
    if type.name in types.APPROXIMATE:
        return other.name in types.APPROXIMATE or other.name in types.INTEGERS
    if type.name in types.EXACT:
        return other.name in types.EXACT
    return type.name == other.name or type.family == other.family == "STRING"


def _value_type(given: Sequence[RelDataType]) -> RelDataType:
    common = _CHARS_STAY_CHAR.least_restrictive(given)
    assert common is not None
    return common.with_nullable(False)


def _value(constant: RexLiteral, type: RelDataType) -> Any:
    if constant.type.name == "CHAR":
        return constant.value.rstrip(" ")
    if type.family != "NUMBER" or constant.type is type:
        return constant.value
    return _as_number(constant.value, constant.type, type)


def _as_number(value: Any, source: RelDataType, target: RelDataType) -> Any:
    convert = converter(source, target)
    return convert(value) if convert else value


def search_of(condition: RexNode) -> Search | None:
    """The condition as a search, if it is a comparison with a constant or a test for NULL."""
    return _search_of(condition) if isinstance(condition, RexCall) else None


@remembered
def _search_of(condition: RexCall) -> Search | None:
    op, operands = condition.op, condition.operands
    if op is SEARCH:
        return Search(operands[0], sarg_of(operands[1]), operands[1].type)
    if op is IS_NULL:
        return Search(operands[0], Sarg((), True), types.NULL)
    if op is IS_NOT_NULL:
        return Search(operands[0], Sarg(((LOWEST, HIGHEST),), False), types.NULL)
    if op.name not in COMPARISONS:
        return None
    operand, constant = operands
    if isinstance(operand, RexLiteral):
        op, operand, constant = REVERSED[op], constant, operand
    if isinstance(constant, RexLiteral) and _compares_as_is(operand.type, constant):
        sarg = Sarg.of_comparison(op.name, _value(constant, constant.type))
        return Search(operand, sarg, constant.type)
    return None


def combine(searches: Sequence[Search], all_hold: bool) -> Search:
    """The AND or the OR of searches on one operand."""
    type = _value_type([search.type for search in searches])
    sargs = [
        sarg.map(lambda value, source=source: _as_number(value, source, type))  # type: ignore[misc]
        if type.family == source.family == "NUMBER" and source is not type
        else sarg
        for _, sarg, source in searches
    ]
    return Search(searches[0].operand, (Sarg.all_of if all_hold else Sarg.any_of)(sargs), type)


def condition_of(search: Search) -> RexNode:
    """The plainest condition for a search: a constant, a comparison, or else a SEARCH call."""
    operand, sarg, type = search
    if sarg.null_as is not None and not operand.type.nullable:
        sarg = Sarg(sarg.ranges, None)
    if not sarg.ranges or sarg.is_all:
        return _for_any_value(operand, sarg.is_all, sarg.null_as)
    if sarg.null_as is None and sarg.is_one_comparison:
        return _comparisons(Search(operand, sarg, type))
    return predicate(SEARCH, operand, RexLiteral(sarg, type))


def expand(search: Search) -> RexNode:
    """The search in comparisons alone, for those who do not know SEARCH."""
    operand, sarg, _ = search
    if not sarg.ranges or sarg.is_all:
        return _for_any_value(operand, sarg.is_all, sarg.null_as)
    if sarg.null_as is None or not operand.type.nullable:
        return _comparisons(search)
    if sarg.null_as:
        return or_([is_null(operand), _comparisons(search)])
    return and_([is_not_null(operand), _comparisons(search)])


def _for_any_value(operand: RexNode, truth: bool, null_as: bool | None) -> RexNode:
    if null_as == truth or not operand.type.nullable:
        return TRUE if truth else FALSE
    if null_as is not None:
        return is_not_null(operand) if truth else is_null(operand)
    return or_([UNKNOWN, is_not_null(operand)]) if truth else and_([UNKNOWN, is_null(operand)])


def _comparisons(search: Search) -> RexNode:
    operand, sarg, type = search

    def compare(name: str, value: Any) -> RexNode:
        own = types.sized("CHAR", len(value)) if type.name == "CHAR" else type
        is_like = type.name == "CHAR" and operand.type.is_like(type)
        constant = RexLiteral(value.ljust(type.digits), type) if is_like else RexLiteral(value, own)
        return predicate(COMPARISONS[name], operand, constant)

    if (excluded := (~sarg).points) is not None:
        return and_(compare("<>", value) for value in excluded)
    return or_(and_(compare(*bound) for bound in bounds) for bounds in sarg.comparisons())
