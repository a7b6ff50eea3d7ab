"""The one walk over expressions and plans."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from rex.stopping import checkpoint

T = TypeVar("T", bound=Hashable)


def postorder(roots: Iterable[T], children: Callable[[T], Iterable[T]]) -> list[T]:
    """Every node under `roots`, children first, left to right, and a shared node once.

    Reversed, it lists every node before all of its children. It keeps its own stack, so depth
    is no concern. To skip a sub-tree, leave it out of `children`.
    """
    checkpoint()
    order: list[T] = []
    seen: set[T] = set()
    path: list[T] = []
    unvisited = [iter(roots)]
    while unvisited:
        for node in unvisited[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                unvisited.append(iter(children(node)))
                break
        else:
            unvisited.pop()
            if path:
                order.append(path.pop())
    return order
