"""The paragraphs of a failure: what differs, where two runs part, and whether the rows differ."""

from __future__ import annotations

import bisect
import difflib
import itertools
from collections.abc import Sequence

import relbuilder
from planner.nodes import RelNode
from planner.tracing import Step
from relbuilder.plan_diff.tree_diff import tree_diff
from relbuilder.testing.plan_text import Detail, plan_text
from rex.errors import Error
from rex.interning import Node

Outline = Sequence[Sequence[str]]


def differences(left: RelNode, right: RelNode, *, search: bool = True) -> str:
    """How two plans differ, and with `search`, whether their rows do. Empty if they are equal."""
    if left is right:
        return ""
    typed = (plan_text(plan, Detail(types=True)) for plan in (left, right))
    diff = tree_diff(left, right) or line_diff(*typed) or _hidden_difference(left, right)
    verdict = [compare_rows(left, right, ("left", "right"))] if search else []
    return "\n\n".join([f"From the left plan to the right:\n{diff}", *verdict])


def line_diff(old: str, new: str) -> str:
    lines = difflib.unified_diff(old.split("\n"), new.split("\n"), lineterm="")
    return "\n".join(
        "  …" if line.startswith("@@") else f"{line[0]} {line[1:]}"
        for line in itertools.islice(lines, 3, None)
    )


def _hidden_difference(left: Node, right: Node) -> str:
    """Where two plans with the same text differ, such as in a table's keys."""
    a: object = left
    b: object = right
    place = ""
    while type(a) is type(b):
        if isinstance(a, Node) and isinstance(b, Node):
            name = next(x for x in a._defaults if getattr(a, x) != getattr(b, x))
            place, a, b = f"{type(a).__name__}.{name}", getattr(a, name), getattr(b, name)
        elif isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
            a, b = next((x, y) for x, y in zip(a, b, strict=True) if x != y)
        else:
            break
    return f"  They print alike, but {place} is {a!r} on the left and {b!r} on the right."


def parting(old: Outline, new: Outline) -> str:
    """The first step at which two runs of the optimizer, from one plan, did different things."""
    for number, (was, now) in enumerate(itertools.zip_longest(old, new), 1):
        if was and now and tuple(was) == tuple(now):
            continue
        start = f"The two runs part at step {number}:"
        if was and now and was[0] == now[0]:
            return f"{start} {now[0]} fires in both, and now gives a different plan."
        before, after = (f"{x[0]} fired" if x else "nothing fired" for x in (was, now))
        return f"{start} before, {before}; now, {after}."
    return "The same rules fired, and gave the same plans."


def compare_rows(
    old: RelNode, new: RelNode, names: tuple[str, str], new_steps: Sequence[Step] = ()
) -> str:
    """Whether a search finds a database on which they differ. `new_steps` led to `new`."""
    both = f"the {names[0]} plan and the {names[1]}"
    try:
        found = relbuilder.counterexample(old, new)
    except Error as error:
        return f"The rows of {both} cannot be compared: {error}"
    if found is None:
        return f"Same rows: no database was found on which {both} differ. That is not a proof."
    blame = _first_unsound(new_steps)
    blamed = f"\nThe rows change at {blame}." if blame else ""
    database = found.text(*(f"The {name} plan" for name in names))
    return f"DIFFERENT ROWS: {both} differ on this database.{blamed}\n\n{database}"


def _first_unsound(steps: Sequence[Step]) -> str | None:
    """The step after which the plan no longer gives the rows of the plan before the first."""

    def is_wrong(step: Step) -> bool:
        return relbuilder.counterexample(steps[0].before, step.after) is not None

    try:
        at = bisect.bisect_left(steps, True, key=is_wrong)
    except Error:
        return None
    return f"step {at + 1}, {steps[at].rule}" if at < len(steps) else None
