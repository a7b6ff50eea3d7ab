"""From a store's replies to the rows of a query. Each document is checked and tested here."""

from __future__ import annotations

import contextlib
import functools
import heapq
import itertools
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from planner.tables import TableDescription
from relbuilder.adapters.documents.conditions import Junction, Test, bound, checker, joined
from relbuilder.adapters.documents.fields import BadValue, reader
from relbuilder.adapters.documents.groups import Groups
from relbuilder.adapters.documents.queries import Query
from relbuilder.adapters.documents.replies import Grouped, Reply, Sorted
from relbuilder.adapters.documents.waiting import awaited
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.execution import Prepared, Result, Run, row_count
from rex.errors import DataError
from rex.nodes import RexDynamicParam, RexLiteral, RexNode

if TYPE_CHECKING:
    from relbuilder.adapters.documents.tables import DocumentTable

Row = tuple[Any, ...]

_KEYS_PER_REQUEST = 10_000


def bounds(query: Query, parameters: Sequence[Any]) -> tuple[int, int | None]:
    """The number of rows to skip, and the number after which to stop."""

    def count(expr: RexNode, clause: str) -> int:
        assert isinstance(expr, RexLiteral | RexDynamicParam)
        given = expr.value if isinstance(expr, RexLiteral) else parameters[expr.index]
        return row_count(given, clause)

    start = count(query.offset, "OFFSET") if query.offset else 0
    return start, start + count(query.fetch, "FETCH") if query.fetch else None


class Answer(Result):
    def __init__(
        self,
        table: DocumentTable,
        description: TableDescription,
        query: Query,
        key_lists: Sequence[Prepared],
        run: Run,
    ) -> None:
        run.find_table(description)
        self._table, self._query, self._key_lists, self._run = table, query, key_lists, run
        self._name = ".".join(description.name)
        self._places = {field: place for place, field in enumerate(query.read)}
        self._readers = [reader(field, table.plain) for field in query.read]
        self._rows, self._stop = self._all_rows(), Cancellation()

    def rows(self) -> Iterator[Row]:
        return self._rows

    def close(self) -> None:
        try:
            self._rows.close()
        except ValueError:  # Another thread is waiting for a row.
            self._stop.cancel()

    def _all_rows(self) -> Generator[Row, None, None]:
        query, width = self._query, len(self._query.fields)
        # The store skips none, since it cannot tell whether a doubtful document counts.
        start, stop = bounds(query, self._run.context.parameters)
        with contextlib.closing(self._replies(stop)) as replies:
            if query.measures is not None:
                yield from self._grouped(replies)
                return
            unordered = (row for reply, test in replies for row in self._passing(reply, test))
            rows = itertools.islice(
                self._ordered(replies, stop) if query.order else unordered, start, stop
            )
            yield from rows if width == len(self._readers) else (row[:width] for row in rows)

    def _replies(
        self, limit: int | None
    ) -> Generator[tuple[Reply, Callable[[Row], Any]], None, None]:
        """Each reply, with the test that its documents must pass."""
        stop = self._stop
        forget = self._run.cancellation.on_cancel(stop.cancel)
        try:
            for condition in self._conditions():
                query = attrs.evolve(self._query, condition=condition)
                test = checker(condition, self._places)
                requests = awaited(self._table.fetch(query, limit, stop), stop)
                with contextlib.closing(requests), self._table.reporting():
                    for reply in requests:
                        yield reply, test
        finally:
            forget()

    def _conditions(self) -> Iterator[Junction]:
        """The query's condition, with each batch of keys in turn. No row passes two of them."""
        batches = []
        for keys, prepared in zip(self._query.keys, self._key_lists, strict=True):
            with contextlib.closing(prepared(self._run)) as result:
                found = (row[keys.column] for row in result.rows())
                values = tuple(
                    dict.fromkeys(x if x == x else math.nan for x in found if x is not None)
                )
            starts = range(0, len(values), _KEYS_PER_REQUEST)
            batches.append(
                [Test(keys.field, "IN", values[i : i + _KEYS_PER_REQUEST]) for i in starts]
            )
        for tests in itertools.product(*batches):
            whole = joined(True, [self._query.condition, *tests])
            yield joined(True, [bound(whole, self._run.context.parameters)])

    def _passing(self, reply: Any, test: Callable[[Row], Any]) -> Iterator[Row]:
        readers = self._readers
        tested = [(self._places[x], readers[self._places[x]]) for x in self._query.tested]
        for id, body in reply.documents if isinstance(reply, Sorted) else reply:
            try:
                row = tuple([read(body) for read in readers])
            except BadValue as error:
                if self._is_left_out(body, tested, test):
                    continue
                hint = 'mend the document, or declare the column with another type, such as "JSON"'
                raise DataError(f"table {self._name}, document {id!r} {error}", hint) from None
            if not tested or test(row):
                yield row

    @staticmethod
    def _is_left_out(
        body: Any, tested: Iterable[tuple[int, Any]], test: Callable[[Any], Any]
    ) -> bool:
        """A bad value is no error in a document that its good values rule out."""
        try:
            return not test({place: read(body) for place, read in tested})
        except BadValue:
            return False

    def _ordered(self, replies: Iterator[tuple[Reply, Any]], limit: int | None) -> Iterator[Row]:
        key, doubtful = functools.cmp_to_key(self._compare), list[Row]()
        for reply, test in replies:
            if isinstance(reply, Sorted):
                rest = itertools.chain([(reply, test)], replies)
                in_order = (row for each in rest for row in self._passing(*each))
                yield from heapq.merge(sorted(doubtful, key=key), in_order, key=key)
                return
            doubtful += self._passing(reply, test)
            if limit is not None and len(doubtful) > 2 * limit:
                doubtful = heapq.nsmallest(limit, doubtful, key)
        yield from sorted(doubtful, key=key)

    def _compare(self, first: Row, second: Row) -> int:
        for field, descending, nulls_first in self._query.order:
            a, b = first[self._places[field]], second[self._places[field]]
            if a is b or a == b:
                continue
            if a is None or b is None:
                return -1 if (a is None) == nulls_first else 1
            return -1 if (b != b or a < b) != descending else 1
        return 0

    def _grouped(self, replies: Iterable[tuple[Reply, Any]]) -> Iterator[Row]:
        groups = Groups(self._query, self._table.plain)
        for reply, test in replies:
            if isinstance(reply, Grouped):
                groups.add_partials(reply.partials)
            else:
                groups.add_rows(self._passing(reply, test))
        return groups.rows()
