"""Making JSON. A string becomes a JSON string, unless a JSON function gave it or it is marked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs

from rex import types
from rex.calls import call
from rex.errors import DataError, ProgrammingError
from rex.functions import json_paths
from rex.functions.json_text import FORMATTED, dump, from_sql, parse
from rex.functions.parameters import ANY, FLAG, TEXT, Parameter, keyword, optional
from rex.functions.spellings import NOT_IN_DUCKDB
from rex.functions.table import (
    NEVER,
    PARTIAL,
    Accumulator,
    aggregate,
    documented,
    keep_row,
    macro,
    scalar,
)
from rex.literals import flag
from rex.nodes import RexAggregate, RexCall, RexNode, RexOver
from rex.type_system import TypeSystem
from rex.types import RelDataType
from rex.values import row_maker

_ON_NULL = ("NULL_ON_NULL", "ABSENT_ON_NULL")
_GIVE_JSON = {
    *("FORMAT JSON", "JSON", "TO_JSON", "JSON_OBJECT", "JSON_ARRAY", "JSON_QUERY", "JSON_EXTRACT"),
    *("JSON_KEYS", "JSON_SET", "JSON_INSERT", "JSON_REPLACE", "JSON_REMOVE"),
    *(f"JSON_{kind}AGG_{on_null}" for kind in ("ARRAY", "OBJECT") for on_null in _ON_NULL),
}


@scalar(
    "FORMAT JSON",
    (TEXT,),
    types.VARCHAR,
    fails=False,
    sql={"": "{0} FORMAT JSON", "duckdb": "{0}"},
)
def FORMAT_JSON(text: str) -> str:
    """Marks text as JSON, so that it is not quoted when it is put into other JSON.

    >>> evaluate("JSON_ARRAY('[1]' FORMAT JSON, '[1]')")
    ('[[1],"[1]"]',)
    """
    return text


@scalar("JSON", (TEXT,), types.VARCHAR, sql=NOT_IN_DUCKDB)
def JSON(text: str) -> str:
    """The JSON, checked, without its blanks, and marked as JSON.

    >>> evaluate("JSON(' [1, 2.50] ')")
    ('[1,2.50]',)
    """
    return dump(parse(text))


@scalar(
    "JSON_TYPE",
    (TEXT,),
    FORMATTED,
    fails=False,
    called=("$JSON",),
    sql={"": "{0} FORMAT JSON", **NOT_IN_DUCKDB},
)
def AS_JSON(text: str) -> tuple[Any, ...]:
    """What a plan puts around an operand that is JSON already.

    >>> evaluate("JSON_ARRAY(JSON_ARRAY(1))")
    ('[[1]]',)
    """
    return row_maker(FORMATTED.names)(text)


def _marked(operand: RexNode) -> RexNode:
    source = operand.call if isinstance(operand, RexOver) else operand
    function = source.function if isinstance(source, RexAggregate) else getattr(source, "op", None)
    return call(AS_JSON, operand) if function and function.name in _GIVE_JSON else operand


_VALUE = attrs.evolve(ANY, name="value", prepare=_marked)


@scalar(
    "TO_JSON",
    (_VALUE,),
    types.VARCHAR,
    per_call=True,
    called=("TO_JSON", "JSON_QUOTE", "ROW_TO_JSON", "ARRAY_TO_JSON", "TO_JSONB"),
    sql=NOT_IN_DUCKDB,
)
def TO_JSON(call: RexCall) -> Callable[[Any], str]:
    """Any value as JSON. A ROW and a MAP become objects, and a date a string.

    >>> evaluate("TO_JSON(MAP['a', ARRAY[1.5, NULL]])")
    ('{"a":[1.5,null]}',)
    """
    convert = from_sql(call.operands[0].type)
    return lambda value: dump(convert(value))


def _built_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    keyword(operands[0], _ON_NULL, "behaviour")
    return types.VARCHAR


def _array(values: Sequence[Any], converters: Sequence[Callable[[Any], Any]], on_null: str) -> str:
    pairs = zip(values, converters, strict=True)
    return dump([convert(x) for x, convert in pairs if x is not None or on_null == "NULL_ON_NULL"])


def _object(members: Iterable[tuple[str | None, Any, Callable[[Any], Any]]], on_null: str) -> str:
    built = {}
    for key, value, convert in members:
        if key is None:
            raise DataError("the key of a JSON object cannot be NULL")
        if value is not None or on_null == "NULL_ON_NULL":
            built[key] = convert(value)
    return dump(built)


@scalar(
    "JSON_ARRAY",
    (FLAG, optional(_VALUE), ...),
    _built_type,
    nulls=NEVER,
    per_call=True,
    called=("$JSON_ARRAY",),
    sql=NOT_IN_DUCKDB,
)
def JSON_ARRAY(call: RexCall) -> Callable[..., str]:
    """JSON_ARRAY with its ON NULL behaviour.

    >>> evaluate("JSON_ARRAY(1, NULL NULL ON NULL)")
    ('[1,null]',)
    """
    converters = [from_sql(operand.type) for operand in call.operands[1:]]
    return lambda on_null, *values: _array(values, converters, on_null)


@scalar(
    "JSON_OBJECT",
    lambda count: [FLAG, *[TEXT, _VALUE] * (count // 2)] if count % 2 else None,
    _built_type,
    nulls=NEVER,
    per_call=True,
    called=("$JSON_OBJECT",),
    sql=NOT_IN_DUCKDB,
)
def JSON_OBJECT(call: RexCall) -> Callable[..., str]:
    """JSON_OBJECT with its ON NULL behaviour.

    >>> evaluate("JSON_OBJECT('a': 1, 'b': NULL ABSENT ON NULL)")
    ('{"a":1}',)
    """
    converters = [from_sql(operand.type) for operand in call.operands[2::2]]
    return lambda on_null, *x: _object(zip(x[::2], x[1::2], converters, strict=True), on_null)


def _with_behaviour(operands: Sequence[RexNode], usual: str) -> Sequence[RexNode]:
    return operands if operands and operands[0].type is types.SYMBOL else [flag(usual), *operands]


@macro("JSON_ARRAY", (optional(ANY), ...))
def PLAIN_JSON_ARRAY(system: TypeSystem, *operands: RexNode) -> RexNode:
    """An array of the values. NULLs are left out, except in `mysql`, `sqlite` and `duckdb`.

    >>> evaluate("JSON_ARRAY(1, NULL, 'a')")
    ('[1,"a"]',)
    """
    usual = "NULL_ON_NULL" if system.dialect in ("mysql", "sqlite", "duckdb") else "ABSENT_ON_NULL"
    return call(JSON_ARRAY, *_with_behaviour(operands, usual), system=system)


@macro("JSON_BUILD_ARRAY", (optional(ANY), ...), ("JSON_BUILD_ARRAY", "JSONB_BUILD_ARRAY"))
def JSON_BUILD_ARRAY(system: TypeSystem, *values: RexNode) -> RexNode:
    """An array of the values, NULLs too.

    >>> evaluate("JSON_BUILD_ARRAY(1, NULL)")
    ('[1,null]',)
    """
    return call(JSON_ARRAY, flag("NULL_ON_NULL"), *values, system=system)


@macro(
    "JSON_OBJECT", (optional(ANY), ...), ("JSON_OBJECT", "JSON_BUILD_OBJECT", "JSONB_BUILD_OBJECT")
)
def PLAIN_JSON_OBJECT(system: TypeSystem, *given: RexNode) -> RexNode:
    """An object, from each key and the value after it. Of equal keys, the last counts.

    >>> evaluate("JSON_OBJECT('a', 1, 'b', NULL)")
    ('{"a":1,"b":null}',)
    """
    operands = _with_behaviour(given, "NULL_ON_NULL")
    if len(operands) % 2 == 0:
        raise ProgrammingError("JSON_OBJECT takes a value for each key")
    return call(JSON_OBJECT, *operands, system=system)


def _gathering(
    on_null: str, array_aliases: tuple[str, ...], object_aliases: tuple[str, ...]
) -> None:
    def arrays(call: RexAggregate) -> Accumulator:
        convert = from_sql(call.arguments[0].type)

        def finish(rows: list[tuple[Any, ...]]) -> str | None:
            return _array([x for (x,) in rows], [convert] * len(rows), on_null) if rows else None

        return Accumulator(list, keep_row, finish)

    def objects(call: RexAggregate) -> Accumulator:
        convert = from_sql(call.arguments[1].type)

        def finish(rows: list[tuple[Any, ...]]) -> str | None:
            return _object(((key, x, convert) for key, x in rows), on_null) if rows else None

        return Accumulator(list, keep_row, finish)

    def declare(
        kind: str,
        signature: tuple[Parameter, ...],
        aliases: tuple[str, ...],
        shown: str,
        make: Callable[..., Any],
    ) -> None:
        name, keeps = f"JSON_{kind}AGG_{on_null}", on_null == "NULL_ON_NULL"
        arguments = ", ".join("kx"[-len(signature) :])
        which = ", NULLs too" if keeps else " that are not NULL"
        doc = f"""A JSON {kind.lower()} of the values{which}.

    >>> evaluate("{name}({arguments} ORDER BY k)", k=["a", "b"], x=[1, None])
    ({shown!r},)
    """
        aggregate(
            name,
            signature,
            types.VARCHAR,
            nulls=PARTIAL,
            per_call=True,
            ignores_nulls=False,
            order="matters",
            called=(*aliases, name),
            sql=NOT_IN_DUCKDB,
        )(documented(doc, make))

    same = from_sql(types.INTEGER)
    declare("ARRAY", (_VALUE,), array_aliases, _array([1, None], [same] * 2, on_null), arrays)
    members = ("a", 1, same), ("b", None, same)
    declare("OBJECT", (TEXT, _VALUE), object_aliases, _object(members, on_null), objects)


_gathering("ABSENT_ON_NULL", ("JSON_ARRAYAGG",), ())
_gathering(
    "NULL_ON_NULL",
    ("JSON_AGG", "JSONB_AGG", "JSON_GROUP_ARRAY", "mysql:JSON_ARRAYAGG"),
    ("JSON_OBJECTAGG", "JSON_OBJECT_AGG", "JSON_GROUP_OBJECT"),
)


def _place(document: Any, path_text: str) -> tuple[Any, Any, bool] | None:
    """The container that a path ends in, its last key, and whether a value is there."""
    path = json_paths.parse(path_text)
    if not path.steps or not path.is_single:
        raise DataError(f"the path {path_text!r} must lead to one member or element")
    *before, last = path.steps
    for parent in json_paths.Path(tuple(before)).follow(document):
        if isinstance(parent, last.container):
            return parent, last.key, bool(last.found_in(parent))
    return None


def _changing(name: str, replaces: bool, inserts: bool, meaning: str) -> None:
    def change(text: str | None, *changes: Any) -> str | None:
        if text is None or None in changes[::2]:
            return None
        document = parse(text)
        for path, value in zip(changes[::2], changes[1::2], strict=True):
            parent, key, exists = _place(document, path) or (None, None, False)
            if parent is None or not (replaces if exists else inserts):
                continue
            if exists or isinstance(parent, dict):
                parent[key] = value
            else:
                parent.append(value)
        return dump(document)

    def evaluation(call: RexCall) -> Callable[..., str | None]:
        converters = [from_sql(operand.type) for operand in call.operands[1:]]
        return lambda text, *rest: change(
            text, *(f(x) for f, x in zip(converters, rest, strict=True))
        )

    doc = f"""The JSON with each value at the path before it{meaning}.

    >>> evaluate("{name}('[1]', '$[0]', 'a', '$[1]', 'b')")
    {(change("[1]", "$[0]", "a", "$[1]", "b"),)}
    """
    scalar(
        name,
        lambda count: [TEXT, *[TEXT, _VALUE] * (count // 2)] if count % 2 and count > 1 else None,
        types.VARCHAR,
        nulls=lambda operands: any(x.type.nullable for x in (operands[0], *operands[1::2])),
        per_call=True,
        sql=NOT_IN_DUCKDB,
    )(documented(doc, evaluation))


_changing("JSON_SET", True, True, "")
_changing("JSON_INSERT", False, True, ", where there was none")
_changing("JSON_REPLACE", True, False, ", where there was one")


@scalar("JSON_REMOVE", (TEXT, TEXT, ...), types.VARCHAR, sql=NOT_IN_DUCKDB)
def JSON_REMOVE(text: str, *paths: str) -> str:
    """The JSON without what is at each path in turn.

    >>> evaluate("JSON_REMOVE('[1, 2, 3]', '$[0]', '$[last]')")
    ('[2]',)
    """
    document = parse(text)
    for path in paths:
        parent, key, exists = _place(document, path) or (None, None, False)
        if parent and exists:
            del parent[key]
    return dump(document)
