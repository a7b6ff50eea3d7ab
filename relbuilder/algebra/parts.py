"""Written relations, and the names by which their columns can be reached.

The text is in one form for all styles, with each operator's arguments as a subscript.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from relbuilder.algebra.literal_text import name_text
from relbuilder.algebra.relations import Column, Columns, also_called, candidates, columns_of


class Part(NamedTuple):
    """`text` reads as a relation with `columns`. Field `i` of the plan is column `places[i]`."""

    text: str
    columns: Columns
    places: tuple[int, ...]
    #: The infix operator at its top, if any.
    infix: str = ""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def operand(self) -> str:
        return f"({self.text})" if self.infix else self.text

    def under(self, operator: str, arguments: str | None = None) -> Part:
        """With a prefix operator that leaves the columns as they are."""
        subscript = "" if arguments is None else f"_{{{arguments}}}"
        return self._replace(text=f"{operator}{subscript} ({self.text})", infix="")

    def giving(self, columns: Iterable[Column]) -> Part:
        own = tuple(columns)
        return self._replace(columns=own, places=tuple(range(len(own))))

    def renamed(self, names: dict[int, str]) -> Part:
        """With new names for the columns at these places."""
        if not (names := {i: x for i, x in names.items() if x != self.columns[i].name}):
            return self
        pairs = (f"{name_text(x)} ← {reference(self.columns, i)}" for i, x in names.items())
        columns = (x._replace(name=names.get(i, x.name)) for i, x in enumerate(self.columns))
        return self.under("ρ", ", ".join(pairs))._replace(columns=tuple(columns))

    def called(self, alias: str) -> Part:
        return self.under("ρ", alias)._replace(columns=columns_of(self.names, alias))

    def in_order(self) -> Part:
        """With just the plan's fields, each in its place."""
        if self.places == tuple(range(len(self.columns))):
            return self
        projected = self.under("π", ", ".join(reference(self.columns, i) for i in self.places))
        return projected.giving(self.columns[i] for i in self.places)


def leaf(text: str, columns: Columns) -> Part:
    return Part(text, columns, tuple(range(len(columns))))


def _name_for(columns: Sequence[Column], place: int) -> str | None:
    """The shortest name that means just this column."""
    name, qualifiers = columns[place]
    # A table's name says more than that of an assignment.
    for qualifier in (None, *sorted(qualifiers, key=lambda x: x[1:].isdigit() and x[0] == "R")):
        if candidates(columns, name, qualifier) == [place]:
            return ".".join(name_text(x) for x in (qualifier, name) if x is not None)
    return None


def reference(columns: Sequence[Column], place: int) -> str:
    return _name_for(columns, place) or f"[{place + 1}]"


def unused(stem: str, taken: Iterable[str]) -> str:
    known = set(taken)
    numbered = (f"{stem}{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([stem], numbered) if name not in known)


class Script:
    """The assignments so far, and the names of relations that are in use."""

    def __init__(self, tables: Iterable[str]) -> None:
        self.lines: list[str] = []
        self._taken = {name.casefold() for name in tables}
        self._numbers: dict[str, int] = {}

    def fresh(self, stem: str, first: int = 1) -> str:
        """`stem` and a number; from 0, the stem alone comes first."""
        number = self._numbers.get(stem, first)
        while (name := f"{stem}{number or ''}").casefold() in self._taken:
            number += 1
        self._numbers[stem] = number
        self._taken.add(name.casefold())
        return name

    def assigned(self, part: Part) -> Part:
        name = self.fresh("R")
        self.lines.append(f"{name} = {part.text}")
        return Part(name, also_called(part.columns, name), part.places)

    def ending_in(self, result: Part) -> str:
        lines = [*self.lines, result.text]
        if self.lines and self.lines[-1].startswith(f"{result.text} = "):
            lines[-2:] = [self.lines[-1].removeprefix(f"{result.text} = ")]
        return "\n".join(lines)

    def aliased(self, part: Part, needed: Sequence[int]) -> Part:
        """Under a name of its own, by which each of the `needed` columns can be reached."""
        names = part.names
        for place in needed:
            if names.count(names[place]) > 1:
                names[place] = unused(names[place], names)
        part = part.renamed(dict(enumerate(names)))
        initial = "".join(part.columns[0].qualifiers[-1:])[:1].lower() if part.columns else ""
        return part.called(self.fresh(initial if initial.isascii() and initial.isalpha() else "t"))

    def told_apart(
        self, sides: Sequence[Part], needed: Sequence[Sequence[int]]
    ) -> tuple[Part, Part]:
        """The operands of a join, renamed only if a `needed` column has no name in the pair."""
        parts = list(sides)
        for side in (1, 0):
            columns = parts[0].columns + parts[1].columns
            offset = side * len(parts[0].columns)
            lost = [i for i in needed[side] if _name_for(columns, offset + i) is None]
            if lost and all(
                parts[side].names.count(parts[side].names[i]) == 1 for i in needed[side]
            ):
                parts[side] = self.aliased(parts[side], needed[side])
            elif lost:
                names = [column.name for column in columns]
                for i in lost:
                    names[offset + i] = unused(names[offset + i], names)
                parts[side] = parts[side].renamed({i: names[offset + i] for i in lost})
        return parts[0], parts[1]
