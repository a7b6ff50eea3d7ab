"""Naming fields, and finding them by name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rex.errors import ProgrammingError, unknown_name
from rex.nodes import RexFieldAccess, RexNode


def unique_names(
    wanted: Iterable[str | None], unnamed: str = "$f", joiner: str = ""
) -> tuple[str, ...]:
    """The names, where None becomes `unnamed` and its position, and a repeat gets a number.

    >>> unique_names(["a", None, "a", "a"])
    ('a', '$f1', 'a0', 'a1')
    """
    wanted = tuple(wanted)
    if None not in wanted and len(set(wanted)) == len(wanted):
        return wanted  # type: ignore[return-value]
    taken: dict[str, None] = {}
    next_number: dict[str, int] = {}
    for position, name in enumerate(wanted):
        if name is None or name in taken:
            stem = unnamed if name is None else name + joiner
            number = position if name is None else next_number.get(stem, 0)
            while f"{stem}{number}" in taken:
                number += 1
            name, next_number[stem] = f"{stem}{number}", number
        taken[name] = None
    return tuple(taken)


def matching(name: str, names: Sequence[str], ignore_case: bool) -> list[int]:
    """The positions of `name`: of its exact spelling if there is one, else of it in any case."""
    exact = [i for i, other in enumerate(names) if other == name] if name in names else []
    if exact or not ignore_case:
        return exact
    folded = name.casefold()
    return [i for i, other in enumerate(names) if other.casefold() == folded]


def member(record: RexNode, field: str | int, ignores_case: bool) -> RexNode:
    """A field of a ROW, by name or position."""
    if record.type.name != "ROW":
        raise ProgrammingError(f'a value of type {record.type} has no field "{field}"')
    if isinstance(field, int):
        return RexFieldAccess(record, field)
    if found := matching(field, record.type.names, ignores_case):
        return RexFieldAccess(record, found[0])
    raise unknown_name("field", field, record.type.names)
