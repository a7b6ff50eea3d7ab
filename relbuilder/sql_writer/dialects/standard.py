"""What other databases have in common, and the pieces from which their spellings are made."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from relbuilder.sql_writer.dialects.readable import ReadableDialect, is_rounded
from rex import intervals, types
from rex.conversions import is_lossless
from rex.functions.comparison import COMPARISONS
from rex.functions.logic import TESTS
from rex.functions.spellings import arguments, by_count, spelled
from rex.functions.table import Computed, Spelling, Typed, constant
from rex.nodes import RexAggregate, RexCall, RexNode
from rex.types import RelDataType

# A bare name in a table of spellings does not stand for an overload that takes one of these.
_SPECIAL = frozenset({"interval", "datetime", "date", "time", "timestamp", "array", "bytes", "map"})
RANKS = "ROW_NUMBER RANK DENSE_RANK PERCENT_RANK CUME_DIST NTILE LAG LEAD FIRST_VALUE LAST_VALUE"
MOMENTS = "VAR_POP VAR_SAMP STDDEV_POP STDDEV_SAMP"
REAL_FUNCTIONS = "POWER SQRT EXP LN LOG10 SIN COS TAN ASIN ACOS ATAN ATAN2 DEGREES RADIANS"


def as_named(names: str) -> dict[str, Spelling]:
    """For functions that have our name and our meaning."""
    return {name: f"{name}({{*}})" for name in names.split()}


def by_type(**spellings: Spelling) -> Spelling:
    """A spelling for each kind of first operand: integer, decimal, real, text, boolean or other."""

    def spell(call: Any) -> str | None:
        return spelled(spellings.get(_kind(arguments(call)[0].type), spellings.get("other")), call)

    return spell


def _kind(type: RelDataType) -> str:
    if type.family == "NUMBER" and type.name != "DECIMAL":
        return "integer" if type.name in types.INTEGERS else "real"
    return "text" if type.family == "STRING" else type.name.lower()


def quotient(of_integers: str) -> Spelling:
    return lambda call: of_integers if call.type.name in types.INTEGERS else "{0} / {1}"


def within_bounds(template: str) -> Spelling:
    """For positions from 1 and counts from 0, as constants. Databases disagree on the rest."""

    def spell(call: RexCall) -> str | None:
        numbers = [constant(x) for x in call.operands if x.type.family == "NUMBER"]
        lowest = [1, 0] if call.op.name == "SUBSTRING" else [0]
        fits = all(
            n is not None and low <= n < 2**31 for n, low in zip(numbers, lowest, strict=False)
        )
        return template if fits else None

    return spell


def by_flag(spellings: Mapping[str, str]) -> Spelling:
    return lambda call: spellings.get(constant(call.operands[0]))


def moved(spell: Callable[[RexCall, int, str], str | None]) -> dict[str, Spelling]:
    """For a date or a timestamp, and a constant interval: `spell` gets its count and its unit."""

    def spelling(call: RexCall) -> str | None:
        span = call.operands[1]
        if constant(span) is None or call.type.name not in ("DATE", "TIMESTAMP"):
            return None
        count = intervals.ticks(constant(span)) * (-1 if call.op.name == "-" else 1)
        if span.type.name == types.YEAR_MONTH:
            return spell(call, count, "MONTH")
        for unit in ("DAY", "SECOND")[: 1 + (call.type.name == "TIMESTAMP")]:
            if count % intervals.SIZES[unit] == 0:
                return spell(call, count // intervals.SIZES[unit], unit)
        return None

    return {f"{sign}(datetime, interval)": spelling for sign in "+-"}


def like_with_backslashes(text: str, backslash: str) -> Spelling:
    """LIKE, where a backslash is the escape character unless another is named."""

    def spell(call: RexCall) -> str:
        if call.operands[2:]:
            return f"{text} LIKE {{1}} ESCAPE {{2}}"
        pattern = constant(call.operands[1])
        if pattern is not None and "\\" not in pattern:
            return f"{text} LIKE {{1}}"
        return f"{text} LIKE REPLACE({{1}}, '{backslash}', '{backslash * 2}')"

    return spell


def skipping_nulls(name: str) -> Spelling:
    """GREATEST or LEAST, from a function that gives NULL if any operand is."""

    def spell(call: RexCall) -> str | None:
        slots = [f"{{{i}}}" for i in range(len(call.operands))]
        others = ", ".join(slots)
        known = [
            f"COALESCE({slot}, {others})" if operand.type.nullable else slot
            for slot, operand in zip(slots, call.operands, strict=True)
        ]
        return f"{name}({', '.join(known)})" if slots[1:] else "{0}"

    return spell


def _count(call: RexAggregate) -> str | None:
    return {0: "COUNT(*)", 1: "COUNT({0})"}.get(len(call.arguments))


#: Spellings that several databases have, but not all.
SUBSTRINGS = {name: within_bounds(f"{name}({{*}})") for name in ("SUBSTRING", "LEFT", "RIGHT")}
KEYWORD_SYNTAX = {
    "POSITION": by_count({2: "POSITION({0} IN {1})"}),
    "TRIM": by_flag({x: f"TRIM({x} {{1}} FROM {{2}})" for x in ("BOTH", "LEADING", "TRAILING")}),
}

STANDARD: dict[str, Spelling] = {
    **{name: f"{{0}} {name} {{1}}" for name in (*COMPARISONS, "+", "-", "*")},
    **{test.name: f"{{0}} {test.name}" for test in TESTS},
    **as_named(f"ABS MIN MAX SUM REPLACE NULLIF {RANKS} NTH_VALUE"),
    "IS DISTINCT FROM": "{0} IS DISTINCT FROM {1}",
    "IS NOT DISTINCT FROM": "{0} IS NOT DISTINCT FROM {1}",
    "NOT": "NOT {0}",
    "+(number)": "{0}",
    "-(number)": "-{0}",
    "||": "{0} || {1}",
    "COUNT": _count,
    "COUNTIF": "COUNT(CASE WHEN {0} THEN 1 END)",
    "APPROX_COUNT_DISTINCT": by_type(integer="COUNT(DISTINCT {0})"),
    "$SUM0": "COALESCE(SUM({0}), 0)",
    "CURRENT_DATE": "CURRENT_DATE",
}


class Standard(ReadableDialect):
    """A database. A function is refused unless `spellings` or its own declaration spells it."""

    takes_default_types = True
    aggregates = frozenset(
        f"COUNT SUM AVG MIN MAX BOOL_AND BOOL_OR STRING_AGG ARRAY_AGG NTH_VALUE {RANKS} {MOMENTS} "
        "CORR COVAR_POP COVAR_SAMP PERCENTILE_CONT PERCENTILE_DISC".split()
    )
    #: Templates by a function's usage or name. `{type}` in one is the type of the call.
    spellings: ClassVar[Mapping[str, Spelling]] = STANDARD
    #: The name of each type that it has. A DECIMAL is given its size.
    type_names: ClassVar[Mapping[str, str]]
    #: How to cut a number down to `{places}`.
    truncation = "TRUNC({0}, {places})"

    def type_name(self, type: RelDataType) -> str:
        name = self.type_names.get("INTEGER" if type.name in types.UNTYPED else type.name)
        if name is None:
            raise self.lacks(f"a value of type {type}")
        return f"{name}({type.digits}, {type.fraction_digits})" if name == "DECIMAL" else name

    def compares_alike(self, type: RelDataType) -> bool:
        return not type.types

    def spelling(self, function: Computed, call: RexNode) -> str:
        found = function.sql.get(self.name)
        kinds = {each.name for each in function.parameters(len(arguments(call))) or ()}
        if not kinds & _SPECIAL:
            found = self.spellings.get(function.name, found)
        template = spelled(self.spellings.get(function.usage, found), call)
        if function.name == "CAST" and isinstance(call, RexCall):
            template = self.conversion(call, call.operands[0].type, call.type)
        if template is None or not function.is_built_in:
            given = ", ".join(str(operand.type) for operand in arguments(call))
            result = f" as {call.type}" * function.name.endswith("CAST")
            raise self.lacks(f"{function.name}({given}){result}")
        return Typed(template.replace("{type}", self.type_name(call.type)))

    def conversion(self, call: RexCall, source: RelDataType, target: RelDataType) -> str | None:
        """The template for a cast."""
        plain = "CAST({0} AS {type})"
        if source.name in types.UNTYPED:
            return plain
        if target.family == "STRING":
            text = self.as_text(source)
            fits = source.family == "STRING" and is_lossless(source, target)
            if text is None or target.precision is None or (fits and target.name == "VARCHAR"):
                return text
            return self.sized(text, target)
        match source.family, target.family:
            case "NUMBER", "NUMBER":
                is_real = source.name in types.APPROXIMATE
                is_finer = is_real or source.fraction_digits > target.fraction_digits
                if target.name in types.EXACT and is_finer and not is_rounded(call):
                    return self.truncated(source, target)
                return plain
            case "BOOLEAN", "NUMBER":
                return "CAST(CASE WHEN {0} THEN 1 WHEN NOT {0} THEN 0 END AS {type})"
            case "NUMBER", "BOOLEAN":
                return "{0} <> 0"
            case "STRING", "NUMBER" if target.name in types.INTEGERS or target.name == "DOUBLE":
                return plain
        names = (source.name, target.name)
        keeps_all = target.name == "TIMESTAMP" and target.digits >= min(source.digits, 6)
        if names in (("DATE", "TIMESTAMP"), ("TIMESTAMP", "DATE")) or (
            keeps_all and names[0] == names[1]
        ):
            return plain
        return plain if source.family == "STRING" and target.name == "DATE" else None

    def as_text(self, source: RelDataType) -> str | None:
        if source.name == "BOOLEAN":
            return "CASE WHEN {0} THEN 'TRUE' WHEN NOT {0} THEN 'FALSE' END"
        if source.family == "STRING":
            return "RTRIM({0})" if source.name == "CHAR" else "{0}"
        prints_alike = source.name in types.EXACT or source.name == "DATE"
        return self.cast("{0}", types.VARCHAR) if prints_alike else None

    def sized(self, text: str, target: RelDataType) -> str:
        if target.name == "CHAR":
            return f"RPAD({text}, {target.precision}, ' ')"
        return f"SUBSTR({text}, 1, {target.precision})"

    def truncated(self, source: RelDataType, target: RelDataType) -> str | None:
        return self.cast(self.truncation.replace("{places}", str(target.fraction_digits)), target)

    def special(self, value: Any, type: RelDataType) -> str:
        self.type_name(type)
        if type.name in types.BINARIES:
            return f"X'{value.hex().upper()}'"
        if type.name in ("DATE", "TIME", "TIMESTAMP"):
            return f"{type.name} '{value}'"
        raise self.lacks(f"the {type} {value}")
