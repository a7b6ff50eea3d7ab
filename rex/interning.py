"""Immutable nodes of which equal ones are one object, so `==` and `hash` never recurse."""

from __future__ import annotations

import functools
import weakref
from _weakref import _remove_dead_weakref  # type: ignore[attr-defined]
from collections.abc import Callable, Hashable, Iterator
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Generic,
    NamedTuple,
    Self,
    TypeVar,
    dataclass_transform,
    overload,
)

import attrs

from rex.traversal import postorder

S = TypeVar("S")
T = TypeVar("T")
N = TypeVar("N", bound="Node")


class _Entry(weakref.ref["Node"]):
    """WeakValueDictionary does the same job, at three times the cost of a new node."""

    __slots__ = ("key",)
    key: Hashable


class Node:
    """The base of types, expressions and plans. Declare a subclass with `@node`."""

    _defaults: ClassVar[dict[str, Any]] = {}
    # For a class whose fields Python would call equal when they are not.
    _identify: ClassVar[Callable[..., Hashable] | None] = None
    # For a class of small nodes that every plan uses: so many of the latest stay alive.
    _kept: ClassVar[int] = 0

    def __init_subclass__(cls) -> None:
        _intern(cls)

    if TYPE_CHECKING:

        def __new__(cls, *values: Any, **named: Any) -> Self: ...

    def field_values(self) -> list[Any]:
        """The arguments that make this node, in order."""
        return [*map(self.__dict__.get, self._defaults)]

    def replace(self, **changes: Any) -> Self:
        """This node with some fields changed."""
        names = self._defaults
        values = [*map(changes.pop, names, map(self.__dict__.get, names))]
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
    _intern(cls)
    return cls


def _intern(cls: Any) -> None:
    """Makes a call of `cls` give the live node that has those fields, if there is one."""
    live: dict[Hashable, _Entry] = {}
    count, identify = len(cls._defaults), cls._identify
    initialize: Any = getattr(cls, "__attrs_init__", None)
    defaults = tuple(cls._defaults.values())
    tails = {n: defaults[n:] for n in range(count) if attrs.NOTHING not in defaults[n:]}

    def new(_: type, /, *values: Any, **named: Any) -> Any:
        if named or len(values) != count:
            tail = None if named else tails.get(len(values))
            values += tail or _remaining(cls, len(values), named)
        key = values if identify is None else identify(*values)
        try:
            entry = live.get(key)
        except TypeError:
            if not any(isinstance(value, list) for value in values):
                raise
            return cls(*map(_frozen, values))
        if entry is None or (found := entry()) is None:
            made = object.__new__(cls)
            initialize(made, *values)
            entry = _Entry(made, forget)
            entry.key = key
            # Of two threads that make equal nodes, both get the one that was entered first.
            while (found := live.setdefault(key, entry)()) is None:
                forget(entry)
        return found

    def forget(entry: _Entry) -> None:
        # As in WeakValueDictionary: one atomic step, which spares an entry that took its place.
        _remove_dead_weakref(live, entry.key)

    cls.__new__ = functools.lru_cache(cls._kept)(new) if cls._kept else new


def _remaining(cls: type[Node], given: int, named: dict[str, Any]) -> tuple[Any, ...]:
    """The fields after the first `given`: those that are named, and the defaults of the others."""
    rest = [named.pop(*field) for field in list(cls._defaults.items())[given:]]
    if named or attrs.NOTHING in rest or given > len(cls._defaults):
        hint = "" if cls._defaults else "; is it declared with @node?"
        raise TypeError(f"{cls.__name__} takes ({', '.join(cls._defaults)}){hint}")
    return tuple(rest)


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


def remembered(compute: Callable[[S], T]) -> Callable[[S], T]:
    """Makes a function of a node run once for it. The answer must not hold the node itself."""
    key = f"{compute.__module__}.{compute.__name__}"

    @functools.wraps(compute)
    def lookup(node: S) -> T:
        known = node.__dict__
        if key not in known:
            known[key] = compute(node)
        return known[key]  # type: ignore[no-any-return]

    return lookup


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
