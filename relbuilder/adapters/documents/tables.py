"""What the adapter for a document store implements."""

from __future__ import annotations

import abc
import contextlib
import functools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from planner.tables import ColumnStatistics, Statistics, Table
from relbuilder.adapters.documents.columns import Columns, counted_from_zero, declared, inferred
from relbuilder.adapters.documents.engine import DocumentEngine
from relbuilder.adapters.documents.fields import Document, Field
from relbuilder.adapters.documents.queries import Query
from relbuilder.adapters.documents.replies import Replies
from relbuilder.adapters.documents.stores import DocumentStore
from relbuilder.adapters.files.samples import distinct_values
from relbuilder.engines.cancellation import Cancellation
from rex import types
from rex.errors import ProgrammingError
from rex.types import RelDataType

SAMPLE = 1000


class DocumentTable(Table):
    """Documents as rows. The server is first asked about them when a query names the table."""

    #: The first part of the names of its operators.
    engine_name: ClassVar[str]

    def __init__(
        self,
        store: DocumentStore,
        name: str,
        columns: Mapping[str, Any] | RelDataType | None = None,
        sample: int | None = SAMPLE,
    ) -> None:
        if sample is not None and (sample.__class__ is not int or sample < 1):
            raise ProgrammingError(f"the sample cannot be {sample!r}", "give a number of documents")
        self.store, self.name, self.sample_size = store, name, sample
        self.declared = None if columns is None else declared(columns)
        self.engine = DocumentEngine.named(self.engine_name)(self)
        #: Whether the whole document is one more column, `_MAP`, as in Calcite's adapters.
        self.has_map = False

    @abc.abstractmethod
    def sample(self) -> Sequence[Document]:
        """Up to `sample_size` documents: the same ones, as long as the data stays the same."""

    @abc.abstractmethod
    def count(self) -> float:
        """About how many documents there are."""

    @abc.abstractmethod
    def runs(self, query: Query) -> bool:
        """Whether `fetch` can answer it."""

    @abc.abstractmethod
    def fetch(self, query: Query, limit: int | None, cancellation: Cancellation) -> Replies:
        """The answer, a request at a time. Parameters and keys are in the query's condition.

        Every document that may pass is either sent or counted in a `Partial`. Only the first
        `limit` that pass will be read.
        """

    @abc.abstractmethod
    def request(self, query: Query, limit: int | None) -> Any:
        """What `fetch` sends, for people to read as JSON."""

    def plain(self, value: Any, type: RelDataType) -> Any:
        """The built-in value for one of the store's. In inference, `type` is UNKNOWN."""
        return value

    def found_columns(self) -> Columns:
        return inferred([document.body for document in self.sampled], self.plain)

    @functools.cached_property
    def sampled(self) -> Sequence[Document]:
        with self.reporting():
            return self.sample()

    @functools.cached_property
    def columns(self) -> Columns:
        with self.reporting():
            columns = dict(self.declared or self.found_columns())
            if self.has_map:
                columns["_MAP"] = Field((), counted_from_zero(_row_type(self.found_columns())))
        return columns

    @functools.cached_property
    def row_type(self) -> RelDataType:
        return _row_type(self.columns)

    def statistics(self) -> Statistics:
        return self._statistics

    @functools.cached_property
    def _statistics(self) -> Statistics:
        with self.reporting():
            rows = self.count()
        bodies, known = [document.body for document in self.sampled[:SAMPLE]], {}
        for index, field in enumerate(self.columns.values() if bodies else ()):
            if len(field.path) == 1 and not field.type.types:
                values = [repr(x) for body in bodies if (x := body.get(field.path[0])) is not None]
                nulls = 1 - len(values) / len(bodies)
                share = len(bodies) / max(rows, len(bodies))
                distinct = distinct_values(Counter(values), share) if values else 1
                known[index] = ColumnStatistics(distinct, nulls)
        return Statistics(rows, known)

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        with self.store.reporting(f'reading "{self.name}"'):
            yield

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} at {self.store.address}>"


def _row_type(columns: Columns) -> RelDataType:
    return types.row_of(columns, [field.type for field in columns.values()])
