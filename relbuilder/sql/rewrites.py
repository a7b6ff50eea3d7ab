"""The changes to tokens that carry our syntax through sqlglot.

A rewrite looks at the items from some position on. It returns what stands for them and where
they end, or None. Four devices carry what sqlglot has no syntax for:

- a noted number (see `Source.noted`) stands for a literal, a type or a `?`;
- `x[note, ...]` applies the noted cast or function to `x`, binding as tightly as `::`;
- a name with a blank after it is one that sqlglot does not treat specially;
- every call is marked anonymous, so that its arguments stay as they were written.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from sqlglot.tokenizer_core import Token

from relbuilder.dialects import Dialect
from relbuilder.sql import literal_syntax, tokens
from relbuilder.sql.call_syntax import SYNTAX, WrittenType
from relbuilder.sql.literal_syntax import Rewritten
from relbuilder.sql.source import Source
from relbuilder.sql.tokens import Group, Item, T, at, kind_at, parenthesized, phrase_at, token, word
from rex import types
from rex.functions.parameters import FUNCTION
from rex.functions.table import overloads
from rex.nodes import RexDynamicParam

Rewrite = Callable[[Source, list[Item], int], Rewritten]

_QUERY_ENDS = {
    "UNION",
    "INTERSECT",
    "EXCEPT",
    "MINUS",
    "ORDER BY",
    "LIMIT",
    "OFFSET",
    "FETCH",
    "ON",
    "RETURNING",
}
_OPERAND_ENDS = {
    T.VAR,
    T.IDENTIFIER,
    T.STRING,
    T.NUMBER,
    T.L_PAREN,
    T.L_BRACKET,
    T.END,
    T.NULL,
    T.PLACEHOLDER,
}
_ARROWS = ("->", "->>")
_CONSTRAINTS = {"CONSTRAINT", "PRIMARY KEY", "UNIQUE", "FOREIGN KEY", "CHECK", "LIKE"}


def rewritten(source: Source, items: list[Item], position: int, callee: str) -> Rewritten:
    if isinstance(items[position], Group):
        return _after_group(source, items, position)
    name = word(items[position])
    if not name or kind_at(items, position - 1) is T.DOT:
        return None
    found = None
    if name in _ARROWS:
        found = _json_arrow(source, items, position, callee)
    elif rule := _REWRITES.get(name):
        found = rule(source, items, position)
    if found is None and parenthesized(items, position + 1):
        return _call(source, items, position, name in _special_names(source.dialect))
    return found


@functools.cache
def _special_names(dialect: Dialect) -> frozenset[str]:
    """Functions that sqlglot would parse with a grammar of their own, or as types."""
    _, tokenizer, parser = tokens.reader(dialect)
    as_types = (name for name, kind in tokenizer.KEYWORDS.items() if kind in parser.TYPE_TOKENS)
    return frozenset(
        [
            *parser.FUNCTION_PARSERS,
            *as_types,
            "IF",
            "ROW",
            "SESSION",
            "ROLLUP",
            "CUBE",
            "GROUPING SETS",
        ]
    ) - {"AND", "NULL", "OR", "SET", "UNION"}


def not_a_type(last: Token, dialect: Dialect) -> list[Token]:
    """Before a `[`, sqlglot would read NULL, or a column named `date`, as the type of an array."""
    if last.token_type is T.NULL:
        return [token(T.L_PAREN, "(", last), last, token(T.R_PAREN, ")", last)]
    is_type = last.token_type in tokens.reader(dialect).parser.TYPE_TOKENS
    return [_hidden(last.text, last) if is_type else last]


def _hidden(name: str, place: Item) -> Token:
    return token(T.VAR, name + " ", place)


def _call(source: Source, items: list[Item], position: int, is_special: bool) -> Rewritten:
    name, group = items[position], parenthesized(items, position + 1)
    assert isinstance(name, Token) and group
    syntax = SYNTAX.get(word(name))
    renamed, parts = (syntax and syntax(source, word(name), group)) or (name.text, [group.items])
    end = position + 2
    if phrase_at(items, end, "WITHIN DISTINCT") and (keys := parenthesized(items, end + 2)):
        parts, end = [*parts, [_hidden("WITHIN DISTINCT", keys), keys]], end + 3
    elif not syntax and not is_special:
        return None
    if any(not part for part in parts[1:]):
        raise source.error(f"an argument of {word(name)} is missing", name)
    return [_hidden(renamed, name), tokens.group(parts, group)], end


def _postfix(source: Source, note: object, place: Item, *arguments: list[Item]) -> Group:
    return tokens.group([[source.noted(note, place)], *arguments], place, "[]")


def _after_group(source: Source, items: list[Item], position: int) -> Rewritten:
    """Subscripts, which sqlglot would renumber, and `(a - b) DAY TO SECOND`."""
    group = items[position]
    assert isinstance(group, Group)
    previous = at(items, position - 1)
    if group.token_type is T.L_BRACKET:
        is_name = previous is not None and previous.token_type in _nameable(source.dialect)
        if previous and (is_name or previous.token_type in _OPERAND_ENDS):
            bounds = tokens.split(group.items, T.COLON)
            if len(bounds) == 1:
                return [_postfix(source, "ITEM", group, group.items)], position + 1
    elif previous is None or previous.token_type is not T.VAR:
        is_difference = T.DASH in [item.token_type for item in group.items[1:]]
        found = literal_syntax.qualifier(source, items, position + 1) if is_difference else None
        if found and found[1] == 1 and (" TO " in found[0] or source.dialect.is_calcite):
            return [group, _postfix(source, types.interval(found[0]), group)], found[2]
    return None


@functools.cache
def _nameable(dialect: Dialect) -> frozenset[T]:
    return frozenset(tokens.reader(dialect).parser.ID_VAR_TOKENS) - {
        T.ALL,
        T.ANY,
        T.SOME,
        T.CASE,
        T.SET,
        T.IS,
        T.DEFAULT,
    }


def _colon_cast(source: Source, items: list[Item], position: int) -> Rewritten:
    type, end = source.read_type(items, position + 1)
    return [_postfix(source, type.with_nullable(True), items[position])], end


def _json_arrow(source: Source, items: list[Item], position: int, callee: str) -> Rewritten:
    signatures = (f.signature for f in overloads(callee, source.dialect.name))
    takes_lambda = any(isinstance(each, tuple) and FUNCTION in each for each in signatures)
    starts_argument = kind_at(items, position - 2) in (None, T.COMMA)
    has_key = kind_at(items, position + 1) in (T.STRING, T.NUMBER, T.DASH, T.PLACEHOLDER, T.L_PAREN)
    if word(items[position]) == "->" and starts_argument and (takes_lambda or not has_key):
        return None
    end = position + 2 + (word(at(items, position + 1)) == "-")
    return [
        _postfix(source, word(items[position]), items[position], items[position + 1 : end])
    ], end


def _format_json(source: Source, items: list[Item], position: int) -> Rewritten:
    if not phrase_at(items, position, "FORMAT JSON"):
        return None
    end = position + (4 if phrase_at(items, position + 2, "ENCODING") else 2)
    return [_postfix(source, "FORMAT JSON", items[position])], end


def _parameter(source: Source, items: list[Item], position: int) -> Rewritten:
    if not (source.mentions_patterns and items[position].start in source.parameters):
        source.parameters.append(items[position].start)
    return [
        source.noted(RexDynamicParam(items[position].start, types.UNKNOWN), items[position])
    ], position + 1


def _collection(source: Source, items: list[Item], position: int) -> Rewritten:
    """`MAP[k, v]` would be read as a subscript, and `UNIQUE (query)` not at all."""
    name, group = items[position], at(items, position + 1)
    if not isinstance(group, Group) or group.token_type is T.L_BRACE:
        return None
    if word(name) in ("UNIQUE", "EXISTS"):
        first = group.items[0] if group.items else None
        while isinstance(first, Group) and first.items:
            first = first.items[0]
        if word(name) == "UNIQUE" and word(first) not in ("SELECT", "VALUES", "WITH", "TABLE"):
            return None
    elif group.token_type is T.L_PAREN:
        return None
    return [_hidden(word(name), name), tokens.group([group.items], group)], position + 2


def _values(source: Source, items: list[Item], position: int) -> Rewritten:
    """`VALUES a, b` becomes `SELECT VALUES(a, b)`, since sqlglot takes only some of its forms."""
    before = [word(item) for item in items[max(position - 2, 0) : position]]
    is_name = kind_at(items, position + 1) in (None, T.COMMA, T.FROM) or before[-1:] in (
        ["SELECT"],
        [","],
    )
    if is_name or "DEFAULT" in before[-1:] or ("INSERT" in before and "INTO" not in before):
        return None
    ends = (i for i in range(position, len(items)) if word(items[i]) in _QUERY_ENDS)
    end, place = next(ends, len(items)), items[position]
    rows = tokens.group([items[position + 1 : end]], place)
    query: list[Item] = [token(T.SELECT, "SELECT", place), _hidden("VALUES", place), rows]
    return query, end


def _unnest(source: Source, items: list[Item], position: int) -> Rewritten:
    """`UNNEST (query)` unnests the columns of each of the query's rows."""
    group = parenthesized(items, position + 1)
    if group is None or word(at(group.items, 0)) not in ("SELECT", "WITH", "VALUES"):
        return None
    return [
        items[position],
        tokens.group([[_hidden("ROWS OF", group), group]], group),
    ], position + 2


def _select_all_from(items: list[Item], place: Item) -> list[Item]:
    return [
        token(T.SELECT, "SELECT", place),
        token(T.STAR, "*", place),
        token(T.FROM, "FROM", place),
        *items,
    ]


def _table(source: Source, items: list[Item], position: int) -> Rewritten:
    """`TABLE t` is `SELECT * FROM t`."""
    before = word(at(items, position - 1))
    if parenthesized(items, position + 1) or (
        position and before not in {",", "=>", "ALL", "DISTINCT", *_QUERY_ENDS}
    ):
        return None
    end = position + 2
    while kind_at(items, end) is T.DOT:
        end += 2
    query = _select_all_from(items[position + 1 : end], items[position])
    if word(at(items, end)) == "PARTITION BY" and (keys := at(items, end + 1)):
        return [tokens.group([query], items[position]), *_as_key(keys)], end + 2
    is_argument = before in (",", "=>") or kind_at(items, end) is T.COMMA
    return [tokens.group([query], items[position])] if is_argument else query, end


def _as_key(keys: Item) -> list[Item]:
    """A table argument's `PARTITION BY keys` is the argument `KEY => DESCRIPTOR(keys)`."""
    words = (T.COMMA, ","), (T.VAR, "KEY"), (T.FARROW, "=>"), (T.VAR, "DESCRIPTOR")
    listed = keys if isinstance(keys, Group) else tokens.group([[keys]], keys)
    return [*(token(kind, text, keys) for kind, text in words), listed]


def _stream(source: Source, items: list[Item], position: int) -> Rewritten:
    following = kind_at(items, position + 1)
    is_star = following is T.STAR and kind_at(items, position + 2) in (T.FROM, T.COMMA)
    # With no space before it, the bracket would be that of a function named so.
    is_bracket = following is T.L_PAREN and items[position + 1].start > items[position].end + 1
    if kind_at(items, position - 1) is T.SELECT and (
        is_star
        or is_bracket
        or following in {T.NUMBER, T.STRING, T.PLACEHOLDER, T.ALL}
        or following in {T.DISTINCT, T.IDENTIFIER, T.CASE, *_nameable(source.dialect)} - {T.IS}
    ):
        source.is_stream = True
        return [], position + 1
    return None


def _asof(source: Source, items: list[Item], position: int) -> Rewritten:
    """sqlglot knows `ASOF LEFT JOIN`, but not `LEFT ASOF JOIN`."""
    if phrase_at(items, position, "LEFT ASOF"):
        return [items[position + 1], items[position]], position + 2
    return None


def _match_condition(source: Source, items: list[Item], position: int) -> Rewritten:
    """`MATCH_CONDITION m ON c` becomes `ON MATCH_CONDITION(m) OR c`."""
    place = items[position]
    end = next((i for i in range(position, len(items)) if items[i].token_type is T.ON), None)
    if end is None:
        raise source.error("MATCH_CONDITION must be followed by ON", place)
    match = tokens.group([items[position + 1 : end]], place)
    return [items[end], _hidden("MATCH_CONDITION", place), match, token(T.OR, "OR", place)], end + 1


def patterns_as_calls(source: Source, items: list[Item]) -> list[Item]:
    """`t MATCH_RECOGNIZE (...)` becomes `MATCH_RECOGNIZE(note, (SELECT * FROM t))`."""
    for position, item in enumerate(items):
        if word(item) == "MATCH_RECOGNIZE" and (body := parenthesized(items, position + 1)):
            start = position
            while start and items[start - 1].token_type not in (T.FROM, T.JOIN, T.COMMA):
                start -= 1
            query = tokens.group([_select_all_from(items[start:position], item)], item)
            arguments = tokens.group([[source.noted(body, item)], [query]], item)
            source.parameters += _parameters_in(body) - set(source.parameters)
            rest = patterns_as_calls(source, items[position + 2 :])
            return [*items[:start], _hidden("MATCH_RECOGNIZE", item), arguments, *rest]
    return items


def _parameters_in(body: Group) -> set[int]:
    """Its clauses are parsed later, but count now. A `?` in the pattern is a quantifier."""
    pending = [x for i, x in enumerate(body.items) if word(at(body.items, i - 1)) != "PATTERN"]
    for item in pending:
        pending += item.items if isinstance(item, Group) else ()
    return {item.start for item in pending if word(item) == "?"}


def _retyped(kind: T, *followers: str) -> Rewrite:
    """The same word as another kind of token, if one of the `followers` comes next."""

    def rewrite(_: Source, items: list[Item], position: int) -> Rewritten:
        following = word(at(items, position + 1))
        if followers and following not in followers and not following.isdecimal():
            return None
        return [token(kind, word(items[position]), items[position])], position + 1

    return rewrite


def _tilde(_: Source, items: list[Item], position: int) -> Rewritten:
    """`a ~ b` and `a !~ b` match a regular expression, but `~a` flips bits."""
    if items[position].token_type is T.TILDE and kind_at(items, position - 1) in (
        T.NOT,
        *_OPERAND_ENDS,
    ):
        return [token(T.RLIKE, "~", items[position])], position + 1
    return None


def _infix(source: Source, items: list[Item], position: int) -> Rewritten:
    """`a MEMBER OF b`, `a MULTISET UNION b` and their kin become `a || note || b`."""
    words = [word(item) for item in items[position : position + 3]]
    if words[0] == "MULTISET" and words[1:2] not in (["UNION"], ["INTERSECT"], ["EXCEPT"]):
        return _collection(source, items, position)
    if words[0] != "MULTISET" and words[1:2] != ["OF"]:
        return None
    length = 2 + (words[0] == "MULTISET" and words[2:] in (["ALL"], ["DISTINCT"]))
    name = " ".join(words[:length]) + " ALL" * (words[0] == "MULTISET" and length == 2)
    pipes = token(T.DPIPE, "||", items[position])
    return [pipes, source.noted(name, items[position]), pipes], position + length


def _div(source: Source, items: list[Item], position: int) -> Rewritten:
    """`DIV(a, b)` is a call, and `a DIV (b)` is not."""
    group = parenthesized(items, position + 1)
    is_call = group and len(tokens.split(group.items)) == 2
    return _call(source, items, position, True) if is_call else None


def _minus(_: Source, items: list[Item], position: int) -> Rewritten:
    following = at(items, position + 1)
    first = at(following.items, 0) if isinstance(following, Group) else following
    if position and word(first) in ("SELECT", "VALUES", "ALL", "DISTINCT"):
        return [token(T.EXCEPT, "EXCEPT", items[position])], position + 1
    return None


def _from_first(_: Source, items: list[Item], position: int) -> Rewritten:
    """NTH_VALUE counts from the first row anyway."""
    is_option = phrase_at(items, position, "FROM FIRST") and word(at(items, position + 2)) in (
        "OVER",
        "IGNORE",
        "RESPECT",
    )
    return ([], position + 2) if is_option else None


def _is_a_set(source: Source, items: list[Item], position: int) -> Rewritten:
    for phrase in ("IS A SET", "IS NOT A SET"):
        if phrase_at(items, position, phrase):
            return [_postfix(source, phrase, items[position])], position + len(phrase.split())
    return None


def _character_set_prefix(_: Source, items: list[Item], position: int) -> Rewritten:
    following = at(items, position + 1)
    is_prefix = (
        following
        and following.token_type is T.STRING
        and following.start == items[position].end + 1
    )
    return ([], position + 1) if is_prefix else None


def column_types_noted(source: Source, items: list[Item]) -> list[Item]:
    """In CREATE TABLE, each column's type becomes `INT DEFAULT note`."""
    words = [word(item) for item in items[:6]]
    position = next(
        (i for i, item in enumerate(items) if isinstance(item, Group) or word(item) == "AS"), 0
    )
    columns = parenthesized(items, position)
    if "TABLE" not in words or not columns:
        return items
    old, new = columns.items, list[Item]()
    i = 0
    while i < len(old):
        starts_column = kind_at(old, i - 1) in (None, T.COMMA) and word(old[i]) not in _CONSTRAINTS
        new.append(old[i])
        i += 1
        if starts_column and kind_at(old, i) not in (None, T.COMMA):
            name = old[i - 1]
            if isinstance(name, Token) and name.token_type is not T.IDENTIFIER:
                new[-1] = _hidden(name.text, name)
            spelled, (type, i) = word(old[i]), source.read_type(old, i)
            new += [
                token(T.INT, "INT", name),
                token(T.DEFAULT, "DEFAULT", name),
                source.noted(WrittenType(type, spelled), name),
            ]
    return [*items[:position], columns._replace(items=new), *items[position + 1 :]]


_REWRITES: dict[str, Rewrite] = {
    **dict.fromkeys(
        ("DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "DATETIME", "UUID"),
        literal_syntax.typed_literal,
    ),
    **dict.fromkeys(("ARRAY", "MAP", "UNIQUE", "EXISTS"), _collection),
    **dict.fromkeys(("MULTISET", "MEMBER", "SUBMULTISET"), _infix),
    **dict.fromkeys(("_UTF8", "_UTF16", "_LATIN1", "_UTF8MB4"), _character_set_prefix),
    **dict.fromkeys(
        ("CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"),
        _retyped(T.VAR),
    ),
    "GROUPS": _retyped(T.ROWS, "BETWEEN", "UNBOUNDED", "CURRENT"),
    "INTERVAL": literal_syntax.interval,
    "::": _colon_cast,
    "?": _parameter,
    "DIV": _div,
    "IS": _is_a_set,
    "MINUS": _minus,
    "FROM": _from_first,
    "~": _tilde,
    "FORMAT": _format_json,
    "VALUES": _values,
    "UNNEST": _unnest,
    "TABLE": _table,
    "STREAM": _stream,
    "LEFT": _asof,
    "MATCH_CONDITION": _match_condition,
}
TRIGGERS = {*_REWRITES, *_ARROWS}
