"""A plan as a script that reads back to the same rows."""

from __future__ import annotations

import re
from collections.abc import Sequence

from planner import construct, nodes
from planner.construct.by_name import as_division, operands_of
from planner.correlation import owner
from planner.names import unique_names
from planner.nodes import RelNode, fields_of
from planner.nodes.base import checked_plan
from planner.nodes.joins import keeps_right
from planner.recursion import Recursive, run
from planner.tables import TableDescription
from relbuilder.algebra import phrases
from relbuilder.algebra.join_text import divided, joined, natural_join
from relbuilder.algebra.literal_text import name_text
from relbuilder.algebra.lowering import lowered
from relbuilder.algebra.needs import absorbed, is_closed, is_generated, needs_bags, needs_of
from relbuilder.algebra.parts import Part, Script, leaf, reference, unused
from relbuilder.algebra.patterns import clauses_of
from relbuilder.algebra.relations import Column, Columns, columns_of
from relbuilder.algebra.scalar_text import ScalarWriter
from relbuilder.algebra.styles import styled
from relbuilder.algebra.tables import ONE_ROW, table_text
from relbuilder.algebra.tokens import Source, quoted
from rex.errors import NotSupportedError, ProgrammingError
from rex.fields import fields_used, ordinals, substitute
from rex.nodes import TRUE, RexAggregate, RexFieldAccess, RexInputRef, RexNode

#: A longer operand gets a line of its own.
_LONGEST_OPERAND = 64
_FEW_COLUMNS = 4
# Any other start could be taken for the right operand.
_PLAIN_CONDITION = re.compile(r"[\w.]+(?:\(| [=≠<≤>≥+] | is | like )")


def to_algebra(plan: RelNode, style: str = "unicode") -> str:
    """The query in relational algebra, as "unicode", "words" or "latex".

    `db.algebra` reads the text back, to the same rows in the same order.
    """
    if not checked_plan(plan).width:
        raise NotSupportedError("algebra has no notation for a result with no columns")
    text = _Writer(lowered(plan)).script()
    try:
        Source(text).cut()
    except ProgrammingError as error:  # It would not read back.
        raise NotSupportedError(error.message, "compute a part in an earlier step") from None
    return styled(text, style)


class _Writer:
    def __init__(self, plan: RelNode) -> None:
        self._plan, self._needs = plan, needs_of(plan)
        self._bags = needs_bags(plan, self._needs)
        tables = [x.table for x in self._needs if isinstance(x, nodes.TableScan)]
        self._script = Script(x.name[-1] for x in tables if not x.is_transient)
        self._shared: dict[RelNode, Part] = {}
        self._working: dict[TableDescription, Part] = {}
        #: The left operand of each lateral join, by its variable.
        self._outer: dict[int, Part] = {}

    def script(self) -> str:
        part, wanted = run(self._written(self._plan)).in_order(), self._plan.row_type.names
        given = unique_names(part.names)
        names = {i: x for i, x in enumerate(wanted) if x != given[i] and not is_generated(x)}
        if names and len(part.text) > _LONGEST_OPERAND:
            part = self._script.assigned(part)
        return "use bags;\n" * self._bags + self._script.ending_in(part.renamed(names))

    def _operand(self, rel: RelNode) -> Recursive[Part]:
        if rel in self._shared:
            return self._shared[rel]
        part: Part = yield self._written(rel)
        is_name = isinstance(rel, nodes.TableScan) or part.text == ONE_ROW or part.text.isalnum()
        is_long = len(part.text) > _LONGEST_OPERAND or "\n" in part.text
        if not is_name and (is_long or self._needs[rel].readers > 1) and is_closed(rel):
            part = self._script.assigned(part)
        if is_closed(rel):
            self._shared[rel] = part
        return part

    def _scalars(self, *inputs: Part) -> ScalarWriter:
        columns, places = list[Column](), list[int]()
        for part in inputs:
            places += [len(columns) + place for place in part.places]
            columns += part.columns

        def column(expr: RexNode) -> str:
            if isinstance(expr, RexInputRef):
                return reference(columns, places[expr.index])
            assert isinstance(expr, RexFieldAccess)
            if (outer := self._outer.get(owner(expr))) is None:
                raise NotSupportedError(f"this plan reads {expr} from a query around it")
            name, qualifiers = outer.columns[outer.places[expr.index]]
            return f"{name_text(qualifiers[0])}.{name_text(name)}"

        return ScalarWriter(column)

    def _written(self, rel: RelNode) -> Recursive[Part]:
        match rel:
            case nodes.TableScan(table) if table in self._working:
                return self._working[table]
            case nodes.TableScan(table):
                return leaf(phrases.table(rel), columns_of(rel.row_type.names, table.name[-1]))
            case nodes.Values(type):
                given = self._needs[rel].names
                names = unique_names(
                    given.get(i, x) if is_generated(x) else x for i, x in enumerate(type.names)
                )
                text = table_text(rel, list(map(name_text, names)))
                return leaf(ONE_ROW if rel is construct.ONE_ROW else str(text), columns_of(names))
            case nodes.Project(input, exprs):
                return self._project(rel, input, exprs, (yield self._operand(input)))
            case nodes.Aggregate():
                return (yield from self._aggregate(rel))
            case nodes.Correlate():
                return (yield from self._lateral(rel))
            case nodes.RepeatUnion():
                return (yield from self._recursion(rel))
        inputs: list[Part] = []
        for input in operands_of(rel):
            inputs.append((yield self._operand(input)))
        match rel:
            case nodes.Minus() if division := as_division(rel):
                return divided(inputs[0], inputs[1], division.pairs)
            case nodes.Join() | nodes.AsofJoin():
                return self._join(rel, *inputs)
            case nodes.SetOp():
                return self._set_operation(rel, [part.in_order() for part in inputs])
            case nodes.Uncollect(input):
                part = inputs[0].in_order()
                same = rel.replace(input=construct.rename(input, part.names), aliases=())
                (step,) = phrases.steps(rel, self._scalars(part))
                return part.under(*step).giving(columns_of(same.row_type.names))
            case nodes.Match(input):
                part = inputs[0].in_order().renamed(dict(enumerate(input.row_type.names)))
                clauses = quoted(clauses_of(rel), "'")
                return part.under("match", clauses).giving(columns_of(rel.row_type.names))
            case nodes.TableFunctionScan(sources) if len(sources) < 2:
                part = inputs[0].in_order() if inputs else leaf(ONE_ROW, ())
                (step,) = phrases.steps(rel, self._scalars(part))
                added = columns_of(rel.row_type.names[len(part.columns) :])
                return part.under(*step).giving(part.columns + added)
        if len(inputs) != 1 or not (steps := phrases.steps(rel, self._scalars(*inputs))):
            raise NotSupportedError(f"algebra has no notation for a {rel.name}", "try to_sql")
        part = inputs[0]
        for step in steps:
            part = part.under(*step) if step != phrases.NOTHING else part
        return part

    def _items(
        self, rel: RelNode, input: RelNode, exprs: Sequence[RexNode], part: Part
    ) -> tuple[list[str], Columns]:
        """The text of each column of π or γ, and the columns that they make."""
        needs, scalars = self._needs[rel], self._scalars(part)
        own = [
            part.columns[part.places[x.index]] if isinstance(x, RexInputRef) else None
            for x in exprs
        ]
        settled = unique_names(column and column.name for column in own)
        kept: dict[int, Column] = {}
        seen: set[Column] = set()
        for i, (expr, column, name) in enumerate(zip(exprs, own, rel.row_type.names, strict=False)):
            if column and isinstance(expr, RexInputRef) and column not in seen:
                stem = input.row_type.names[expr.index]  # A repeated name has gained a number.
                is_inherited = name in (stem, f"{stem}0") and not needs.is_final
                if is_inherited or is_generated(name) or name in (column.name, settled[i]):
                    kept[i] = column
                    seen.add(column)
        texts, columns, taken = [], [], {column.name for column in seen}
        for i, (expr, name) in enumerate(zip(exprs, rel.row_type.names, strict=False)):
            text = scalars.text(expr)
            if i not in kept and not (rel is self._plan and name == f"EXPR${i}" and not own[i]):
                name = needs.names.get(i) or _name_for(expr, text) if is_generated(name) else name
                taken.add(name := unused(name, taken))
                text = f"{text} → {name_text(name)}"
            texts.append(text)
            columns.append(kept.get(i) or Column(name))
        return texts, tuple(columns)

    def _project(self, rel: RelNode, input: RelNode, exprs: Sequence[RexNode], part: Part) -> Part:
        texts, columns = self._items(rel, input, exprs, part)
        count = len(part.columns)
        if not exprs:
            return part._replace(places=())
        places = [part.places[x.index] if isinstance(x, RexInputRef) else None for x in exprs]
        if places == list(range(count)):
            return part.renamed({i: x.name for i, x in enumerate(columns)})._replace(
                places=tuple(range(count))
            )
        if (
            count > _FEW_COLUMNS
            and places[:count] == list(range(count))
            and columns[:count] == part.columns
        ):
            texts[:count] = ["*"]
        return part.under("π", ", ".join(texts)).giving(columns)

    def _aggregate(self, rel: nodes.Aggregate) -> Recursive[Part]:
        below = absorbed(rel, self._needs)
        input, sources = (below.input, below.exprs) if below else (rel.input, fields_of(rel.input))
        part: Part = yield self._operand(input)
        keys = [sources[key] for key in rel.keys]
        if keys and not rel.calls and not rel.sets:
            part = self._project(rel, input, keys, part)
            return part.under("δ") if self._bags else part
        calls = [substitute(each, sources) for each in rel.calls]
        texts, columns = self._items(rel, input, [*keys, *calls], part)
        if not texts:
            return part.under("γ", "count(*) → n")._replace(columns=(Column("n"),), places=())
        if rel.sets and len({x.name for x in columns[: len(keys)]}) < len(keys):
            names = unique_names(x.name for x in columns)
            scalars = self._scalars(part)
            texts[: len(keys)] = (
                f"{scalars.text(x)} → {name_text(y)}" for x, y in zip(keys, names, strict=False)
            )
            columns = columns_of(names[: len(keys)]) + columns[len(keys) :]
        key_names = [name_text(column.name) for column in columns]
        return part.under("γ", phrases.grouping(rel, texts, key_names)).giving(columns)

    def _join(self, rel: nodes.Join | nodes.AsofJoin, left: Part, right: Part) -> Part:
        needs, width, has_right = self._needs[rel], rel.left.width, keeps_right(rel.kind)
        seen = ordinals(needs.used if has_right else needs.used % (1 << width))
        if isinstance(rel, nodes.Join) and (
            natural := natural_join(rel, left, right, seen, needs.by_position)
        ):
            return natural
        fields = sorted({*seen, *ordinals(fields_used(rel.expressions))})
        needed = (
            [left.places[i] for i in fields if i < width],
            [right.places[i - width] for i in fields if i >= width],
        )
        left, right = self._script.told_apart([left, right], needed)
        sign, on = phrases.join(rel, self._scalars(left, right))
        if on is not None and not _PLAIN_CONDITION.match(on) and isinstance(rel, nodes.Join):
            on = f"({on})"
        if rel.kind != "left_mark":
            return joined(left, sign, on, right, has_right)
        name = unused(needs.names.get(width, "mark"), left.names)
        marked = joined(left, sign, f"{on} → {name_text(name)}", right, False)
        places = (*left.places, len(left.columns))
        return marked._replace(columns=(*left.columns, Column(name)), places=places)

    def _lateral(self, rel: nodes.Correlate) -> Recursive[Part]:
        left: Part = yield self._operand(rel.left)
        if not isinstance(rel.left, nodes.TableScan) or rel.left in rel.right.walk():
            left = self._script.aliased(left, [left.places[i] for i in rel.required])
        hidden = self._outer
        self._outer = hidden | {rel.variable: left}
        right: Part = yield self._operand(rel.right)
        self._outer = hidden
        sign, on = ("×", None) if rel.kind == "inner" else (phrases.JOINS[rel.kind], "(true)")
        return joined(left, sign, on, right.under("lateral"), keeps_right(rel.kind))

    def _set_operation(self, rel: nodes.SetOp, inputs: list[Part]) -> Part:
        sign, removes = phrases.set_sign(rel), self._bags and not rel.all
        if removes and sign == "−":
            inputs[0] = inputs[0].under("δ")
        united = inputs[0]._replace(text=f" {sign} ".join(x.operand for x in inputs), infix=sign)
        return united.under("δ") if removes and sign != "−" else united

    def _recursion(self, rel: nodes.RepeatUnion) -> Recursive[Part]:
        if not isinstance(rel.seed, nodes.TableSpool) or not isinstance(rel.step, nodes.TableSpool):
            raise NotSupportedError("algebra has no notation for a recursion without spools")
        table = rel.seed.table
        seed: Part = (yield self._operand(rel.seed.input)).in_order()
        names = zip(table.row_type.names, seed.names, strict=True)
        seed = seed.renamed(
            dict(enumerate(unique_names(y if is_generated(x) else x for x, y in names)))
        )
        name = self._script.fresh(table.name[-1], 0)
        hidden, own = self._working, leaf(name_text(name), columns_of(seed.names, name))
        self._working = hidden | {table: own}
        step: Part = (yield self._operand(rel.step.input)).in_order()
        self._working = hidden
        body = own._replace(text=f"{seed.operand} ∪ {step.operand}")
        body = body.under("δ") if self._bags and not rel.all else body
        return body.under("μ", own.text + f" at most {rel.limit}" * (rel.limit >= 0))


def _name_for(expr: RexNode, text: str) -> str:
    """`sum_price` for `sum(price)`, and else something short."""
    if plain := re.fullmatch(r"([a-z_]+)\((?:\w+\.)?([A-Za-z_]\w*)\)", text):
        return f"{plain[1]}_{plain[2]}"
    if isinstance(expr, RexAggregate):
        return "n" if expr.function.name == "COUNT" else expr.function.name.lower().strip("$")
    return "found" if expr is TRUE else "value"
