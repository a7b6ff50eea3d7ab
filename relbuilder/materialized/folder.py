"""Views in a folder: a manifest and a Parquet file for each. See docs/materialized-views.md.

New rows go to a file with a new name, and then one rename puts the new manifest in place. So
whatever stops a writer, a reader finds the old view or the new one.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import uuid
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relbuilder.adapters.files.paths import absolute
from relbuilder.adapters.files.versions import is_young
from rex.errors import DataError, NotSupportedError, OperationalError

if TYPE_CHECKING:
    import pyarrow

FORMAT, VERSION = "relbuilder-view", 1
Record = dict[str, Any]

_MANIFEST = ".view.json"
#: The Parquet file has the definition too, so that a damaged manifest does not lose it.
_DEFINITION_KEY = b"relbuilder.definition"


class ViewFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = absolute(path)
        with self._failing("use"):
            self.path.mkdir(parents=True, exist_ok=True)
        self._listed: Hashable = None

    def changed_manifests(self) -> dict[Path, Hashable] | None:
        """Each manifest with a mark of its version; or None if none has changed since last time."""
        with self._failing("read"), contextlib.suppress(FileNotFoundError):
            status = self.path.stat()
            if self._listed == status.st_mtime_ns:
                return None
            self._listed = None if is_young(status) else status.st_mtime_ns
            return {path: mark for path in self.path.glob(f"*{_MANIFEST}") if (mark := _mark(path))}
        return None

    def manifest_of(self, name: tuple[str, ...]) -> Path:
        """Names that differ only in case or punctuation get different files on any system."""
        slug = re.sub(r"[^A-Za-z0-9_]+", "_", "_".join(name))[:60]
        return self.path / f"{slug}-{_checksum(json.dumps(name).encode())[:8]}{_MANIFEST}"

    def read(self, manifest: Path) -> Record:
        try:
            whole = json.loads(manifest.read_bytes())
            if whole["format"] == FORMAT and whole["version"] > VERSION:
                problem = f"{manifest} has format version {whole['version']}"
                raise NotSupportedError(problem, "upgrade relbuilder to use this view")
            if whole["checksum"] != _checksum(_text(whole["view"])):
                raise ValueError("its checksum is wrong")
            record: Record = whole["view"]
        except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise DataError(f"cannot read {manifest}: {error}") from None
        return record

    def rescued_definition(self, manifest: Path) -> Record | None:
        import pyarrow.parquet

        for path in sorted(self._data_files(manifest), key=os.path.getmtime, reverse=True):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                metadata = pyarrow.parquet.read_schema(path).metadata
                return dict(json.loads(metadata[_DEFINITION_KEY]))
        return None

    def rows(self, copy: Record) -> pyarrow.Table:
        """Read whole, so that another process may replace the file at any time."""
        import pyarrow.parquet

        path = self.path / Path(copy["file"]).name
        try:
            data = path.read_bytes()
        except OSError as error:
            raise DataError(f"cannot read {path}: {error.strerror}") from None
        if _checksum(data) != copy["checksum"]:
            raise DataError(f"{path} is not as it was written")
        return pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data)).read()

    def write(self, record: Record, rows: pyarrow.Table | None) -> Hashable:
        """Replaces a view, and gives the mark of its manifest."""
        manifest = self.manifest_of(tuple(record["definition"]["name"]))
        data_file = manifest.with_name(f"{_stem(manifest)}.{uuid.uuid4().hex}.parquet")
        draft = manifest.with_name(f"{_stem(manifest)}.draft")
        with self._locked():
            try:
                if rows is not None:
                    data = _parquet(rows, record["definition"])
                    _write_durably(data_file, data)
                    record["copy"] |= {"file": data_file.name, "checksum": _checksum(data)}
                whole = {"format": FORMAT, "version": VERSION, "checksum": _checksum(_text(record))}
                _write_durably(draft, json.dumps(whole | {"view": record}, indent=1).encode())
            except BaseException:
                data_file.unlink(missing_ok=True)
                draft.unlink(missing_ok=True)
                raise
            os.replace(draft, manifest)
            self._sync()
            for path in self._data_files(manifest):
                if path != data_file:
                    path.unlink()
            return _mark(manifest)

    def remove(self, name: tuple[str, ...]) -> None:
        manifest = self.manifest_of(name)
        with self._locked():
            for path in (manifest, *self._data_files(manifest)):
                path.unlink(missing_ok=True)

    def _data_files(self, manifest: Path) -> list[Path]:
        return list(self.path.glob(f"{_stem(manifest)}.*.parquet"))

    def _sync(self) -> None:
        """The rename must reach the disk before the old rows leave it."""
        if os.name == "posix":
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        with self._failing("write to"), FileLock(self.path / ".lock"):
            yield

    @contextlib.contextmanager
    def _failing(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OperationalError(
                f"cannot {verb} {self.path}: {error.strerror or error}"
            ) from None


def _parquet(rows: pyarrow.Table, definition: Record) -> memoryview:
    import pyarrow.parquet

    sink = pyarrow.BufferOutputStream()
    try:
        rows = rows.replace_schema_metadata({_DEFINITION_KEY: _text(definition)})
        pyarrow.parquet.write_table(rows, sink, compression="zstd")
    except pyarrow.ArrowNotImplementedError as error:
        hint = "cast that column to another type"
        raise NotSupportedError(f"Parquet cannot hold this view: {error}", hint) from None
    return memoryview(sink.getvalue())


def _write_durably(path: Path, data: bytes | memoryview) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _mark(manifest: Path) -> Hashable:
    with contextlib.suppress(FileNotFoundError):
        status = manifest.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _stem(manifest: Path) -> str:
    return manifest.name.removesuffix(_MANIFEST)


def _text(record: Record) -> bytes:
    return json.dumps(record, sort_keys=True).encode()


def _checksum(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()
