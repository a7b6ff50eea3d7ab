"""SQL databases as schemas, and as engines that run what they can of a plan.

A `Database` is all in which PostgreSQL, MySQL and SQLite differ. The `engine` asks its dialect
what it can say exactly, `query` writes that, and `results` reads it on a connection of the `pool`,
once it is let in by `admission`.
"""

from relbuilder.adapters.databases.schema import DatabaseSchema

__all__ = ["DatabaseSchema"]
