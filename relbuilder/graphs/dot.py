"""Graphviz's DOT."""

from __future__ import annotations

from planner.nodes import RelNode
from relbuilder.graphs.drawing import drawing

# Graphviz reads escapes such as \N, and entities such as &lt;, even inside quotes.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def to_dot(plan: RelNode) -> str:
    """The plan as a Graphviz graph, with its root on top and arrows that follow the rows."""
    boxes, arrows = drawing(plan)
    lines = ["node [shape=box, style=rounded]", "edge [dir=back]"]
    for number, box in enumerate(boxes):
        label = "\\n".join(line.translate(_ESCAPES) for line in box)
        lines.append(f'n{number} [label="{label}"]')
    for start, end, label, is_sub_query in arrows:
        style = f' [label="{label}"{", style=dashed" * is_sub_query}]' if label else ""
        lines.append(f"n{start} -> n{end}{style}")
    return "digraph plan {\n" + "".join(f"  {line};\n" for line in lines) + "}"
