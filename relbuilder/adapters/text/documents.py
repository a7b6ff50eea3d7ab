"""A file that is read whole: a script, a sheet of exercises or a data set."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from relbuilder.adapters.text.source import Source
from rex.errors import DataError, OperationalError


def read_text(path: Path, *, keeps_line_ends: bool = False) -> str:
    """Its text, in any of the encodings and line ends that editors save."""
    try:
        text = _piped(path) if path.is_fifo() else _decoded(path)
    except (OSError, ValueError) as error:
        raise OperationalError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    except DataError as error:
        error.hint = "save it as UTF-8"
        raise
    return text if keeps_line_ends else re.sub(r"\r\n?", "\n", text)


def _decoded(path: Path) -> str:
    with Source(path, None).text() as file:
        return file.read().removeprefix("\ufeff")


def _piped(path: Path) -> str:
    """A pipe can be read only once, and finding its encoding would use it up."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        copy.write_bytes(path.read_bytes())
        return _decoded(copy)
