"""Plan text: a line for each operator, with its inputs indented below it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from planner.nodes.base import RelNode, Terms
from rex.nodes import SUB_QUERY
from rex.text import plan_text

# Past these, repeating shared sub-plans or indenting deep ones would cost more than the plan.
_MAX_LINES = 5_000
_MAX_INDENT = 200


def operator_text(rel: RelNode, terms: Terms | None = None) -> str:
    """Its line, with its own terms unless others are given."""
    text = ", ".join(
        f"{name}=[{str(value).lower() if isinstance(value, bool) else value}]"
        for name, value in (rel.terms() if terms is None else terms)
    )
    return f"{rel.name}({text})" if text else rel.name


def explain(plan: RelNode, describe: Callable[[RelNode], str] = operator_text) -> str:
    """The plan as Calcite prints it.

    In a very large plan, a sub-plan that is shared or lies very deep is given a name such as
    `Plan#1`, and is printed once, after the rest.
    """
    if plan.flags & SUB_QUERY:
        for inner in (x for rel in plan.walk(sub_queries=True) for x in rel.sub_plans()):
            plan_text(inner)
    operators = plan.walk()
    lines: dict[RelNode, int] = {}
    for rel in operators:
        lines[rel] = min(1 + sum(lines[input] for input in rel.inputs), _MAX_LINES + 1)
    uses = Counter(x for rel in operators for x in rel.inputs if lines[plan] > _MAX_LINES)
    described = {rel: describe(rel) for rel in operators}
    numbers: dict[RelNode, int] = {}
    text, sections = [], [plan]
    for root in sections:
        if root is not plan:
            text.append(f"Plan#{numbers[root]} =")
        pending = [(root, int(root is not plan))]
        while pending:
            rel, depth = pending.pop()
            if rel is not root and rel.inputs and (uses[rel] > 1 or depth > _MAX_INDENT):
                if rel not in numbers:
                    numbers[rel] = len(sections)
                    sections.append(rel)
                text.append(f"{'  ' * depth}Plan#{numbers[rel]}")
            else:
                text.append("  " * depth + described[rel])
                pending += [(input, depth + 1) for input in reversed(rel.inputs)]
    return "\n".join(text)
