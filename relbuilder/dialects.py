"""What a dialect decides: how names match, how expressions are typed, and a plan's shape."""

from __future__ import annotations

import functools
from collections.abc import Callable

import attrs

from planner.construct import Settings
from rex.errors import unknown_name
from rex.type_system import CALCITE, DEFAULT, TypeSystem


@attrs.frozen(eq=False)
class Dialect:
    """A dialect only decides how text becomes a plan. The plan then means the same anywhere."""

    name: str
    system: TypeSystem
    #: What is done to a name without quotes.
    fold: Callable[[str], str] = str
    #: A name with no exact match may match one in another case.
    ignores_case: bool = True
    #: `[a b]` is a quoted name, and no subscript.
    brackets_quote: bool = False
    #: `7 / 2` is 3.5.
    true_division: bool = False
    #: `1 / 0` is NULL.
    null_division: bool = False
    #: A cast to an integer rounds.
    rounds_to_integer: bool = False

    @functools.cached_property
    def is_calcite(self) -> bool:
        """Plans from SQL have the shape that Calcite's converter gives, not the builder's."""
        return self.name == "calcite"

    @property
    def sqlglot_name(self) -> str:
        return "" if self.name in ("default", "calcite") else self.name


@functools.cache
def builder_settings(dialect: Dialect) -> Settings:
    if dialect.is_calcite:
        return Settings(system=dialect.system.replace(casts="none"))
    return Settings(system=dialect.system, unnamed="EXPR$")


@functools.cache
def dialect_named(name: str | None) -> Dialect:
    if name is None or name == "default":
        return Dialect("default", DEFAULT)
    if name == "calcite":
        return Dialect(name, CALCITE, fold=str.upper, ignores_case=False)
    return _from_sqlglot({"postgresql": "postgres", "mariadb": "mysql"}.get(name, name))


def _from_sqlglot(name: str) -> Dialect:
    from sqlglot import dialects

    known = [dialect.lower() for dialect in dialects.DIALECTS]
    if name not in known:
        raise unknown_name("dialect", str(name), ["default", "calcite", *known])
    rules = dialects.Dialect.get_or_raise(name)
    strategy = rules.normalization_strategy.name
    folds: dict[str, Callable[[str], str]] = {"LOWERCASE": str.lower, "UPPERCASE": str.upper}
    return Dialect(
        name,
        TypeSystem(name),
        fold=folds.get(strategy, str),
        ignores_case=strategy not in folds,
        true_division=not rules.TYPED_DIVISION,
        null_division=rules.SAFE_DIVISION,
        rounds_to_integer=name not in ("sqlite", "spark", "spark2", "databricks", "hive", "tsql"),
    )
