"""Telling a model from a file of data."""

from __future__ import annotations

import os
import re
from pathlib import Path

from relbuilder.model.json_places import places

MODEL_KEYS = ("version", "defaultSchema", "schemas", "types", "materializationFolder")
YAML_SUFFIXES = (".yaml", ".yml")
JSON_SUFFIXES = (".json", ".json5", ".jsonc")
URL = re.compile(r"jdbc:|[a-z][\w+]+://", re.IGNORECASE)

_HEAD = 1 << 16


def is_model(path: str | os.PathLike[str]) -> bool:
    """Whether this is a model file, `inline:` text or a URL, and not a folder or a file of data.

    Only the start of a JSON file is read, and a model with a mistake in it is still a model.
    """
    if isinstance(path, str) and (path.startswith("inline:") or URL.match(path)):
        return True
    file = Path(os.path.expanduser(path))
    if file.suffix.lower() in YAML_SUFFIXES:
        return not os.path.isdir(file)
    if file.suffix.lower() not in JSON_SUFFIXES or not os.path.isfile(file):
        return False
    try:
        with file.open("rb") as opened:
            head = opened.read(_HEAD)
    except OSError:
        return False
    # The keys that matter are ASCII, whether the file is in UTF-8, UTF-16 or a code page.
    found = [steps for steps, _ in places(head.replace(b"\0", b"").decode("ascii", "ignore"))]
    keys = {steps[0] for steps in found if len(steps) == 1}
    is_one_value = found.count(()) == 1
    if "defaultSchema" in keys:
        return is_one_value or "schemas" in keys
    return "schemas" in keys and is_one_value and 2 * len(keys & {*MODEL_KEYS}) >= len(keys)
