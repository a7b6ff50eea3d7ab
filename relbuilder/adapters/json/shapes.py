"""The one type that holds all the values that a file has in one place."""

from __future__ import annotations

import bisect
import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from relbuilder.adapters.json.records import Batch, Fraction, text_of
from relbuilder.adapters.objects import MAX_DEPTH, MAX_FIELDS, roomy_decimal
from rex import types
from rex.conversions import number_fitter
from rex.errors import DataError
from rex.types import RelDataType
from rex.values import row_maker

_KINDS = {
    bool: "a boolean",
    int: "a number",
    Fraction: "a number",
    str: "a string",
    list: "an array",
    dict: "an object",
}
#: No program writes a float with more digits, so a number that has them is meant exactly.
_LONG = re.compile(r"[1-9](?:\.?\d){17}(?<![0.])|[1-9](?:\.?\d){17}[.0]*[1-9]")
_FLOAT_MARK = re.compile("[eEIN]")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Place(NamedTuple):
    """Where some values come from: their column, the keys under it, and the record of each."""

    batch: Batch
    path: tuple[str, ...]
    record_of: Callable[[int], int] = int
    depth: int = 0

    def error(self, index: int, problem: str) -> DataError:
        hint = f"mend it, or give types={{{self.path[0]!r}: 'varchar'}} to keep the column as text"
        problem = f'in "{".".join(self.path)}", {problem}'
        return self.batch.error(self.record_of(index), problem, hint)

    def refuse(
        self, values: Sequence[Any], is_bad: Callable[[Any], Any], problem: str
    ) -> DataError:
        index = next(i for i, value in enumerate(values) if value is not None and is_bad(value))
        return self.error(index, f"{text_of(values[index])!r:.60} {problem}")


class Shape:
    """Learns a type from the values that it is shown."""

    def __init__(self) -> None:
        self._kind: str | None = None
        self._fields: dict[str, Shape] = {}
        #: Of the elements of an array, or of the values of an object with too many keys for a ROW.
        self._item: Shape | None = None
        self._numbers = _Numbers()

    def observe(self, values: Sequence[Any], place: Place) -> bool:
        """Takes in more values. True if those before them must be shown again."""
        classes = set(map(type, values)) - {type(None)}
        if not classes:
            return False
        self._kind = kind = self._kind or _KINDS[type(next(v for v in values if v is not None))]
        if any(_KINDS[found] != kind for found in classes):
            problem = f"is not {kind}, as earlier values are"
            raise place.refuse(values, lambda value: _KINDS[type(value)] != kind, problem)
        if classes & {list, dict}:
            if place.depth == MAX_DEPTH:
                index = next(i for i, value in enumerate(values) if value is not None)
                raise place.error(index, f"values are nested more than {MAX_DEPTH} deep")
            return self._observe_parts(values, place._replace(depth=place.depth + 1))
        if str in classes:
            refuse_half_characters(values, place)
        elif bool not in classes:
            self._numbers.observe(values, classes, place)
        return False

    def _observe_parts(self, values: Sequence[Any], place: Place) -> bool:
        again, parts = False, values
        if self._kind == _KINDS[dict]:
            keys = dict.fromkeys(itertools.chain.from_iterable(filter(None, values)))
            if not self._item and len(self._fields | keys) <= MAX_FIELDS:
                for key in keys:
                    own = [value.get(key) if value else None for value in values]
                    shape = self._fields.setdefault(key, Shape())
                    again |= shape.observe(own, place._replace(path=(*place.path, key)))
                return again
            again, self._fields = bool(self._fields), {}
            parts = [value and value.values() for value in values]
        ends = list(itertools.accumulate(len(part or ()) for part in parts))
        inner = place._replace(record_of=lambda i: place.record_of(bisect.bisect(ends, i)))
        self._item = self._item or Shape()
        items = list(itertools.chain.from_iterable(filter(None, parts)))
        return self._item.observe(items, inner) or again

    @property
    def type(self) -> RelDataType:
        """The type NULL stands where no value was seen."""
        item = self._item.type if self._item else types.NULL
        match self._kind:
            case "a boolean":
                found = types.BOOLEAN
            case "a number":
                found = self._numbers.type
            case "a string":
                found = types.VARCHAR
            case "an array":
                found = types.array_of(item)
            case "an object" if self._fields:
                found = types.row_of(self._fields, [s.type for s in self._fields.values()])
            case "an object":
                found = types.map_of(types.VARCHAR, item)
            case _:
                found = types.NULL
        return found.with_nullable(True)


def refuse_half_characters(texts: Sequence[str | None], place: Place) -> None:
    if not (joined := "".join(filter(None, texts))).isascii() and _SURROGATE.search(joined):
        error = place.refuse(texts, _SURROGATE.search, "holds half of a character")
        error.hint = "mend it: the text may have been cut in the middle of an emoji"
        raise error


class _Numbers:
    """Whole numbers are exact, and fractions are floats, unless a float would lose digits."""

    def __init__(self) -> None:
        self._low = self._high = self._whole_digits = self._scale = 0
        self._has_fraction = self._has_float = self._has_long = False

    def observe(self, values: Sequence[Any], classes: set[type], place: Place) -> None:
        if int in classes:
            integers = [value for value in values if value.__class__ is int]
            self._low, self._high = min(self._low, *integers), max(self._high, *integers)
        if Fraction in classes:
            self._observe_fractions([v for v in values if v.__class__ is Fraction], values, place)
        largest = max(-self._low, self._high)
        self._whole_digits = max(self._whole_digits, len(str(largest)))
        if largest > 2**53 and not self._fits_decimal:
            problem = "leaves no type that holds every number here exactly"
            too_long = int in classes and max(map(abs, integers)) == largest
            raise place.refuse(
                values,
                lambda n: n in (largest, -largest) if too_long else isinstance(n, str),
                problem,
            )

    def _observe_fractions(self, texts: list[str], values: Sequence[Any], place: Place) -> None:
        self._has_fraction, joined = True, " ".join(texts)
        if _FLOAT_MARK.search(joined) or max(map(len, texts)) > 300:
            self._has_float = True
            if any(map(_overflows, texts)):
                raise place.refuse(values, _overflows, "is too large for a DOUBLE")
        elif not self._has_float:
            points = list(map(str.find, texts, itertools.repeat(".")))
            self._whole_digits = max(self._whole_digits, *points)
            self._scale = max(self._scale, max(map(int.__sub__, map(len, texts), points)) - 1)
            if not self._has_long and max(map(len, texts)) > 18:
                self._has_long = bool(_LONG.search(joined))

    @property
    def _fits_decimal(self) -> bool:
        return not self._has_float and self._whole_digits + self._scale <= types.MAX_PRECISION

    @property
    def type(self) -> RelDataType:
        if not self._has_fraction and self._low >= -(2**63) and self._high < 2**63:
            return types.BIGINT
        is_exact = self._has_long or max(-self._low, self._high) > 2**53
        if is_exact and self._fits_decimal:
            return roomy_decimal(self._whole_digits, self._scale)
        return types.DOUBLE


def _overflows(number: Any) -> bool:
    return isinstance(number, str) and math.isinf(float(number)) and "I" not in number


def typed(values: Sequence[Any], type: RelDataType) -> Sequence[Any]:
    """Parsed values, as the type that was found for them holds them."""
    built: Iterable[Any]
    if type.name in ("DOUBLE", "DECIMAL"):
        fit = number_fitter(type)
        return [None if value is None else fit(value) for value in values]
    if type.name == "ROW":
        fields = [
            typed([value.get(key) if value else None for value in values], own)
            for key, own in zip(type.names, type.types, strict=True)
        ]
        built = map(row_maker(type.names), *fields)
    elif type.types:
        parts = [value and value.values() for value in values] if type.name == "MAP" else values
        items = iter(typed(list(itertools.chain.from_iterable(filter(None, parts))), type.element))
        built = (list(itertools.islice(items, len(value or ()))) for value in values)
        if type.name == "MAP":
            built = map(dict, map(zip, (value or () for value in values), built))
    else:
        return values
    return [None if old is None else new for old, new in zip(values, built, strict=True)]
