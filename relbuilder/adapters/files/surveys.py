"""A text file, which has no schema of its own: a reading of the whole of it finds one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Generic, Protocol, TypeVar

from planner.tables import Statistics
from relbuilder.adapters.files.table import FileTable
from relbuilder.adapters.text import Source
from rex.types import RelDataType


class Findings(Protocol):
    row_type: RelDataType
    found_type: RelDataType
    statistics: Statistics


S = TypeVar("S", bound=Findings)


class SurveyedTable(FileTable, Generic[S]):
    """Each version of its file is surveyed once."""

    options: Mapping[str, Any]
    surveyor: Callable[[Source, Any], S]

    def survey(self) -> S:
        encoding = self.options.get("encoding")
        return self.remembered(lambda: self.surveyor(Source(self.path, encoding), self.options))

    @property
    def row_type(self) -> RelDataType:
        return self.survey().row_type

    @property
    def found_type(self) -> RelDataType:
        return self.survey().found_type

    def statistics(self) -> Statistics:
        return self.survey().statistics
