"""The Python object that a model names by its import path."""

from __future__ import annotations

import hashlib
import importlib
import importlib.machinery
import importlib.util
import os
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from rex.errors import ProgrammingError, unknown_name


def imported(path: str, folder: Path) -> Any | None:
    """The object at `module.Name` or `module:Name`. None if there is no such top module.

    A module that is not installed may lie in `folder`. Java's `$` and `#` serve as dots.
    """
    first, *rest = names = re.split(r"[.:$#]", path)
    if not all(name.isidentifier() for name in names):
        return None
    if first not in sys.modules and not importlib.util.find_spec(first):
        first = f"{_package_of(folder)}.{first}"
    if (found := _module(first)) is None:
        return None
    for count, name in enumerate(rest, 1):
        found = member(found, name, ".".join(names[:count]))
    return found


def member(owner: Any, name: str, owner_name: str) -> Any:
    if hasattr(owner, name):
        return getattr(owner, name)
    is_package = isinstance(owner, ModuleType) and hasattr(owner, "__path__")
    if is_package and (module := _module(f"{owner.__name__}.{name}")):
        return module
    raise unknown_name("name", name, [x for x in dir(owner) if x[0] != "_"], owner_name)


def not_found(kind: str, path: str) -> ProgrammingError:
    hint = "give a Python import path, of a module that is installed or lies beside the model"
    return ProgrammingError(f'no {kind} "{path}"', hint)


def _module(name: str) -> ModuleType | None:
    """An import that fails inside the module is an error, not a module that is missing."""
    is_there = name in sys.modules or importlib.util.find_spec(name)
    return importlib.import_module(name) if is_there else None


def _package_of(folder: Path) -> str:
    """Each folder is a package of its own, so two models may each have their `school.py`."""
    name = f"_model_folder_{hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]}"
    spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules.setdefault(name, importlib.util.module_from_spec(spec))
    importlib.invalidate_caches()
    return name
