"""What a rule is: the shape that it looks for, and a function that gives an equal plan."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from types import UnionType
from typing import Any, NamedTuple, get_args

import attrs

from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode

Kind = type[RelNode] | UnionType
#: A kind of operator; or a tuple of one and the patterns of its first inputs.
Pattern = Kind | tuple[Any, ...]
Rewrite = Callable[..., RelNode | None]


class Shape(NamedTuple):
    """A kind of operator, and the shapes of its first inputs. A rule looks no deeper."""

    kind: Kind
    inputs: tuple[Shape, ...] = ()

    @staticmethod
    def of(pattern: Pattern) -> Shape:
        if isinstance(pattern, tuple):
            return Shape(pattern[0], tuple(map(Shape.of, pattern[1:])))
        return Shape(pattern)

    def fits(self, rel: RelNode) -> bool:
        kind, inputs = self
        if not isinstance(rel, kind) or len(rel.inputs) < len(inputs):
            return False
        return not inputs or all(map(Shape.fits, inputs, rel.inputs))

    def kinds(self) -> list[int]:
        """For each operator that it names, the bits of the classes that would do."""
        options = [self.kind] if isinstance(self.kind, type) else get_args(self.kind)
        own = sum(option.kind_bit for option in options)
        return [own, *(bits for input in self.inputs for bits in input.kinds())]


@attrs.frozen(eq=False, repr=False)
class Rule:
    """A law of the algebra, read from left to right. Declare one with `@rule`."""

    name: str
    shape: Shape
    rewrite: Rewrite
    #: Whether `rewrite` takes a `MetadataQuery` after the operator.
    uses_estimates: bool = False

    def __call__(self, rel: RelNode, mq: MetadataQuery | None = None) -> RelNode | None:
        """An equal plan, or None if the rule does not apply to `rel` or changes nothing."""
        if not self.shape.fits(rel):
            return None
        if self.uses_estimates:
            result = self.rewrite(rel, mq or MetadataQuery())
        else:
            result = self.rewrite(rel)
        return None if result is rel else result

    @property
    def doc(self) -> str:
        """Its law and its example."""
        return inspect.getdoc(self.rewrite) or ""

    def __repr__(self) -> str:
        return self.name


def rule(kind: Kind, *inputs: Pattern, name: str = "") -> Callable[[Rewrite], Rule]:
    """Declares a rule for operators of `kind` whose first inputs fit `inputs`.

    `@rule(Filter, Project)` is a Filter over a Project, `@rule(Join, RelNode, Values)` a Join whose
    right input is Values, and `@rule(Aggregate, (Project, Join))` goes three levels deep.

    The function takes the operator, and a `MetadataQuery` too if it has a second parameter. It
    returns None, or a plan with the same rows and field types. Names may change, and a field may
    become NOT NULL. The rule's name is the function's, in upper case.

    >>> from planner.nodes import Sort
    >>> @rule(Sort)
    ... def drop_idle_sort(rel):
    ...     return None if rel.order or rel.expressions else rel.input
    >>> drop_idle_sort
    DROP_IDLE_SORT
    """

    def declare(rewrite: Rewrite) -> Rule:
        parameters = inspect.signature(rewrite).parameters.values()
        required = sum(parameter.default is parameter.empty for parameter in parameters)
        shape = Shape.of((kind, *inputs))
        return Rule(name or rewrite.__name__.upper(), shape, rewrite, required > 1)

    return declare


class RuleIndex(dict[type[RelNode], tuple[Rule, ...]]):
    """For each class of operator, the rules that may apply to it, in their given order."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = tuple(rules)
        self._by_inputs: dict[tuple[type[RelNode], ...], tuple[Rule, ...]] = {}
        #: Whether any rule could apply somewhere in a plan that has these `kinds`.
        self.may_apply = functools.lru_cache(maxsize=512)(self._may_apply)

    @functools.cached_property
    def _needs(self) -> list[list[int]]:
        return sorted((rule.shape.kinds() for rule in self.rules), key=len)

    def _may_apply(self, kinds: int) -> bool:
        return any(all(map(kinds.__and__, needed)) for needed in self._needs)

    def for_operator(self, rel: RelNode) -> tuple[Rule, ...]:
        """Fewer of them: those that also suit the classes of its first two inputs."""
        kinds = (type(rel), *map(type, rel.inputs[:2]))
        if (found := self._by_inputs.get(kinds)) is None:
            found = self._by_inputs[kinds] = tuple(
                rule
                for rule in self[kinds[0]]
                if all(map(issubclass, kinds[1:], [x.kind for x in rule.shape.inputs]))
            )
        return found

    def __missing__(self, kind: type[RelNode]) -> tuple[Rule, ...]:
        found = self[kind] = tuple(r for r in self.rules if issubclass(kind, r.shape.kind))
        return found
