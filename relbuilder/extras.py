"""The libraries that only some users install."""

from __future__ import annotations

import importlib
from types import ModuleType

from rex.errors import NotSupportedError


def optional_module(name: str, extra: str) -> ModuleType:
    """Imports a module, or names the extra that brings it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        hint = f'install it with: pip install "relbuilder[{extra}]"'
        raise NotSupportedError(f"this needs the package {name.partition('.')[0]}", hint) from error
