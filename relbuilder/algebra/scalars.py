"""The trees of scalars as row expressions."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from lark import Token, Tree

from planner.recursion import Recursive, run
from relbuilder.algebra import meanings
from relbuilder.algebra.parsing import Syntax
from relbuilder.algebra.relations import Columns, columns_of, find, no_column, qualified
from relbuilder.algebra.tokens import Source, path_of, unquoted
from rex import search, types, windows
from rex.calls import aggregate_call, and_, call, condition, not_, or_
from rex.errors import Error, ProgrammingError
from rex.functions.table import FUNCTIONS, Function
from rex.literals import flag, literal
from rex.nodes import (
    CURRENT_ROW,
    Bound,
    Frame,
    RexAggregate,
    RexDynamicParam,
    RexLambda,
    RexLambdaRef,
    RexNode,
    SortKey,
)

#: Stands for `rownum()` until the operator, which knows the order of its rows, replaces it.
ROWNUM = RexLambdaRef("rownum()", types.BIGINT)


class Scope(NamedTuple):
    """The columns that an expression sees, and then those of `outer`."""

    columns: Columns
    values: Sequence[RexNode]
    outer: Scope | None = None

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.outer


@contextlib.contextmanager
def located(source: Source, part: Syntax | Token) -> Iterator[None]:
    try:
        yield
    except Error as error:
        place: Any = part if isinstance(part, Token) else part.meta
        if hasattr(place, "start_pos"):
            error.locate(source.span(place.start_pos, place.end_pos))
        raise


def name_of(token: str) -> str:
    """A name that is being given to something, and so has no qualifier."""
    *qualifier, name = path_of(token)
    if qualifier:
        raise ProgrammingError(f"a new name cannot have a qualifier, as {token} has")
    return name


class Scalars:
    """Each method reads the rule of its name, and is given that rule's children."""

    def __init__(self, source: Source, functions: Mapping[str, Function]) -> None:
        self._source, self._functions = source, functions
        self._unnumbered = itertools.count()

    def read(self, tree: Syntax, scope: Scope) -> RexNode:
        return run(self._read(tree, scope))

    def keys(self, tree: Syntax, scope: Scope) -> list[SortKey]:
        return run(self._keys(tree, scope))

    def _read(self, tree: Syntax, scope: Scope) -> Recursive[RexNode]:
        with located(self._source, tree):
            if tree.data in ("reference", "call", "connective"):
                return (yield from getattr(self, f"_{tree.data}")(tree, scope))  # type: ignore[no-any-return]
            parts: list[Any] = []
            for child in tree.children:
                if not isinstance(child, Tree) or child.data in ("is", "truncate"):
                    parts.append(child)
                elif child.data == "call" and tree.children[0] == "typed":
                    parts.append((yield from self._call(child, scope, converts=False)))
                elif child.data == "scalars":
                    parts.append((yield from self._all(child, scope)))
                else:
                    parts.append((yield self._read(child, scope)))
            return self._made(str(tree.data), parts)

    def _all(self, tree: Syntax | None, scope: Scope) -> Recursive[list[RexNode]]:
        found = []
        for child in tree.children if tree else ():
            assert isinstance(child, Tree)
            found.append((yield self._read(child, scope)))
        return found

    def _made(self, rule: str, parts: list[Any]) -> RexNode:
        match rule, parts:
            case "number", [text]:
                return meanings.number(text)
            case "string", [text]:
                return literal(unquoted(str(text)))
            case "constant", [word]:
                return literal({"true": True, "false": False}.get(word))
            case "flag", [text]:
                return flag(unquoted(text[1:]).upper() if text[1] != "'" else unquoted(text[1:]))
            case "parameter", [text]:
                index = int(text[1:]) - 1 if text[1:] else next(self._unnumbered)
                if index < 0:
                    raise ProgrammingError("parameters are numbered from ?1")
                return RexDynamicParam(index, types.UNKNOWN)
            case "typed_literal", [kind, text]:
                return meanings.typed_literal(kind, unquoted(str(text)))
            case "negative", [value]:
                return meanings.negative(value)
            case "not_", [value]:
                return not_(condition(value, "¬", "to negate a comparison, write ¬(a = b)"))
            case "binary", [a, "/", b] if self._source.is_radb:
                return call("/", a, b)
            case "binary", [a, sign, b]:
                return meanings.binary(str(sign), a, b)
            case "is_", [value, test]:
                return call(test.children[0].upper(), value)
            case "like", [value, word, pattern, escape]:
                name = word.removeprefix("not ")
                operands = [value, pattern, *filter(None, [escape])]
                return _unless(word, call(meanings.OPERATORS.get(name, name.upper()), *operands))
            case "in_", [value, word, options]:
                return _unless(word, search.in_list(value, options))
            case "between", [value, word, low, high]:
                return _unless(word, search.between(value, low, high))
            case "case", [*branches, otherwise]:
                return call("CASE", *branches, otherwise or literal(None))
            case "cast", [caster, value, type, truncates]:
                return meanings.cast_to(str(caster), value, str(type), truncates is not None)
        raise ProgrammingError("a lambda must follow the collection that it is applied to")

    def _connective(self, tree: Syntax, scope: Scope) -> Recursive[RexNode]:
        """A whole chain at once: link by link would take quadratic time."""
        sign, terms = tree.children[1], []
        first: Any = tree
        while first.data == "connective" and first.children[1] == sign:
            first, _, term = first.children
            terms.append(term)
        conditions = []
        for term in (first, *reversed(terms)):
            with located(self._source, term):
                conditions.append(condition((yield self._read(term, scope)), str(sign)))
        return (and_ if sign == "∧" else or_)(conditions)

    def _reference(self, tree: Syntax, scope: Scope) -> Recursive[RexNode]:
        yield from ()
        (token,) = tree.children
        assert isinstance(token, Token)
        if token.type == "POSITION":
            return scope.values[_position(token, scope.columns)]
        *path, name = path_of(token)
        qualifier = path[-1] if path else None
        for level in scope.chain():
            if (found := find(level.columns, name, qualifier)) is not None:
                return level.values[found]
        if any(getattr(x, "niladic", False) for x in FUNCTIONS.get(token.upper(), ())):
            return call(token.upper())
        error = no_column(scope.columns, name, qualifier)
        if token[0] == '"' and not path:
            error.hint = f"text takes single quotes, and only a name double ones; {error.hint}"
        raise error

    def _keys(self, tree: Any, scope: Scope) -> Recursive[list[SortKey]]:
        keys = []
        for expr, direction, nulls in (key.children for key in (tree.children if tree else ())):
            descending = direction is not None and direction.children == ["desc"]
            nulls_first = descending if nulls is None else nulls.children == ["nulls first"]
            keys.append(SortKey((yield self._read(expr, scope)), descending, nulls_first))
        return keys

    def _call(self, tree: Any, scope: Scope, converts: bool = True) -> Recursive[RexNode]:
        token, prefixes, given, *suffixes, window = tree.children
        name, operands = name_of(token), list[RexNode]()
        if isinstance(given, Token) and name.upper() != "COUNT":
            raise ProgrammingError(f"{name} cannot be applied to *", "give it a column")
        for operand in given.children if isinstance(given, Tree) else ():
            is_lambda = operand.data == "lambda_" and operands
            reading = (
                self._lambda(operand, operands[0], scope)
                if is_lambda
                else self._read(operand, scope)
            )
            operands.append((yield reading))
        options: dict[str, Any] = dict.fromkeys(map(str, prefixes.children), True)
        for suffix in suffixes:
            read = {"filter": self._read, "order": self._keys, "distinct_keys": self._all}
            rule = str(suffix.data)
            options[rule] = (yield read[rule](suffix.children[0], scope)) if rule in read else True
        function = meanings.function_named(name, self._functions)
        if not options and not window:
            if token.upper() == "ROWNUM" and not operands:
                return ROWNUM
            if converts:
                result = meanings.apply(name, token.endswith('"'), self._functions, *operands)
            else:
                result = meanings.unconverted(function, operands)
            if isinstance(result, RexAggregate) and result.function.window:
                raise ProgrammingError(f"{name} needs over (...)")
            return result
        options |= {} if converts else {"system": meanings.AS_WRITTEN}
        aggregate = aggregate_call(function, *operands, **options)
        return (yield from self._over(aggregate, window, scope)) if window else aggregate

    def _lambda(self, tree: Any, collection: RexNode, scope: Scope) -> Recursive[RexNode]:
        with located(self._source, tree):
            names, given = list(map(name_of, tree.children[0].children)), collection.type.types
            if len(names) != max(len(given), 1):
                raise ProgrammingError("a lambda takes one parameter, or for a MAP two")
            parameters = tuple(map(RexLambdaRef, names, given or [types.NULL]))
            inside = Scope(columns_of(names), parameters, scope)
            return RexLambda(parameters, (yield self._read(tree.children[1], inside)))

    def _over(self, aggregate: RexAggregate, window: Any, scope: Scope) -> Recursive[RexNode]:
        partition, order, framing = window.children
        frame = windows.DEFAULT_FRAME
        if framing:
            unit, *ends, excluded = framing.children
            bounds = []
            for *offset, words in (end.children for end in ends):
                side: Any = words.upper().removeprefix("UNBOUNDED ")
                bounds.append(Bound(side, (yield self._read(offset[0], scope)) if offset else None))
            exclude: Any = (excluded or "no others").removeprefix("exclude ").upper()
            frame = Frame(unit.upper(), bounds[0], [*bounds, CURRENT_ROW][1], exclude)
        keys = yield from self._all(partition, scope)
        return windows.over(aggregate, keys, (yield from self._keys(order, scope)), frame)


def _unless(word: str, test: RexNode) -> RexNode:
    return not_(test) if word.startswith("not ") else test


def _position(text: str, columns: Columns) -> int:
    """`[2]`, or `R.[2]`, which must then be a column of R."""
    qualifier, _, digits = text[:-1].rpartition("[")
    among = qualified(columns, path_of(qualifier)[0]) if qualifier else range(len(columns))
    position = int(digits) - 1
    if position in among:
        return position
    if 0 <= position < len(among):
        return among[position]
    raise ProgrammingError(f"no column {text}", f"there are {len(among)}, counted from 1")
