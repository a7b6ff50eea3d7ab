"""What the page asks, and the parts that several answers share."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, Self

import attrs
from attrs.validators import deep_iterable, instance_of

from relbuilder import row_formats
from rex.errors import Error, ProgrammingError

Json = dict[str, Any]

_MAX_CELL = 1000


@attrs.frozen
class Question:
    text: str = attrs.field(default="", validator=instance_of(str))
    bags: bool = attrs.field(default=False, validator=instance_of(bool))
    #: The optimizer's rules that are switched off.
    without: list[str] = attrs.field(
        factory=list, validator=deep_iterable(instance_of(str), instance_of(list))
    )
    #: The id of the exercise that the text answers.
    exercise: str = attrs.field(default="", validator=instance_of(str))

    @classmethod
    def from_json(cls, body: bytes) -> Self:
        try:
            return cls(**json.loads(body))
        except (TypeError, ValueError, RecursionError):
            raise ProgrammingError("this is not a request that the page makes") from None


def error_json(error: Error, text: str = "") -> Json:
    """With its place, if that is in `text` and not, say, in a view's definition."""
    described: Json = {"message": error.message, "hint": error.hint}
    if (at := error.at) and at.text == text:
        described["place"] = {x: getattr(at, x) for x in ("start", "end", "line", "column")}
    return described


def rows_json(names: Sequence[str], rows: Sequence[Sequence[Any]], count: int | None) -> Json:
    """Values go as text, since JavaScript would round large numbers and drop a DECIMAL's zeros."""
    columns = [
        {"name": name, "is_number": any(row_formats.is_number(row[i]) for row in rows)}
        for i, name in enumerate(names)
    ]
    return {"columns": columns, "cells": [list(map(_cell, row)) for row in rows], "count": count}


def _cell(value: object) -> str | None:
    return None if value is None else row_formats.shortened(row_formats.shown(value), _MAX_CELL)
