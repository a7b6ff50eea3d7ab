"""CSV files as people save them.

`layout` finds the delimiter and the header, `records` reads the cells under it in `batches`,
`spellings` knows the ways to write a number or a date, and `columns` picks the one that fits each
whole column.
"""

from relbuilder.adapters.csv.table import CsvTable

__all__ = ["CsvTable"]
