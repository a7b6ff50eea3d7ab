"""What is kept beside a snapshot's text, so that a failure can rebuild the old plan.

`__snapshots__/.NAME.plans.jsonl` has a line for each plan snapshot in `NAME.ambr`. Syrupy would
delete a file that it does not know, unless its name starts with a dot. A line is written only
with the text that it stands for, so a change that the text does not show rewrites nothing.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


def find(location: str, name: str, text: str) -> Record | None:
    """The record of the snapshot of that name, if it is for this text."""
    path = _path(location)
    return dict(_read(path, name)).get((name, digest(text))) if path.exists() else None


def add(location: str, name: str, text: str, record: Record) -> None:
    """Appends, in one write, so that processes need no lock. `tidy` puts the file in order."""
    path = _path(location)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab", buffering=0) as file:
        file.write(f"\n{_line({'name': name, 'text': digest(text), **record})}".encode())


def tidy_session(config: Any) -> None:
    report = getattr(getattr(config, "_syrupy", None), "report", None)
    if report is not None:
        for location in {x.location for found in (report.discovered, report.used) for x in found}:
            if location.endswith(".ambr") and _path(location).exists():
                _tidy(location)


def _tidy(location: str) -> None:
    """Leaves one line for each snapshot that is still there, in order of name."""
    from syrupy.extensions.amber.serializer import AmberDataSerializer

    path, records = _path(location), dict(_read(_path(location)))
    keys = sorted((x.name, digest(str(x.data))) for x in AmberDataSerializer.read_file(location))
    text = "".join(_line(records[key]) for key in keys if key in records).encode()
    if not text:
        path.unlink()
    elif text.splitlines() != path.read_bytes().splitlines():  # They may end in CRLF.
        path.write_bytes(text)


def _path(location: str) -> Path:
    return Path(location).with_name(f".{Path(location).stem}.plans.jsonl")


def _line(record: Record) -> str:
    return json.dumps(record, separators=(",", ":")) + "\n"


def _read(path: Path, only: str | None = None) -> Iterator[tuple[tuple[str, str], Record]]:
    """Passes over what is not a record, such as the markers of a merge conflict."""
    wanted = b"" if only is None else json.dumps(only).encode()
    for line in (x for x in path.read_bytes().splitlines() if wanted in x):
        try:
            record = json.loads(line)
        except ValueError:
            continue
        match record:
            case {"name": str(name), "text": str(text), "plans": dict(), "steps": list()}:
                if all(isinstance(step, list) and len(step) == 2 for step in record["steps"]):
                    yield (name, text), record
