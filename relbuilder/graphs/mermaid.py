"""Mermaid's flowcharts, which GitHub and many other sites draw inside Markdown."""

from __future__ import annotations

import re

from planner.nodes import RelNode
from relbuilder.graphs.drawing import drawing

# A label may hold HTML, entities, directives and more, so little is left as it is.
_UNSAFE = re.compile(
    r"""
    [^\w ,.:$()\[\]=+/'-]
    | :(?![ ])                                       # an icon, as in fa:fa-car
    | \$(?=\$)                                       # a formula
    | \](?=\() | (?<![^\W_])_ | ^[-+] | ^\d+(?=[.)])  # Markdown's links, stress and lists
    | (?<=direction)[ ]                              # a statement, even within quotes
    """,
    re.VERBOSE,
)


def to_mermaid(plan: RelNode) -> str:
    """The plan as a Mermaid flowchart, with its root on top and arrows that follow the rows."""
    boxes, arrows = drawing(plan)
    lines = [f'n{i}["{"<br>".join(map(_escaped, box))}"]' for i, box in enumerate(boxes)]
    for start, end, label, is_sub_query in arrows:
        line = "-.->" if is_sub_query else "-->"
        lines.append(f"n{end} {line}{f'|{label}|' if label else ''} n{start}")
    return "\n  ".join(["flowchart BT", *lines])


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda match: "".join(f"#{ord(c)};" for c in match[0]), text)
