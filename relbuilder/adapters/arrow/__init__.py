"""Between SQL's types and rows and Arrow's. Importing this package does not import pyarrow."""

from relbuilder.adapters.arrow.conforming import conform
from relbuilder.adapters.arrow.rows import batch_to_rows, rows_to_batches
from relbuilder.adapters.arrow.schemas import arrow_schema, row_type_of

__all__ = ["arrow_schema", "batch_to_rows", "conform", "row_type_of", "rows_to_batches"]
