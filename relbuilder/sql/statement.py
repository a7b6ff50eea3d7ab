"""From text to statements, and from a statement to its plan."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs
from sqlglot import exp

from planner.construct import Settings
from planner.correlation import finished, renumbered, serials
from planner.nodes import Delta, RelNode
from relbuilder.catalog import Catalog
from relbuilder.dialects import Dialect, builder_settings
from relbuilder.sql import definitions, jsonb, merge, queries, tokens, writes
from relbuilder.sql.materialized_views import Action, action_of
from relbuilder.sql.rewriter import rewrite
from relbuilder.sql.scope import Environment, Scope
from relbuilder.sql.source import Source
from relbuilder.sql.table_definition import ChangesOf, RowsOf
from relbuilder.sql.tokens import Item, phrase_at, word
from rex.errors import NotSupportedError, ProgrammingError, Span
from rex.types import RelDataType

_WRITES: dict[type[exp.Expr], Callable[[Any, Scope], RelNode]] = {
    exp.Insert: writes.insert,
    exp.Update: writes.update,
    exp.Delete: writes.delete,
    exp.TruncateTable: writes.truncate,
    exp.Merge: merge.merge,
}


_NOT_SUPPORTED = {
    **dict.fromkeys(("SAVEPOINT", "RELEASE"), "rollback() undoes all since the last commit()"),
    **dict.fromkeys(("SHOW", "DESCRIBE", "PRAGMA"), "db.plan(query).row_type has the columns"),
    "REPLACE": "use MERGE",
}
_EXPLAIN_PHRASES = (
    *("ANALYZE", "PLAN", "INCLUDING ATTRIBUTES", "INCLUDING ALL ATTRIBUTES"),
    *("WITH IMPLEMENTATION", "WITHOUT IMPLEMENTATION", "AS TEXT", "FOR"),
)


class Explain(NamedTuple):
    """What an EXPLAIN asks for."""

    logical: bool
    estimates: bool
    runs: bool


@attrs.frozen(eq=False)
class Statement:
    source: Source
    tree: exp.Expr
    start: Span
    explain: Explain | None
    #: What it does, if it is about a materialized view.
    action: Action | None = None

    @property
    def parameter_count(self) -> int:
        return len(self.source.parameters)

    @property
    def has_plan(self) -> bool:
        return isinstance(self.tree, exp.Query) or type(self.tree) in _WRITES

    def plan(self, catalog: Catalog, parameter_types: Sequence[RelDataType] = ()) -> RelNode:
        with self._scope(catalog, parameter_types) as scope:
            if not self.has_plan:
                raise ProgrammingError("only a query, INSERT, UPDATE, DELETE or MERGE has a plan")
            if write := _WRITES.get(type(self.tree)):
                return _finished(write(self.tree, scope), scope)
            rel = queries.query(self.tree, scope, True).named()
            return _finished(Delta(rel) if self.source.is_stream else rel, scope)

    def fitted(self, values: Sequence[Any], given: Sequence[RelDataType]) -> Sequence[Any]:
        """The parameters for its plan, which takes those that it only stores as they are stored."""
        fitted, system = list(values), self.source.dialect.system
        for number, column in self.source.stored.items():
            fitted[number] = writes.storing(given[number], *column, system)(values[number])
        return fitted

    def perform(
        self,
        catalog: Catalog,
        parameter_types: Sequence[RelDataType],
        rows_of: RowsOf,
        changes_of: ChangesOf,
    ) -> None:
        """Carries out a statement that has no plan."""
        with self._scope(catalog, parameter_types) as scope:
            definitions.perform(self.tree, scope, rows_of, changes_of)

    @contextlib.contextmanager
    def _scope(self, catalog: Catalog, parameter_types: Sequence[RelDataType]) -> Iterator[Scope]:
        settings = _settings(self.source.dialect)
        try:
            yield Scope(Environment(self.source, catalog, settings, parameter_types, queries.query))
        except RecursionError:
            raise tokens.too_deep(self.start) from None
        except (ProgrammingError, NotSupportedError) as error:
            raise error.locate(self.start) from None


def _finished(plan: RelNode, scope: Scope) -> RelNode:
    """Calcite takes a new number at each outer reference, and a variable keeps its first."""
    if scope.dialect.name == "postgres":
        jsonb.check_not_compared(plan, scope.env.catalog)
    references = scope.env.references
    if not scope.dialect.is_calcite or not references:
        return finished(plan)
    others = itertools.count(len(references))
    return renumbered(
        plan,
        {
            serial: references.index(serial) if serial in references else next(others)
            for serial in serials(plan)
        },
    )


@functools.cache
def _settings(dialect: Dialect) -> Settings:
    if not dialect.is_calcite:
        return builder_settings(dialect)
    return Settings(
        system=dialect.system,
        simplify_limit=False,
        prune_input_of_aggregate=False,
        aggregate_unique=True,
        push_join_condition=True,
    )


def parse(text: str, dialect: Dialect) -> Iterator[Statement]:
    """The statements of a script, each parsed when it is reached."""
    if not isinstance(text, str):
        raise ProgrammingError(f"SQL is a string, not a {type(text).__name__}")
    return (_statement(Source(text, dialect), items) for items in tokens.statements(text, dialect))


def parse_one(text: str, dialect: Dialect) -> Statement:
    statements = parse(text, dialect)
    first, second = next(statements, None), next(statements, None)
    if first is None:
        raise ProgrammingError("there is no statement in this text")
    if second:
        raise ProgrammingError(
            "only one statement can be given here", "use executescript()", second.start
        )
    return first


def _statement(source: Source, items: list[Item]) -> Statement:
    start = tokens.span(source.text, items[0])
    explain = None
    if word(items[0]) == "EXPLAIN":
        explain, items = _explain_options(items[1:])
        if not items:
            raise ProgrammingError("EXPLAIN needs a statement", at=start)
    if hint := _NOT_SUPPORTED.get(word(items[0])):
        raise NotSupportedError(f"{word(items[0])} is not supported", hint, start)
    if action := action_of(source, items):
        return Statement(source, exp.Command(), start, explain, action)
    try:
        tree = source.parse(rewrite(source, items))
    except RecursionError:
        raise tokens.too_deep(start) from None
    source.parameters.sort()
    return Statement(source, tree, start, explain)


def _explain_options(items: list[Item]) -> tuple[Explain, list[Item]]:
    said = set()
    for phrase in _EXPLAIN_PHRASES:
        if phrase_at(items, 0, phrase):
            said.add(phrase)
            items = items[len(phrase.split()) :]
    runs = "ANALYZE" in said
    logical = "WITHOUT IMPLEMENTATION" in said and not runs
    return Explain(logical, runs or "INCLUDING ALL ATTRIBUTES" in said, runs), items
