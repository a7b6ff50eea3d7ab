"""The properties in a `jdbc:calcite:` URL."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from relbuilder.dialects import Dialect
from relbuilder.model.document import Document, Part
from rex.errors import NotSupportedError, ProgrammingError

PREFIX = "jdbc:calcite:"

_PROPERTY = re.compile(
    r"""\s*(?P<key>[\w.]+)\s*=\s*(?:
        '(?P<single>(?:[^']|'')*+)' | "(?P<double>(?:[^"]|"")*+)"
        | (?P<plain>inline:(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|[^;])*+ | [^;]*+)
    )\s*(?:;[;\s]*|\Z)""",
    re.VERBOSE,
)
_CASINGS: dict[str, Callable[[str], str]] = {
    "UNCHANGED": str,
    "TO_UPPER": str.upper,
    "TO_LOWER": str.lower,
}
_QUOTINGS = ("DOUBLE_QUOTE", "BACK_TICK", "BACK_TICK_BACKSLASH", "BRACKET")
#: For each: what is done to a name without quotes, whether case matters, and the quotes.
_LEXES = {
    "ORACLE": ("TO_UPPER", True, "DOUBLE_QUOTE"),
    "JAVA": ("UNCHANGED", True, "BACK_TICK"),
    "MYSQL": ("UNCHANGED", False, "BACK_TICK"),
    "MYSQL_ANSI": ("UNCHANGED", False, "DOUBLE_QUOTE"),
    "SQL_SERVER": ("UNCHANGED", False, "BRACKET"),
    "BIG_QUERY": ("UNCHANGED", True, "BACK_TICK"),
}
_READ = (
    *("model", "schema", "schemaFactory", "schemaType"),
    *("lex", "caseSensitive", "unquotedCasing", "quoting"),
)
#: These only allow more in Calcite, or mean nothing in one process.
_IDLE = ("fun", "conformance", "forceDecorrelate", "typeCoercion", "user", "password")
#: The one value of each that holds here.
_FIXED = {"quotedCasing": "UNCHANGED", "timeZone": "UTC", "defaultNullCollation": "HIGH"}


def read_properties(url: str) -> Part:
    """Those that begin with `schema.` are gathered under `operand`."""
    known = {key.lower(): key for key in (*_READ, *_IDLE, *_FIXED)}
    values: dict[str, Any] = {}
    operand: dict[str, str] = {}
    position, url = len(PREFIX), url.rstrip()
    while position < len(url):
        if not (match := _PROPERTY.match(url, position)):
            problem = f"the URL has no property at character {position + 1}"
            raise ProgrammingError(problem, f"write {PREFIX}model=model.json;lex=JAVA")
        key, position = match["key"], match.end()
        single, double, plain = (match[name] or "" for name in ("single", "double", "plain"))
        value = single.replace("''", "'") or double.replace('""', '"') or plain.strip()
        if key.lower().startswith("schema."):
            operand[key.partition(".")[2]] = value
        else:
            values[known.get(key.lower(), key)] = value
    properties = Part(Document("the URL", Path.cwd()), (), values)
    properties.allow(known.values())
    for key, only in _FIXED.items():
        if (properties[key].optional_text() or only).lower() != only.lower():
            raise properties[key].located(NotSupportedError(f"{key} can only be {only}"))
    values["operand"] = operand
    return properties


def dialect_of(properties: Part, dialect: Dialect) -> Dialect:
    """The dialect, with the properties' rules for names."""
    fold, is_sensitive, quoting = dialect.fold, not dialect.ignores_case, "DOUBLE_QUOTE"
    if properties["lex"]:
        casing, is_sensitive, quoting = _LEXES[properties["lex"].choice(_LEXES, "ORACLE")]
        fold = _CASINGS[casing]
    if properties["unquotedCasing"]:
        fold = _CASINGS[properties["unquotedCasing"].choice(_CASINGS, "UNCHANGED")]
    return _variant(
        dialect,
        fold=fold,
        ignores_case=not properties["caseSensitive"].flag(is_sensitive),
        brackets_quote=properties["quoting"].choice(_QUOTINGS, quoting) == "BRACKET",
    )


@functools.cache
def _variant(dialect: Dialect, **changes: Any) -> Dialect:
    """One object for each, since what is worked out for a dialect is kept by its identity."""
    is_same = all(getattr(dialect, name) == value for name, value in changes.items())
    return dialect if is_same else attrs.evolve(dialect, **changes)


def schema_model(properties: Part) -> Part | None:
    """The model of one schema that `schemaFactory` or `schemaType` stands for."""
    operand, factory = properties["operand"].written, properties["schemaFactory"].written
    if not (factory or properties["schemaType"] or operand):
        return None
    if properties["model"]:
        raise properties["model"].error("give a model or the properties of a schema, not both")
    name = properties["schema"].written or "adhoc"
    kind = properties["schemaType"].choice(("map", "custom", "jdbc"), "custom")
    own = {"factory": factory, "operand": operand} if factory or kind == "custom" else operand
    schema = {"name": name, "type": "custom" if factory else kind, **own}
    return Part(properties.document, (), {"defaultSchema": name, "schemas": [schema]})
