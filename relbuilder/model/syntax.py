"""A model's text as values, in JSON or YAML, with the place of each value."""

from __future__ import annotations

import functools
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from relbuilder.model.json_places import Steps, places

#: Aliases of aliases let a few lines of YAML stand for billions of values.
_MAX_REPEATED = 250_000


class Parsed(NamedTuple):
    value: Any
    #: The offset of each key and list item, in the order of the text.
    places: Callable[[], Iterable[tuple[Steps, int]]]


class BadSyntax(Exception):
    """What is wrong, and its offset. It quotes no text, which might be a password."""


def parse_json(text: str) -> Parsed:
    """JSON, with comments, bare keys, single quotes and trailing commas."""
    try:
        # Many times as quick, and a large model is mostly a program's strict JSON.
        value = json.loads(text, parse_float=_fraction)
    except ValueError:
        import json5

        value, problem, offset = json5.parse(text, parse_float=_fraction)
        if problem:
            found = "the text ends too soon" if offset >= len(text) else "this is not valid JSON"
            raise BadSyntax(found, offset) from None
    _refuse_repeats(places(text))
    return Parsed(value, functools.partial(places, text))


def parse_yaml(text: str) -> Parsed:
    import yaml

    try:
        loader = _yaml_loader()(text)
        root = loader.get_single_node()
        # Before the values are made, since that copies merged keys into their mappings.
        found = list(_yaml_places(root)) if root else []
        _refuse_growth(root, len(found))
        value = loader.construct_document(root) if root else None
    except yaml.MarkedYAMLError as error:
        problem = re.sub(r" ?'.{3,}'", "", error.problem or "")
        offset = error.problem_mark.index if error.problem_mark else 0
        raise BadSyntax(f"this is not valid YAML: {problem}", offset) from None
    except (yaml.YAMLError, ValueError, KeyError) as error:
        raise BadSyntax("this is not valid YAML", getattr(error, "position", 0)) from None
    _refuse_repeats(found)
    return Parsed(value, lambda: found)


def _fraction(text: str) -> float | Decimal:
    """A float, unless that would lose digits."""
    number = float(text)
    may_lose = number and math.isfinite(number)
    return Decimal(text) if may_lose and Decimal(repr(number)) != Decimal(text) else number


def _refuse_repeats(found: Iterable[tuple[Steps, int]]) -> None:
    seen: set[Steps] = set()
    for steps, offset in found:
        if steps in seen:
            raise BadSyntax(f'the key "{steps[-1]}" is given twice', offset)
        seen.add(steps)


def _refuse_growth(root: Any, written: int) -> None:
    pending, left = [root] * bool(root), written + _MAX_REPEATED
    while pending:
        node = pending.pop()
        if node.id != "scalar":
            pending += [part[1] if node.id == "mapping" else part for part in node.value]
            if (left := left - len(node.value)) < 0:
                problem = f"aliases may repeat at most {_MAX_REPEATED:,} values"
                raise BadSyntax(problem, node.start_mark.index)


def _yaml_places(root: Any) -> Iterator[tuple[Steps, int]]:
    pending: list[tuple[Steps, Any, Any]] = [((), root, root)]
    opened = set()
    while pending:
        steps, start, node = pending.pop()
        yield steps, start.start_mark.index
        if node.id != "scalar" and node not in opened:
            opened.add(node)
            if node.id == "mapping":
                parts = [((*steps, str(key.value)), key, value) for key, value in node.value]
            else:
                parts = [((*steps, i), item, item) for i, item in enumerate(node.value)]
            pending += reversed(parts)


@functools.cache
def _yaml_loader() -> Any:
    """Words and numbers are JSON's. YAML 1.1 reads `NO` as False, `010` as 8, `12:30` as 750."""
    import yaml

    loader: Any = type("Loader", (yaml.SafeLoader,), {"yaml_implicit_resolvers": {}})
    whole = r"[-+]?(0|[1-9][0-9]*)"
    for tag, pattern in {
        "null": "~|null|Null|NULL|",
        "bool": "true|True|TRUE|false|False|FALSE",
        "int": whole,
        "float": rf"({whole}(\.[0-9]+)?|[-+]?\.[0-9]+)([eE][-+]?[0-9]+)?",
        "merge": "<<",
    }.items():
        loader.add_implicit_resolver(
            f"tag:yaml.org,2002:{tag}", re.compile(rf"({pattern})\Z"), None
        )
    loader.add_constructor("tag:yaml.org,2002:float", lambda _, node: _fraction(node.value))
    return loader
