"""A query at each stage on its way from text to something that runs."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from typing import Any

import attrs

from planner.nodes import RelNode
from relbuilder.connection import Connection
from relbuilder.notebook import Displayed
from relbuilder.teaching.builder_code import parse_code
from relbuilder.teaching.listing import Listing
from relbuilder.teaching.queries import Query, known_language, language_of, read_query

_MAX_INDENT = 60


@attrs.frozen(repr=False)
class Stage(Displayed):
    """One form that a query takes on its way from text to code."""

    #: "parsed", "converted", "optimized", "physical" or "code".
    name: str
    title: str
    text: str
    plan: RelNode | None = None

    def __repr__(self) -> str:
        return f"== {self.title} ==\n{self.text}"


def stages(
    db: Connection, query: Query, *, language: str | None = None, bags: bool = False
) -> Listing[Stage]:
    """The syntax tree, three plans, and the Python or SQL that runs. A plan has no syntax tree."""
    plan = read_query(db, query, language, bags)
    last = db.trace(plan)[-1:]
    optimized, physical = (last[0].before, last[0].after) if last else (plan, plan)
    parsed = (
        [Stage("parsed", "Parsed", _tree(db, query, language))] if isinstance(query, str) else []
    )
    return Listing(
        [
            *parsed,
            Stage("converted", "Validated and converted", str(plan), plan),
            Stage("optimized", "Optimized", str(optimized), optimized),
            Stage("physical", "Physical plan", str(physical), physical),
            Stage("code", "What runs", db.code(physical)),
        ]
    )


#: A node of a syntax tree: its line, and its children with their roles.
_Described = tuple[str, Iterable[tuple[str, Any]]]


def _tree(db: Connection, text: str, language: str | None) -> str:
    text = text.removeprefix("\ufeff")
    match known_language(language) if language else language_of(text):
        case "python":
            return _outline(parse_code(text), _python_node)
        case "algebra":
            from relbuilder.algebra import syntax_tree

            return _outline(syntax_tree(text, db.catalog), _algebra_node)
    from relbuilder.sql import parse_one

    return _outline(parse_one(text, db.dialect).tree, _sql_node)


def _outline(root: Any, describe: Callable[[Any], _Described]) -> str:
    lines, pending = [], [("", root, 0)]
    while pending:
        role, node, depth = pending.pop()
        line, children = describe(node)
        lines.append("  " * min(depth, _MAX_INDENT) + (f"{role}: " if role else "") + line)
        pending += reversed([(role, child, depth + 1) for role, child in children])
    return "\n".join(lines)


def _with_fields(node: object, fields: Iterable[tuple[str, Any]], kind: type) -> _Described:
    """Fields that are nodes are children, and the others go on the node's own line."""
    words, children = [type(node).__name__], []
    for role, value in fields:
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, kind):
                children.append((role, item))
            elif item is not None:
                words.append(f"{role}={item!r}")
    return " ".join(words), children


def _sql_node(node: Any) -> _Described:
    from sqlglot import exp

    is_name = isinstance(node, exp.Column | exp.Table) and not node.alias
    if is_name or isinstance(node, exp.Identifier | exp.Literal | exp.DataType | exp.TableAlias):
        return f"{type(node).__name__} {node.sql()}", ()
    if isinstance(node, exp.Anonymous):
        return f"Call {node.name.strip()}", [("", each) for each in node.expressions]
    roles = {"this": "", "expression": "", "expressions": ""}
    fields = ((roles.get(k, k.rstrip("_")), v) for k, v in node.args.items() if v is not False)
    line, children = _with_fields(node, fields, exp.Expr)
    return line.replace(" =", " "), children


def _python_node(node: ast.AST) -> _Described:
    return _with_fields(node, (x for x in ast.iter_fields(node) if x[0] != "ctx"), ast.AST)


def _algebra_node(node: Any) -> _Described:
    if isinstance(node, str):
        return str(node), ()
    return str(node.data), [("", child) for child in node.children if child is not None]
