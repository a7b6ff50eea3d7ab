"""Confirming that lines of JSON fit the types found so far, ten times faster than reading them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from relbuilder.adapters.arrow.blocks import has_match
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow

# Numbers that a BIGINT or a DOUBLE would take, but that bear on the type or are errors.
_NOTABLE = r"[1-9](\.?[0-9]){17}|[:,\[]\s*-?([0-9]{16}|Inf|NaN|[0-9.]+[eE]\+?0*[1-9][0-9]{2})"


def skimmed(lines: str, row_type: RelDataType) -> pyarrow.Table | None:
    """The records, if there is nothing in them that would change `row_type` or be refused."""
    import pyarrow as pa
    import pyarrow.json

    data, record = lines.encode(), _as_written(row_type)
    if record is None or not lines.lstrip().startswith("{") or has_match(data, _NOTABLE):
        return None
    try:
        records = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(pa.schema(record), unexpected_field_behavior="error"),
        )
        records.validate(full=True)
    except pa.ArrowException:
        return None
    return records


def _as_written(type: RelDataType) -> pyarrow.DataType | None:
    """The type by which Arrow accepts just the same values. A MAP and a DECIMAL have none."""
    import pyarrow as pa

    parts = list(map(_as_written, type.types))
    if None in parts:
        return None
    if type.name == "ROW":
        return pa.struct(zip(type.names, parts, strict=True))
    scalars = {"BOOLEAN": pa.bool_, "BIGINT": pa.int64, "DOUBLE": pa.float64, "VARCHAR": pa.string}
    make = (scalars | {"NULL": pa.null, "ARRAY": pa.list_}).get(type.name)
    return make(*parts) if make else None
