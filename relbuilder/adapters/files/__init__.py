"""What files of every format share. The formats are beside it: `csv`, `json` and `parquet`.

`table` is a file as a table, which `versions` watches for changes. `formats` picks the reader for
a path. `sets` makes one table of many files, and `folders` a schema.
"""
