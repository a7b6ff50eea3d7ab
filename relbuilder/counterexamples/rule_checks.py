"""Checking a rule by looking for a counterexample to each rewrite that it makes."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import attrs

from planner.matching import Rule
from planner.nodes import RelNode
from planner.nodes.replacing import replaced
from planner.tracing import check_rewrite
from relbuilder.counterexamples.report import Counterexample
from relbuilder.counterexamples.search import STEPS, counterexample
from rex.errors import ProgrammingError

if TYPE_CHECKING:
    from relbuilder.connection import Connection


@attrs.frozen(repr=False)
class RuleCheck:
    """What `check_rule` found. It is true if no rewrite was shown to be wrong."""

    rule: Rule
    #: How many rewrites were tried.
    rewrites: int
    #: The wrong rewrite, as whole plans, and the database that shows it.
    before: RelNode | None = None
    after: RelNode | None = None
    counterexample: Counterexample | None = None

    def __bool__(self) -> bool:
        return self.counterexample is None

    def __repr__(self) -> str:
        if self.counterexample is None:
            count = f"{self.rewrites} rewrite{'s' * (self.rewrites != 1)}"
            return f"{self.rule}: no counterexample found in {count}"
        before, after = (textwrap.indent(str(x), "  ") for x in (self.before, self.after))
        shown = self.counterexample.text("The plan before", "The plan after")
        return f"{self.rule} is wrong. It turns\n{before}\ninto\n{after}\n\n{shown}"


def check_rule(
    rule: Rule,
    queries: Iterable[str | RelNode] | str | RelNode,
    db: Connection | None = None,
    *,
    seed: int = 0,
    steps: int = STEPS,
    errors: bool = False,
) -> RuleCheck:
    """Applies a rule at each place where it fits, one at a time, until a rewrite proves wrong.

    SQL among the `queries` is planned by `db`, or else over the sample tables. It is an error if
    the rule fits nowhere, since then nothing was checked.
    """
    if not isinstance(rule, Rule):
        raise ProgrammingError(f"{rule!r} is not a rule", "declare it with @rule(...)")
    count = 0
    for query in [queries] if isinstance(queries, str | RelNode) else queries:
        if not isinstance(query, RelNode):
            from relbuilder.sample import connect_sample

            db = db or connect_sample()
            query = db.plan(query)
        for after in _rewrites(rule, query):
            count += 1
            if found := counterexample(query, after, seed=seed, steps=steps, errors=errors):
                return RuleCheck(rule, count, query, after, found)
    if not count:
        hint = "print a plan, and compare it with the shape that the rule looks for"
        raise ProgrammingError(f"{rule} changed none of the plans, so nothing was checked", hint)
    return RuleCheck(rule, count)


def _rewrites(rule: Rule, plan: RelNode) -> Iterator[RelNode]:
    for rel in plan.walk(sub_queries=True):
        if (result := rule(rel)) is not None:
            check_rewrite(rule.name, rel, result)
            yield replaced(plan, {rel: result}.get)
