"""Constructors of Values, Filter and Project."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from planner.construct.settings import STANDARD, Settings
from planner.metadata.bounds import max_rows
from planner.names import unique_names
from planner.nodes import Aggregate, Filter, Project, RelNode, Values, fields_of
from rex import types
from rex.calls import and_, condition
from rex.casts import cast, cast_exactly
from rex.errors import ProgrammingError
from rex.fields import substitute
from rex.functions.conversion import CAST
from rex.literals import converted, literal, retyped
from rex.nodes import (
    CORRELATED,
    FALSE,
    SUB_QUERY,
    TRUE,
    VOLATILE,
    WINDOW,
    RexCall,
    RexInputRef,
    RexLiteral,
    RexNode,
    flags_of,
)
from rex.simplify import Simplifier
from rex.types import RelDataType

Names = Sequence[str | None]

# Merging ever deeper expressions would make a long chain of steps take quadratic time.
_MAX_MERGED_DEPTH = 40

#: What a SELECT with no FROM selects from.
ONE_ROW = Values(types.row_of(["ZERO"], [types.INTEGER]), ((literal(0),),))


def values(row_type: RelDataType, rows: Iterable[Sequence[RexLiteral]]) -> Values:
    """Constant rows, with each cell converted to the type of its column."""

    def cell(constant: RexLiteral, type: RelDataType) -> RexLiteral:
        if type.admits(constant.type):
            return constant
        if fitted := retyped(constant, type) or converted(constant, type):
            return fitted
        raise ProgrammingError(f"{constant} is not a value of {type}")

    return Values(row_type, tuple([tuple(map(cell, row, row_type.types)) for row in rows]))


def inferred_values(
    names: Names, rows: Sequence[Sequence[RexLiteral]], settings: Settings = STANDARD
) -> Values:
    """Constant rows, where each column has the least restrictive type of its cells."""
    final = unique_names(names, "EXPR$")
    fields = []
    for i, name in enumerate(final):
        given = [row[i].type for row in rows]
        if (field := settings.system.least_restrictive(given)) is None:
            found = " and ".join(dict.fromkeys(type.name for type in given))
            raise ProgrammingError(f'column "{name}" mixes {found}', "cast them to one type")
        fields.append(field)
    return values(types.row_of(final, fields), rows)


def empty(like: RelNode) -> Values:
    return Values(like.row_type, ())


def filter(
    input: RelNode,
    conditions: Iterable[RexNode],
    variable: int | None = None,
    settings: Settings = STANDARD,
) -> RelNode:
    """The rows for which all conditions hold. TRUE adds no node, and FALSE gives `empty`."""
    predicate = and_([condition(x, "a filter") for x in conditions])
    if settings.simplify:
        predicate = Simplifier().simplify(predicate, unknown_as=False)
    if predicate is TRUE or predicate is FALSE:
        return input if predicate is TRUE else empty(input)
    return Filter(input, predicate, variable if predicate.flags & CORRELATED else None)


def is_volatile(project: Project) -> bool:
    return flags_of(project.exprs) & VOLATILE != 0


def name_of(expr: RexNode, input_names: Sequence[str]) -> str | None:
    """The name that a column has when it is given none: its field's, seen through casts."""
    while isinstance(expr, RexCall) and expr.op is CAST:
        expr = expr.operands[0]
    if isinstance(expr, RexInputRef) and expr.index < len(input_names):
        return input_names[expr.index]
    return None


def column_names(
    exprs: Sequence[RexNode], names: Names, input_names: Sequence[str], settings: Settings
) -> tuple[str, ...]:
    if len(names) > len(exprs):
        raise ProgrammingError(f"{len(names)} names for {len(exprs)} column(s)")
    if len(names) < len(exprs) or None in names:
        names = [name_of(x, input_names) if n is None else n for x, n in zip_longest(exprs, names)]
    return unique_names(names, settings.unnamed)


def project(
    input: RelNode,
    exprs: Sequence[RexNode],
    names: Names = (),
    variable: int | None = None,
    settings: Settings = STANDARD,
    *,
    force: bool = False,
    keep_names: bool = True,
) -> RelNode:
    """Computes columns, merging with a Project below.

    An identity adds no node unless it is forced; nor, without `keep_names`, does a renaming.
    """
    exprs = tuple(exprs)
    # A field keeps its name through a merge. A cast is named after what it ends up casting.
    if isinstance(input, Project) and (len(names) < len(exprs) or None in names):
        names = [
            name_of(x, input.names) if name is None and isinstance(x, RexInputRef) else name
            for x, name in zip_longest(exprs, names)
        ]
    if variable is not None and not flags_of(exprs) & CORRELATED:
        variable = None
    while isinstance(input, Project) and variable is None:
        merged = merged_exprs(exprs, input, settings.bloat)
        if merged is None:
            break
        variable = input.variable if flags_of(merged) & CORRELATED else None
        input, exprs = input.input, merged
    names = column_names(exprs, names, input.row_type.names, settings)
    if settings.simplify:
        simplify = Simplifier().simplify_keeping_type
        exprs = tuple([simplify(expr) if expr.operands else expr for expr in exprs])
    is_named_alike = not keep_names or names == input.row_type.names
    if not force and is_named_alike and len(exprs) == input.width and exprs == fields_of(input):
        return input
    if settings.simplify_values and (
        isinstance(input, Values) or (isinstance(input, Aggregate) and not input.keys)
    ):
        constants = [expr for expr in exprs if isinstance(expr, RexLiteral)]
        if len(constants) == len(exprs):
            row_type = types.row_of(names, [expr.type for expr in exprs])
            return Values(row_type, (tuple(constants),) * int(max_rows(input)))
    return Project(input, exprs, names, variable)


def merged_exprs(
    exprs: Sequence[RexNode], below: Project, bloat: int
) -> tuple[RexNode, ...] | None:
    """`exprs` over the input of the Project below, or None if the two must stay apart."""
    above_flags = below_flags = size = depth = 0
    for expr in exprs:
        above_flags |= expr.flags
        size, depth = size + expr.size, max(depth, expr.depth)
    for expr in below.exprs:
        below_flags |= expr.flags
        size += expr.size
    # The Project below may be shared, and a copy of RAND() would be drawn again.
    if bloat < 0 or above_flags & below_flags & WINDOW or below_flags & VOLATILE:
        return None
    if below_flags & SUB_QUERY and not _reads_once(exprs, below):
        return None
    if depth + max((expr.depth for expr in below.exprs), default=0) > _MAX_MERGED_DEPTH:
        return tuple(substitute(x, below.exprs) for x in exprs) if depth == 1 else None
    merged = tuple([substitute(expr, below.exprs) for expr in exprs])
    return merged if sum([expr.size for expr in merged]) <= size + bloat else None


def _reads_once(exprs: Sequence[RexNode], below: Project) -> bool:
    for index, inner in enumerate(below.exprs):
        if inner.flags & SUB_QUERY:
            readers = [expr for expr in exprs if expr.refs >> index & 1]
            while len(readers) == 1 and not isinstance(readers[0], RexInputRef):
                if readers[0].type.name == "FUNCTION":
                    return False
                readers = [expr for expr in readers[0].operands if expr.refs >> index & 1]
            if len(readers) > 1:
                return False
    return True


def select(input: RelNode, fields: Iterable[int], settings: Settings = STANDARD) -> RelNode:
    """Those fields of `input`, in that order."""
    refs = fields_of(input)
    return project(input, [refs[field] for field in fields], settings=settings)


def rename(input: RelNode, names: Names, settings: Settings = STANDARD) -> RelNode:
    """Renames the leading columns. None keeps a name."""
    if tuple(names) == input.row_type.names:
        return input
    new = column_names(fields_of(input), names, input.row_type.names, settings)
    if new == input.row_type.names:
        return input
    if isinstance(input, Values):
        return Values(types.row_of(new, input.row_type.types), input.rows)
    if isinstance(input, Project) and settings.bloat >= 0 and not is_volatile(input):
        return input.replace(names=new)
    return Project(input, fields_of(input), new)


def convert(
    input: RelNode, row_type: RelDataType, rename: bool = True, settings: Settings = STANDARD
) -> RelNode:
    """Casts each column to exactly the type in `row_type`, and takes its names if asked."""
    if len(row_type.types) != input.width:
        raise ProgrammingError(f"cannot convert {input.width} column(s) to {len(row_type.types)}")
    names = row_type.names if rename else input.row_type.names
    if input.row_type.types == row_type.types and input.row_type.names == names:
        return input
    exprs = list(map(cast_exactly, fields_of(input), row_type.types))
    return project(input, exprs, names, settings=settings)


def cast_columns(
    input: RelNode, wanted: Sequence[RelDataType], settings: Settings = STANDARD
) -> RelNode:
    """Casts each column to the wanted type, and leaves it as nullable as it was."""
    if all(map(RelDataType.is_like, input.row_type.types, wanted)):
        return input
    if isinstance(input, Values) and settings.simplify_values:
        fields = [
            new.with_nullable(old.nullable)
            for old, new in zip(input.type.types, wanted, strict=True)
        ]
        try:
            return values(types.row_of(input.type.names, fields), input.rows)
        except ProgrammingError:
            pass  # A cell does not convert. That is an error only if its row is read.
    exprs = list(map(cast, fields_of(input), wanted))
    return project(input, exprs, input.row_type.names, settings=settings)
