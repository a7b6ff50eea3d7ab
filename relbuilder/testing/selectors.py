"""Picking operators out of a plan by a few words, such as "Filter price" or "Join left author"."""

from __future__ import annotations

from planner.nodes import Aggregate, Calc, RelNode, Sort, TableScan
from planner.nodes.joins import JOIN_KINDS
from relbuilder.plan_diff.field_names import FieldNames
from relbuilder.plan_json.classes import CLASSES
from rex.errors import ProgrammingError, unknown_name
from rex.fields import field_set, fields_used, ordinals
from rex.nodes import TRUE

_KINDS = ["Scan", *(name for name, cls in CLASSES.items() if issubclass(cls, RelNode))]


class Selectors:
    """A word is a column that the operator itself reads, a table under it, or a kind of join.

    One that could never match is an error, so that a misspelt `lacks` cannot pass. The words of
    the `original` plan count, since the optimizer may have removed a table.
    """

    def __init__(self, plan: RelNode, original: RelNode) -> None:
        self._operators = plan.walk(sub_queries=True)
        self._names = FieldNames(plan)
        self._below: dict[RelNode, set[RelNode]] = {}
        for rel in self._operators:
            inputs = {*rel.inputs, *rel.sub_plans()}
            self._below[rel] = inputs.union(*(self._below[input] for input in inputs))
        every = [*self._operators, *original.walk(sub_queries=True)]
        tables = [rel.table for rel in every if isinstance(rel, TableScan)]
        self._tables = [table.name[-1] for table in tables]
        self._columns = [
            *(name for table in tables for name in table.row_type.names),
            *(f"{table.name[-1]}.{name}" for table in tables for name in table.row_type.names),
        ]
        self._fields = [name for rel in every for name in rel.row_type.names]

    def find(
        self, selector: str, under: str | None = None, above: str | None = None
    ) -> list[RelNode]:
        __tracebackhide__ = True
        found = self._matching(selector)
        if under is not None:
            uppers = self._matching(under)
            found = [rel for rel in found if any(rel in self._below[x] for x in uppers)]
        if above is not None:
            lowers = self._matching(above)
            found = [rel for rel in found if not self._below[rel].isdisjoint(lowers)]
        return found

    def reading(self, column: str) -> list[RelNode]:
        return [rel for rel in self._operators if column.casefold() in self._read_by(rel)]

    def check_column(self, column: str) -> None:
        __tracebackhide__ = True
        _check("column", column, [*self._columns, *(f"{table}.*" for table in self._tables)])

    def _matching(self, selector: str) -> list[RelNode]:
        __tracebackhide__ = True
        if not isinstance(selector, str) or not selector.split():
            raise ProgrammingError(f"{selector!r} is not an operator", 'write "Filter price"')
        kind, *words = selector.casefold().split()
        own = (name for rel in self._operators for name in (rel.name, type(rel).__name__))
        _check("kind of operator", selector.split()[0], [*_KINDS, *own])
        for word in words:
            known = [*self._tables, *self._columns, *self._fields, *JOIN_KINDS]
            _check("table, column or kind of join", word, known)
        return [
            rel
            for rel in self._operators
            if _is_of_kind(rel, kind) and self._words(rel, kind).issuperset(words)
        ]

    def _words(self, rel: RelNode, kind: str) -> set[str]:
        scans = (x for x in (rel, *self._below[rel]) if isinstance(x, TableScan))
        tables = {scan.table.name[-1].casefold() for scan in scans}
        return tables | self._read_by(rel, kind) | {str(getattr(rel, "kind", ""))}

    def _read_by(self, rel: RelNode, kind: str = "") -> set[str]:
        fields = fields_used(rel.expressions)
        match rel:
            case Calc(condition=condition) if kind == "filter":
                fields = condition.refs
            case Aggregate(keys=keys):
                fields |= field_set(keys)
            case Sort(order=order):
                fields |= field_set(key.index for key in order)
        seen = self._names.seen_by(rel, numbered=False)
        names = [seen[field].casefold() for field in ordinals(fields) if field < len(seen)]
        return {*names, *(name.rpartition(".")[2] for name in names)}


def _is_of_kind(rel: RelNode, kind: str) -> bool:
    """A Calc is a Project, and also a Filter if it has a condition."""
    names = [rel.name, *(cls.__name__ for cls in type(rel).__mro__)]
    names += ["Scan"] if isinstance(rel, TableScan) else []
    if isinstance(rel, Calc):
        names += ["Project"] if rel.condition is TRUE else ["Project", "Filter"]
    return kind in map(str.casefold, names)


def _check(what: str, word: str, known: list[str]) -> None:
    __tracebackhide__ = True
    if word.casefold() not in map(str.casefold, known):
        raise unknown_name(what, word, known)
