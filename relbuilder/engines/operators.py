"""The physical operators of engines other than Python: a class for each engine and operator."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import ClassVar

from planner import nodes
from planner.nodes import RelNode
from planner.volcano import Converter
from rex.interning import node

PYTHON = "Enumerable"
#: What an engine may be offered.
LOGICAL = (
    *(nodes.TableScan, nodes.Values, nodes.Filter, nodes.Project, nodes.Calc, nodes.Aggregate),
    *(nodes.Join, nodes.AsofJoin, nodes.Correlate, nodes.Union, nodes.Intersect, nodes.Minus),
    *(nodes.Sort, nodes.Sample, nodes.Uncollect, nodes.Exchange),
    *(nodes.RepeatUnion, nodes.TableSpool, nodes.TableFunctionScan),
)


@node
class EngineConverter(Converter):
    """The rows of one engine, for an operator of another."""

    source: ClassVar[str]
    target: ClassVar[str]

    input: RelNode


@functools.cache
def physical_class(engine: str, logical: type) -> type[RelNode]:
    """`JdbcFilter`, for "Jdbc" and `Filter`."""
    return _declare(engine + logical.__name__, logical, convention=engine)


@functools.cache
def converter_class(source: str, target: str) -> type[RelNode]:
    return _declare(f"{source}To{target}Converter", EngineConverter, source=source, target=target)


def own_inputs(rel: RelNode) -> Sequence[RelNode]:
    """The inputs that run in the same engine's part of a plan."""
    return () if isinstance(rel, Converter) else rel.inputs


def _declare(name: str, base: type[RelNode], **attributes: str) -> type[RelNode]:
    # Two threads may get here at once, and must agree.
    made = type(name, (base,), {**attributes, "__module__": __name__})
    declared: type[RelNode] = globals().setdefault(name, made)
    return declared


def __getattr__(name: str) -> type[RelNode]:
    """Pickle finds a class by its name, maybe in a process that has not made it yet."""
    if ends := re.fullmatch(r"(\w+)To([A-Z]\w*)Converter", name):
        return converter_class(*ends.groups())
    for logical in sorted(LOGICAL, key=lambda kind: -len(kind.__name__)):
        if name.endswith(logical.__name__):
            return physical_class(name.removesuffix(logical.__name__), logical)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
