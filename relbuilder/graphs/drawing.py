"""A plan as boxes and arrows, in no language yet."""

from __future__ import annotations

import textwrap
from typing import NamedTuple

from planner.nodes import RelNode
from planner.nodes.base import checked_plan

_LINE_WIDTH = 60
_MAX_LINES = 24


class Arrow(NamedTuple):
    """From the box of an operator to that of an input or a sub-query."""

    start: int
    end: int
    label: str = ""
    is_sub_query: bool = False


class Drawing(NamedTuple):
    #: The lines of each box, the root's first. They hold only characters that print.
    boxes: list[list[str]]
    arrows: list[Arrow]


def drawing(plan: RelNode) -> Drawing:
    """A box for each operator, and one only for an operator that is shared."""
    operators = checked_plan(plan).walk(sub_queries=True)[::-1]
    numbers = {rel: number for number, rel in enumerate(operators)}
    boxes, arrows = [], []
    for rel, number in numbers.items():
        labels = _input_labels(len(rel.inputs))
        arrows += [
            Arrow(number, numbers[x], label) for x, label in zip(rel.inputs, labels, strict=True)
        ]
        names = _sub_query_names(rel)
        arrows += [Arrow(number, numbers[x], name, True) for x, name in names.items()]
        boxes.append(_wrapped(operator_lines(rel)))
    return Drawing(boxes, arrows)


def _input_labels(count: int) -> list[str]:
    """A layout may put the inputs in any order, so the arrows say which is which."""
    return {1: [""], 2: ["left", "right"]}.get(count) or [str(i + 1) for i in range(count)]


def _sub_query_names(rel: RelNode) -> dict[RelNode, str]:
    return {x: f"query {i}" for i, x in enumerate(dict.fromkeys(rel.sub_plans()), 1)}


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def operator_lines(rel: RelNode) -> list[str]:
    """Its name, and then a line for each thing that its plan text says."""
    lines, sub_queries = [rel.name], _sub_query_names(rel)
    for name, value in rel.terms():
        text = f"{name}: {str(value).lower() if isinstance(value, bool) else value}"
        for plan, title in sub_queries.items():
            text = text.replace(f"{{\n{plan}\n}}", title)
        lines.append(printable(text))
    return lines


def _wrapped(unwrapped: list[str]) -> list[str]:
    name, *terms = unwrapped
    lines = [x for term in terms for x in textwrap.wrap(term, _LINE_WIDTH, break_on_hyphens=False)]
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES - 1 :] = [f"... and {len(lines) - _MAX_LINES + 1} more lines"]
    return [name, *lines]
