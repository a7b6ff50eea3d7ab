"""For each operator, the builder's steps that might make it, the tidiest first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from planner.construct import sort_keys
from planner.construct.rows import name_of
from planner.nodes import (
    Aggregate,
    AsofJoin,
    Correlate,
    Exchange,
    Filter,
    Join,
    Project,
    RelNode,
    RepeatUnion,
    Sample,
    SetOp,
    Snapshot,
    Sort,
    SortExchange,
    TableScan,
    Uncollect,
    Values,
    fields_of,
)
from relbuilder.python_writer.expressions import ExpressionWriter
from relbuilder.python_writer.layout import Code, constant, invoke, listed
from relbuilder.type_names import type_text
from rex.calls import conjuncts
from rex.fields import substitute
from rex.nodes import RexNode


def steps(
    rel: RelNode, names: Sequence[str], unnamed: str, write: ExpressionWriter
) -> Iterator[Code]:
    """`names` are those of the input's fields, and `unnamed` the stem of a default name."""
    match rel:
        case TableScan(table) if table.is_transient:
            yield invoke(
                ".transient_scan", constant(table.name[0]), constant(type_text(table.row_type))
            )
        case TableScan(table):
            yield invoke(".scan", *map(constant, table.name))
        case Values(type, rows):
            cells = [constant(cell.value) for row in rows for cell in row]
            yield invoke(".values", listed(list(map(constant, type.names))), *cells)
            yield invoke(".values", constant(type_text(type)), *cells)
        case Filter(_, condition):
            yield invoke(".filter", *map(write.value, conjuncts(condition)))
        case Project(_, exprs):
            defaults = [name_of(x, names) or f"{unnamed}{i}" for i, x in enumerate(exprs)]
            columns = [
                _named(write, x, name, name != default)
                for x, name, default in zip(exprs, rel.names, defaults, strict=True)
            ]
            yield invoke(".project", *columns)
            yield invoke(".project", *columns, "force=True")
        case Aggregate(input, keys):
            if len(keys) == input.width and not rel.calls and not rel.sets:
                yield ".distinct()"
            yield aggregation(rel, fields_of(input), [None] * len(keys), write)
        case Sort(input, order, offset, fetch):
            bounds = [write.write(x).code if x else "None" for x in (offset, fetch)]
            ordering = list(map(write.sort_key, sort_keys(input, order)))
            if not (offset or fetch):
                yield invoke(".sort", *ordering)
            else:
                yield invoke(".sort_limit" if order else ".limit", *bounds, *ordering)
        case Join(_, _, condition, kind):
            terms = list(map(write.value, conjuncts(condition)))
            yield invoke(".join", constant(kind), *terms)
            if kind in ("semi", "anti"):
                yield invoke(f".{kind}_join", *terms)
        case Correlate(kind=kind):
            yield invoke(".join", constant(kind))
        case AsofJoin(_, _, condition, match, how):
            yield invoke(".asof_join", constant(how), write.value(condition), write.value(match))
        case SetOp(operands, all):
            count = [] if len(operands) == 2 else [str(len(operands))]
            yield invoke(f".{rel.name.removeprefix('Logical').lower()}", str(all), *count)
        case RepeatUnion(seed, _, all, limit):
            (name,) = vars(seed)["table"].name
            yield invoke(".repeat_union", constant(name), str(all), *[str(limit)] * (limit >= 0))
        case Uncollect(_, ordinality, aliases, spreads_rows, keeps_empty):
            options = [listed(list(map(constant, aliases))), str(ordinality)]
            yield invoke(".uncollect", *options)
            yield invoke(".uncollect", *options, str(spreads_rows), str(keeps_empty))
        case Sample(_, bernoulli, rate, seed):
            yield invoke(".sample", str(bernoulli), constant(rate), str(seed))
        case Snapshot(_, period):
            yield invoke(".snapshot", write.value(period))
        case SortExchange(input, how, keys, order):
            ordering = list(map(write.sort_key, sort_keys(input, order)))
            yield invoke(".sort_exchange", constant(how), str(list(keys)), listed(ordering))
        case Exchange(_, how, keys):
            yield invoke(".exchange", constant(how), str(list(keys)))


def _named(
    write: ExpressionWriter, expr: RexNode, name: str | None, is_needed: bool = True
) -> Code:
    return (
        write.write(expr).method("as_", constant(name))
        if name is not None and is_needed
        else write.key(expr)
    )


def aggregation(
    rel: Aggregate,
    fields: Sequence[RexNode],
    key_names: Sequence[str | None],
    write: ExpressionWriter,
) -> Code:
    """The step for an Aggregate, where `fields` is what each field of its input stands for."""
    keys = [_named(write, fields[key], name) for key, name in zip(rel.keys, key_names, strict=True)]
    key = keys[0] if len(keys) == 1 else listed(keys)
    if rel.sets:
        sets = [listed([write.key(fields[key]) for key in each]) for each in rel.sets]
        key = invoke("b.group_key", listed(keys), listed(sets))
    calls = (
        _named(write, substitute(call, fields), name)
        for call, name in zip(rel.calls, rel.names, strict=True)
    )
    return invoke(".aggregate", key, *calls)
