"""Recursion at any depth, for rewrites that hand something down a plan and something back up."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, TypeVar

from rex.stopping import checkpoint

T = TypeVar("T")

#: A recursive function that writes `(yield f(x))` where a plain one would call `f(x)`.
Recursive = Generator[Any, Any, T]


def run(call: Recursive[T]) -> T:
    """The result of a `Recursive` call. It keeps its own stack, so depth is no concern.

    >>> def total(n):
    ...     return n + (yield total(n - 1)) if n else 0
    >>> run(total(10_000))
    50005000
    """
    stack: list[Recursive[Any]] = [call]
    result: Any = None
    calls = 0
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result, calls = None, calls + 1
            if not calls % 32:
                checkpoint()
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return result  # type: ignore[no-any-return]
