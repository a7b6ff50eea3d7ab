"""What the engines would run for a physical plan, as text to read."""

from __future__ import annotations

from collections.abc import Iterable

from planner.explain import operator_text
from planner.nodes import RelNode
from planner.volcano import Converter
from relbuilder.engines.executor import Executor
from relbuilder.engines.python import Program
from relbuilder.row_formats import shortened

_MAX_CONSTANT = 70


def code_of(executor: Executor, physical: RelNode) -> str:
    """A piece for each part of the plan that one engine runs, inputs first."""
    below = [rel.input for rel in physical.walk() if isinstance(rel, Converter)]
    parts = [rel for rel in dict.fromkeys([*below, physical]) if not isinstance(rel, Converter)]
    pieces = []
    for part in parts:
        if engine := executor.engine_of(part):
            pieces.append(f"-- {engine.name}\n{engine.describe(part)}")
        else:
            program = Program(part, executor.prepare)
            pieces.append("\n".join(["# Python", *_legend(program), program.source]))
    return "\n\n".join(pieces)


def _legend(program: Program) -> Iterable[str]:
    """Values reach generated code under names of their own, and never as text."""
    for name, value in program.compiler.namespace.items():
        if name.startswith("k") and name in program.source:
            text = operator_text(value) if isinstance(value, RelNode) else repr(value)
            if callable(value) or " at 0x" in text:
                text = getattr(value, "__name__", type(value).__name__)
            yield f"# {name} is {shortened(' '.join(text.split()), _MAX_CONSTANT)}"
