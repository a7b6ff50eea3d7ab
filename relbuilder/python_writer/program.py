"""A plan as a chain of builder steps. Each step is tried on a real builder before it is kept."""

from __future__ import annotations

import ast
import contextlib
import importlib
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from planner.correlation import adopted, finished, free_accesses, variable_of
from planner.nodes import Aggregate, Correlate, Project, RelNode, TableScan, TableSpool
from planner.nodes.base import checked_plan
from relbuilder.batching import batched
from relbuilder.builder import RelBuilder
from relbuilder.builder.frames import Frame
from relbuilder.python_writer.expressions import ExpressionWriter
from relbuilder.python_writer.layout import IMPORTS, Code, Group, constant, flat, invoke, lines
from relbuilder.python_writer.stand_ins import connection_for
from relbuilder.python_writer.steps import aggregation, steps
from rex.errors import Error, NotSupportedError
from rex.nodes import CORRELATED, RexInputRef

_AS_WRITTEN = {
    "simplify": False,
    "bloat": -1,
    "simplify_values": False,
    "simplify_limit": False,
    "prune_input_of_aggregate": False,
    "aggregate_unique": True,
}
# Python's compiler recurses on a chain of calls.
_STEPS_PER_STATEMENT = 60


def to_python(plan: RelNode) -> str:
    """Source that, run with a builder named `b`, leaves an equal plan in `plan`."""
    checked_plan(plan)
    names = "".join(
        name for rel in plan.walk(True) if not rel.inputs for name in rel.row_type.names
    )
    # Upper-case names suggest the calcite dialect, so the code must say which typing it needs.
    typings = (
        [{"typing": "calcite"}, {"typing": "default"}]
        if names.isupper()
        else [{}, {"typing": "calcite"}]
    )
    failures = []
    for settings, typing in itertools.product(({}, _AS_WRITTEN), typings):
        try:
            return _Program(plan, typing | settings).source()
        except NotSupportedError as error:
            failures.append(error)
        except (SyntaxError, RecursionError) as error:
            # Python's parser takes 200 brackets, and each sub-query needs a few.
            raise NotSupportedError("Python code cannot nest sub-queries so deeply") from error
    raise failures[len(typings)]


class _Alias(list[Code]):
    """An `as_` step, which is left out if nothing uses its name."""


class _Chain(NamedTuple):
    """The chains of the inputs, the steps after them, and the frame that they leave."""

    before: Sequence[_Chain]
    steps: list[Code]
    frame: Frame

    def all_steps(self) -> list[Code]:
        found: list[Code] = []
        pending: list[_Chain] = [self]
        while pending:
            chain = pending.pop()
            found += chain.steps[::-1]
            pending += chain.before
        return found[::-1]


class _Program:
    def __init__(self, plan: RelNode, settings: dict[str, Any]) -> None:
        self._plan, self._settings = adopted(plan), settings
        operators = self._plan.walk(sub_queries=True)
        self._db = connection_for(operators)
        self._b = RelBuilder(self._db).transform(**settings)
        self._names = {
            name: getattr(importlib.import_module(module), name)
            for module, imported in IMPORTS.items()
            for name in imported
        }
        uses = Counter(x for rel in operators for x in (*rel.inputs, *rel.sub_plans()))
        self._repeated = {rel for rel, count in uses.items() if count > 1}
        self._parts: dict[RelNode, str] = {}
        self._aliases: dict[str, _Alias] = {}
        self._counts = Counter[str]()

    def source(self) -> str:
        chains: list[tuple[str, _Chain]] = []
        for rel in self._plan.walk(sub_queries=True):
            is_worth_a_name = rel.depth > 2 or rel.flags & CORRELATED
            if (
                rel in self._repeated
                and is_worth_a_name
                and not free_accesses(rel)
                and not isinstance(rel, TableSpool)
            ):
                chains.append((name := f"part{len(chains) + 1}", self._chain(rel, [])))
                self._names[name], self._parts[rel] = finished(rel), name
        chains.append(("plan", self._chain(self._plan, [])))
        statements = [_statements(name, chain.all_steps()) for name, chain in chains]
        text = "".join(flat(list(each)) for each in statements)
        for name, alias in self._aliases.items():
            if constant(f"{name}.")[:-1] not in text:
                alias.clear()
        options = ", ".join(f"{name}={constant(value)}" for name, value in self._settings.items())
        body = "\n".join(
            [
                *[f"b = b.transform({options})"] * bool(options),
                *(lines(_tidied(x)) for each in statements for x in each),
            ]
        )
        used = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
        imports = (
            f"from {module} import {', '.join(needed)}\n"
            for module, imported in IMPORTS.items()
            if (needed := [name for name in imported if name in used])
        )
        source = f"{''.join(imports)}\n{body}\n".lstrip()
        result = {"b": RelBuilder(self._db)}
        exec(source, result)
        if result["plan"] is not finished(self._plan):  # type: ignore[comparison-overlap]
            raise NotSupportedError("the builder cannot rebuild what this plan shares")
        return source

    def _chain(self, root: RelNode, outer: list[Frame]) -> _Chain:
        """Walks the plan as a tree, with a stack as the builder has."""
        done: list[_Chain] = []
        pending = [(root, False)]
        while pending:
            rel, has_inputs = pending.pop()
            inputs = rel.inputs[:1] if isinstance(rel, Correlate) else rel.inputs
            inputs = () if rel in self._parts else inputs
            if inputs and not has_inputs:
                pending += [(rel, True), *((input, False) for input in reversed(inputs))]
            elif not isinstance(rel, TableSpool):
                below = [done.pop() for _ in inputs][::-1]
                done.append(self._step(rel, below, outer))
        return done[0]

    def _step(self, rel: RelNode, below: list[_Chain], outer: list[Frame]) -> _Chain:
        if rel in self._parts:
            return _Chain((), [invoke(".push", self._parts[rel])], Frame(rel))
        if len(below) == 2 or variable_of(rel) is not None:
            below = list(map(self._aliased, below))
        for chain in below:
            chain.frame.serial = variable_of(rel)
        if isinstance(rel, Correlate):
            right = self._chain(rel.right, [*outer, below[0].frame])
            below = [
                below[0],
                self._aliased(_Chain((), [invoke(".lateral", _function(right))], Frame(rel.right))),
            ]
        for inputs, step in self._candidates(rel, below, outer):
            frames = [chain.frame for chain in inputs]
            if frame := self._tried(step, rel, frames, outer):
                return _Chain(inputs, [step], frame)
        hint = "to_python takes the logical plan of a query, as db.plan gives it"
        raise NotSupportedError(f"this {rel.name} cannot be written as builder code", hint)

    def _candidates(
        self, rel: RelNode, below: list[_Chain], outer: list[Frame]
    ) -> Iterator[tuple[Sequence[_Chain], Code]]:
        if (
            isinstance(rel, Aggregate)
            and isinstance(project := rel.input, Project)
            and project.variable is None
        ):
            # `aggregate` computes expressions in a Project by itself.
            inputs, stem = below[0].before, self._b._settings.unnamed
            keys = [(project.exprs[key], project.names[key]) for key in rel.keys]
            names = [
                None if isinstance(x, RexInputRef) or name.startswith(stem) else name
                for x, name in keys
            ]
            if inputs and any(not isinstance(expr, RexInputRef) for expr in project.exprs):
                yield inputs, aggregation(rel, project.exprs, names, self._writer(inputs, outer))
        names_below = below[0].frame.names if below else ()
        for step in steps(rel, names_below, self._b._settings.unnamed, self._writer(below, outer)):
            yield below, step

    def _writer(self, inputs: Sequence[_Chain], outer: list[Frame]) -> ExpressionWriter:
        frames = [chain.frame for chain in inputs]
        scope = self._b._scope(frames)._replace(outer=outer)

        def query(plan: RelNode) -> Code:
            return self._parts.get(plan) or _function(self._chain(plan, [*outer, *frames]))

        return ExpressionWriter(scope, query)

    def _tried(
        self, step: Code, rel: RelNode, inputs: list[Frame], outer: list[Frame]
    ) -> Frame | None:
        b = self._b.fork()
        b._frames, b._floor = [*outer, *inputs], len(outer)
        with contextlib.suppress(Error):
            made = eval("b" + flat(step), {**self._names, "b": b})._frames[-1]
            if finished(made.named_rel()) is finished(rel):
                return Frame(rel, made.names, made.aliases)
        return None

    def _aliased(self, chain: _Chain) -> _Chain:
        """With an alias that no other relation in the program has."""
        frame, rel = chain.frame, chain.frame.rel
        stem = (
            rel.table.name[-1][:1]
            if isinstance(rel, TableScan) and rel.table.name[-1][:1].isalpha()
            else "t"
        )
        self._counts[stem] += 1
        name = f"{stem}{self._counts[stem]}"
        alias = self._aliases[name] = _Alias([invoke(".as_", constant(name))])
        aliases = tuple((*old, name) for old in frame.aliases)
        return _Chain([chain], [alias], Frame(rel, frame.names, aliases))


def _function(chain: _Chain) -> Code:
    first, *rest = chain.all_steps()
    return ["lambda b: ", Group("", [["b", first], *rest], "", "")]


def _statements(name: str, chain: list[Code]) -> list[Code]:
    batches = list(batched(chain, _STEPS_PER_STATEMENT))
    batches[-1].append(".build()")
    code: list[Code] = [Group("", [["b", first], *rest], "", "") for first, *rest in batches]
    return [*code[:-1], [f"{name} = ", code[-1]]]


def _tidied(code: Code) -> Code:
    """Without the aliases that were left out."""
    if isinstance(code, Group):
        return code._replace(items=[_tidied(item) for item in code.items if item != []])
    return code if isinstance(code, str) else list(map(_tidied, code))
