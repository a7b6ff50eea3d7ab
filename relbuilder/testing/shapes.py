"""Assertions on one feature of a plan, which hold while the rest of it changes."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NoReturn, Self

from planner.explain import explain, operator_text
from planner.metadata.needs import needed_fields
from planner.nodes import Join, RelNode, TableScan
from planner.nodes.joins import keeps_right
from planner.pipeline import prepare
from relbuilder.connection import Connection
from relbuilder.logical_plans import without_engines
from relbuilder.plan_diff.field_names import FieldNames
from relbuilder.testing.selectors import Selectors
from relbuilder.testing.trials import Trial
from rex.calls import conjuncts
from rex.errors import unknown_name
from rex.fields import first_fields, ordinals
from rex.nodes import SUB_QUERY


def expect(query: RelNode | str, db: Connection | None = None) -> Expectation:
    """Checks on a plan as it is; or with `db`, on what the optimizer makes of a plan or SQL.

    Each check raises AssertionError or returns the expectation, so that they chain. An operator
    is given as its kind and then words that narrow it: "Filter price", "Join left author".
    """
    __tracebackhide__ = True
    return Expectation(Trial(query, db, "expect"))


class Expectation:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.plan = trial.optimized if trial.db else trial.logical
        self._names = FieldNames(self.plan)
        self._selectors = Selectors(self.plan, trial.logical)

    def has(self, operator: str, *, under: str | None = None, above: str | None = None) -> Self:
        """Some such operator is in the plan, at any distance `under` one and `above` another."""
        __tracebackhide__ = True
        if not self._selectors.find(operator, under, above):
            for each in filter(None, (operator, under, above)):
                if not self._selectors.find(each):
                    alike = self._selectors.find(each.split()[0])
                    self._fail(f'the plan has no "{each}"', alike)
            problem = f'no "{operator}" is{_position(under, above)}'
            self._fail(problem, self._selectors.find(operator))
        return self

    def lacks(self, operator: str, *, under: str | None = None, above: str | None = None) -> Self:
        """The opposite of `has`."""
        __tracebackhide__ = True
        if found := self._selectors.find(operator, under, above):
            self._fail(f'the plan has a "{operator}"{_position(under, above)}', found)
        return self

    def has_no_cross_product(self) -> Self:
        """Each join's condition relates its two sides, unless one has at most one row."""
        __tracebackhide__ = True
        if found := list(filter(_is_cross_product, self.plan.walk(sub_queries=True))):
            self._fail("the plan has a cross product", found)
        return self

    def reads_only(self, *columns: str) -> Self:
        """No column of any table is needed but these: "title", "book.title" or "book.*"."""
        __tracebackhide__ = True
        plan = without_engines(self.plan)
        plan = prepare(plan) if plan.flags & SUB_QUERY else plan
        for column in columns:
            self._selectors.check_column(column)
        allowed = {column.casefold() for column in columns}
        extra: dict[str, None] = {}
        for scan, fields in needed_fields(plan.walk()).items():
            if isinstance(scan, TableScan) and not scan.table.is_transient:
                table = scan.table.name[-1]
                for name in (scan.row_type.names[field] for field in ordinals(fields)):
                    spellings = (name, f"{table}.{name}", f"{table}.*")
                    if allowed.isdisjoint(map(str.casefold, spellings)):
                        extra[f"{table}.{name}"] = None
        if extra:
            users = [x for name in extra for x in self._selectors.reading(name)]
            self._fail(f"the plan also reads {', '.join(extra)}", users)
        return self

    def fired(self, *rules: str) -> Self:
        """Each of these rules or passes changed the plan."""
        __tracebackhide__ = True
        fired = self._fired(rules)
        if missing := [rule for rule in rules if rule.upper() not in fired]:
            did = ", ".join(fired.values()) or "none"
            self._fail(f"{', '.join(missing)} did not fire; the rules that did: {did}")
        return self

    def never_fired(self, *rules: str) -> Self:
        __tracebackhide__ = True
        fired = self._fired(rules)
        if found := [rule for rule in rules if rule.upper() in fired]:
            self._fail(f"{', '.join(found)} fired; the rules that did: {', '.join(fired.values())}")
        return self

    def _fired(self, asked: Iterable[str]) -> dict[str, str]:
        """By upper-case name. A misspelt rule would never fire, so it is an error."""
        __tracebackhide__ = True
        fired = {step.rule.upper(): step.rule for step in self._trial.rewrites}
        db = self._trial.connection("rules")
        known = [*db.pipeline.names(), *(rule.name for rule in db.cost_rules), *fired.values()]
        known += ["remove_sub_queries", "restore_row_type"]
        for rule in asked:
            if rule.upper() not in map(str.upper, known):
                raise unknown_name("rule or pass", rule, known, "the connection's pipeline")
        return fired

    def _fail(self, problem: str, marked: Collection[RelNode] = ()) -> NoReturn:
        __tracebackhide__ = True

        def describe(rel: RelNode) -> str:
            terms = self._names.terms(rel, lambda sub_plan: f"\n{explain(sub_plan, describe)}\n")
            return operator_text(rel, terms) + "   <--" * (rel in marked)

        raise AssertionError(f"{problem}\n\n{explain(self.plan, describe)}")


def _position(under: str | None, above: str | None) -> str:
    places = (("under", under), ("above", above))
    return " and".join(f' {side} a "{other}"' for side, other in places if other)


def _is_cross_product(rel: RelNode) -> bool:
    if not isinstance(rel, Join) or not keeps_right(rel.kind):
        return False
    left = first_fields(rel.left.width)
    relates = any(x.refs & left and x.refs & ~left for x in conjuncts(rel.condition))
    return not relates and all(without_engines(x).max_rows > 1 for x in rel.inputs)
