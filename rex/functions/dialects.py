"""For macros that give a name the meaning that it has in some dialects."""

from __future__ import annotations

from rex.calls import call
from rex.nodes import RexNode
from rex.type_system import TypeSystem


def in_dialects(dialects: str, *names: str) -> tuple[str, ...]:
    """For `called`: these names, in these dialects only.

    >>> in_dialects("mysql spark", "LOCATE")
    ('mysql:LOCATE', 'spark:LOCATE')
    """
    return tuple(f"{dialect}:{name}" for name in names for dialect in dialects.split())


def general(system: TypeSystem, name: str, *operands: RexNode) -> RexNode:
    """A call of what `name` means in the default dialect, typed by the rules of `system`."""
    return call(name, *operands, system=system.replace(dialect="default"))
