"""MATCH_RECOGNIZE, whose clauses are read from the tokens."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from sqlglot import exp

from planner.construct.matches import match
from planner.nodes import RelNode
from relbuilder.sql import tokens
from relbuilder.sql.expressions import condition, convert, convert_all
from relbuilder.sql.rewriter import rewrite
from relbuilder.sql.scope import Relation, Scope
from relbuilder.sql.source import Source
from relbuilder.sql.stars import is_star
from relbuilder.sql.tokens import Group, Item, T, at, clauses, split, word
from relbuilder.sql.window_clause import sort_keys
from rex.calls import aggregate_call, call, is_call
from rex.errors import unknown_name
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
_MODES = ("FINAL", "RUNNING")
_SHOWING = ("", "SHOW EMPTY MATCHES", "OMIT EMPTY MATCHES", "WITH UNMATCHED ROWS")


def match_recognize(input: Relation, body: Group, outer: Scope) -> RelNode:
    source, scope = outer.source, outer.over(input, "MATCH_RECOGNIZE")
    found = clauses(body.items, _CLAUSES)
    if found[""] or not (written := tokens.parenthesized(found.get("PATTERN", []), 0)):
        raise source.error("MATCH_RECOGNIZE needs PATTERN (...), and begins with a clause", body)
    steps = [step for item in written.items for step in _apart(item)]
    # In `^A | B` the anchor is of one option alone.
    is_whole = len(split(steps, T.PIPE)) == 1 and len(steps) > 1
    strict_start = is_whole and word(steps[0]) == "^"
    strict_end = is_whole and word(steps[-1]) == "$"
    variables: set[str] = set()
    pattern = _pattern(steps[strict_start : len(steps) - strict_end], written, variables, source)
    subsets = {
        _name(part[0], source): [_known(x[0], variables, scope) for x in split(members.items) if x]
        for part in _parts(found, "SUBSET")
        if (members := tokens.parenthesized(part, 2))
    }
    variables |= subsets.keys()
    definitions = {}
    for part in _parts(found, "DEFINE"):
        if len(part) < 3 or word(part[1]) != "AS":
            raise source.error("expected a variable, AS, and a condition", part[0])
        own = _known(part[0], variables, scope)
        if own in definitions:
            raise source.error(f"{own} is defined twice", part[0])
        test = condition(
            _parse(_with_modes(part[2:]), source).selects[0], _inside(scope, variables)
        )
        definitions[own] = _navigated(test, own, source.dialect.is_calcite)
    measures = {}
    for part in _parts(found, "MEASURES"):
        items = _with_modes(part)
        is_moded = word(items[0]) in _MODES and word(at(items, 1)) not in ("AS", ".")
        mode = word(items[0]) if is_moded and len(items) > 1 else ""
        node = _parse(items[bool(mode) :], source).selects[0]
        value = convert(node.unalias(), _inside(scope, variables))
        if mode or not is_call(value, *map(ops.NAVIGATION.__getitem__, _MODES)):
            value = call(ops.NAVIGATION[mode or ("RUNNING" if "ALL" in found else "FINAL")], value)
        if (name := source.name(node.args.get("alias") or node)) in measures:
            raise source.error(f"two measures are named {name}", part[-1])
        measures[name] = value
    order = found.get("ORDER BY")
    ordering = order and _parse(
        [source.noted(None, body), tokens.token(T.ORDER_BY, "ORDER BY", body), *order], source
    )
    return match(
        input.rel,
        pattern,
        definitions,
        measures,
        _after(found.get("AFTER", []), variables, scope),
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
        showing=_showing(found.get("ALL", []), body, source),
    )


def _showing(items: Sequence[Item], place: Item, source: Source) -> str:
    words = " ".join(map(word, items)).removeprefix("ROWS PER MATCH").strip()
    if words not in _SHOWING:
        raise source.error(f"ALL ROWS PER MATCH may go on with {', '.join(_SHOWING[1:])}", place)
    return words if words != "SHOW EMPTY MATCHES" else ""


def _with_modes(items: Sequence[Item]) -> list[Item]:
    """`FINAL f(x)` becomes `FINAL(f(x))`, since the word is of that one call."""
    done: list[Item] = []
    for item in items:
        if isinstance(item, Group):
            item = item._replace(items=_with_modes(item.items))
        done.append(item)
        mode, name = (word(at(done, len(done) - back)) for back in (3, 2))
        is_function = name.isidentifier() and name not in ("IN", "AND", "OR")
        if mode in _MODES and is_function and item.token_type is T.L_PAREN:
            done[-3:] = [tokens.token(T.VAR, mode + " ", done[-3]), tokens.group([done[-2:]], item)]
    return done


def _apart(item: Item) -> list[Item]:
    """SQL's tokens may join what a pattern keeps apart, as in `A??` and `B$`."""
    if isinstance(item, Group):
        return [item._replace(items=[x for inner in item.items for x in _apart(inner)])]
    pieces = re.findall(r"[-^$?*+|]|[^-^$?*+|]+", item.text) if word(item) else []
    if len(pieces) < 2:
        return [item]
    return [tokens.token(T.PIPE if x == "|" else T.VAR, x, item) for x in pieces]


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


def _known(item: Item, variables: set[str], scope: Scope) -> str:
    name = scope.env.catalog.key(_name(item, scope.source), dict.fromkeys(variables))
    if name is None:
        raise scope.source.error("PATTERN has no such variable", item)
    return name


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
                is_permuted = word(at(option, i - 1)) == "PERMUTE"
                if len(parts) > 1 and not is_permuted:
                    raise source.error("only PERMUTE takes patterns with commas between", item)
                terms.append(call(ops.PERMUTE, *parts) if is_permuted else parts[0])
            elif word(item) in ops.ANCHORS:
                terms.append(call(ops.ANCHORS[word(item)]))
            elif word(item) != "PERMUTE":
                name = _name(item, source)
                alike = (x for x in sorted(variables) if x.casefold() == name.casefold())
                name = next(alike, name) if word(item) and not source.dialect.is_calcite else name
                variables.add(name)
                terms.append(literal(name))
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


def _after(items: Sequence[Item], variables: set[str], scope: Scope) -> RexNode:
    source = scope.source
    words = " ".join(map(word, items)).removeprefix("MATCH ")
    if words in ("", "SKIP TO NEXT ROW", "SKIP PAST LAST ROW"):
        # Calcite's default is the next row, and the standard's is past the last.
        return flag(
            words or ("SKIP TO NEXT ROW" if source.dialect.is_calcite else "SKIP PAST LAST ROW")
        )
    if not re.fullmatch(r"SKIP TO( FIRST| LAST)? \S*", words):
        hint = "expected SKIP and then PAST LAST ROW, TO NEXT ROW, or TO [FIRST | LAST] a variable"
        raise source.error(hint, items[0])
    end = "FIRST" if words.startswith("SKIP TO FIRST ") else "LAST"
    return call(ops.SKIP_TO[end], literal(_known(items[-1], variables, scope)))


def _inside(scope: Scope, variables: set[str]) -> Scope:
    """The scope of DEFINE and MEASURES. A column with no variable before it is of any."""

    def field(parts: Sequence[str]) -> RexNode | None:
        variable = (
            scope.env.catalog.key(parts[0], dict.fromkeys(variables)) if len(parts) == 2 else None
        )
        found = scope.find(parts[1:] if variable else parts)
        # A variable may have no row.
        return found and RexPatternFieldRef(
            variable or "*", found.refs.bit_length() - 1, found.type.with_nullable(True)
        )

    def classifier(of: str) -> RexNode:
        if (variable := scope.env.catalog.key(of, dict.fromkeys(variables))) is None:
            raise unknown_name("pattern variable", of, sorted(variables))
        return call(ops.CLASSIFIER, literal(variable))

    def navigation(name: str, arguments: Sequence[exp.Expr], inner: Scope) -> RexNode | None:
        match name, arguments:
            case "CLASSIFIER", [of]:
                return classifier(of.name if of.is_string else scope.source.name(of))
            case "COUNT", [exp.Column() as rows] if is_star(rows) and rows.table:
                return aggregate_call(name, classifier(scope.source.name(rows.args["table"])))
            case "FINAL" | "RUNNING", [_]:
                return call(ops.NAVIGATION[name], *convert_all(arguments, inner))
        plain = {"CLASSIFIER": ops.CLASSIFIER, "MATCH_NUMBER": ops.MATCH_NUMBER}
        if name in plain:
            return call(plain[name], *convert_all(arguments, inner))
        if name not in ops.NAVIGATION:
            return None
        offset = [literal(int(name in ("PREV", "NEXT")))] if len(arguments) == 1 else []
        return call(ops.NAVIGATION[name], *convert_all(arguments, inner), *offset)

    return scope.but(special=field, special_calls=navigation, outer_aggregates={})


def _navigated(definition: RexNode, own: str, is_calcite: bool) -> RexNode:
    """Says which row a field is read from: PREV for the current one, LAST for another's."""
    prev, last = ops.NAVIGATION["PREV"], ops.NAVIGATION["LAST"]

    def from_row(field: RexPatternFieldRef, offset: RexNode) -> RexNode:
        if field.variable in (own, "*"):
            return call(prev, field, offset)
        # Calcite counts back among the rows of the variable, and the standard among all rows.
        if is_calcite or offset is literal(0):
            return call(last, field, offset)
        return call(prev, call(last, field, literal(0)), offset)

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
