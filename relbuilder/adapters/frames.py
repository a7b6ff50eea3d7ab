"""Data frames, and whatever else speaks Arrow, as Arrow tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from planner.names import unique_names
from relbuilder.adapters.arrow.rows import array_of_values
from relbuilder.adapters.objects import Place, typed_column
from rex.errors import DataError, NotSupportedError


def arrow_of_frame(frame: Any) -> pa.Table:
    """The data of a pandas or Polars frame, or of an object with Arrow's C interface."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(frame).__mro__}
    if "pandas" in libraries:
        return arrow_of_columns(_pandas_columns(frame.to_frame() if frame.ndim == 1 else frame))
    if "polars" in libraries:
        frame = _polars_frame(frame)
    try:
        table = pa.table(frame)
    except pa.ArrowException as error:
        raise DataError(f"cannot read the {type(frame).__name__} as a table: {error}") from None
    return table.rename_columns(unique_names(table.column_names))


def arrow_of_columns(columns: Iterable[tuple[Any, Any]]) -> pa.Table:
    """A table of named columns, each a list or an array of NumPy, pandas, Polars or Arrow."""
    named = [(str(name), _array(str(name), values)) for name, values in columns]
    return pa.table([array for _, array in named], list(unique_names(name for name, _ in named)))


def _array(name: str, values: Any) -> pa.Array | pa.ChunkedArray:
    # Arrow's own guess at Python objects would cut the time off a datetime among dates.
    if isinstance(values, list) or str(getattr(values, "dtype", "")) == "object":
        missing = values.isna() if hasattr(values, "isna") else [False] * len(values)
        objects = [None if gone else value for value, gone in zip(values, missing, strict=True)]
        type, objects = typed_column(objects, Place(name))
        return array_of_values(objects, type, name)
    try:
        # Arrow shares the memory of a NumPy array, which its owner may go on to change.
        if hasattr(values, "copy"):
            return pa.array(values.copy())
        return pa.chunked_array(values if hasattr(values, "__arrow_c_stream__") else [values])
    except (pa.ArrowException, TypeError) as error:
        hint = "convert the column to another type, or leave it out"
        raise NotSupportedError(f'cannot read column "{name}": {error}', hint) from None


def _pandas_columns(frame: Any) -> Iterator[tuple[Any, Any]]:
    """The levels of the index that hold data, and then the columns."""
    for level, name in enumerate(frame.index.names):
        labels = frame.index.get_level_values(level)
        numbers_rows = name is None and frame.index.nlevels == 1 and labels.dtype.kind in "iu"
        is_repeat = name in list(frame.columns) and labels.to_series().equals(frame[name])
        if not numbers_rows and not is_repeat:
            yield "index" if name is None else name, labels
    for name, column in frame.items():
        parts = name if isinstance(name, tuple) else (name,)
        yield "_".join(filter(None, map(str, parts))), column


def _polars_frame(frame: Any) -> Any:
    if hasattr(frame, "to_frame"):
        frame = frame.to_frame()
    frame = frame.lazy().collect()
    for name, type in frame.schema.items():
        # Polars would hand over the addresses of the objects.
        if type.is_object():
            hint = "convert the column to another type, or leave it out"
            raise NotSupportedError(f'column "{name}" holds Python objects', hint)
    return frame
