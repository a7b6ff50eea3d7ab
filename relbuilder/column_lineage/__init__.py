"""Which columns of which tables each column of a plan comes from, and which others shape it."""

from relbuilder.column_lineage.report import Lineage, SourceColumn, lineage

__all__ = ["Lineage", "SourceColumn", "lineage"]
