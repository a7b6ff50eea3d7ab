"""Colours for SQL, algebra and plans. They are the terminal's own, so they suit any theme."""

from __future__ import annotations

from typing import Any, ClassVar

from pygments.lexer import RegexLexer, words
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, Operator, String, Text

from relbuilder.shell.vocabulary import ALGEBRA_WORDS, SQL_WORDS

STYLES = {
    "prompt": "bold",
    "continuation": "ansibrightblack",
    "pygments.keyword": "ansiblue bold",
    "pygments.operator.word": "ansimagenta bold",
    "pygments.name.builtin": "ansicyan bold",
    "pygments.name.function": "ansicyan",
    "pygments.literal.string": "ansigreen",
    "pygments.literal.number": "ansiyellow",
    "pygments.comment": "ansibrightblack italic",
}


class QueryLexer(RegexLexer):  # type: ignore[misc]
    """Pygments' SQL lexer takes names such as `name` and `year` for keywords, and knows no σ."""

    tokens: ClassVar = {
        "root": [
            (r"\s+", Text),
            (r"--.*|/\*[\s\S]*?(\*/|\Z)", Comment),
            (r"(?<![^\n])!\w+", Name.Builtin),
            (r"'[^']*'?", String),
            (r'"[^"]*"?|`[^`]*`?', Name),
            (words(SQL_WORDS, prefix="(?i)", suffix=r"\b"), Keyword),
            (words(ALGEBRA_WORDS, prefix="(?i)", suffix=r"\b"), Operator.Word),
            (r"\\[a-z]+|[σπργτδ×÷¬←→▷∂-⋿⟕-⟗⨝⨯]", Operator.Word),
            (r"\d+(\.\d*)?([eE][-+]?\d+)?", Number),
            (r"[\w$]+(?=\()", Name.Function),
            (r"[\w$]+|.", Text),
        ]
    }


class PlanLexer(RegexLexer):  # type: ignore[misc]
    tokens: ClassVar = {
        "root": [
            (r"(?<![^\n ])[A-Z][a-z]\w*(?=\(|$)", Keyword),
            (r"'[^'\n]*'", String),
            (r"\$\w+", Name.Variable),
            (r"\w+|\s+|.", Text),
        ]
    }


def lexer_for(language: str) -> Any:
    own = {"query": QueryLexer, "plan": PlanLexer}.get(language)
    return own() if own else get_lexer_by_name(language)
