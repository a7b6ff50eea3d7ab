"""The rules. Those that Calcite has go by its names: `planner.rules.FILTER_INTO_JOIN`.

Each module of this package declares a family. They are imported when a rule is first asked for
by name, so a program that only runs queries loads just the few that it uses.
"""

from __future__ import annotations

import functools
import importlib

from planner.matching import Rule


@functools.cache
def all_rules() -> dict[str, Rule]:
    """Every rule by its name, family by family."""
    import pkgutil

    families = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    return {x.name: x for family in families for x in vars(family).values() if isinstance(x, Rule)}


def __getattr__(name: str) -> Rule:
    if name.isupper() and name in all_rules():
        return all_rules()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*globals(), *all_rules()])
