"""A statement's text, and what the token rewriter has noted about places in it."""

from __future__ import annotations

import bisect
import difflib
import itertools
import logging
import re
import threading
from typing import Any

import attrs
from sqlglot import exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token

from relbuilder.dialects import Dialect
from relbuilder.sql import tokens
from relbuilder.sql.tokens import Item, T
from relbuilder.type_names import TypeReader
from rex.errors import Error, NotSupportedError, ProgrammingError, Span
from rex.nodes import RexDynamicParam
from rex.types import RelDataType

# sqlglot logs a statement that it cannot parse, text and all. We raise an error for it instead.
_parsing = threading.local()
logging.getLogger("sqlglot").addFilter(lambda _: not getattr(_parsing, "is_ours", False))

CURLY_QUOTE = re.compile("[‘’“”„]")
CURLY_HINT = "write straight quotes, and not a word processor's curly ones"
_FIRST_WORDS = ("SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "EXPLAIN")


def _likely_slip(statement: list[Token]) -> str:
    """These are read as names, so the parser stops somewhere after them."""
    if any(x.token_type is T.VAR and CURLY_QUOTE.search(x.text) for x in statement):
        return CURLY_HINT
    first = statement[0]
    meant = difflib.get_close_matches(first.text.upper(), _FIRST_WORDS, 1, 0.75)
    is_slip = meant and first.token_type is T.VAR and meant[0] != first.text.upper()
    return f'did you mean {meant[0]} for "{first.text}"?' if is_slip else ""


@attrs.define(eq=False)
class Source:
    """Syntax that sqlglot lacks reaches it as a number or a call. A note says what it was."""

    text: str
    dialect: Dialect
    notes: list[Any] = attrs.field(factory=list)
    #: Where each `?` stands.
    parameters: list[int] = attrs.field(factory=list)
    #: The type of the column that takes a parameter as its whole value, once there is a plan.
    #: With it, whether that type was declared.
    stored: dict[int, tuple[RelDataType, bool]] = attrs.field(factory=dict)
    is_stream: bool = False
    mentions_patterns: bool = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self.mentions_patterns = "MATCH_RECOGNIZE" in self.text.upper()

    def noted(self, note: object, place: Item) -> Token:
        """A token that parses as a number, and that `note_on` turns back into the note."""
        self.notes.append(note)
        return tokens.token(T.NUMBER, f"#{len(self.notes) - 1}", place)

    def note_on(self, node: exp.Expr | None) -> Any:
        if isinstance(node, exp.Literal) and not node.is_string and node.this.startswith("#"):
            return self.notes[int(node.this[1:])]
        return None

    def parameter_number(self, note: RexDynamicParam) -> int:
        """A note has the position of its `?` in the text."""
        return bisect.bisect_left(self.parameters, note.index)

    def error(self, message: str, place: Item, hint: str = "") -> ProgrammingError:
        return ProgrammingError(message, hint, tokens.span(self.text, place))

    def read_type(self, items: list[Item], start: int) -> tuple[RelDataType, int]:
        """The type that begins at `items[start]`, and the position after it."""
        end, angles = start + 1, 0
        is_nested = tokens.word(tokens.at(items, start)) in ("STRUCT", "ARRAY", "MAP", "ROW")
        last = min(len(items), start + (4096 if is_nested else 41))
        while end < last and (angles or items[end].token_type not in (T.COMMA, T.STRING)):
            if is_nested:
                angles += {"<": 1, ">": -1}.get(tokens.word(items[end]), 0)
            end += 1
        words = [list(tokens.words_of([item])) for item in items[start:end]]
        reader = TypeReader([word for each in words for word in each], self.dialect)
        try:
            type = reader.type()
        except Error as error:
            raise error.locate(tokens.span(self.text, items[min(start, len(items) - 1)])) from None
        left = reader.position
        for each in words:
            left, start = left - len(each), start + (left > 0)
        return type, start

    def parse(self, rewritten: list[Token]) -> exp.Expr:
        grammar, _, parser = tokens.reader(self.dialect)
        reading = parser(dialect=grammar)
        _parsing.is_ours = True
        try:
            tree = reading.parse(rewritten, self.text)[0]
        except ParseError as error:
            raise self._syntax_error(error, rewritten) from None
        except (AttributeError, IndexError, TypeError, ValueError, AssertionError) as error:
            # sqlglot meets some malformed input with these.
            raise self.error("cannot parse this statement", rewritten[0]) from error
        finally:
            _parsing.is_ours = False
        if tree is None:
            raise self.error("cannot parse this statement", rewritten[0])
        return tree

    def _syntax_error(self, error: ParseError, rewritten: list[Token]) -> ProgrammingError:
        detail = error.errors[0] if error.errors else {}
        place = detail.get("line"), detail.get("col"), detail.get("highlight")
        texts = ((t, self.text[t.start : t.end + 1]) for t in rewritten)
        near = next((t for t, text in texts if (t.line, t.col, text) == place), rewritten[-1])
        description = detail.get("description", "")
        is_plain = description.startswith("Expect") and "<" not in description
        hint = description[0].lower() + description[1:] if is_plain else ""
        found = self.text[near.start : near.end + 1][:40]
        return self.error(f'syntax error at "{found}"', near, _likely_slip(rewritten) or hint)

    def name(self, node: exp.Expr) -> str:
        """The name that an identifier stands for."""
        if not isinstance(node, exp.Identifier):
            if isinstance(node, exp.Column) and not node.table:
                return self.name(node.this)
            raise ProgrammingError("expected a name here", at=self.span(node))
        # The rewriter hides a name from sqlglot by putting a blank after it.
        return node.name if node.quoted else self.dialect.fold(node.name.rstrip(" "))

    def path(self, table: exp.Expr) -> list[str]:
        if not isinstance(table, exp.Table) or not (parts := table.parts):
            raise ProgrammingError("expected the name of a table here", at=self.span(table))
        return [*map(self.name, parts)]

    def span(self, node: exp.Expr) -> Span | None:
        """The place of the first name or literal in a tree, or in the nearest one around it."""
        around: exp.Expr | None = node
        while around is not None:
            parts = around.parts if isinstance(around, exp.Column | exp.Table) else []
            places = [part.meta for part in parts if "start" in part.meta]
            inside = (part.meta for part in around.dfs() if "start" in part.meta)
            if places := places or list(itertools.islice(inside, 1)):
                return Span(self.text, places[0]["start"], places[-1]["end"] + 1)
            around = around.parent
        return None

    def only(self, node: exp.Expr, *known: str) -> None:
        """Refuses a node that has any part but these, which would otherwise be ignored."""
        args = node.args
        for key in filter(args.get, args):
            if key not in known:
                raise self.unsupported(
                    node, f"{key.strip('_').replace('_', ' ').upper()} in {_title(node)}"
                )

    def unsupported(self, node: exp.Expr, what: str = "") -> NotSupportedError:
        return NotSupportedError(f"{what or _title(node)} is not supported", at=self.span(node))


def _title(node: exp.Expr) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", type(node).__name__).upper()
