"""Small changes to a plan, such as a slip of the hand or a faulty rule would make."""

import contextlib

from planner.nodes import Aggregate, Filter, Intersect, Join, Minus, SetOp, Sort, Union
from planner.nodes.replacing import replaced
from relbuilder import Error
from relbuilder.counterexamples.values import moved
from rex.calls import aggregate_call, and_, call, in_groups, or_
from rex.fields import rewriter
from rex.nodes import RexAggregate, RexCall, RexInputRef, RexLiteral, RexOver, RexSubQuery
from rex.sarg import Sarg

OPERATORS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "=": "<=", "<>": "<"}
ARITHMETIC = {"+": "-", "-": "+", "*": "+"}
FUNCTIONS = {"SUM": "MAX", "MIN": "MAX", "MAX": "MIN", "AVG": "SUM", "STDDEV_SAMP": "STDDEV_POP"}
FUNCTIONS |= {"RANK": "DENSE_RANK", "DENSE_RANK": "RANK", "ROW_NUMBER": "RANK", "LAG": "LEAD"}
JOINS = {"inner": "left", "left": "inner", "right": "inner", "full": "left"}
JOINS |= {"semi": "anti", "anti": "semi"}


def mutants(plan):
    """Each mutant once, as (kind of change, what changed, plan)."""
    seen = {plan}
    for rel in plan.walk(sub_queries=True):
        for kind, what, make in _changes(rel):
            # Some changes give a plan whose types no longer fit.
            with contextlib.suppress(Error):
                mutant = _with_operator(plan, rel, make())
                if mutant not in seen:
                    seen.add(mutant)
                    yield kind, what, mutant


def _with_operator(plan, old, new):
    with contextlib.suppress(Error):
        return replaced(plan, {old: new}.get)
    # An outer join makes fields nullable, which the operators above it must expect.
    done = {}
    for rel in plan.walk():
        inputs = [done[input] for input in rel.inputs]
        done[rel] = new if rel is old else _retyped(rel, inputs)
    return done[plan]


def _retyped(rel, inputs):
    fields = [type for input in inputs for type in input.row_type.types]
    retype = rewriter(
        lambda x: (
            RexInputRef(x.index, x.type.with_nullable(True))
            if isinstance(x, RexInputRef) and fields[x.index].nullable
            else None
        )
    )
    return rel.map_expressions(retype).with_inputs(inputs)


def _changes(rel):
    match rel:
        case Join(kind=kind) if kind in JOINS:
            what = f"{kind} to {JOINS[kind]} on {rel.condition}"
            yield "join kind", what, lambda: rel.replace(kind=JOINS[kind])
            if kind == "left":
                full = rel.replace(kind="full")
                yield "join kind", f"left to full on {rel.condition}", lambda: full
        case SetOp(operands, all):
            other = {Union: Intersect, Intersect: Minus, Minus: Intersect}[type(rel)]
            yield "set operation", f"{rel.name} ALL", lambda: rel.replace(all=not all)
            yield "set operation", f"{rel.name} to {other.__name__}", lambda: other(operands, all)
        case Aggregate(input, keys, ()) if len(keys) == input.width:
            yield "DISTINCT", "dropped", lambda: input
        case Sort(_, (first, *rest)):
            order = (first.replace(descending=not first.descending), *rest)
            yield "order", "first key reversed", lambda: rel.replace(order=order)
    if isinstance(rel, Filter):
        yield "dropped conjunct", str(rel.condition), lambda: rel.input
    for part in dict.fromkeys(part for expr in rel.expressions for part in expr.walk()):
        with contextlib.suppress(Error):
            for kind, new in _expression_changes(part):
                swap = rewriter({part: new}.get)
                yield kind, _difference(part, new), lambda swap=swap: rel.map_expressions(swap)


def _difference(old, new):
    dropped = [x for x in old.operands if x not in new.operands and x is not new]
    is_drop = isinstance(old, RexCall) and old.op.name in ("AND", "OR") and dropped
    return f"without {dropped[0]}" if is_drop else f"{old} to {new}"


def _expression_changes(expr):
    match expr:
        case RexCall(op, operands) if op.name in ("AND", "OR"):
            for i in range(len(operands)):
                rest = [*operands[:i], *operands[i + 1 :]]
                yield "dropped conjunct", (and_ if op.name == "AND" else or_)(rest)
        case RexCall(op, operands) if op.name in OPERATORS:
            yield "comparison", call(OPERATORS[op.name], *operands)
        case RexCall(op, (left, right)) if op.name in ARITHMETIC:
            yield (
                "arithmetic",
                RexCall(call(ARITHMETIC[op.name], left, right).op, (left, right), expr.type),
            )
        case RexCall(op, (operand,)) if op.name == "NOT":
            yield "negation", operand
        case RexSubQuery("EXISTS" | "IN"):
            yield "negation", call("NOT", expr)
        case RexLiteral(Sarg(ranges) as sarg) if len(ranges) > 1:
            yield "constant", expr.replace(value=Sarg(ranges[1:], sarg.null_as))
        case RexLiteral(Sarg(((low, high),)) as sarg) if len(high) > 1:
            ends = (low, (*high[:2], 1 - high[2]))
            yield "comparison", expr.replace(value=Sarg.of_ranges([ends], sarg.null_as))
        case RexLiteral(str(text), type) if type.name != "SYMBOL" and text.strip():
            yield "constant", expr.replace(value="q" + text[1:])
        case RexLiteral(value, type) if type.family in ("NUMBER", "DATE"):
            if (near := moved(value, 1, type)) is not None:
                yield "constant", expr.replace(value=near)
        case RexAggregate():
            yield from _call_changes(expr)
        case RexOver(function, partition):
            for _, new in _call_changes(function):
                yield "window", expr.replace(call=new)
            if partition:
                yield "window", expr.replace(partition=partition[1:])


def _call_changes(old):
    name = old.function.name
    if name in ("COUNT", "SUM", "AVG") and old.arguments:
        yield "DISTINCT", old.replace(distinct=not old.distinct)
    if name == "COUNT" and old.arguments and not old.distinct:
        yield "aggregate", old.replace(arguments=())
    if name in FUNCTIONS:
        new = in_groups(aggregate_call(FUNCTIONS[name], *old.arguments), old.type.nullable)
        yield "aggregate", new.replace(type=old.type) if name == "SUM" else new
