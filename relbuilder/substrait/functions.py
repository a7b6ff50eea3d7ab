"""The table of our functions that have a twin in Substrait's standard extensions.

Any other function, or any other use of one of these, travels under a URN of our own.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from relbuilder.plan_json.functions import read_function, write_function
from relbuilder.substrait.data_types import kind_of
from relbuilder.substrait.vocabulary import OWN_FUNCTIONS, USER_FUNCTIONS
from rex import types
from rex.errors import NotSupportedError
from rex.functions.table import FUNCTIONS, Computed, Function, constant
from rex.nodes import RexLiteral, RexNode
from rex.types import RelDataType

STANDARD = "extension:io.substrait:functions_"
# Without it, a consumer that goes by names alone might run a function that means something else.
_PREFIX = "relbuilder_"

#: The options that describe what our functions do. A call that insists on another is refused.
BEHAVIOUR = {
    "overflow": "ERROR",
    "on_division_by_zero": "ERROR",
    "on_domain_error": "ERROR",
    "on_log_zero": "ERROR",
    "division_type": "TRUNCATE",
    "case_sensitivity": "CASE_SENSITIVE",
    "ignore_nulls": "TRUE",
    "char_set": "UTF8",
    "null_handling": "ACCEPT_NULLS",
    "negative_start": "LEFT_OF_BEGINNING",
    "rounding": "TIE_TO_EVEN",
}

_KINDS = {
    "any": None,
    "bool": {"BOOLEAN"},
    "int": types.INTEGERS,
    "float": types.APPROXIMATE,
    "number": types.NUMBERS,
    "binary": types.INTEGERS | types.APPROXIMATE,
    "text": types.STRINGS,
    "date": types.DATES,
    "stamp": types.TIMESTAMPS,
    "interval": types.INTERVALS,
}
_SHORT = {
    "string": "str",
    "varchar": "vchar",
    "fixed_char": "fchar",
    "decimal": "dec",
    "interval_year": "iyear",
    "interval_day": "iday",
    "precision_timestamp": "pts",
    "precision_timestamp_tz": "ptstz",
}


class Twin(NamedTuple):
    """`takes` lists the operands for which the two agree.

    A word in upper case is a keyword among ours, `?` marks an optional operand, and `*` repeats.
    """

    ours: str
    extension: str
    theirs: str
    takes: str
    #: The type of the standard function's result, if it is not that of ours.
    gives: RelDataType | None = None
    #: An enum argument that only the standard function has, before the others.
    variant: str = ""
    #: The options that are written, which may differ from `BEHAVIOUR`.
    options: Mapping[str, str] = {}
    #: For each of the standard function's arguments, the position of ours.
    order: tuple[int, ...] = ()

    def suits(self, operands: Sequence[RexNode]) -> bool:
        words = self.takes.split()
        if self.takes.endswith("*"):
            words *= len(operands)
        needed = sum(not word.endswith("?") for word in words)
        return needed <= len(operands) <= len(words) and all(map(_is_a, operands, words))

    def declared(self, operands: Sequence[RexNode]) -> tuple[str, str]:
        """Its URN, and its name with the signature that suits these operands."""
        extension = self.extension
        if extension in ("arithmetic", "rounding") and _has_decimal(operands):
            extension += "_decimal"
        if self.takes.startswith("any"):
            shorts = ["any" if i != 1 or "int" not in self.takes else "i32" for i in range(3)]
            shorts = shorts[: len(operands)]
        else:
            shorts = ["req" if x.type is types.SYMBOL else _short(x.type) for x in operands]
        shorts = ["req"] * bool(self.variant) + shorts[: 1 if "*" in self.takes else None]
        return STANDARD + extension, f"{self.theirs}:{'_'.join(shorts)}"


def _has_decimal(operands: Sequence[RexNode]) -> bool:
    return any(operand.type.name == "DECIMAL" for operand in operands)


def _short(type: RelDataType) -> str:
    return _SHORT.get(kind_of(type), kind_of(type))


def _is_a(operand: RexNode, word: str) -> bool:
    if word.isupper():
        return isinstance(operand, RexLiteral) and operand.value in word.split("|")
    names = _KINDS[word.rstrip("?*")]
    return operand.type.name in names if names else operand.type.name not in types.NESTED


def _family(extension: str, takes: str, names: str, **more: object) -> list[Twin]:
    """Twins from `theirs` or `OURS->theirs`, separated by commas."""
    pairs = (name.strip().rpartition("->") for name in names.split(","))
    return [Twin(ours or x.upper(), extension, x, takes, **more) for ours, _, x in pairs]  # type: ignore[arg-type]


_CHECKED = {"overflow": "ERROR"}
TWINS = [
    *_family("boolean", "bool*", "and, or"),
    *_family("boolean", "bool", "not, bool_and, bool_or"),
    *_family("comparison", "any any", "=->equal, <>->not_equal, <->lt, <=->lte, >->gt, >=->gte"),
    *_family("comparison", "any any", "IS DISTINCT FROM->is_distinct_from, nullif"),
    *_family("comparison", "any any", "IS NOT DISTINCT FROM->is_not_distinct_from"),
    *_family("comparison", "any", "IS NULL->is_null, IS NOT NULL->is_not_null"),
    *_family("comparison", "bool", "IS TRUE->is_true, IS NOT TRUE->is_not_true"),
    *_family("comparison", "bool", "IS FALSE->is_false, IS NOT FALSE->is_not_false"),
    *_family("comparison", "any*", "coalesce"),
    *_family("arithmetic", "number number", "+->add, -->subtract, *->multiply", options=_CHECKED),
    *_family("arithmetic", "binary binary", "/->divide", options={"on_division_by_zero": "ERROR"}),
    *_family("arithmetic", "int int", "MOD->modulus"),
    *_family("arithmetic", "number", "-->negate, abs", options=_CHECKED),
    *_family("arithmetic", "float", "sqrt, exp, sin, cos, tan, asin, acos, atan, radians, degrees"),
    *_family("arithmetic", "float float", "power, atan2"),
    *_family("logarithmic", "float", "ln, log10, log2"),
    *_family("rounding", "float", "ceil, floor"),
    *_family("rounding", "number int", "round", options={"rounding": "TIE_AWAY_FROM_ZERO"}),
    *_family("datetime", "stamp interval", "+->add, -->subtract"),
    Twin("EXTRACT", "datetime", "extract", "YEAR|HOUR|MINUTE date"),
    *_family("string", "text", "upper, lower, reverse"),
    *_family("string", "text", "char_length", gives=types.BIGINT),
    *_family("string", "text text", "like, starts_with, ends_with"),
    Twin("ILIKE", "string", "like", "text text", options={"case_sensitivity": "CASE_INSENSITIVE"}),
    Twin("POSITION", "string", "strpos", "text text", gives=types.BIGINT, order=(1, 0)),
    Twin("||", "string", "concat", "text*", options={"null_handling": "ACCEPT_NULLS"}),
    Twin("CONCAT", "string", "concat", "text*", options={"null_handling": "IGNORE_NULLS"}),
    Twin("REPLACE", "string", "replace", "text text text"),
    Twin("SUBSTRING", "string", "substring", "text int int?"),
    Twin("ANY_VALUE", "aggregate_generic", "any_value", "any"),
    Twin("COUNT", "aggregate_generic", "count", "any?"),
    *_family("arithmetic", "number", "sum, min, max"),
    *_family("datetime", "date", "min, max"),
    # No standard signature takes text, but consumers go by the name.
    *_family("arithmetic", "text", "min, max"),
    Twin("AVG", "arithmetic", "avg", "float"),
    Twin("STDDEV_SAMP", "arithmetic", "std_dev", "float", variant="SAMPLE"),
    Twin("STDDEV_POP", "arithmetic", "std_dev", "float", variant="POPULATION"),
    Twin("VAR_SAMP", "arithmetic", "variance", "float", variant="SAMPLE"),
    Twin("VAR_POP", "arithmetic", "variance", "float", variant="POPULATION"),
    *_family("arithmetic", "", "row_number, rank, dense_rank, percent_rank, cume_dist"),
    Twin("NTILE", "arithmetic", "ntile", "int"),
    *_family("arithmetic", "any", "first_value, last_value"),
    Twin("NTH_VALUE", "arithmetic", "nth_value", "any int"),
    *_family("arithmetic", "any int? any?", "lead, lag"),
]

#: DataFusion's names, which it gives no URN, for functions that the table has.
DATAFUSION_NAMES = {
    "substr": "SUBSTRING",
    "character_length": "CHAR_LENGTH",
    "str_concat": "||",
    "negative": "-",
    "stddev": "STDDEV_SAMP",
    "stddev_pop": "STDDEV_POP",
    "var": "VAR_SAMP",
    "var_pop": "VAR_POP",
}


def twin_of(function: Computed, operands: Sequence[RexNode]) -> Twin | None:
    if function not in FUNCTIONS.get(function.name, ()):
        return None
    # To DataFusion a backslash in a pattern is an escape.
    if function.name in ("LIKE", "ILIKE") and "\\" in str(constant(operands[1])):
        return None
    return next((x for x in TWINS if x.ours == function.name and x.suits(operands)), None)


def own_name(function: Computed, operands: Sequence[RexNode]) -> tuple[str, str]:
    """The URN and the name of a function that has no twin."""
    match write_function(function, [operand.type for operand in operands]):
        case {"name": name, "takes": takes}:
            return OWN_FUNCTIONS, f"{_PREFIX}{name}:{','.join(takes)}"
        case {"user": name}:
            return USER_FUNCTIONS, f"{_PREFIX}{name}:"
    raise NotSupportedError(f"Substrait cannot say {function.name}")


def own_function(urn: str, declared: str, user_functions: Mapping[str, Function]) -> Function:
    name, _, takes = declared.removeprefix(_PREFIX).rpartition(":")
    built_in = {"name": name, "takes": takes.split(",") if takes else []}
    return read_function(built_in if urn == OWN_FUNCTIONS else {"user": name}, user_functions)
