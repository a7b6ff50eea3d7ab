"""The builder's steps that keep or compute columns, and that filter and order rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from planner import construct
from planner.construct.rows import column_names
from planner.nodes import RelNode
from relbuilder.builder.calls import key_value, sort_key
from relbuilder.builder.columns import (
    Expr,
    checked_name,
    field_or_value,
    operand,
    resolve,
    spread,
    truth,
)
from relbuilder.builder.frames import Frame, Scope
from relbuilder.builder.sub_queries import SubQueries
from relbuilder.type_names import parse_type
from rex.errors import ProgrammingError
from rex.literals import literal
from rex.nodes import RexCorrelVariable, RexInputRef, RexNode, SortKey, expr_of

Variables = Sequence[RexCorrelVariable]

_NOT_GIVEN = object()


class Projections(SubQueries):
    def _keep(self, rel: RelNode) -> Self:
        """Replaces the top by a relation with the same fields."""
        self._frames[-1] = self._frames[-1].over(rel)
        return self

    def as_(self, alias: str) -> Self:
        """Gives the top relation an alias, by which its fields can be told from others.

        >>> rows(b.scan("dept").as_("d").project(col("d.title")))
        [('Sales',), ('Ops',)]
        """
        (top,) = self._top()
        aliases = tuple([(*old, checked_name(alias)) for old in top.aliases])
        frame = Frame(top.rel, top.names, aliases, top.is_renamed)
        frame.serial = top.serial
        return self._replace(1, frame)

    def filter(self, *conditions: Any, variables: Variables = ()) -> Self:
        """Keeps the rows for which all the conditions are TRUE.

        >>> print(b.scan("emp").filter(col("sal") > 10, col("sal") <= 40).build())
        LogicalFilter(condition=[SEARCH($3, Sarg[(10..40]])])
          LogicalTableScan(table=[[emp]])
        """
        scope = self._scope(self._top())
        terms, variable = scope.bind(
            [resolve(truth(x), scope) for x in spread(conditions)], variables
        )
        return self._keep(construct.filter(scope.inputs[0].rel, terms, variable, self._settings))

    def empty(self) -> Self:
        """Replaces the top relation by one of the same type with no rows.

        >>> print(b.scan("emp").empty().build())
        LogicalValues(tuples=[[]])
        """
        return self._keep(construct.empty(self._top()[0].rel))

    def project(
        self,
        *columns: Any,
        names: Sequence[str | None] = (),
        force: bool = False,
        variables: Variables = (),
    ) -> Self:
        """Computes columns: `project(a, b)`, or `project([a, b], names, force)`.

        It merges with a project below. One that changes nothing adds no node, unless forced.

        >>> print(b.scan("emp").project("name", (col("sal") * 12).as_("yearly")).build())
        LogicalProject(name=[$1], yearly=[*($3, 12)])
          LogicalTableScan(table=[[emp]])
        """
        if len(columns) > 1 and isinstance(columns[0], list | tuple):
            names, force = columns[1] or (), columns[2] if len(columns) > 2 else force
            columns = columns[:1]
        return self._project(spread(columns), names, force, variables)

    def _project(
        self, columns: Sequence[Any], names: Sequence[str | None], force: bool, variables: Variables
    ) -> Self:
        scope = self._scope(self._top())
        (top,) = scope.inputs
        values = list(map(field_or_value, columns))
        if not values:
            raise ProgrammingError("a project needs at least one column")
        exprs, variable = scope.bind([resolve(value, scope) for value in values], variables)
        wanted = [value.alias if isinstance(value, Expr) else None for value in values]
        wanted[: len(names)] = [
            next(iter(wanted[i:]), None) if name is None else checked_name(name)
            for i, name in enumerate(names)
        ]
        final = column_names(exprs, wanted, top.names, self._settings)
        rel = construct.project(
            top.rel, exprs, final, variable, self._settings, force=force, keep_names=False
        )
        aliases = tuple([top.aliases[x.index] if isinstance(x, RexInputRef) else () for x in exprs])
        return self._replace(1, Frame(rel, final, aliases, final != rel.row_type.names))

    def project_plus(self, *columns: Any) -> Self:
        """All the columns, and these after them.

        >>> rows(b.scan("dept").project_plus(col("dept") + 1))
        [(10, 'Sales', 11), (20, 'Ops', 21)]
        """
        return self._project([*self.fields(), *spread(columns)], (), False, ())

    def project_except(self, *fields: Any) -> Self:
        """All the columns but these.

        >>> rows(b.scan("dept").project_except("dept"))
        [('Sales',), ('Ops',)]
        """
        scope = self._scope(self._top())
        kept = dict.fromkeys(self.fields())
        for field in spread(fields):
            expr = resolve(key_value(field), scope)
            if expr not in kept:
                raise ProgrammingError(f"{expr} is not a column, or is left out twice")
            del kept[expr]
        return self._project(list(kept), (), False, ())

    def project_named(
        self,
        columns: Sequence[Any],
        names: Sequence[str | None] | None,
        force: bool = False,
        variables: Variables = (),
    ) -> Self:
        """As `project`, but the names are in the plan at once.

        >>> print(b.scan("dept").project_named(["title"], ["t"]).build())
        LogicalProject(t=[$1])
          LogicalTableScan(table=[[dept]])
        """
        (top,) = self._project(columns, names or (), force, variables)._top()
        return self._replace(1, Frame(top.named_rel(), top.names, top.aliases))

    def rename(self, names: Sequence[str | None]) -> Self:
        """Renames the leading columns. None keeps a name.

        >>> b.scan("emp").rename([None, "who"]).build().row_type.names
        ('id', 'who', 'dept', 'sal')
        """
        (top,) = self._top()
        given = [name if name is None else checked_name(name) for name in spread([names])]
        rel = construct.rename(top.named_rel(), given, self._settings)
        return self._replace(1, Frame(rel, None, top.aliases))

    def convert(self, row_type: str, rename: bool = False) -> Self:
        """Casts each column to the type of a ROW's field, and takes its names if asked.

        >>> rows(b.scan("dept").convert("ROW(n DOUBLE, initial CHAR(1))", True))
        [(10.0, 'S'), (20.0, 'O')]
        """
        wanted = parse_type(row_type, self.db.dialect)
        rel = construct.convert(self._top()[0].named_rel(), wanted, rename, self._settings)
        return self._replace(1, Frame(rel))

    def permute(self, targets: Sequence[int]) -> Self:
        """Moves column `i` to `targets[i]`, and drops the columns after those.

        >>> rows(b.scan("dept").permute([1, 0]))
        [('Sales', 10), ('Ops', 20)]
        """
        if sorted(targets) != list(range(len(targets))):
            raise ProgrammingError(f"{targets} is not a permutation of 0 to {len(targets) - 1}")
        return self.project(self.fields(sorted(range(len(targets)), key=targets.__getitem__)))

    def sort(self, *keys: Any) -> Self:
        """Orders by names, expressions or ordinals. The ordinal `-1 - i` is column `i`, descending.

        >>> rows(b.scan("emp").sort("dept", col("sal").desc()).project("name"))
        [('Bob',), ('Ada',), ('Cy',), ('Di',)]
        """
        return self.sort_limit(None, None, *keys)

    def limit(self, offset: Any = None, fetch: Any = _NOT_GIVEN) -> Self:
        """Skips `offset` rows, then keeps `fetch`. None, or a negative number, means no bound.

        >>> rows(b.scan("emp").sort("sal").limit(1, 2).project("name"))
        [('Ada',), ('Bob',)]
        """
        if fetch is _NOT_GIVEN:
            raise ProgrammingError(
                "limit takes an offset and a number of rows",
                "write limit(0, 10) for the first ten, or limit(10, None) for all the rest",
            )
        return self.sort_limit(offset, fetch)

    def sort_limit(self, offset: Any, fetch: Any, *keys: Any) -> Self:
        """`sort` and `limit` in one step. The bounds may be expressions that read no field.

        >>> print(b.scan("emp").sort_limit(0, 2, b.desc("sal")).build())
        LogicalSort(sort0=[$3], dir0=[DESC], fetch=[2])
          LogicalTableScan(table=[[emp]])
        """
        scope = self._scope(self._top())
        order, variable = _bound_keys(spread(keys), scope) if keys else ([], None)
        bounds = _row_count(offset, 1, scope), _row_count(fetch, 0, scope)
        rel = construct.sort(scope.inputs[0].rel, order, *bounds, variable, self._settings)
        return self._keep(rel)


def _bound_keys(keys: Sequence[Any], scope: Scope) -> tuple[list[SortKey], int | None]:
    order = [sort_key(key_value(key), scope) for key in keys]
    exprs, variable = scope.bind([*map(expr_of, order)])
    if variable is not None:
        order = [key.replace(expr=expr) for expr, key in zip(exprs, order, strict=True)]
    return order, variable


def _row_count(given: Any, least: int, scope: Scope) -> RexNode | None:
    if isinstance(given, int):
        return None if given < least else literal(given)
    return None if given is None else resolve(operand(given), scope)
