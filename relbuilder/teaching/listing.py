"""A list that reads well when it is printed."""

from __future__ import annotations

from typing import TypeVar

from relbuilder.notebook import Displayed

T = TypeVar("T")


class Listing(list[T], Displayed):
    """It prints as its items, with an empty line between them."""

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self))
