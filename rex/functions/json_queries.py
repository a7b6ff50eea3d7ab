"""Reading JSON, which is held as VARCHAR."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import attrs

from rex import types
from rex.calls import call
from rex.errors import DataError
from rex.functions import json_paths
from rex.functions.json_text import Number, dump, parse, unquoted
from rex.functions.parameters import FLAG, TEXT, keyword, optional
from rex.functions.spellings import NOT_IN_DUCKDB
from rex.functions.table import PARTIAL, Operator, constant, documented, macro, scalar
from rex.literals import flag, literal
from rex.nodes import RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType

_KEY = attrs.evolve(TEXT, name="key or path", accepts=types.STRINGS | types.INTEGERS)
_KINDS: dict[type, str] = {dict: "OBJECT", list: "ARRAY", str: "STRING", bool: "BOOLEAN"}


def _is_json(kind: str, suits: Callable[[Any], bool], negated: bool) -> None:
    def test(text: str) -> bool:
        try:
            return suits(parse(text)) != negated
        except DataError:
            return negated

    name = f"IS {'NOT ' * negated}JSON {kind}"
    doc = f"""Whether the text is {"not " * negated}a JSON {kind.lower()}.

    >>> evaluate("'[1]' {name}, '[1' {name}")
    {test("[1]"), test("[1")}
    """
    aliases = {"VALUE": (name.removesuffix(" VALUE"), *["JSON_VALID"] * (not negated))}
    scalar(
        name,
        (TEXT,),
        types.BOOLEAN,
        fails=False,
        called=(name, *aliases.get(kind, ())),
        sql={"": f"{{0}} {name}", **NOT_IN_DUCKDB},
    )(documented(doc, test))


for _negated in (False, True):
    _is_json("VALUE", lambda _: True, _negated)
    _is_json("OBJECT", lambda value: isinstance(value, dict), _negated)
    _is_json("ARRAY", lambda value: isinstance(value, list), _negated)
    _is_json("SCALAR", lambda value: not isinstance(value, list | dict), _negated)


def _with_flags(
    type: RelDataType, *known: Sequence[str]
) -> Callable[[Sequence[RexNode], TypeSystem], RelDataType]:
    """For `returns`: `type`, once each FLAG after the path is found to be one of its own words."""

    def result(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
        for operand, words in zip(operands[2:], known, strict=False):
            keyword(operand, words, "behaviour")
        return type

    return result


def _answer(
    text: str, path: str, pick: Callable[[list[Any]], Any], on_empty: str, on_error: str
) -> Any:
    """What `pick` makes of the values at `path`, or what the ON EMPTY or ON ERROR word means."""
    steps = json_paths.parse(path)
    try:
        found = steps.follow(parse(text), standard=True)
        if found:
            return pick(found)
    except DataError:
        if on_error == "ERROR":
            raise
        return _FALLBACKS[on_error]
    if on_empty == "ERROR":
        raise DataError(f"the JSON has nothing at {path}")
    return _FALLBACKS[on_empty]


# Calcite prints the behaviour NULL of JSON_QUERY with the name of its class.
_CALCITE_NULL = "SqlJsonQueryEmptyOrErrorBehavior[NULL]"
_FALLBACKS = {
    **dict.fromkeys(("NULL", "UNKNOWN", _CALCITE_NULL)),
    "TRUE": True,
    "FALSE": False,
    "EMPTY_ARRAY": "[]",
    "EMPTY_OBJECT": "{}",
}


@scalar(
    "JSON_EXISTS",
    (TEXT, TEXT, optional(FLAG)),
    _with_flags(types.BOOLEAN, ("TRUE", "FALSE", "UNKNOWN", "ERROR")),
    nulls=PARTIAL,
    sql=NOT_IN_DUCKDB,
)
def JSON_EXISTS(text: str, path: str, on_error: str = "FALSE") -> Any:
    """Whether the path leads to anything. FALSE for text that is not JSON.

    >>> evaluate("JSON_EXISTS('[[1]]', '$[0][0]'), JSON_EXISTS('[[1]]', '$[1]')")
    (True, False)
    """
    return _answer(text, path, bool, "FALSE", on_error)


def _only_scalar(found: list[Any]) -> str | None:
    if len(found) > 1 or isinstance(found[0], list | dict):
        raise DataError("the path of JSON_VALUE must lead to one scalar", "use JSON_QUERY")
    return unquoted(found[0])


@scalar(
    "JSON_VALUE",
    (TEXT, TEXT, optional(FLAG), optional(FLAG)),
    _with_flags(types.VARCHAR, *[("NULL", "ERROR")] * 2),
    nulls=PARTIAL,
    sql=NOT_IN_DUCKDB,
)
def JSON_VALUE(text: str, path: str, on_empty: str = "NULL", on_error: str = "NULL") -> Any:
    """The scalar at the path, as text. NULL if there is not just one, or the text is not JSON.

    >>> evaluate('''JSON_VALUE('{"a": [1, "x"]}', '$.a[1]'), JSON_VALUE('{"a": [1]}', '$.a')''')
    ('x', None)
    """
    return _answer(text, path, _only_scalar, on_empty, on_error)


_WRAPPERS = ("WITHOUT_ARRAY", "WITH_CONDITIONAL_ARRAY", "WITH_UNCONDITIONAL_ARRAY")
_BEHAVIOURS = ("NULL", "ERROR", "EMPTY_ARRAY", "EMPTY_OBJECT", _CALCITE_NULL)


@scalar(
    "JSON_QUERY",
    (TEXT, TEXT, FLAG, FLAG, FLAG),
    _with_flags(types.VARCHAR, _WRAPPERS, _BEHAVIOURS, _BEHAVIOURS),
    nulls=PARTIAL,
    sql=NOT_IN_DUCKDB,
)
def JSON_QUERY(text: str, path: str, wrapper: str, on_empty: str, on_error: str) -> Any:
    """JSON_QUERY with its wrapper, its ON EMPTY and its ON ERROR behaviour.

    >>> evaluate("JSON_QUERY('[1, 2]', '$[*]', WITH_CONDITIONAL_ARRAY, ERROR, ERROR)")
    ('[1,2]',)
    """

    def pick(found: list[Any]) -> str:
        is_whole = len(found) == 1 and isinstance(found[0], list | dict)
        if not is_whole and wrapper == "WITHOUT_ARRAY":
            raise DataError("the path of JSON_QUERY must lead to one object or array")
        return dump(found[0] if is_whole and wrapper != "WITH_UNCONDITIONAL_ARRAY" else found)

    return _answer(text, path, pick, on_empty, on_error)


@macro("JSON_QUERY", (TEXT, TEXT, optional(FLAG), optional(FLAG)))
def PLAIN_JSON_QUERY(system: TypeSystem, text: RexNode, path: RexNode, *flags: RexNode) -> RexNode:
    """The object or array at the path, as JSON. NULL if there is not just one.

    >>> evaluate("JSON_QUERY('[1, [2, 3]]', '$[1]'), JSON_QUERY('[1]', '$[0]')")
    ('[2,3]', None)
    """
    null = flag(_CALCITE_NULL if system.dialect == "calcite" else "NULL")
    defaults = flag("WITHOUT_ARRAY"), null, null
    return call(JSON_QUERY, text, path, *flags, *defaults[len(flags) :], system=system)


def _at(text: str, key: str | int, show: Callable[[Any], Any]) -> Any:
    """`show` of what is at a key or path: of an array of it, if there could be several."""
    path = json_paths.of_key(key)
    found = path.follow(parse(text))
    return show(found[0] if path.is_single else found) if found else None


@scalar(
    "JSON_EXTRACT",
    (TEXT, _KEY),
    types.VARCHAR,
    nulls=PARTIAL,
    called=("JSON_EXTRACT", "->"),
    sql=NOT_IN_DUCKDB,
)
def JSON_EXTRACT(text: str, key: str | int) -> Any:
    """The JSON at a path, at a key, or at a position from 0. NULL if there is none.

    >>> evaluate('''JSON_EXTRACT('{"a": [1, "x"]}', '$.a[1]'), '[1, 2]' -> 0''')
    ('"x"', '1')
    """
    return _at(text, key, dump)


@scalar(
    "JSON_EXTRACT_STRING",
    (TEXT, _KEY),
    types.VARCHAR,
    nulls=PARTIAL,
    called=("JSON_EXTRACT_STRING", "->>", "JSON_EXTRACT_SCALAR", "GET_JSON_OBJECT"),
    sql=NOT_IN_DUCKDB,
)
def JSON_EXTRACT_STRING(text: str, key: str | int) -> Any:
    """As JSON_EXTRACT, but a string loses its quotes and a null is NULL.

    >>> evaluate('''JSON_EXTRACT_STRING('{"a": "x"}', 'a'), '[null]' ->> 0''')
    ('x', None)
    """
    return _at(text, key, unquoted)


def _by_keys(name: str, last_step: Operator, meaning: str, shown: str) -> None:
    def expand(system: TypeSystem, json: RexNode, *keys: RexNode) -> RexNode:
        # PostgreSQL writes a position as text too.
        steps = [literal(int(key)) if str(key := constant(x)).isdecimal() else x for x in keys]
        for step in steps[:-1]:
            json = call(JSON_EXTRACT, json, step, system=system)
        return call(last_step, json, steps[-1], system=system)

    doc = f"""{meaning} that each key or position in turn leads to.

    >>> evaluate('''{name}('{{"a": ["x"]}}', 'a', '0')''')
    ({shown!r},)
    """
    macro(name, (TEXT, _KEY, ...), (name, name.replace("JSON", "JSONB")))(documented(doc, expand))


_by_keys("JSON_EXTRACT_PATH", JSON_EXTRACT, "The JSON", '"x"')
_by_keys("JSON_EXTRACT_PATH_TEXT", JSON_EXTRACT_STRING, "The text", "x")


def _kind(value: Any) -> str:
    if isinstance(value, Number):
        return "INTEGER" if value.lstrip("-").isdigit() else "DOUBLE"
    return _KINDS.get(type(value), "NULL")


def _depth(value: Any) -> int:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_depth, parts), default=0)


def _describing(
    name: str, type: RelDataType, describe: Callable[[Any], Any], meaning: str, *aliases: str
) -> None:
    def evaluate(text: str, key: str | int = "$") -> Any:
        return _at(text, key, describe)

    example = '{"a": [1, 2, 3]}'
    doc = f"""{meaning} With a path, of what is there.

    >>> evaluate('''{name}('{example}'), {name}('{example}', '$.a')''')
    {evaluate(example), evaluate(example, "$.a")}
    """
    scalar(
        name,
        (TEXT, optional(_KEY)),
        type,
        nulls=PARTIAL,
        called=(name, *aliases),
        sql=NOT_IN_DUCKDB,
    )(documented(doc, evaluate))


_describing(
    "JSON_TYPE", types.VARCHAR, _kind, "OBJECT, ARRAY, STRING, INTEGER, DOUBLE, BOOLEAN or NULL."
)
_describing("JSON_DEPTH", types.INTEGER, _depth, "The number of levels; 1 for a scalar.")
_describing(
    "JSON_LENGTH",
    types.INTEGER,
    lambda value: len(value) if isinstance(value, list | dict) else 1,
    "The number of members or elements; 1 for a scalar.",
)
_describing(
    "JSON_ARRAY_LENGTH",
    types.INTEGER,
    lambda value: len(value) if isinstance(value, list) else 0,
    "The number of elements; 0 for what is not an array.",
)
_describing(
    "JSON_KEYS",
    types.VARCHAR,
    lambda value: dump(list(value)) if isinstance(value, dict) else None,
    "The keys of an object, as a JSON array.",
)


@scalar("JSON_UNQUOTE", (TEXT,), types.VARCHAR, sql=NOT_IN_DUCKDB)
def JSON_UNQUOTE(text: str) -> Any:
    """A JSON string without its quotes. Any other text stays as it is.

    >>> evaluate('''JSON_UNQUOTE('"x"'), JSON_UNQUOTE('[1]')''')
    ('x', '[1]')
    """
    return parse(text) if len(text) > 1 and text[0] == text[-1] == '"' else text


@scalar("JSON_PRETTY", (TEXT,), types.VARCHAR, sql=NOT_IN_DUCKDB)
def JSON_PRETTY(text: str) -> str:
    r"""The JSON with each member and element on a line of its own.

    >>> evaluate("JSON_PRETTY('[1,2]')")
    ('[\n  1,\n  2\n]',)
    """
    return dump(parse(text), "")
