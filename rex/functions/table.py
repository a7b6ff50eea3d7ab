"""How a function is declared: signature, result, nulls, evaluation and spelling, in one place."""

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from types import EllipsisType
from typing import Any, Literal, NamedTuple, TypedDict, TypeVar, Unpack

import attrs

from rex import types
from rex.errors import ProgrammingError, unknown_name
from rex.functions.parameters import FLAG, Parameter, operand_types
from rex.nodes import RexAggregate, RexCall, RexLiteral, RexNode, type_of
from rex.type_system import DEFAULT, TypeSystem
from rex.types import RelDataType

_is_nullable = operator.attrgetter("type.nullable")

#: Parameters in order, where a final `...` repeats the last; or a function of their number.
Signature = tuple[Parameter | EllipsisType, ...] | Callable[[int], Sequence[Parameter] | None]
Returns = RelDataType | Callable[[Sequence[RexNode], TypeSystem], RelDataType]
#: A template in the dialect's own SQL, with `{0}`, `{1}`, ... for operands and `{*}` for all of
#: them; a function from the call to one; or UNSUPPORTED. Without one, it is `NAME({*})`.
Spelling = str | Callable[[Any], str | None] | None
UNSUPPORTED = None


class Typed(str):
    """A template whose result has the call's type as it is. Any other is cast to that type."""


#: STRICT: the result is NULL exactly when an operand is. PARTIAL: then, and at other times too.
#: For both, evaluation never sees a NULL. For the rest it does, and the result is NEVER NULL,
#: may ALWAYS be, or may be when a function of the operands says so.
Nulls = Literal["strict", "partial", "never", "always"] | Callable[[Sequence[RexNode]], bool]
STRICT: Nulls = "strict"
PARTIAL: Nulls = "partial"
NEVER: Nulls = "never"
ALWAYS: Nulls = "always"


@attrs.frozen(eq=False, repr=False)
class Function:
    """What scalar functions, aggregates and macros share. An overload is one `Function`."""

    name: str
    signature: Signature
    definition: Callable[..., Any]
    #: The names that call it, if not just its own. `mysql:MID` is known to that dialect alone,
    #: and hides the general functions of that name there.
    called: tuple[str, ...] = attrs.field(default=(), kw_only=True)

    def parameters(self, count: int) -> Sequence[Parameter] | None:
        """The parameter for each of `count` operands, or None if it does not take that many."""
        return _parameters(self, count)

    def check(self, operands: Sequence[RexNode]) -> None:
        if _parameters(self, len(operands)) is None:
            raise ProgrammingError(f"{self.name} does not take {len(operands)} operand(s)")

    @property
    def usage(self) -> str:
        if callable(self.signature):
            return f"{self.name}(...)"
        names = (
            "..." if p is ... else f"[{p.name}]" if p.is_optional else p.name
            for p in self.signature
        )
        return f"{self.name}({', '.join(names)})"

    @property
    def is_built_in(self) -> bool:
        """Whether it is in the function table, and not one that a user has registered."""
        return self in FUNCTIONS.get((self.called or (self.name,))[0], ())

    def __repr__(self) -> str:
        return self.usage

    def __reduce_ex__(self, protocol: Any) -> Any:
        # A built-in function is compared by identity, so it must come back as itself.
        key = (self.called or (self.name,))[0]
        if self in FUNCTIONS.get(key, ()):
            return _built_in, (key, FUNCTIONS[key].index(self))
        return super().__reduce_ex__(protocol)


@attrs.frozen(eq=False, repr=False)
class Macro(Function):
    """A name for some other expression: `definition(system, *operands)` makes it."""


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Computed(Function):
    """A function that stands in plans, and so has a result type, an evaluation and a spelling."""

    returns: Returns
    nulls: Nulls = STRICT
    #: `definition` takes the call, and returns the evaluation that suits its types and literals.
    per_call: bool = False
    #: Spellings by dialect. The key "" stands for the dialects that are not listed.
    sql: Mapping[str, Spelling] = attrs.field(factory=dict)

    @property
    def skips_nulls(self) -> bool:
        return self.nulls in ("strict", "partial")

    def _gives_null(self, operands: Sequence[RexNode]) -> bool:
        if self.nulls == "strict":
            return any_nullable(operands)
        return self.nulls(operands) if callable(self.nulls) else self.nulls != "never"


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Operator(Computed):
    """A scalar function."""

    #: Whether it can raise a DataError; or a function of the call that says so.
    fails: bool | Callable[[RexCall], bool] = True
    #: Its numeric result is cut to the scale of the call's type, and checked against its range.
    checked: bool = False
    #: VOLATILE, or DYNAMIC: then evaluation gets the statement's `Context` first.
    flags: int = 0
    #: Written without parentheses, as CURRENT_DATE is.
    niladic: bool = False

    def result_type(self, operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
        type = self.returns(operands, system) if callable(self.returns) else self.returns
        return type.with_nullable(type.name in types.UNTYPED or self._gives_null(operands))

    def retype(self, call: RexCall, operands: Sequence[RexNode]) -> RelDataType:
        """The type of `call`, widened for those of `operands` that have become nullable."""
        old, new = [*map(type_of, call.operands)], [*map(type_of, operands)]
        if old == new or all(map(RelDataType.admits, old, new)):
            return call.type
        derived = self.result_type(operands, DEFAULT)
        if derived.types and derived.is_like(call.type):
            return DEFAULT.least_restrictive([call.type, derived]) or derived
        return call.type.with_nullable(call.type.nullable or derived.nullable)

    def can_fail(self, call: RexCall) -> bool:
        return self.fails if isinstance(self.fails, bool) else self.fails(call)

    def evaluation(self, call: RexCall) -> Callable[..., Any]:
        return self.definition(call) if self.per_call else self.definition


class Accumulator(NamedTuple):
    """An aggregate as a fold: `state = add(state, *arguments)` for each row, then `finish`.

    With no `start`, the first value is the first state, `add` is associative, and no rows give
    NULL without a call to `finish`.
    """

    start: Callable[[], Any] | None
    add: Callable[..., Any]
    finish: Callable[[Any], Any] | None = None


@attrs.frozen(eq=False, repr=False, kw_only=True)
class AggregateFunction(Computed):
    """A function of many rows.

    `definition` takes a list of values for each argument; or, `per_call`, takes the call and
    returns an `Accumulator`. STRICT and PARTIAL ones are NULL for no rows.
    """

    #: A row is left out if one of its arguments is NULL.
    ignores_nulls: bool = True
    #: Repeated values make no difference, so DISTINCT is dropped.
    ignores_duplicates: bool = False
    #: The order of rows matters. With "argument", WITHIN GROUP gives the last argument.
    order: Literal["", "matters", "argument"] = ""
    #: It needs OVER, and sees its "partition" or its "frame"; `definition` takes a `Partition`.
    window: Literal["", "partition", "frame"] = ""

    def result_type(
        self, operands: Sequence[RexNode], system: TypeSystem, may_be_empty: bool
    ) -> RelDataType:
        type = self.returns(operands, system) if callable(self.returns) else self.returns
        nullable = type.name in types.UNTYPED or self.is_nullable(operands, may_be_empty)
        return type.with_nullable(nullable)

    def is_nullable(self, arguments: Sequence[RexNode], may_be_empty: bool) -> bool:
        return (may_be_empty and self.skips_nulls) or self._gives_null(arguments)

    def accumulator(self, call: RexAggregate) -> Accumulator:
        if self.per_call:
            return self.definition(call)  # type: ignore[no-any-return]
        width = len(call.arguments) + (self.order == "argument")

        def finish(rows: list[tuple[Any, ...]]) -> Any:
            if not rows:
                return None if self.skips_nulls else self.definition(*[[] for _ in range(width)])
            return self.definition(*map(list, zip(*rows, strict=True)))

        return Accumulator(list, keep_row, finish)


def keep_row(rows: list[tuple[Any, ...]], *row: Any) -> list[tuple[Any, ...]]:
    rows.append(row)
    return rows


#: Overloads by the name that calls them, in the order of their declaration.
FUNCTIONS: defaultdict[str, list[Function]] = defaultdict(list)

F = TypeVar("F", bound=Function)
Declare = Callable[[Callable[..., Any]], F]


class _Options(TypedDict, total=False):
    called: tuple[str, ...]
    nulls: Nulls
    per_call: bool
    sql: Mapping[str, Spelling]


class ScalarOptions(_Options, total=False):
    fails: bool | Callable[[RexCall], bool]
    checked: bool
    flags: int
    niladic: bool


class AggregateOptions(_Options, total=False):
    ignores_nulls: bool
    ignores_duplicates: bool
    order: Literal["", "matters", "argument"]
    window: Literal["", "partition", "frame"]


def scalar(
    name: str, signature: Signature, returns: Returns, **options: Unpack[ScalarOptions]
) -> Declare[Operator]:
    """Declare a scalar function. The decorated function evaluates and documents it."""
    return lambda f: _register(Operator(name, signature, f, returns=returns, **options))


def aggregate(
    name: str, signature: Signature, returns: Returns, **options: Unpack[AggregateOptions]
) -> Declare[AggregateFunction]:
    """Declare an aggregate or window function."""
    return lambda f: _register(AggregateFunction(name, signature, f, returns=returns, **options))


def macro(name: str, signature: Signature, called: tuple[str, ...] = ()) -> Declare[Macro]:
    """Declare a function that is replaced, when it is called, by what it stands for."""
    return lambda f: _register(Macro(name, signature, f, called=called))


def same_as(position: int) -> Callable[[Sequence[RexNode], TypeSystem], RelDataType]:
    """For `returns`: the type of that operand."""
    return lambda operands, _: operands[position].type


def any_nullable(operands: Sequence[RexNode]) -> bool:
    return any(map(_is_nullable, operands))


def constant(operand: RexNode) -> Any:
    """The value of an operand that is a literal. None for any other."""
    return operand.value if isinstance(operand, RexLiteral) else None


def documented(doc: str, definition: Callable[..., Any]) -> Callable[..., Any]:
    """`definition` with that docstring, for functions that are declared as a family."""
    definition.__doc__ = doc
    return definition


def overloads(name: str, dialect: str) -> Sequence[Function]:
    """The functions that `name`, in upper case, calls in that dialect."""
    return FUNCTIONS.get(f"{dialect}:{name}") or FUNCTIONS.get(name, ())


class Resolution(NamedTuple):
    function: Function
    parameters: Sequence[Parameter]
    operand_types: Sequence[RelDataType]


@functools.lru_cache(maxsize=4096)
def resolve(name: str | Function, given: tuple[RelDataType, ...], system: TypeSystem) -> Resolution:
    """The overload that takes operands of the `given` types with the least converting."""
    candidates = overloads(name, system.dialect) if isinstance(name, str) else [name]
    if not candidates:
        raise unknown_name("function", str(name), filter(str.isidentifier, FUNCTIONS))
    fits = []
    for function in candidates:
        if (parameters := function.parameters(len(given))) is not None:
            costs = list(map(Parameter.cost, parameters, given))
            wanted = None if None in costs else operand_types(parameters, given, system)
            if wanted is not None:
                fits.append((sum(filter(None, costs)), Resolution(function, parameters, wanted)))
    if not fits:
        label = name if isinstance(name, str) else name.name
        usages = " or ".join(dict.fromkeys(function.usage for function in candidates))
        if any(FLAG in (function.parameters(len(given)) or ()) for function in candidates):
            usages += "; a flag is a word that is written out, and not a ? or a column"
        raise ProgrammingError(
            f"cannot apply {label} to ({', '.join(map(str, given))})", f"it takes {usages}"
        )
    return min(fits, key=lambda fit: fit[0])[1]


def _register(function: F) -> F:
    for key in function.called or (function.name,):
        FUNCTIONS[key].append(function)
    return function


def _built_in(key: str, position: int) -> Function:
    return FUNCTIONS[key][position]


@functools.lru_cache(maxsize=1024)
def _parameters(function: Function, count: int) -> Sequence[Parameter] | None:
    if callable(function.signature):
        return function.signature(count)
    listed = [parameter for parameter in function.signature if parameter is not ...]
    if count < sum(not parameter.is_optional for parameter in listed):
        return None
    if count > len(listed) and ... not in function.signature:
        return None
    return listed[:count] + listed[-1:] * (count - len(listed))
