"""A plan drawn as a tree, in SVG that needs no script, style sheet or other program."""

from __future__ import annotations

import collections
import html
import textwrap
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence

import attrs

from planner.nodes import RelNode
from planner.nodes.base import checked_plan
from relbuilder.graphs.drawing import operator_lines, printable
from relbuilder.graphs.tidy_tree import Box, arrange
from relbuilder.row_formats import text_width
from rex.traversal import postorder

#: Up to this many boxes, a shared sub-plan is drawn in full wherever it is used.
_MAX_UNFOLDED = 60
_MAX_BOXES = 400
_LINE_WIDTH, _MAX_LINES, _MAX_LABEL = 30, 5, 2000

# Text cannot be measured here, so the font is one whose characters are all 0.6 of its size wide.
_FONT = "ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace"
_CHARACTER = 0.61
_SYMBOL_SIZE, _TITLE_SIZE, _TEXT_SIZE, _NOTE_SIZE = 24, 15, 14, 12
_LINE, _PADDING, _MARGIN, _GAP, _LEVEL_GAP = 18, 11, 16, 18, 34

_Below = Callable[[RelNode], Sequence[RelNode]]


@attrs.define(eq=False, kw_only=True)
class _Operator(Box):
    #: None for the box that stands for all that was left out.
    rel: RelNode | None
    label: str
    #: An operator's sign such as σ, set large beside the lines. Without one, the first is a title.
    symbol: str
    lines: list[str]
    note: str
    is_sub_query: bool = False


def to_svg(
    plan: RelNode,
    *,
    label: Callable[[RelNode], str] | None = None,
    note: Callable[[RelNode], object] | None = None,
    marked: Collection[RelNode] = (),
    inputs: _Below = lambda rel: rel.inputs,
) -> str:
    """The plan as a tree with its root on top, readable on a light or a dark page.

    `label` gives the text of an operator, and `note` a few words to pin on it, or None.
    `inputs` gives what is drawn under it, which may skip operators.
    The operators in `marked` stand out. Each is a `<g class="node">`, parents first, whose
    `data-node` is its place in `plan.walk(sub_queries=True)`.
    """
    numbers = {rel: i for i, rel in enumerate(checked_plan(plan).walk(sub_queries=True))}
    root = _tree(plan, label or _plan_text, note or (lambda rel: None), inputs)
    width, height = (round(x) + 2 * _MARGIN for x in arrange(root, _GAP, _LEVEL_GAP))
    boxes = postorder([root], lambda box: reversed(_children(box)))[::-1]
    edges = (_edge(box, child) for box in boxes for child in _children(box))
    marks = set(marked)
    nodes = (_node(box, numbers[box.rel] if box.rel else None, box.rel in marks) for box in boxes)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="plan-tree" role="img" aria-label="Plan"'
        f' width="{width}" height="{height}" viewBox="{-_MARGIN} {-_MARGIN} {width} {height}"'
        f' font-family="{_FONT}" font-size="{_TEXT_SIZE}" text-anchor="middle">\n'
        f'<g class="edges" fill="none" stroke="#8591a5" stroke-width="1.5">{"".join(edges)}</g>\n'
        + "".join(f"{node}\n" for node in nodes)
        + "</svg>"
    )


def _plan_text(rel: RelNode) -> str:
    return "\n".join(operator_lines(rel))


def _children(box: Box) -> list[_Operator]:
    return [child for child in box.children if isinstance(child, _Operator)]


def _references(plan: RelNode, below: _Below) -> dict[RelNode, str]:
    """Names for the sub-plans that are drawn only once, because repeating them takes too much."""
    sizes: dict[RelNode, int] = {}
    for rel in postorder([plan], below):
        sizes[rel] = min(1 + sum(sizes[x] for x in below(rel)), _MAX_UNFOLDED + 1)
    if sizes[plan] <= _MAX_UNFOLDED:
        return {}
    uses = collections.Counter(x for rel in reversed(sizes) for x in below(rel))
    shared = (rel for rel, count in uses.items() if count > 1 and sizes[rel] > 1)
    return {rel: f"#{number}" for number, rel in enumerate(shared, 1)}


def _tree(
    plan: RelNode,
    label: Callable[[RelNode], str],
    note: Callable[[RelNode], object],
    inputs: _Below,
) -> _Operator:
    """Made level by level, so that it is the bottom of a huge plan that is left out."""

    def under(rel: RelNode) -> list[RelNode]:
        return [*inputs(rel), *dict.fromkeys(rel.sub_plans())]

    names = _references(plan, under)
    drawn: set[RelNode] = set()
    pending: collections.deque[tuple[RelNode, _Operator]] = collections.deque()

    def box_for(rel: RelNode) -> _Operator:
        if rel in names and rel in drawn:
            return _measured(rel, f"same as {names[rel]}")
        drawn.add(rel)
        notes = (names.get(rel), note(rel))
        box = _measured(
            rel, str(label(rel)), " · ".join(str(x) for x in notes if x not in (None, ""))
        )
        pending.append((rel, box))
        return box

    root, room = box_for(plan), _MAX_BOXES - 1
    while pending:
        rel, box = pending.popleft()
        below = under(rel)
        for position, input in enumerate(below[:room]):
            box.children.append(child := box_for(input))
            child.is_sub_query = position >= len(inputs(rel))
        if left_out := len(below[room:]):
            box.children.append(_measured(None, f"… {left_out} more input{'s' * (left_out > 1)}"))
        room -= len(below[:room])
    return root


def _measured(rel: RelNode | None, label: str, note: str = "") -> _Operator:
    label = "\n".join(map(printable, label[:_MAX_LABEL].split("\n")))
    note = printable(note[:_LINE_WIDTH])
    sign, _, rest = label.partition(" ")
    is_sign = len(sign) == 1 and (unicodedata.category(sign) == "Sm" or "α" <= sign <= "ω")
    symbol, text = (sign, rest) if is_sign or sign in ("▷", "⨝", "⟕", "⟖", "⟗") else ("", label)
    lines = [
        line
        for paragraph in text.split("\n")
        for line in textwrap.wrap(paragraph, _LINE_WIDTH, break_on_hyphens=False)
    ]
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES - 1 :] = [lines[_MAX_LINES - 1][: _LINE_WIDTH - 2] + " …"]
    widths = [_width(line, size) for line, size in zip(lines, _sizes(symbol), strict=False)]
    width = max(widths, default=0) + _symbol_room(symbol) + 2 * _PADDING
    return _Operator(
        width=max(width, _width(note, _NOTE_SIZE) + 2 * _PADDING),
        height=max(len(lines), 1) * _LINE + 2 * _PADDING,
        rel=rel,
        label=label,
        symbol=symbol,
        lines=lines,
        note=note,
    )


def _sizes(symbol: str) -> Iterator[int]:
    yield _TEXT_SIZE if symbol else _TITLE_SIZE
    yield from [_TEXT_SIZE] * _MAX_LINES


def _symbol_room(symbol: str) -> int:
    return _SYMBOL_SIZE + 6 if symbol else 0


def _width(text: str, size: int) -> int:
    return round(text_width(text) * size * _CHARACTER)


def _edge(parent: _Operator, child: _Operator) -> str:
    top, bottom = parent.y + parent.height, child.y - 12 * bool(child.note)
    bend = bottom - _LEVEL_GAP / 2 + 4 * bool(child.note)
    path = f"M{parent.x:.0f} {top:.0f}C{parent.x:.0f} {bend:.0f} {child.x:.0f} {bend - 6:.0f}"
    dashes = ' stroke-dasharray="5 4"' * child.is_sub_query
    return f'<path d="{path} {child.x:.0f} {bottom:.0f}"{dashes}/>'


def _node(box: _Operator, number: int | None, is_marked: bool) -> str:
    """Boxes are opaque, since an SVG that is shown as an image cannot see the page's colours."""
    fill, stroke = ("#fff1c9", "#c27a00") if is_marked else ("#f5f7fc", "#8591a5")
    left = -box.width / 2
    parts = [
        f"<title>{html.escape(box.label)}</title>",
        f'<rect class="box" x="{left:g}" width="{box.width:g}" height="{box.height:g}" rx="9"'
        f' fill="{fill}" stroke="{stroke}" stroke-width="{2.5 if is_marked else 1}"/>',
    ]
    if box.symbol:
        x = left + _PADDING + _SYMBOL_SIZE / 2 - 1 if box.lines else 0
        style = f'font-family="sans-serif" font-size="{_SYMBOL_SIZE}" fill="#4338ca"'
        parts.append(_text("symbol", box.symbol, x, box.height / 2 + 8, style))
    for i, line in enumerate(box.lines):
        x, y = _symbol_room(box.symbol) / 2, _PADDING + 14 + i * _LINE
        if i or box.symbol:
            parts.append(_text("detail", line, x, y, 'fill="#1e2433"'))
        else:
            style = f'font-size="{_TITLE_SIZE}" font-weight="bold" fill="#1e2433"'
            parts.append(_text("title", line, x, y, style))
    if box.note:
        width = _width(box.note, _NOTE_SIZE) + 14
        parts.append(
            f'<rect class="tag" x="{-width / 2:g}" y="-12" width="{width}" height="18" rx="9"'
            ' fill="#4b5670"/>'
        )
        parts.append(_text("note", box.note, 0, 1, f'font-size="{_NOTE_SIZE}" fill="#fff"'))
    kinds = "node" + " marked" * is_marked + " leaf" * (not box.children)
    identity = "" if number is None else f' data-node="{number}"'
    return (
        f'<g class="{kinds}"{identity} data-level="{box.level}"'
        f' transform="translate({box.x:.0f} {box.y:.0f})">{"".join(parts)}</g>'
    )


def _text(kind: str, text: str, x: float, y: float, style: str) -> str:
    return f'<text class="{kind}" x="{x:g}" y="{y:g}" {style}>{html.escape(text)}</text>'
