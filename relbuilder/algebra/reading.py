"""The tree of a script as a plan."""

from __future__ import annotations

from collections.abc import Generator
from decimal import Decimal
from typing import Any

from lark import Token

from planner import construct
from planner.construct import sources
from planner.construct.sets import roomy
from planner.correlation import adopted, finished
from planner.nodes import (
    Delta,
    Intersect,
    Minus,
    RelNode,
    SetOp,
    Snapshot,
    Uncollect,
    Union,
)
from planner.recursion import Recursive, run
from relbuilder.algebra import combining, meanings, operators
from relbuilder.algebra.operators import SETTINGS, Item
from relbuilder.algebra.parsing import parse
from relbuilder.algebra.patterns import matched
from relbuilder.algebra.relations import (
    Column,
    Relation,
    also_called,
    columns_of,
    find,
    no_column,
    qualified,
)
from relbuilder.algebra.scalars import Scalars, Scope, located, name_of
from relbuilder.algebra.tables import read_table
from relbuilder.algebra.tokens import Source, Unfinished, path_of, unquoted
from relbuilder.catalog import Catalog
from rex import types
from rex.calls import condition
from rex.errors import ProgrammingError, unknown_name
from rex.nodes import (
    AGGREGATE,
    RexCorrelVariable,
    RexFieldAccess,
    RexInputRef,
    RexLiteral,
    RexNode,
    fresh_serial,
)

_SET_OPERATIONS: dict[str, type[SetOp]] = {
    "∪": Union,
    "∩": Intersect,
    "−": Minus,
    r"\intersect": Intersect,
    r"\diff": Minus,
}


def read_algebra(text: str | Source, catalog: Catalog, bags: bool = False) -> RelNode:
    """The plan of the last statement."""
    return _Reader(text if isinstance(text, Source) else Source(text), catalog, bags).plan()


class _Reader:
    """Each rule of a relation has a method, which is given the rule's children.

    One whose operand is read in the ordinary way finds it read already, as a `Relation`.
    """

    def __init__(self, source: Source, catalog: Catalog, bags: bool) -> None:
        self._source, self._catalog, self._bags = source, catalog, bags
        self._scalars = Scalars(source, catalog.functions)
        self._assigned: dict[str, Relation] = {}
        #: The assignments still to come. RelaX lets an earlier one use them.
        self._later: dict[str, Any] = {}
        #: The left rows of the lateral joins that are being read.
        self._outer: Scope | None = None

    def plan(self) -> RelNode:
        self._catalog.refresh()
        script: Any = parse(self._source, self._is_table, self._is_function)
        statements = list(script.children)
        if statements and statements[0].data == "directive":
            self._bags = statements.pop(0).children[0] == "use bags"
        if not statements:
            hint = "write one, such as σ a > 1 (R)"
            raise Unfinished("there is no expression", hint, self._source.span(0, 0))
        for token, sign, tree in (x.children for x in statements if x.data == "assignment"):
            with located(self._source, token):
                if name_of(token) in self._later and sign != ":-":
                    raise ProgrammingError(f"{token} is assigned twice", "choose another name")
                self._later.setdefault(name_of(token), tree)
        results = {}
        for statement in statements:
            if statement.data == "assignment":
                token, _, tree = statement.children
                name = name_of(token)
                is_read = self._later.pop(name, None) is None and statement.children[1] != ":-"
                results["assigned"] = (
                    self._assigned[name] if is_read else run(self._assign(name, tree))
                )
            else:
                results["query"] = run(self._read(statement))
        result = results.get("query") or results["assigned"]
        return finished(construct.rename(result.rel, result.names, SETTINGS))

    def _path(self, path: list[str]) -> list[str]:
        """Algebra has no dialect, so a name finds its table in one that folds to upper case."""
        spellings = (path, [name.upper() for name in path])
        return next((x for x in spellings if self._catalog.lookup(x, lambda each: each.tables)), [])

    def _is_table(self, path: list[str]) -> bool:
        return bool(self._path(path))

    def _is_function(self, name: str) -> bool:
        return (
            meanings.is_function(name) or name.upper() in self._catalog.functions or name[-1] == '"'
        )

    def _assign(self, name: str, tree: Any) -> Recursive[Relation]:
        outer, self._outer = self._outer, None
        rel, columns = yield self._read(tree)
        self._outer, self._assigned[name] = outer, Relation(rel, also_called(columns, name))
        return self._assigned[name]

    def _read(self, tree: Any) -> Recursive[Relation]:
        with located(self._source, tree):
            rule, parts = str(tree.data), list(tree.children)
            method = getattr(self, f"_{rule}")
            if rule not in _OWN_OPERANDS:
                parts[-1] = yield self._read(parts[-1])
            result = method(*parts)
            return (yield from result) if isinstance(result, Generator) else result  # type: ignore[no-any-return]

    def _as_set(self, relation: Relation) -> Relation:
        return relation if self._bags else self._distinct(relation)

    def _scope(self, *inputs: Relation) -> Scope:
        fields = [type for each in inputs for type in each.rel.row_type.types]
        columns = tuple(column for each in inputs for column in each.columns)
        return Scope(columns, [RexInputRef(*field) for field in enumerate(fields)], self._outer)

    def _condition(self, tree: Any, where: str, scope: Scope) -> RexNode:
        hint = "|| binds as loosely as or, so put it in parentheses"
        is_joined_text = tree.data == "binary" and tree.children[1] == "||"
        with located(self._source, tree):
            expr = self._scalars.read(tree, scope)
            return condition(expr, where, hint) if is_joined_text else condition(expr, where)

    def _items(self, trees: Any, scope: Scope) -> list[Item]:
        items: list[Item] = []
        for tree in trees:
            with located(self._source, tree):
                parts = tree.children[:: -1 if tree.data == "named_before" else 1]
                if tree.data != "star":
                    name = name_of(parts[1]) if parts[1:] else None
                    items.append((self._scalars.read(parts[0], scope), name))
                elif not (path := path_of(parts[0])):
                    items += [(value, None) for value in scope.values]
                elif own := qualified(scope.columns, path[0]):
                    items += [(scope.values[i], None) for i in own]
                else:
                    raise no_column(scope.columns, "*", path[0])
        return items

    def _named(self, token: Token) -> Recursive[Relation]:
        path = path_of(token)
        name = path[0] if len(path) == 1 else ""
        if name in self._assigned:
            return self._assigned[name]
        if found := self._path(path):
            full, rel = self._catalog.scan(found)
            return self._as_set(Relation(adopted(rel), columns_of(rel.row_type.names, full[-1])))
        if name in self._later:
            return (yield self._assign(name, self._later.pop(name)))  # type: ignore[no-any-return]
        if key := self._catalog.key(name, self._assigned):
            return self._assigned[key]
        if name and self._assigned:
            tables = [each[-1] for each in self._catalog.table_names()]
            raise unknown_name("table", name, [*self._assigned, *tables])
        self._catalog.find(path)
        raise unknown_name("table", str(token), ())

    def _table(self, token: Any) -> Relation:
        return self._as_set(read_table(self._source, token.start_pos, token.end_pos))

    def _selection(self, tree: Any, input: Relation) -> Relation:
        test = self._condition(tree, "σ", self._scope(input))
        return Relation(operators.select(input.rel, test), input.columns)

    def _projection(self, columns: Any, input: Relation) -> Relation:
        items = self._items(columns.children, self._scope(input))
        return self._as_set(operators.project(input, items))

    def _no_columns(self, input: Relation) -> Relation:
        rel = construct.project(input.rel, [], force=True)
        return Relation(rel if self._bags else construct.sort(rel, fetch=meanings.number("1")), ())

    def _rename(self, tree: Any, input: Relation) -> Relation:
        parts, columns = tree.children, list(input.columns)
        if tree.data == "new_names":
            for field, name in self._items(parts, self._scope(input)._replace(outer=None)):
                if not isinstance(field, RexInputRef):
                    raise no_column(columns, str(field), None)
                columns[field.index] = Column(str(name), columns[field.index].qualifiers)
        else:
            names = (
                input.names
                if tree.data == "relation_name"
                else list(map(name_of, parts[-1].children))
            )
            if len(names) != len(columns):
                raise ProgrammingError(f"{len(names)} name(s) for {len(columns)} column(s)")
            qualifiers = [] if tree.data == "column_names" else [name_of(parts[0])]
            columns = list(columns_of(names, *qualifiers))
        if (names := [column.name for column in columns]) == input.names:
            return Relation(input.rel, tuple(columns))
        return Relation(construct.rename(input.rel, names, SETTINGS), tuple(columns))

    def _group(self, tree: Any, input: Relation) -> Relation:
        scope, sets = self._scope(input), None
        if tree.data == "keys_or_calls":
            items = self._items(tree.children[0].children, scope)
            count = next((i for i, x in enumerate(items) if x[0].flags & AGGREGATE), len(items))
            keys, results = items[:count], items[count:]
        else:
            keys, results = (
                self._items(x.children if x else (), scope) for x in tree.children[::2]
            )
            if listed := tree.children[1]:
                own = [operators.column_for(key, i, input) for i, key in enumerate(keys)]
                sets = [[self._key(x, own) for x in each.children] for each in listed.children]
        if not keys and not results:
            raise ProgrammingError("γ needs a key or an aggregate")
        grouped = operators.group(input, keys, results, sets)
        return self._as_set(grouped) if sets else grouped

    def _key(self, token: Token, keys: list[Column]) -> int:
        *path, name = path_of(token)
        with located(self._source, token):
            if (found := find(keys, name, *path[-1:])) is None:
                raise unknown_name("key", name, [key.name for key in keys])
            return found

    def _sort(self, keys: Any, input: Relation) -> Relation:
        order = self._scalars.keys(keys, self._scope(input))
        return Relation(operators.sort(input.rel, order), input.columns)

    def _distinct(self, input: Relation) -> Relation:
        return Relation(operators.distinct(input.rel), input.columns)

    def _constant(self, tree: Any) -> RexNode | None:
        return (
            None if tree is None or tree.data == "all" else self._scalars.read(tree, Scope((), ()))
        )

    def _limit(self, bounds: Any, input: Relation) -> Relation:
        fetch, offset = map(self._constant, bounds.children)
        operators.check_scalar([x for x in (fetch, offset) if x], "limit")
        return Relation(construct.sort(input.rel, (), offset, fetch, None, SETTINGS), input.columns)

    def _made(self, rel: RelNode, kept: tuple[Column, ...] = ()) -> Relation:
        return self._as_set(Relation(rel, kept + columns_of(rel.row_type.names[len(kept) :])))

    def _unnest(self, options: Any, input: Relation) -> Relation:
        given = options.children if options else ()
        rel = construct.rename(input.rel, input.names, SETTINGS)
        flags = "with ordinality" in given, "keep rows" not in given, "keep empty" in given
        return self._made(Uncollect(rel, flags[0], (), *flags[1:]))

    def _sample(self, sampling: Any, input: Relation) -> Relation:
        rate, system, seeding = sampling.children
        seed = self._constant(seeding)
        if seed and not (isinstance(seed, RexLiteral) and seed.type.name in types.INTEGERS):
            raise ProgrammingError("a seed is a whole number")
        fraction = Decimal(str(meanings.number(rate).value))
        rel = sources.sample(input.rel, system is None, fraction, getattr(seed, "value", None))
        return Relation(rel, input.columns)

    def _apply(self, call: Any, input: Relation) -> Relation:
        name, _, given, *_ = call.children
        scope = self._scope(input)
        operands = [self._scalars.read(x, scope) for x in getattr(given, "children", ())]
        operators.check_scalar(operands, "apply")
        function = meanings.function_named(name_of(name), self._catalog.functions)
        inputs = [] if input.rel is construct.ONE_ROW else [input.rel]
        rel = sources.function_scan(function, operands, inputs, SETTINGS.system)
        return self._made(rel, input.columns * len(inputs))

    def _snapshot(self, time: Any, input: Relation) -> Relation:
        period = self._scalars.read(time, Scope((), (), self._outer))
        return Relation(Snapshot(input.rel, period), input.columns)

    def _stream(self, input: Relation) -> Relation:
        return Relation(Delta(input.rel), input.columns)

    def _match(self, clauses: Any, input: Relation) -> Relation:
        rel = construct.rename(input.rel, input.names, SETTINGS)
        return self._made(matched(unquoted(clauses.children[0]), rel, self._catalog.functions))

    def _lateral(self, _: Relation) -> Relation:
        raise ProgrammingError("lateral belongs before the right operand of a join")

    def _sides(self, first: Any, second: Any) -> Recursive[tuple[Relation, Relation, int | None]]:
        """Both operands, and the variable by which a lateral right one sees the left row."""
        left = yield self._read(first)
        if second.data != "lateral":
            return left, (yield self._read(second)), None
        row = RexCorrelVariable(fresh_serial(), left.rel.row_type)
        values = [RexFieldAccess(row, i) for i in range(left.rel.width)]
        outer, self._outer = self._outer, Scope(left.columns, values, self._outer)
        right = yield self._read(second.children[0])
        self._outer = outer
        return left, right, row.id

    def _product(self, first: Any, second: Any) -> Recursive[Relation]:
        left, right, variable = yield self._sides(first, second)
        return combining.join(left, right, "inner", [], variable)

    def _division(self, first: Any, right: Relation) -> Recursive[Relation]:
        return combining.divide((yield self._read(first)), right)

    def _join(self, first: Any, symbol: Any, on: Any, second: Any) -> Recursive[Relation]:
        left, right, variable = yield self._sides(first, second)
        (sign,) = symbol.children
        if sign == "⋊" and variable is None:
            left, right, sign = right, left, "⋉"
        elif variable is not None and sign in "⋊⟖⟗":
            raise ProgrammingError(f"the right operand of {sign} cannot be lateral")
        kind = combining.JOINS[sign]
        if on is None:
            joined = combining.natural_join(left, right, kind, variable)
        else:
            test = self._condition(on, "a join", self._scope(left, right))
            joined = combining.join(left, right, kind, [test], variable)
        return self._as_set(joined) if kind == "full" else joined

    def _mark_join(self, first: Any, mark: Any, right: Relation) -> Recursive[Relation]:
        left = yield self._read(first)
        (test, name), *_ = self._items([mark], self._scope(left, right))
        rel = combining.join(left, right, "left_mark", [test], None).rel
        return Relation(rel, (*left.columns, Column(name or "mark")))

    def _asof_join(self, first: Any, word: Any, tests: Any, right: Relation) -> Recursive[Relation]:
        left = yield self._read(first)
        on, match = (self._condition(x, "a join", self._scope(left, right)) for x in tests.children)
        operators.check_scalar([on, match], "a join")
        kind = "asof" if word.children == ["asof join"] else "left_asof"
        rel = construct.asof_join(left.rel, right.rel, kind, on, match, SETTINGS)
        return Relation(rel, left.columns + right.columns)

    def _set_operation(self, first: Any, sign: str, last: Any) -> Recursive[Relation]:
        trees = [last]
        while first.data == "set_operation" and first.children[1] == sign:
            first, _, tree = first.children
            trees.append(tree)
        inputs = []
        for tree in (first, *reversed(trees)):
            inputs.append((yield self._read(tree)))
        rel = combining.set_operation(_SET_OPERATIONS[sign], [x.rel for x in inputs], self._bags)
        return Relation(rel, inputs[0].columns)

    def _recursion(self, rounds: Any, body: Any) -> Recursive[Relation]:
        name, limit = name_of(rounds.children[0]), meanings.number(rounds.children[1] or "-1")
        keeps_all = self._bags and body.data != "distinct"
        body = body.children[0] if body.data == "distinct" else body
        if (
            body.data != "set_operation"
            or body.children[1] != "∪"
            or not isinstance(limit.value, int)
        ):
            raise ProgrammingError(f"a recursion has the form μ {name} (seed ∪ step)")
        seed = yield self._read(body.children[0])
        start = construct.rename(seed.rel, seed.names, SETTINGS)
        columns, hidden = columns_of(seed.names, name), self._assigned.get(name)
        row_type = roomy(start.row_type).with_nullable(False)
        # The step may widen a column, which widens the table that it reads, and so on.
        for _ in range(4):
            self._assigned[name] = Relation(construct.transient_scan(name, row_type), columns)
            step = (yield self._read(body.children[2])).rel
            wider = roomy(
                combining.set_operation(Union, [start, step], True).row_type
            ).with_nullable(False)
            if wider is row_type:
                del self._assigned[name]
                self._assigned |= {name: hidden} if hidden else {}
                return Relation(
                    construct.repeat_union(start, step, name, keeps_all, limit.value), columns
                )
            row_type = wider
        raise ProgrammingError(f'the types of "{name}" change with each round', "cast its columns")


_OWN_OPERANDS = ("named", "table", "product", "join", "set_operation", "recursion")
