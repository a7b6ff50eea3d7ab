"""Evaluations, stages, optimizer steps, grades and counterexamples, as HTML."""

from __future__ import annotations

import base64
import html
from collections.abc import Collection, Iterable

from planner.nodes import RelNode
from relbuilder.counterexamples import Counterexample
from relbuilder.notebook import plan_svg
from relbuilder.notebook.tables import code_html, note_html, table_html, text_html
from relbuilder.row_formats import row_count
from relbuilder.teaching import Grade, Intermediate, OptimizerStep, Stage
from rex.errors import DataError

#: Each of these has pictures, and a notebook is one file.
_MAX_ITEMS = 60
_VERDICT_COLOURS = {"right": "#1a7f37", "wrong": "#cf222e"}
_OTHER_VERDICT_COLOUR = "#9a6700"


def lesson_html(item: object) -> str | None:
    """None for what reads as well in plain text."""
    match item:
        case list():
            return _listing(item)
        case Intermediate():
            return _intermediate(item)
        case Stage():
            return _stage(item)
        case OptimizerStep():
            return _step(item)
        case Grade():
            return _grade(item)
        case Counterexample():
            return _counterexample(item, "The first plan", "The second plan")
    return None


def _listing(items: list[object]) -> str | None:
    parts = [part for part in map(lesson_html, items[:_MAX_ITEMS]) if part]
    if not parts:
        return None
    more = note_html(f"… and {len(items) - _MAX_ITEMS} more") * (len(items) > _MAX_ITEMS)
    shown = "".join(f'<li style="margin-bottom:1.2em">{part}</li>' for part in parts)
    tables = {item.rel: item.count for item in items if isinstance(item, Intermediate)}
    return f"{_counted_tree(tables) if tables else ''}<ol>{shown}</ol>{more}"


def _counted_tree(counts: dict[RelNode, int | None]) -> str:
    """Each operator has its number in the list, and its number of rows."""
    notes = {
        rel: f"step {number}" + ("" if count is None else f": {row_count(count)}")
        for number, (rel, count) in enumerate(counts.items(), 1)
    }
    return _image(plan_svg(list(counts)[-1], note=notes.get), "The plan")


def _intermediate(table: Intermediate) -> str:
    parts = [_title(table.label), note_html(table.note) if table.note else ""]
    if table.count is not None:
        first = f"The first {len(table.rows)} of " * (len(table.rows) < table.count)
        parts.append(table_html(table.columns, table.rows, first + row_count(table.count)))
    elif table.rows:
        parts.append(table_html(table.columns, table.rows))
    return "".join(parts)


def _stage(stage: Stage) -> str:
    return _title(stage.title) + (_tree(stage.plan) if stage.plan else code_html(stage.text))


def _step(step: OptimizerStep) -> str:
    trees = {
        "Before": _tree(step.before, step.changed_before),
        "After": _tree(step.after, step.changed),
    }
    formula = code_html(step.formula) if step.formula else ""
    pair = _side_by_side(note_html(when) + tree for when, tree in trees.items())
    return _title(step.rule) + text_html(step.law) + formula + pair


def _grade(grade: Grade) -> str:
    colour = _VERDICT_COLOURS.get(grade.verdict, _OTHER_VERDICT_COLOUR)
    badge = f"background:{colour};color:#fff;font-weight:bold;padding:1px 8px;border-radius:4px"
    verdict = text_html(grade.verdict.capitalize(), "span", badge)
    # An error underlines its place, which needs a font of fixed width.
    message = code_html(grade.message) if grade.error else text_html(grade.message, "span")
    found = grade.counterexample
    evidence = _counterexample(found, "The reference", "The answer") if found else ""
    return f'<div style="margin:0.3em 0 0.7em">{verdict} {message}</div>{evidence}'


def _counterexample(found: Counterexample, *names: str) -> str:
    tables = (
        _title(name) + table_html(found.table_columns[name], rows, "No rows" * (not rows))
        for name, rows in found.tables.items()
    )
    answers = (
        _title(f"{name} fails") + code_html(str(answer))
        if isinstance(answer, DataError)
        else _title(f"{name} gives") + table_html(columns, answer, row_count(len(answer)))
        for name, answer, columns in zip(names, found.answers, found.columns, strict=True)
    )
    inserts = f"<details><summary>As SQL</summary>{code_html(found.inserts())}</details>"
    return _side_by_side(tables) + _side_by_side(answers) + inserts * bool(found.inserts())


def _title(text: str) -> str:
    return text_html(text, style="font-weight:bold")


def _side_by_side(parts: Iterable[str]) -> str:
    style = "display:inline-block;vertical-align:top;max-width:100%;margin:0.3em 2em 0.5em 0"
    return "<div>" + "".join(f'<div style="{style}">{part}</div>' for part in parts) + "</div>"


def _tree(plan: RelNode, marked: Collection[RelNode] = ()) -> str:
    return _image(plan_svg(plan, marked=marked), str(plan))


def _image(svg: str, description: str) -> str:
    """Jupyter strips an `<svg>` from a notebook that it does not trust, but keeps an `<img>`."""
    data = base64.b64encode(svg.encode()).decode()
    return f'<img alt="{html.escape(description)}" src="data:image/svg+xml;base64,{data}">'
