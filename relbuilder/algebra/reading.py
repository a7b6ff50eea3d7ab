"""The tree of a script as a plan: its statements, and the operators of the textbooks."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

from lark import Token

from planner import construct
from planner.correlation import adopted, finished
from planner.nodes import (
    Intersect,
    Minus,
    RelNode,
    SetOp,
    Union,
)
from planner.recursion import Recursive, run
from relbuilder.algebra import combining, meanings, operators
from relbuilder.algebra.operators import SETTINGS, Item
from relbuilder.algebra.parsing import Syntax, parse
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
from relbuilder.algebra.tokens import Source, Unfinished, path_of
from relbuilder.catalog import Catalog
from rex.calls import condition
from rex.errors import ProgrammingError, unknown_name
from rex.nodes import (
    AGGREGATE,
    RexCorrelVariable,
    RexFieldAccess,
    RexInputRef,
    RexNode,
    fresh_serial,
)

#: The rules that read their last operand by themselves, if they have one.
_OWN_OPERANDS = ("named", "table", "product", "join", "set_operation", "recursion")
_SET_OPERATIONS: dict[str, type[SetOp]] = {
    "∪": Union,
    "∩": Intersect,
    "−": Minus,
    r"\intersect": Intersect,
    r"\diff": Minus,
}


def syntax_tree(text: str | Source, catalog: Catalog) -> Syntax:
    """The parsed text. It needs the catalog to tell a relation from a column or a function."""

    def is_function(name: str) -> bool:
        return meanings.is_function(name) or name.upper() in catalog.functions or name[-1] == '"'

    catalog.refresh()
    source = text if isinstance(text, Source) else Source(text)
    return parse(source, lambda path: bool(_table_path(path, catalog)), is_function)


def _table_path(path: list[str], catalog: Catalog) -> list[str]:
    """Algebra has no dialect, so a name finds its table even in one that folds to upper case."""
    spellings = (path, [name.upper() for name in path])
    return next((x for x in spellings if catalog.lookup(x, lambda schema: schema.tables)), [])


class TextbookReader:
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
        script: Any = syntax_tree(self._source, self._catalog)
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
        if found := _table_path(path, self._catalog):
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
