"""The factories by which a model names a growing file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from planner.tables import Table
from relbuilder.model.document import Part
from relbuilder.model.files import FileTableFactory
from relbuilder.streams.files import ROWTIME, FileStream

_OWN = ("time", "lateness", "late", "follow")


class FileStreamFactory(FileTableFactory):
    """Takes `file`, `time`, `lateness` in seconds, `follow`, and the readers' options."""

    own_defaults: ClassVar[Mapping[str, Any]] = {}

    def create(self, name: str, operand: Mapping[str, Any]) -> Table:
        part = Part.of(operand)
        own = {key: part[key].value() for key in _OWN if key in part.names()}
        options = self.file_options(part, *_OWN)
        with part.reporting():
            return FileStream(part["file"].path(), **{**self.own_defaults, **own, **options})


class CsvStreamFactory(FileStreamFactory):
    """Calcite's, whose event time is ROWTIME: the file's, or else the time of reading."""

    defaults: ClassVar[Mapping[str, Any]] = {"nulls": (), "format": "csv"}
    own_defaults: ClassVar[Mapping[str, Any]] = {"time": ROWTIME}
