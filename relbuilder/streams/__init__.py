"""Queries over rows that keep coming.

`tables` and `files` are the sources. `planning` gives a query its physical plan, and `wiring` makes
of that a graph of operators, through which `pumps` push each event and `flow` hands on the rows.
"""

from relbuilder.streams.files import FileStream
from relbuilder.streams.tables import Stream, Watermark

__all__ = ["FileStream", "Stream", "Watermark"]
