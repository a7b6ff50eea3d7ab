"""What a snapshot stores of a query, and how the two are told apart when they no longer agree."""

from __future__ import annotations

import contextlib
import json
import re
import textwrap
from collections.abc import Mapping

import attrs

from planner.nodes import RelNode
from relbuilder.plan_diff.tree_diff import tree_diff
from relbuilder.plan_json import from_json, to_json
from relbuilder.testing.explaining import compare_rows, line_diff, parting
from relbuilder.testing.records import Record
from relbuilder.testing.trials import PARTS, PLANS, Trial, outline
from rex.errors import Error, NotSupportedError
from rex.functions.table import Function
from rex.nodes import RexAggregate, RexCall, RexOver

_HEADING = re.compile(rf"(?:^|\n)-- ((?:{'|'.join(PARTS)})(?::\w+)?)\n")
_UPDATE = "If this is as it should be, run pytest --snapshot-update."


@attrs.frozen
class Contents:
    """The text of each part of a snapshot."""

    trial: Trial
    parts: Mapping[str, str]

    @property
    def text(self) -> str:
        if len(self.parts) == 1:
            return "".join(self.parts.values())
        return "\n".join(f"-- {part}\n{text}" for part, text in self.parts.items())

    @property
    def is_optimized(self) -> bool:
        return bool({"optimized", "physical", "rules", "rows"} & set(self.parts))

    def record(self) -> Record:
        stages = ["logical", *["optimized"] * self.is_optimized]
        stages += ["physical"] if "physical" in self.parts else []
        plans = {}
        # A plan with a user's own operator has no JSON. Its failures show a diff by line.
        with contextlib.suppress(NotSupportedError):
            plans = {stage: json.loads(to_json(self.trial.plan(stage))) for stage in stages}
        return {"steps": self.steps(), "plans": plans}

    def steps(self) -> list[tuple[str, str]]:
        if not self.is_optimized:
            return []
        return outline(self.trial.steps if "physical" in self.parts else self.trial.rewrites)


@attrs.frozen
class Mismatch:
    name: str
    now: Contents
    #: None if there is no such snapshot.
    stored: str | None
    record: Record | None

    @property
    def headline(self) -> str:
        is_new = self.stored is None
        return "the plan has no snapshot yet" if is_new else "the plan differs from its snapshot"

    def explain(self, search: bool = True) -> str:
        if self.stored is None:
            return f"{self.name} would be:\n{textwrap.indent(self.now.text, '  ')}\n\n{_UPDATE}"
        if self.stored == self.now.text:
            return f"The file of snapshots is in a form that syrupy no longer reads. {_UPDATE}"
        try:
            old = self._old_plans()
        except Error as error:
            paragraphs = [*self._diffs({}), f"The old plan cannot be rebuilt: {error}."]
        else:
            paragraphs = [*self._diffs(old), *self._causes(old, search)]
        return "\n\n".join([*paragraphs, _UPDATE])

    def _old_plans(self) -> dict[str, RelNode]:
        if self.record is None:
            hint = "commit the hidden .plans.jsonl file with the .ambr file"
            raise Error("only its text was stored", hint)
        if "logical" not in self.record["plans"]:
            raise Error("it had an operator that JSON cannot hold")
        trial = self.now.trial
        functions = trial.db.catalog.functions if trial.db else _functions_in(trial.logical)
        plans = self.record["plans"].items()
        return {stage: from_json(json.dumps(plan), functions) for stage, plan in plans}

    def _diffs(self, old: Mapping[str, RelNode]) -> list[str]:
        assert self.stored is not None
        alone, *pieces = _HEADING.split(self.stored)
        stored = dict(zip(pieces[::2], pieces[1::2], strict=True))
        if len(self.now.parts) == 1 and not stored:
            stored = dict.fromkeys(self.now.parts, alone)
        if list(stored) != list(self.now.parts):
            return [f"The snapshot held other parts:\n{line_diff(self.stored, self.now.text)}"]
        diffs = []
        for part, text in self.now.parts.items():
            if text != stored[part]:
                by_tree = part in old and tree_diff(old[part], self.now.trial.plan(part))
                title = f"{part} plan" if part in PLANS else part
                title = "plan" if list(self.now.parts) == ["logical"] else title
                diffs.append(f"Changes to the {title}:\n{by_tree or line_diff(stored[part], text)}")
        return diffs

    def _causes(self, old: Mapping[str, RelNode], search: bool) -> list[str]:
        assert self.record is not None
        trial, causes = self.now.trial, []
        stage = "optimized" if "optimized" in old and self.now.is_optimized else "logical"
        if stage == "optimized" and old["logical"] is trial.logical:
            causes.append(parting(self.record["steps"], self.now.steps()))
        elif stage == "optimized":
            causes.append("The two runs part before any rule: the query or a table has changed.")
        if old[stage] is trial.plan(stage):
            if "rows" in self.now.parts:
                causes.append("The plan is the same, so any change of rows lies in the data.")
            else:
                causes.append(f"Same rows: the {stage} plan is the same.")
        elif search:
            steps = trial.rewrites if stage == "optimized" else []
            causes.append(compare_rows(old[stage], trial.plan(stage), ("old", "new"), steps))
        return causes


def _functions_in(plan: RelNode) -> dict[str, Function]:
    """With no connection at hand, the new plan is the only source of the user's functions."""
    exprs = (x for rel in plan.walk(sub_queries=True) for x in rel.expressions)
    found: list[Function] = []
    for part in (part for expr in exprs for part in expr.walk()):
        match part:
            case RexCall(function) | RexAggregate(function) | RexOver(RexAggregate(function)):
                found.append(function)
    return {function.name: function for function in found}
