"""MATCH_RECOGNIZE, whose clauses are read from the tokens."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import attrs
from sqlglot import exp

from planner.construct.matches import match
from planner.nodes import RelNode
from relbuilder.sql import tokens
from relbuilder.sql.expressions import condition, convert, convert_all
from relbuilder.sql.rewriter import rewrite
from relbuilder.sql.scope import Relation, Scope
from relbuilder.sql.source import Source
from relbuilder.sql.tokens import Group, Item, T, at, clauses, split, word
from relbuilder.sql.window_clause import sort_keys
from rex.calls import call
from rex.fields import rewriter
from rex.functions import row_patterns as ops
from rex.literals import flag, literal
from rex.nodes import RexAggregate, RexCall, RexNode, RexPatternFieldRef

_CLAUSES = (
    "PARTITION BY",
    "ORDER BY",
    "MEASURES",
    "ONE",
    "ALL",
    "AFTER",
    "PATTERN",
    "WITHIN",
    "SUBSET",
    "DEFINE",
)
_QUANTIFIERS = {"*": (0, -1), "+": (1, -1), "?": (0, 1)}


def match_recognize(input: Relation, body: Group, outer: Scope) -> RelNode:
    source, scope = outer.source, outer.over(input, "MATCH_RECOGNIZE")
    found = clauses(body.items, _CLAUSES)
    if found[""] or not (written := tokens.parenthesized(found.get("PATTERN", []), 0)):
        raise source.error("MATCH_RECOGNIZE needs PATTERN (...), and begins with a clause", body)
    steps = written.items
    strict_start, strict_end = word(at(steps, 0)) == "^", word(at(steps, len(steps) - 1)) == "$"
    variables: set[str] = set()
    pattern = _pattern(steps[strict_start : len(steps) - strict_end], written, variables, source)
    subsets = {
        _name(part[0], source): [_name(each[0], source) for each in split(members.items)]
        for part in _parts(found, "SUBSET")
        if (members := tokens.parenthesized(part, 2))
    }
    variables |= subsets.keys()
    definitions = {}
    for name, _, *test in (part for part in _parts(found, "DEFINE") if len(part) > 2):
        own = _name(name, source)
        definitions[own] = _navigated(
            condition(_parse(test, source).selects[0], _inside(scope, variables, own)), own
        )
    measures = {}
    for part in _parts(found, "MEASURES"):
        mode = word(part[0]) if word(part[0]) in ("FINAL", "RUNNING") else ""
        node = _parse(part[bool(mode) :], source).selects[0]
        value = convert(node.unalias(), _inside(scope, variables, "*"))
        final = ops.NAVIGATION[mode or ("RUNNING" if "ALL" in found else "FINAL")]
        measures[source.name(node.args.get("alias") or node)] = call(final, value)
    order = found.get("ORDER BY")
    ordering = order and _parse(
        [source.noted(None, body), tokens.token(T.ORDER_BY, "ORDER BY", body), *order], source
    )
    return match(
        input.rel,
        pattern,
        definitions,
        measures,
        _after(found.get("AFTER", []), source),
        partition=[
            convert(_parse(key, source).selects[0], scope) for key in _parts(found, "PARTITION BY")
        ],
        order=sort_keys(ordering.args["order"] if ordering else None, scope),
        subsets=subsets,
        all_rows="ALL" in found,
        strict_start=strict_start,
        strict_end=strict_end,
        interval=convert(_parse(found["WITHIN"], source).selects[0], scope)
        if found.get("WITHIN")
        else None,
    )


def _parts(found: dict[str, list[Item]], clause: str) -> list[list[Item]]:
    return [part for part in split(found.get(clause, ())) if part]


def _parse(items: list[Item], source: Source) -> exp.Select:
    tree = source.parse(rewrite(source, [tokens.token(T.SELECT, "SELECT", items[0]), *items]))
    if not isinstance(tree, exp.Select) or len(tree.selects) != 1:
        raise source.error("expected an expression here", items[0])
    return tree


def _name(item: Item, source: Source) -> str:
    if isinstance(item, Group) or not (item.token_type is T.IDENTIFIER or item.text.isidentifier()):
        raise source.error("expected a pattern variable here", item)
    return item.text if item.token_type is T.IDENTIFIER else source.dialect.fold(item.text)


def _pattern(items: list[Item], place: Item, variables: set[str], source: Source) -> RexNode:
    options = []
    for option in split(items, T.PIPE):
        terms: list[RexNode] = []
        for i, item in enumerate(option):
            is_reluctant = word(item) == "?" and i > 1 and _repeats(option[i - 1], source)
            if terms and is_reluctant:
                terms[-1] = call(ops.QUANTIFIER, *terms[-1].operands[:3], literal(True))
            elif terms and (repeats := _repeats(item, source)):
                terms[-1] = call(ops.QUANTIFIER, terms[-1], *map(literal, (*repeats, False)))
            elif isinstance(item, Group) and item.token_type is T.L_BRACE:
                terms.append(call(ops.EXCLUDE, _pattern(item.items[1:-1], item, variables, source)))
            elif isinstance(item, Group):
                parts = [_pattern(part, item, variables, source) for part in split(item.items)]
                terms.append(
                    call(ops.PERMUTE, *parts) if word(at(option, i - 1)) == "PERMUTE" else parts[0]
                )
            elif word(item) != "PERMUTE":
                variables.add(_name(item, source))
                terms.append(literal(_name(item, source)))
        if not terms:
            raise source.error("a pattern cannot be empty", place)
        options.append(functools.reduce(functools.partial(call, ops.CONCATENATION), terms))
    return functools.reduce(functools.partial(call, ops.ALTERNATION), options)


def _repeats(item: Item, source: Source) -> tuple[int, int] | None:
    if (
        not isinstance(item, Group)
        or item.token_type is not T.L_BRACE
        or word(at(item.items, 0)) == "-"
    ):
        return _QUANTIFIERS.get(word(item))
    ends = [word(part[0]) if part else "" for part in split(item.items)]
    if len(ends) > 2 or not all(end.isdecimal() for end in ends if end):
        raise source.error("expected {n}, {n,}, {,m} or {n,m}", item)
    return int(ends[0] or -1), int(ends[-1] or -1)


def _after(items: Sequence[Item], source: Source) -> RexNode:
    words = " ".join(map(word, items)).removeprefix("MATCH ")
    if words in ("", "SKIP TO NEXT ROW", "SKIP PAST LAST ROW"):
        # Calcite's default is the next row, and the standard's is past the last.
        return flag(
            words or ("SKIP TO NEXT ROW" if source.dialect.is_calcite else "SKIP PAST LAST ROW")
        )
    end = "FIRST" if words.startswith("SKIP TO FIRST ") else "LAST"
    return call(ops.SKIP_TO[end], literal(_name(items[-1], source)))


def _inside(scope: Scope, variables: set[str], own: str) -> Scope:
    """The scope of DEFINE and MEASURES. A column with no variable before it is of `own`."""

    def field(parts: Sequence[str]) -> RexNode | None:
        variable = (
            scope.env.catalog.key(parts[0], dict.fromkeys(variables)) if len(parts) == 2 else None
        )
        found = scope.find(parts[1:] if variable else parts)
        return found and RexPatternFieldRef(
            variable or "*", found.refs.bit_length() - 1, found.type
        )

    def navigation(name: str, arguments: Sequence[exp.Expr], inner: Scope) -> RexNode | None:
        plain = {"CLASSIFIER": ops.CLASSIFIER, "MATCH_NUMBER": ops.MATCH_NUMBER}
        if name in plain:
            return call(plain[name], *convert_all(arguments, inner))
        if name not in ops.NAVIGATION:
            return None
        offset = [literal(int(name in ("PREV", "NEXT")))] if len(arguments) == 1 else []
        return call(ops.NAVIGATION[name], *convert_all(arguments, inner), *offset)

    return attrs.evolve(scope, special=field, special_calls=navigation, outer_aggregates={})


def _navigated(definition: RexNode, own: str) -> RexNode:
    """Says which row a field is read from: PREV for the current one, LAST for another's."""
    prev, last = ops.NAVIGATION["PREV"], ops.NAVIGATION["LAST"]

    def from_row(field: RexPatternFieldRef, offset: RexNode) -> RexNode:
        return call(prev if field.variable in (own, "*") else last, field, offset)

    def replace(expr: RexNode) -> RexNode | None:
        match expr:
            case RexPatternFieldRef():
                return from_row(expr, literal(0))
            case RexCall(op, (RexPatternFieldRef() as field, offset)) if op is prev:
                return from_row(field, offset)
            case RexCall(op) if op in (last, ops.NAVIGATION["FIRST"]):
                return expr
            case RexAggregate():
                return expr
        return None

    return rewriter(replace)(definition)
