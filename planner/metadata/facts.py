"""Facts: what follows from a plan alone, and so can be remembered on its nodes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeVar

from planner.nodes import RelNode
from rex.traversal import postorder

T = TypeVar("T")
_SHALLOW = 32


def fact(compute: Callable[[RelNode], T]) -> Callable[[RelNode], T]:
    """Makes a function that recurses into inputs run once for each node, at any depth.

    The answer must not hold the node itself, which would then never be freed.
    """
    key = f"fact {compute.__name__}"

    @functools.wraps(compute)
    def lookup(rel: RelNode) -> T:
        if key not in rel.__dict__:
            pending = [rel]
            if rel.depth > _SHALLOW:
                pending = postorder(pending, lambda r: [x for x in r.inputs if key not in vars(x)])
            for next_rel in pending:
                next_rel.__dict__[key] = compute(next_rel)
        return rel.__dict__[key]  # type: ignore[no-any-return]

    return lookup
