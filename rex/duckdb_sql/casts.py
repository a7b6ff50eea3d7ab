"""`rex.conversions`, in DuckDB's SQL. Its own casts round, and read far more text than ours.

Each function takes the text of a value, and gives that of the converted value. Both are safe to
use as an operand without parentheses.
"""

from __future__ import annotations

from rex import intervals, types
from rex.conversions import BOOLEANS, can_fail
from rex.duckdb_sql.names import cast_to, struct_of, text_literal, type_name
from rex.errors import NotSupportedError
from rex.functions.table import Typed
from rex.nodes import RexCall
from rex.types import RelDataType

# What Python's `str.strip` removes.
_BLANKS = r"[\s\x0b\x1c-\x1f\x85\p{Z}]*"
_INTEGER = "[-+]?[0-9]{1,60}"
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?"
_FLOAT = f"{_NUMBER}|[-+]?(?i:inf|infinity|nan)"
_TIMESTAMP = (
    r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})"
    r"(?:[ T]([0-9]{1,2}):([0-9]{1,2})(?::([0-9]{1,2})(?:\.([0-9]{0,6})[0-9]*)?)?)?"
    r" ?(?:Z|UTC|GMT)?(?:([-+])([0-9]{2}):?([0-9]{2})?)?"
)
_TIMESTAMP_PARTS = "['y', 'mo', 'd', 'h', 'mi', 's', 'us', 'sign', 'zh', 'zm']"
# A float prints with at most 17 digits, so rounding it this many places further changes nothing.
_SPARE_PLACES = 18


def cast(call: RexCall) -> str:
    return Typed(converted("{0}", call.operands[0].type, call.type))


def try_cast(call: RexCall) -> str | None:
    source, target = call.operands[0].type, call.type
    if not can_fail(source, target):
        return cast(call)
    if source.family == "STRING":
        return Typed(_from_text("{0}", target))
    if source.types:
        return None
    # The operand stays outside TRY, which would hide its errors too.
    return Typed(f"invoke(lambda v: TRY({converted('v', source, target)}), {{0}})")


def converted(value: str, source: RelDataType, target: RelDataType) -> str:
    if source.nullable > target.nullable:
        value = f"COALESCE({value}, error('cannot cast NULL to a NOT NULL type'))"
    if source.name in types.UNTYPED:
        return cast_to(value, target)
    if target.admits(source.with_nullable(target.nullable)):
        return value
    if source.types:
        return _nested(value, source, target)
    if target.family == "STRING":
        return _sized_text(_to_text(value, source), source, target)
    if source.family == "STRING" and target.family != "BINARY":
        complaint = f"'cannot read ''' || left({value}, 80) || ''' as {target}'"
        refusal = f"CASE WHEN {value} IS NOT NULL THEN error({complaint}) END"
        return f"COALESCE({_from_text(value, target)}, {refusal})"
    match source.family, target.family:
        case "NUMBER", "NUMBER":
            return to_number(value, source, target)
        case "BOOLEAN", "NUMBER":
            return cast_to(cast_to(value, types.INTEGER), target)
        case "NUMBER", "BOOLEAN":
            return cast_to(value, target)
        case "STRING", "BINARY":
            return _sized_bytes(f"encode({value})", target)
        case "BINARY", "BINARY":
            return _sized_bytes(value, target)
        case "DATE" | "TIME", "DATE" | "TIME":
            return _to_moment(value, source, target)
        case "NUMBER", _ if target.unit and source.name in types.INTEGERS - {"BIGINT"}:
            make = "to_months" if target.name == types.YEAR_MONTH else "to_microseconds"
            size = intervals.SIZES[intervals.fields(target)[-1]]
            return f"{make}({cast_to(value, types.BIGINT)} * {size})"
        case _ if source.family == target.family:
            return value
    raise _unsupported(source, target)


def to_number(value: str, source: RelDataType, target: RelDataType) -> str:
    """Extra places are cut off. Only the names and sizes of the types count."""
    if source.is_like(target):
        return value
    is_float = source.name in types.APPROXIMATE
    if target.name == "DECIMAL" and is_float:
        return _float_to_decimal(value, source, target)
    if target.name in types.INTEGERS and (is_float or source.scale):
        value = f"trunc({value})"
    elif target.name == "DECIMAL" and source.fraction_digits > target.fraction_digits:
        value = f"trunc({value}, {target.scale})"
    return cast_to(value, target)


def printed(number: str, whole_digits: int) -> str:
    """A float as the decimal that it prints as, with as many places as there is room for."""
    fine = types.decimal(types.MAX_PRECISION, types.MAX_PRECISION - whole_digits)
    return cast_to(cast_to(number, types.VARCHAR), fine)


def _float_to_decimal(value: str, source: RelDataType, target: RelDataType) -> str:
    def through(whole_digits: int) -> str:
        return cast_to(f"trunc({printed(value, whole_digits)}, {target.scale})", target)

    if target.digits + _SPARE_PLACES < types.MAX_PRECISION:
        return through(max(target.whole_digits, 1))
    if target.fraction_digits + _SPARE_PLACES >= types.MAX_PRECISION:
        raise _unsupported(source, target)
    whole = cast_to(cast_to(value, types.VARCHAR), target)
    return (
        f"CASE WHEN abs({value}) < 1 THEN {through(1)}"
        f" WHEN abs({value}) < 1e16 THEN {through(17)} ELSE {whole} END"
    )


def _to_text(value: str, source: RelDataType) -> str:
    text = cast_to(value, types.VARCHAR)
    match source.name:
        case "VARCHAR":
            return value
        case "CHAR":
            return f"rtrim({value}, ' ')"
        case "BOOLEAN":
            return f"upper({text})"
        case "DECIMAL" if not source.whole_digits:
            return f"replace({text}, '.', '0.')"
        case "REAL" | "DOUBLE":
            return f"replace({text}, '-nan', 'nan')"
        case "BINARY" | "VARBINARY":
            return f"decode({value})"
        case types.YEAR_MONTH | types.DAY_TIME:
            raise _unsupported(source, types.VARCHAR)
    return text


def _sized_text(text: str, source: RelDataType, target: RelDataType) -> str:
    if target.precision is None:
        return text
    if target.name == "CHAR":
        return f"rpad({text}, {target.precision}, ' ')"
    is_sized = source.family == "STRING" and source.precision is not None
    return text if is_sized and source.digits <= target.digits else f"left({text}, {target.digits})"


def _sized_bytes(value: str, target: RelDataType) -> str:
    if target.precision is None:
        return value
    if target.name == "BINARY":
        value = f"{value} || repeat(unhex('00'), {target.precision})"
    return f"array_slice({value}, 1, {target.precision})"


def _to_moment(value: str, source: RelDataType, target: RelDataType) -> str:
    if (source.name, target.name) == (types.ZONED, "TIME"):
        value = cast_to(value, types.TIMESTAMP)
    if source.name != target.name:
        value = cast_to(value, target)
    if target.name == "DATE" or target.digits >= min(source.digits, 6):
        return value
    return f"({value} - to_microseconds(microsecond({value}) % {10 ** (6 - target.digits)}))"


def _nested(value: str, source: RelDataType, target: RelDataType) -> str:
    if target.name in types.LISTS:
        return _each(value, source.element, target.element)
    if target.name == "MAP":
        # Keys that were distinct may convert to one, which DuckDB refuses.
        if converted("k", source.types[0], target.types[0]) != "k":
            raise _unsupported(source, target)
        values = _each(f"map_values({value})", source.element, target.element)
        return f"map(map_keys({value}), {values})"
    parts = enumerate(zip(source.types, target.types, strict=True), 1)
    fields = [converted(f"struct_extract_at({value}, {i})", old, new) for i, (old, new) in parts]
    return f"CASE WHEN {value} IS NOT NULL THEN {struct_of(target.names, fields)} END"


def _each(elements: str, source: RelDataType, target: RelDataType) -> str:
    element = converted("e", source, target)
    return elements if element == "e" else f"list_transform({elements}, lambda e: {element})"


def _from_text(text: str, target: RelDataType) -> str:
    """NULL if the text is not a value of `target`."""
    if target.family == "BINARY":
        return _sized_bytes(f"encode({text})", target)
    if target.name in types.INTEGERS:
        return _attempt(_matched(text, _INTEGER), target)
    if target.name in types.APPROXIMATE:
        double = _attempt(_matched(text, _FLOAT), types.DOUBLE)
        return double if target.name == "DOUBLE" else _attempt(double, target)
    if target.name == "DECIMAL" and target.digits + 10 <= types.MAX_PRECISION:
        fine = types.decimal(types.MAX_PRECISION, target.fraction_digits + 10)
        cut = (
            rf"regexp_replace({_matched(text, _NUMBER)}, '(\.[0-9]{{{fine.scale}}})[0-9]+$', '\1')"
        )
        return _attempt(f"trunc({_attempt(cut, fine)}, {target.scale})", target)
    if target.name == "BOOLEAN":
        arms = (f"WHEN '{word}' THEN {str(truth).upper()}" for word, truth in BOOLEANS.items())
        return f"CASE lower({_matched(text, '[A-Za-z01]+')}) {' '.join(arms)} END"
    if target.name in types.DATES:
        moment = _to_moment("m", types.TIMESTAMP, target)
        return f"invoke(lambda m: {moment}, {_read_timestamp(text)})"
    raise _unsupported(types.VARCHAR, target)


def _read_timestamp(text: str) -> str:
    """Its parts are subscripts, since `t.y` would first look for a table or a column named t."""

    def number(part: str) -> str:
        return f"CAST('0' || t['{part}'] AS INTEGER)"

    hour, minute, second = map(number, ("h", "mi", "s"))
    day = f"make_timestamp({number('y')}, {number('mo')}, {number('d')}, 0, 0, 0)"
    offset = f"IF(t['sign'] = '-', -1, 1) * ({number('zh')} * 60 + {number('zm')})"
    moment = (
        f"{day} + to_minutes({hour} * 60 + {minute} - {offset})"
        f" + to_microseconds({second} * 1000000 + CAST(rpad(t['us'], 6, '0') AS INTEGER))"
    )
    is_valid = f"t['y'] > '0000' AND {hour} < 24 AND {minute} < 60 AND {second} < 60"
    parts = f"regexp_extract({text}, {_whole(_TIMESTAMP)}, {_TIMESTAMP_PARTS})"
    return f"invoke(lambda t: TRY(CASE WHEN {is_valid} THEN {moment} END), {parts})"


def _matched(text: str, pattern: str) -> str:
    """The text less its blanks, if that fits the pattern. Otherwise it is empty."""
    return f"regexp_extract({text}, {_whole(f'({pattern})')}, 1)"


def _whole(pattern: str) -> str:
    return text_literal(f"^{_BLANKS}{pattern}{_BLANKS}$")


def _attempt(value: str, target: RelDataType) -> str:
    return f"TRY_CAST({value} AS {type_name(target)})"


def _unsupported(source: RelDataType, target: RelDataType) -> NotSupportedError:
    return NotSupportedError(f"DuckDB has no exact cast from {source} to {target}")
