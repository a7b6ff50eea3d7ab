"""Where the boxes of a tree go: parents centred over their children, and sub-trees packed close."""

from __future__ import annotations

import attrs

from rex.traversal import postorder

#: The left and right edge of a sub-tree at each of its levels, from the middle of its root.
_Outline = list[tuple[float, float]]


@attrs.define(eq=False)
class Box:
    width: float
    height: float
    children: list[Box] = attrs.field(factory=list)
    #: Set by `arrange`: its level from 0, its middle, and its top.
    level: int = 0
    x: float = 0
    y: float = 0


def arrange(root: Box, gap: float, level_gap: float) -> tuple[float, float]:
    """Places every box, after Reingold and Tilford. Gives the width and height of the whole."""
    boxes = postorder([root], lambda box: box.children)
    outlines: dict[Box, _Outline] = {}
    for box in boxes:
        below: _Outline = []
        for child in box.children:
            outline = outlines.pop(child)
            overlaps = (a[1] + gap - b[0] for a, b in zip(below, outline, strict=False))
            child.x = max(overlaps, default=0)
            below = _beside(below, _moved(outline, child.x))
        middle = box.children[-1].x / 2 if box.children else 0
        for child in box.children:
            child.x -= middle
        outlines[box] = [(-box.width / 2, box.width / 2), *_moved(below, -middle)]

    lefts, rights = zip(*outlines[root], strict=True)
    heights = [0.0] * len(lefts)
    root.x = -min(lefts)
    for box in reversed(boxes):
        heights[box.level] = max(heights[box.level], box.height)
        for child in box.children:
            child.level, child.x = box.level + 1, box.x + child.x
    for box in reversed(boxes):
        for child in box.children:
            child.y = box.y + heights[box.level] + level_gap
    return max(rights) - min(lefts), sum(heights) + level_gap * (len(heights) - 1)


def _moved(outline: _Outline, distance: float) -> _Outline:
    return [(left + distance, right + distance) for left, right in outline]


def _beside(left: _Outline, right: _Outline) -> _Outline:
    both = [(a[0], b[1]) for a, b in zip(left, right, strict=False)]
    return both + left[len(both) :] + right[len(both) :]
