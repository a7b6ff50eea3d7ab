"""A CSV file at the two higher levels of an adapter, as in Calcite's tutorial."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence

from planner import construct
from planner.comparisons import Comparison
from planner.matching import rule
from planner.nodes import Project, RelNode, TableScan
from planner.tables import (
    FilterableTable,
    ProjectableTable,
    Row,
    Statistics,
    Table,
    TableDescription,
    TranslatableTable,
    version_of,
)
from relbuilder.adapters.columnar import only_fields
from relbuilder.engines.python import CustomScan
from relbuilder.engines.translation import narrowed
from rex.fields import positions
from rex.interning import node
from rex.nodes import RexNode
from rex.types import RelDataType


class _OverFile(Table):
    is_trusted = True

    def __init__(self, file: ProjectableTable) -> None:
        self.file = file

    @property
    def row_type(self) -> RelDataType:
        return self.file.row_type

    @property
    def version(self) -> Hashable:
        return version_of(self.file)

    def statistics(self) -> Statistics:
        return self.file.statistics()


class CsvFilterableTable(_OverFile, FilterableTable):
    """Takes each comparison of a column with a constant."""

    def takes(self, condition: RexNode) -> bool:
        return Comparison.of(condition) is not None

    def scan_where(self, filters: Sequence[RexNode], fields: Sequence[int]) -> Iterator[Row]:
        tests = list(filter(None, map(Comparison.of, filters)))
        read = sorted({*fields, *(test.field for test in tests)})
        at = positions(read)
        for row in self.file.scan_fields(read):
            if all(test.holds(row[at[test.field]]) for test in tests):
                yield tuple([row[at[field]] for field in fields])


@node
class CsvTableScan(CustomScan):
    """Some fields of a CSV file. The others are never converted from text."""

    fields: tuple[int, ...]

    def derive_row_type(self) -> RelDataType:
        return only_fields(self.table.row_type, self.fields)

    def as_logical(self) -> RelNode:
        return construct.select(TableScan(self.table), self.fields)

    def rows(self, table: CsvTranslatableTable) -> Iterable[Row]:
        return table.file.scan_fields(self.fields)


@rule(Project, CsvTableScan)
def csv_project_table_scan(rel: Project) -> RelNode | None:
    """The scan reads only the fields that the project uses."""
    scan = rel.input
    assert isinstance(scan, CsvTableScan)
    return narrowed(rel, scan.fields, lambda read: scan.replace(fields=read))


class CsvTranslatableTable(_OverFile, TranslatableTable):
    rules = (csv_project_table_scan,)

    def to_rel(self, description: TableDescription) -> RelNode:
        return CsvTableScan(description, tuple(range(len(description.row_type.types))))
