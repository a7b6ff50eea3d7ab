"""What a store sends back for a query."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

from relbuilder.adapters.documents.fields import Document


class Partial(NamedTuple):
    """Of one group's documents that are not doubtful: for each measure, a count and a value.

    The value is the sum, the least or the greatest of as many values as the count says.
    """

    keys: Sequence[Any]
    measures: Sequence[tuple[int, Any]]


class Grouped(NamedTuple):
    partials: Sequence[Partial]


class Sorted(NamedTuple):
    """The next documents in the query's order. None is doubtful, and none of those follows."""

    documents: Sequence[Document]


#: A plain list has documents that may or may not pass, in no order.
Reply = list[Document] | Grouped | Sorted
Replies = Generator[Reply, None, None]
