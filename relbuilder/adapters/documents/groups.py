"""Adding the doubtful documents to the groups that a store has made of the rest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from relbuilder.adapters.documents.fields import Plain, fitter
from relbuilder.adapters.documents.queries import Measure, Query
from relbuilder.adapters.documents.replies import Partial
from rex.conversions import number_fitter
from rex.values import EXACT_ARITHMETIC

#: How many values a measure has seen, and their sum, least or greatest.
State = tuple[int, Any]


class Groups:
    def __init__(self, query: Query, plain: Plain) -> None:
        self._query, self._plain, self._measures = query, plain, query.measures or ()
        self._states: dict[tuple[Any, ...], Sequence[State]] = {}
        if not query.fields:
            self._states[()] = [(0, None)] * len(self._measures)

    def add_partials(self, partials: Iterable[Partial]) -> None:
        keys = [fitter(field.type, self._plain) for field in self._query.fields]
        for given, states in partials:
            self._add(tuple([fit(x) for fit, x in zip(keys, given, strict=True)]), states)

    def add_rows(self, rows: Iterable[tuple[Any, ...]]) -> None:
        width, read = len(self._query.fields), self._query.read
        places = [measure.field and read.index(measure.field) for measure in self._measures]
        for row in rows:
            values = [True if place is None else row[place] for place in places]
            self._add(row[:width], [(int(value is not None), value) for value in values])

    def _add(self, key: tuple[Any, ...], states: Sequence[State]) -> None:
        before = self._states.get(key)
        self._states[key] = list(map(_merged, self._measures, before, states)) if before else states

    def rows(self) -> Iterator[tuple[Any, ...]]:
        for key, states in self._states.items():
            yield (*key, *map(_result, self._measures, states))


def _merged(measure: Measure, first: State, second: State) -> State:
    (m, a), (n, b) = first, second
    if not m or not n or measure.function == "COUNT":
        return m + n, a if m else b
    if measure.adds:
        return m + n, EXACT_ARITHMETIC.add(a, b) if isinstance(a, Decimal) else a + b
    is_less = b != b or a < b  # NaN is the largest number.
    return m + n, a if is_less == (measure.function == "MIN") else b


def _result(measure: Measure, state: State) -> Any:
    count, value = state
    if measure.function == "COUNT":
        return count
    if not count and measure.function != "$SUM0":
        return None
    if measure.function == "AVG":
        return float(value) / count
    return number_fitter(measure.type)(value if count else 0) if measure.adds else value
