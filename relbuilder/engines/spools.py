"""Rows that several engines read in one run, and that are computed once."""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from planner.nodes import RelNode
from planner.volcano import Converter
from relbuilder.adapters import arrow
from relbuilder.engines.execution import Prepared, Result, Run
from relbuilder.engines.operators import PYTHON, own_inputs
from rex.interning import node
from rex.traversal import postorder

if TYPE_CHECKING:
    import pyarrow


@node
class EnumerableSpool(Converter):
    """The rows of its input, which are held for all its readers."""

    input: RelNode


def spooled_parts(physical: RelNode) -> set[RelNode]:
    """What lies under each spool, and each query of a source that would be sent twice."""
    converters = [rel for rel in physical.walk() if isinstance(rel, Converter)]
    parts = {rel.input for rel in converters}
    readers = Counter(
        rel.input
        for part in (parts | {physical} if len(converters) > 1 else ())
        for rel in postorder([part], own_inputs)
        if isinstance(rel, Converter) and rel.input.convention not in ("", PYTHON, "DuckDB")
    )
    held = {rel.input for rel in converters if isinstance(rel, EnumerableSpool)}
    return held | {part for part, count in readers.items() if count > 1}


def spooled(prepared: Prepared, part: RelNode) -> Prepared:
    def start(run: Run) -> Result:
        assert run.spools is not None
        if part not in run.spools:
            run.spools[part] = _Spool(prepared, run, part)
        return run.spools[part]

    return start


class _Spool(Result):
    """Filled by its first reader, in the form that this one asks for."""

    def __init__(self, prepared: Prepared, run: Run, part: RelNode) -> None:
        self._prepared, self._run, self._row_type = prepared, run, part.row_type
        self._lock = threading.Lock()
        self._rows: list[tuple[Any, ...]] | None = None
        self._batches: list[pyarrow.RecordBatch] | None = None

    def _fill(self, as_arrow: bool) -> None:
        with self._lock:
            if self._rows is None and self._batches is None:
                with contextlib.closing(self._prepared(self._run)) as result:
                    batches = result.batches() if as_arrow else None
                    if batches is None:
                        self._rows = list(result.rows())
                    else:
                        self._batches = list(batches)

    def rows(self) -> Iterator[tuple[Any, ...]]:
        self._fill(as_arrow=False)
        yield from self._rows or ()
        for batch in self._batches or ():
            yield from arrow.batch_to_rows(batch, self._row_type)

    def batches(self) -> Iterator[pyarrow.RecordBatch]:
        self._fill(as_arrow=True)
        yield from self._batches or arrow.rows_to_batches(self._rows or (), self._row_type)

    def close(self) -> None:
        """The rows stay for the other readers, and go with the run."""
