"""Facts: what follows from a plan alone, and so can be remembered on its nodes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

from planner.nodes import RelNode
from planner.nodes.base import SHALLOW
from rex.traversal import postorder

T = TypeVar("T")


def fact(compute: Callable[[RelNode], T]) -> Callable[[RelNode], T]:
    """Makes a function that recurses into inputs run once for each node, at any depth.

    The answer must not hold the node itself, which would then never be freed.
    """
    key = f"fact {compute.__name__}"

    @functools.wraps(compute)
    def lookup(rel: RelNode) -> T:
        known = rel.__dict__
        if key not in known:
            if rel.depth > SHALLOW:
                for below in deep_inputs(rel, lambda input: key in vars(input)):
                    lookup(below)
            known[key] = compute(rel)
        return known[key]  # type: ignore[no-any-return]

    return lookup


def deep_inputs(rel: RelNode, is_known: Callable[[RelNode], bool]) -> Sequence[RelNode]:
    """What a function that recurses and remembers must be asked first, to be safe at any depth."""
    if rel.depth <= SHALLOW:
        return ()
    return postorder(rel.inputs, lambda input: () if is_known(input) else input.inputs)
