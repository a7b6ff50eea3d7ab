"""The symbol and the arguments of each operator, for a script or as a label."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct, nodes
from planner.nodes import RelNode
from relbuilder.algebra.combining import JOINS as _KINDS
from relbuilder.algebra.literal_text import name_text
from relbuilder.algebra.scalar_text import ScalarWriter
from rex import types
from rex.nodes import TRUE, RexCall, RexLiteral

#: A prefix operator, and its arguments.
Step = tuple[str, str | None]
NOTHING: Step = ("", None)

JOINS: dict[str, str] = {kind: sign for sign, kind in _KINDS.items()}
JOINS |= {"left_mark": "mark join", "asof": "asof join", "left_asof": "left asof join"}


def table(scan: nodes.TableScan) -> str:
    return ".".join(
        '"x"' if x == "x" else '"X"' if x == "X" else name_text(x) for x in scan.table.name
    )


def set_sign(rel: nodes.SetOp) -> str:
    return "∪" if isinstance(rel, nodes.Union) else "∩" if isinstance(rel, nodes.Intersect) else "−"


def join(rel: nodes.Join | nodes.AsofJoin, scalars: ScalarWriter) -> Step:
    if rel.kind == "inner" and rel.condition is TRUE:
        return "×", None
    return JOINS[rel.kind], " nearest ".join(map(scalars.text, rel.expressions))


def grouping(rel: nodes.Aggregate, items: Sequence[str], key_names: Sequence[str]) -> str:
    keys, calls = ", ".join(items[: len(rel.keys)]), ", ".join(items[len(rel.keys) :])
    if rel.sets:
        sets = (", ".join(key_names[rel.keys.index(key)] for key in each) for each in rel.sets)
        keys += f" grouping sets ({', '.join(f'({each})' for each in sets)})"
    return f"{keys}; {calls}".rstrip() if keys else calls


def steps(rel: RelNode, scalars: ScalarWriter) -> list[Step]:
    """The prefix operators that stand for it, innermost first. None if it has no notation."""
    match rel:
        case nodes.Filter(_, condition):
            return [("σ", scalars.text(condition))]
        case nodes.Sort(input, order):
            keys = [("τ", scalars.keys(construct.sort_keys(input, order)))] if order else []
            return [*keys, _limit(rel, scalars)]
        case nodes.Uncollect():
            options = ["with ordinality"] * rel.ordinality + ["keep empty"] * rel.keeps_empty
            return [("unnest", " ".join(options + ["keep rows"] * (not rel.spreads_rows)) or None)]
        case nodes.Sample(_, bernoulli, rate, seed):
            seeding = "" if seed is None else f" seed {seed}"
            return [("sample", f"{rate.normalize():f}{' system' * (not bernoulli)}{seeding}")]
        case nodes.TableFunctionScan(_, RexCall(op, operands)):
            return [
                ("apply", f"{name_text(op.name.lower())}({', '.join(map(scalars.text, operands))})")
            ]
        case nodes.Snapshot(_, period):
            return [("snapshot", scalars.text(period))]
        case nodes.Delta():
            return [("stream", None)]
    return []


def _limit(rel: nodes.Sort, scalars: ScalarWriter) -> Step:
    if not rel.expressions:
        return NOTHING
    if all(isinstance(x, RexLiteral) and x.type.name in types.INTEGERS for x in rel.expressions):
        skipped, count = getattr(rel.offset, "value", 0), getattr(rel.fetch, "value", None)
        tests = [f"rownum() > {skipped}"] if rel.offset else []
        return "σ", " ∧ ".join(tests + ([] if count is None else [f"rownum() ≤ {skipped + count}"]))
    fetch = scalars.text(rel.fetch) if rel.fetch else "all"
    return "limit", f"{fetch} offset {scalars.text(rel.offset)}" if rel.offset else fetch
