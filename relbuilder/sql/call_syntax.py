"""Calls whose arguments are set apart by keywords, turned into plain argument lists."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from relbuilder.sql import tokens
from relbuilder.sql.source import Source
from relbuilder.sql.tokens import Group, Item, T, at, clauses, split, word
from rex.errors import NotSupportedError
from rex.literals import flag, literal
from rex.types import RelDataType

Arguments = list[list[Item]]
#: Gives the function's real name and its arguments, or None if the call is a plain one.
Syntax = Callable[[Source, str, Group], tuple[str, Arguments] | None]


class WrittenType(NamedTuple):
    """The type of a cast."""

    type: RelDataType
    #: Its name, if that is one word with no size. JSON and TEXT differ only in this.
    spelled: str = ""


def _cast(source: Source, name: str, group: Group) -> tuple[str, Arguments]:
    items = group.items
    places = [i for i, item in enumerate(items[:-1]) if item.token_type is T.ALIAS]
    if not places or not places[-1]:
        raise source.error(f"{name} takes a value, AS and a type", group)
    type, end = source.read_type(items, places[-1] + 1)
    says_not_null = tokens.phrase_at(items, end, "NOT NULL")
    if rest := items[end + 2 * says_not_null :]:
        raise source.error("this does not belong to the type", rest[0])
    spelled = word(items[end - 1]) if end == places[-1] + 2 else ""
    noted = source.noted(WrittenType(type.with_nullable(not says_not_null), spelled), group)
    return "CAST" if name == "CAST" else "TRY_CAST", [items[: places[-1]], [noted]]


def _in_order(*keywords: str) -> Syntax:
    def syntax(source: Source, name: str, group: Group) -> tuple[str, Arguments] | None:
        found = clauses(group.items, keywords)
        if len(found) == 1 or len(split(group.items)) > 1:
            return None
        if name.startswith("SUBSTR"):
            found.setdefault("FROM", [source.noted(literal(1), group)])
        return name, [found[key] for key in ("", *keywords) if key in found]

    return syntax


def _with_unit(keyword: str, position: int) -> Syntax:
    def syntax(source: Source, name: str, group: Group) -> tuple[str, Arguments] | None:
        parts = list(clauses(group.items, [keyword]).values())
        if keyword == "TO" and word(at(group.items, len(group.items) - 5)) == "INTERVAL":
            return None  # FLOOR(INTERVAL '1-2' YEAR TO MONTH)
        if (
            len(parts) == 1
            or len(parts[position]) != 1
            or isinstance(unit := parts[position][0], Group)
        ):
            return None
        parts[position] = [source.noted(flag(unit.text.upper()), unit)]
        return name, parts

    return syntax


def _trim(source: Source, name: str, group: Group) -> tuple[str, Arguments] | None:
    items = group.items
    side = word(items[0]) if len(items) > 1 else ""
    has_side = side in ("BOTH", "LEADING", "TRAILING")
    found = clauses(items[has_side:], ["FROM"])
    if "FROM" not in found and not has_side:
        return None
    text = found["FROM"] if "FROM" in found else found.pop("")
    characters = found.get("") or [source.noted(literal(" "), group)]
    return name, [[source.noted(flag(side if has_side else "BOTH"), group)], characters, text]


def _separator(_: Source, name: str, group: Group) -> tuple[str, Arguments] | None:
    found = clauses(group.items, ["ORDER BY", "SEPARATOR"])
    if "SEPARATOR" not in found:
        return None
    order = (
        [tokens.token(T.ORDER_BY, "ORDER BY", group), *found["ORDER BY"]]
        if "ORDER BY" in found
        else []
    )
    return name, [found[""], found["SEPARATOR"] + order]


def _character_set(source: Source, name: str, group: Group) -> tuple[str, Arguments] | None:
    """All text is Unicode here, so a change of character set changes nothing."""
    found, parts = clauses(group.items, ["USING"]), split(group.items)
    if "USING" in found:
        return "$TRANSCODE", [found[""], [source.noted(literal(word(found["USING"][0])), group)]]
    if name == "CONVERT" and len(parts) == 3 and all(len(part) == 1 for part in parts[1:]):
        return "$TRANSCODE", [parts[0], [source.noted(literal(word(parts[2][0])), group)]]
    if name == "CONVERT" and len(parts) == 2 and source.dialect.name != "tsql":
        as_ = tokens.token(T.ALIAS, "AS", group)
        return _cast(source, "CAST", group._replace(items=[*parts[0], as_, *parts[1]]))
    return None


def _json_constructor(source: Source, name: str, group: Group) -> tuple[str, Arguments] | None:
    items, on_null = group.items, ""
    for i in range(len(items) - 2):
        if word(items[i]) in ("NULL", "ABSENT") and tokens.phrase_at(items, i + 1, "ON NULL"):
            items, on_null = items[:i] + items[i + 3 :], f"{word(items[i])}_ON_NULL"
            break
    parts = split(items) if items else []
    if "OBJECT" in name:
        pairs = (
            clauses(part[word(part[0]) == "KEY" and len(part) > 3 :], [":", "VALUE"])
            if len(part) > 2
            else {"": part}
            for part in parts
        )
        parts = [half for pair in pairs for half in pair.values()]
    if name.endswith("AGG"):
        return f"{name}_{on_null}" if on_null else name, parts
    return name, [[source.noted(flag(on_null), group)], *parts] if on_null else parts


def _json_query(source: Source, name: str, group: Group) -> tuple[str, Arguments] | None:
    """What follows the path: RETURNING a type, a WRAPPER, and what to do ON EMPTY and ON ERROR."""
    parts = split(group.items)
    if (
        len(parts) != 2
        or len(parts[1]) < 2
        or parts[1][0].token_type is not T.STRING
        or not word(parts[1][1]).isalpha()
    ):
        return None
    text, (path, *rest) = parts
    returning = None
    if word(rest[0]) == "RETURNING":
        returning, end = source.read_type(rest, 1)
        rest = rest[end:]
    spelled = " ".join(word(item) or "?" for item in rest)
    found = _JSON_CLAUSES.fullmatch(spelled + " " * bool(spelled))
    if found is None or (found["wrapper"] and name != "JSON_QUERY"):
        raise NotSupportedError(
            f"this clause of {name} is not supported", at=tokens.span(source.text, rest[0])
        )
    flags = [(found[on] or "NULL").replace(" ", "_") for on in ("empty", "error")]
    if name == "JSON_EXISTS":
        flags = [found["error"] or "FALSE"]
    elif name == "JSON_QUERY":
        kind = (
            "WITHOUT"
            if found["wrapper"] in (None, "WITHOUT")
            else f"WITH_{found['when'] or 'UNCONDITIONAL'}"
        )
        flags.insert(0, f"{kind}_ARRAY")
    arguments: Arguments = [text, [path]]
    arguments += [[source.noted(flag(each), group)] for each in flags]
    if returning is None:
        return name, arguments
    inner: list[Item] = [tokens.token(T.VAR, name + " ", group), tokens.group(arguments, group)]
    return "CAST", [inner, [source.noted(WrittenType(returning.with_nullable(True)), group)]]


_BEHAVIOUR = "NULL|ERROR|TRUE|FALSE|UNKNOWN|EMPTY ARRAY|EMPTY OBJECT"
_JSON_CLAUSES = re.compile(
    "((?P<wrapper>WITH|WITHOUT) ((?P<when>(UN)?CONDITIONAL) )?(ARRAY )?WRAPPER )?"
    f"((?P<empty>{_BEHAVIOUR}) ON EMPTY )?((?P<error>{_BEHAVIOUR}) ON ERROR )?"
)

SYNTAX: dict[str, Syntax] = {
    **dict.fromkeys(("JSON_EXISTS", "JSON_VALUE", "JSON_QUERY"), _json_query),
    **dict.fromkeys(("CAST", "TRY_CAST", "SAFE_CAST"), _cast),
    **dict.fromkeys(("SUBSTRING", "SUBSTR"), _in_order("FROM", "FOR")),
    **dict.fromkeys(("FLOOR", "CEIL", "CEILING"), _with_unit("TO", 1)),
    **dict.fromkeys(("CONVERT", "TRANSLATE"), _character_set),
    **dict.fromkeys(
        ("JSON_OBJECT", "JSON_ARRAY", "JSON_OBJECTAGG", "JSON_ARRAYAGG"), _json_constructor
    ),
    "EXTRACT": _with_unit("FROM", 0),
    "POSITION": _in_order("IN", "FROM"),
    "OVERLAY": _in_order("PLACING", "FROM", "FOR"),
    "TRIM": _trim,
    "GROUP_CONCAT": _separator,
}
