"""Paths into JSON: `$`, then `.key`, `."key"`, `.*`, `..key`, `[0]`, `[last - 1]` and `[*]`."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from rex.errors import DataError
from rex.functions import json_text

_START = re.compile(r"\s*(?:(lax|strict)\s+)?\$", re.I)
_STEP = re.compile(
    r"""\s*(?:
        (?P<dots>\.\.?) (?: (?P<name>[^\s.\[\]()"*?]+) | (?P<quoted>"(?:[^"\\]|\\.)*") | \* )
      | \[ \s* (?: (?P<index>-?[0-9]{1,18}) | (?P<end>last|\#) (?:\s*-\s*(?P<back>[0-9]{1,18}))?
                 | '(?P<bracketed>[^']*)' | \* ) \s* \]
    )\s*""",
    re.X,
)


class Step(NamedTuple):
    """Into the members of an object or the elements of an array; with no `key`, into all."""

    container: type
    key: Any = None
    at_any_depth: bool = False

    def found_in(self, value: Any) -> list[Any]:
        if not isinstance(value, self.container):
            return []
        members: Any = value
        if self.key is None:
            return list(members.values() if isinstance(value, dict) else members)
        try:
            return [members[self.key]]
        except LookupError:
            return []


class Path(NamedTuple):
    steps: tuple[Step, ...]
    is_strict: bool = False

    @property
    def is_single(self) -> bool:
        """Whether it leads to one value at most."""
        return not any(step.key is None or step.at_any_depth for step in self.steps)

    def follow(self, document: Any, *, standard: bool = False) -> list[Any]:
        """The values that it leads to.

        The `standard` has two modes. Lax looks through an array for members, and takes any other
        value as an array of one. In strict, a step that finds nothing is an error.
        """
        values = [document]
        for step in self.steps:
            if step.at_any_depth:
                values = [part for value in values for part in _descendants(value)]
            elif standard and not self.is_strict:
                values = [part for value in values for part in _adapted(value, step)]
            found = list(map(step.found_in, values))
            if (
                standard
                and self.is_strict
                and step.key is not None
                and not step.at_any_depth
                and not all(found)
            ):
                raise DataError(f"the JSON has no {step.key!r} where a strict path needs it")
            values = [value for some in found for value in some]
        return values


def _adapted(value: Any, step: Step) -> list[Any]:
    if step.container is dict:
        return value if isinstance(value, list) else [value]
    return [value if isinstance(value, list) else [value]]


def _descendants(value: Any) -> Iterator[Any]:
    yield value
    for part in Step(dict).found_in(value) + Step(list).found_in(value):
        yield from _descendants(part)


@functools.lru_cache(maxsize=1024)
def parse(text: str) -> Path:
    start = _START.match(text)
    position, steps = start.end() if start else 0, []
    while start and (match := _STEP.match(text, position)):
        steps.append(_step(match))
        position = match.end()
    if not start or text[position:].strip():
        raise DataError(
            f"cannot read the JSON path {text[:80]!r}", "write it as in '$.items[0].id'"
        )
    return Path(tuple(steps), (start[1] or "").lower() == "strict")


def _step(match: re.Match[str]) -> Step:
    if match["dots"]:
        key = json_text.parse(match["quoted"]) if match["quoted"] else match["name"]
        return Step(dict, key, match["dots"] == "..")
    if match["bracketed"] is not None:
        return Step(dict, match["bracketed"])
    if match["end"]:
        # `last` is the last element, and `#` the place after it, where no array reaches.
        return Step(list, -int(match["back"] or 0) - (match["end"] == "last") or 2**62)
    return Step(list, match["index"] and int(match["index"]))


def of_key(key: str | int) -> Path:
    """A path; or else one key of an object, or one position from 0 in an array."""
    if isinstance(key, int):
        return Path((Step(list, key),))
    return parse(key) if key.startswith("$") else Path((Step(dict, key),))
