"""Where each value stands in JSON text, which the parser does not tell."""

from __future__ import annotations

import re
from collections.abc import Iterator

#: The keys and list positions that lead to a value.
Steps = tuple[str | int, ...]

_TOKEN = re.compile(
    r"""(?P<comment> //[^\r\n]* | /\*.*?(?:\*/|\Z) )
    | "(?:[^"\\]|\\.)*+"? | '(?:[^'\\]|\\.)*+'? | [][{}:,] | [^][{}:,"'/\s]+""",
    re.VERBOSE | re.DOTALL,
)
_DEEPEST = 64


def places(text: str) -> Iterator[tuple[Steps, int]]:
    """The offset of each key and of each list item. It does its best with text that is not valid.

    >>> list(places("{a: [1, /* two */ {'b': 2}]}"))
    [((), 0), (('a',), 1), (('a', 0), 5), (('a', 1), 18), (('a', 1, 'b'), 19)]
    """
    steps: list[str | int] = []
    is_due = True
    for token in _TOKEN.finditer(text):
        word = token[0]
        if token["comment"]:
            continue
        if word in ("]", "}"):
            del steps[-1:]
        elif is_due and len(steps) <= _DEEPEST:
            if steps:
                last = steps[-1]
                steps[-1] = last + 1 if isinstance(last, int) else word.strip("\"'")
            yield tuple(steps), token.start()
        if word in ("[", "{"):
            steps.append(-1 if word == "[" else "")
        is_due = word in ("[", "{", ",") or not steps
