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
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow


@node
class EnumerableSpool(Converter):
    """The rows of its input, which are held for all its readers."""

    input: RelNode


class Held:
    """The rows of a spool in one run. It does not refer to that run, so both are freed at once."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.rows: list[tuple[Any, ...]] | None = None
        self.batches: list[pyarrow.RecordBatch] | None = None


def spooled_parts(physical: RelNode) -> set[RelNode]:
    """What lies under each spool, and each query of a source that would be sent twice."""
    if not physical.holds(Converter):
        return set()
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
        return _Spool(run.spools.setdefault(part, Held()), prepared, run, part.row_type)

    return start


class _Spool(Result):
    """One reader of held rows. The first to read fills them, in the form that it asks for."""

    def __init__(self, held: Held, prepared: Prepared, run: Run, row_type: RelDataType) -> None:
        self._held, self._prepared, self._run, self._row_type = held, prepared, run, row_type

    def _filled(self, as_arrow: bool) -> Held:
        held = self._held
        with held.lock:
            if held.rows is None and held.batches is None:
                with contextlib.closing(self._prepared(self._run)) as result:
                    batches = result.batches() if as_arrow else None
                    if batches is None:
                        held.rows = list(result.rows())
                    else:
                        held.batches = list(batches)
        return held

    def rows(self) -> Iterator[tuple[Any, ...]]:
        held = self._filled(as_arrow=False)
        yield from held.rows or ()
        for batch in held.batches or ():
            yield from arrow.batch_to_rows(batch, self._row_type)

    def batches(self) -> Iterator[pyarrow.RecordBatch]:
        held = self._filled(as_arrow=True)
        yield from held.batches or arrow.rows_to_batches(held.rows or (), self._row_type)

    def close(self) -> None:
        """The rows stay for the other readers, and go with the run."""
