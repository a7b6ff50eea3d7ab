"""Immutable nodes of which equal ones are one object, so `==` and `hash` never recurse."""

from __future__ import annotations

import weakref
from _weakref import _remove_dead_weakref  # type: ignore[attr-defined]
from collections.abc import Callable, Hashable, Iterator
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar, dataclass_transform, overload

import attrs

from rex.traversal import postorder

T = TypeVar("T")
N = TypeVar("N", bound="Node")


class _Entry(weakref.ref["Node"]):
    """WeakValueDictionary does the same job, at three times the cost of a new node."""

    __slots__ = ("key", "table")
    key: Hashable
    table: dict[Hashable, _Entry]


def _forget(entry: _Entry) -> None:
    # As in WeakValueDictionary: one atomic step, which spares an entry that has taken its place.
    _remove_dead_weakref(entry.table, entry.key)


class Node:
    """The base of types, expressions and plans. Declare a subclass with `@node`."""

    _live: ClassVar[dict[Hashable, _Entry]]
    _defaults: ClassVar[dict[str, Any]] = {}
    #: How many arguments must be given; and for each number of them, the defaults of the rest.
    _required: ClassVar[int] = 0
    _tails: ClassVar[list[tuple[Any, ...]]] = []
    # For a class whose fields Python would call equal when they are not.
    _identify: ClassVar[Callable[..., Hashable] | None] = None

    def __init_subclass__(cls) -> None:
        cls._live = {}

    def __new__(cls, *values: Any, **named: Any) -> Self:
        if named or len(values) != len(cls._defaults):
            values = cls._with_defaults(values, named)
        key = values if cls._identify is None else cls._identify(*values)
        try:
            entry = cls._live.get(key)
        except TypeError:
            if not any(isinstance(value, list) for value in values):
                raise
            return cls(*map(_frozen, values))
        found: Any = entry and entry()
        if found is None:
            made: Any = object.__new__(cls)
            made.__attrs_init__(*values)
            entry = _Entry(made, _forget)
            entry.key, entry.table = key, cls._live
            # Of two threads that make equal nodes, both get the one that was entered first.
            while (found := entry.table.setdefault(key, entry)()) is None:
                _forget(entry)
        return found  # type: ignore[no-any-return]

    @classmethod
    def _with_defaults(cls, values: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        if not named and cls._required <= len(values) < len(cls._tails):
            return values + cls._tails[len(values)]
        rest = [named.pop(*field) for field in list(cls._defaults.items())[len(values) :]]
        if named or attrs.NOTHING in rest or len(values) > len(cls._defaults):
            hint = "" if cls._defaults else "; is it declared with @node?"
            raise TypeError(f"{cls.__name__} takes ({', '.join(cls._defaults)}){hint}")
        return (*values, *rest)

    def field_values(self) -> list[Any]:
        """The arguments that make this node, in order."""
        return list(map(self.__dict__.__getitem__, self._defaults))

    def replace(self, **changes: Any) -> Self:
        """This node with some fields changed."""
        values = [*map(changes.pop, self._defaults, map(self.__dict__.__getitem__, self._defaults))]
        return type(self)(*values, **changes)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # Flat, because pickle would recurse once for each level of a deep plan.
        nodes: list[Node] = postorder([self], lambda node: nodes_in(node.field_values()))
        links = {node: _Link(position) for position, node in enumerate(nodes)}
        steps = [(type(n), _swap(tuple(n.field_values()), Node, links.get)) for n in nodes]
        return _unpickle, (steps,)


@dataclass_transform(frozen_default=True, eq_default=False)
def node(cls: type[N]) -> type[N]:
    """Make `cls` a frozen attrs class whose instances are interned."""
    cls = attrs.frozen(cls, eq=False, init=False, repr=False, slots=False)
    cls._defaults = {field.name: field.default for field in attrs.fields(cls)}  # type: ignore[arg-type]
    defaults = tuple(cls._defaults.values())
    cls._required = sum(default is attrs.NOTHING for default in defaults)
    cls._tails = [defaults[given:] for given in range(len(defaults))]
    return cls


class derived(Generic[T]):
    """A property of a node, worked out on first use. `cached_property` would take a lock."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> T: ...
    def __get__(self, instance: object, owner: type) -> Self | T:
        if instance is None:
            return self
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value


class _Link(NamedTuple):
    position: int


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def nodes_in(values: list[Any] | tuple[Any, ...]) -> Iterator[Node]:
    for value in values:
        if isinstance(value, Node):
            yield value
        elif type(value) is tuple:
            yield from nodes_in(value)


def _swap(value: Any, kind: type, swap: Callable[[Any], Any]) -> Any:
    if isinstance(value, kind):
        return swap(value)
    return tuple(_swap(item, kind, swap) for item in value) if type(value) is tuple else value


def _unpickle(steps: list[tuple[type[Node], tuple[Any, ...]]]) -> Node:
    nodes: list[Node] = []
    for cls, values in steps:
        nodes.append(cls(*_swap(values, _Link, lambda link: nodes[link.position])))
    return nodes[-1]
