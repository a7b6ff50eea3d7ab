"""The shell's loop: read an entry, run it, and carry on whatever it did."""

from __future__ import annotations

import contextlib
import os
import re
import traceback
from importlib import metadata

from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.filters import completion_is_selected, has_focus
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.output import ColorDepth, create_output
from prompt_toolkit.styles import Style

from relbuilder import algebra
from relbuilder.dialects import Dialect
from relbuilder.shell.commands import Quit
from relbuilder.shell.completion import Names
from relbuilder.shell.entries import entries
from relbuilder.shell.highlighting import STYLES, QueryLexer
from relbuilder.shell.history import History
from relbuilder.shell.session import Session
from relbuilder.shell.terminal import Terminal
from relbuilder.shell.vocabulary import SQL_WORDS
from rex.errors import Error

_PROMPT = "relbuilder> "
#: What people type at a prompt that they do not know.
_PLEAS = ("help", "quit", "exit")


def interact(session: Session) -> None:
    session.output = terminal = Terminal(session.output.format, session.output.formulas)
    terminal.heading(f"relbuilder {metadata.version('relbuilder')}")
    terminal.note("End SQL with ; and algebra with Enter. !help lists the commands.")
    prompt = PromptSession[str](
        [("class:prompt", _PROMPT)],
        prompt_continuation=[("class:continuation", "...> ".rjust(len(_PROMPT)))],
        multiline=True,
        key_bindings=_keys(session),
        history=History(),
        auto_suggest=AutoSuggestFromHistory(),
        # To name a file's columns it has to be read, so that waits for Tab.
        completer=Names(session),
        complete_while_typing=False,
        lexer=PygmentsLexer(QueryLexer),
        style=Style.from_dict(STYLES),
        include_default_pygments_style=False,
        color_depth=ColorDepth.MONOCHROME if os.environ.get("NO_COLOR") else None,
        enable_open_in_editor=True,
        enable_suspend=True,
        output=create_output(always_prefer_tty=True),
    )
    with contextlib.suppress(EOFError):
        while True:
            # It drops what is typed. A second one may also come while a query is being cancelled.
            with contextlib.suppress(KeyboardInterrupt):
                text = prompt.prompt()
                _run(session, terminal, f"!{plea}" if (plea := _plea(text)) else text)


def _run(session: Session, terminal: Terminal, text: str) -> None:
    try:
        session.run(text)
    except Error as error:
        terminal.error(f"Error: {error}")
    except KeyboardInterrupt:
        # The terminal has echoed ^C, perhaps in the middle of a row.
        print()
        terminal.note("Cancelled.")
    except Quit:
        raise
    except Exception:
        # A bug, here or in a user's adapter, should not cost the tables made in this session.
        terminal.error(traceback.format_exc().rstrip())


def _plea(text: str) -> str | None:
    word = text.strip().removesuffix(";").lower()
    return word if word in _PLEAS else None


def is_ready(text: str, dialect: Dialect) -> bool:
    """Whether Enter runs the text. If not, it starts another line."""
    found = list(entries(text, dialect))
    if not found or found[-1].is_ended or _plea(text):
        return True
    last = found[-1]
    # An empty line runs what is not SQL and cannot be finished, for the sake of its error.
    is_given_up = not last.text.rpartition("\n")[2].strip()
    if last.kind == "algebra":
        return is_given_up or algebra.is_complete(last.text)
    return is_given_up and re.split(r"\W", last.text)[0].upper() not in ("", *SQL_WORDS)


def _keys(session: Session) -> KeyBindings:
    keys = KeyBindings()
    is_editing = has_focus("DEFAULT_BUFFER")

    @keys.add("enter", filter=is_editing & ~completion_is_selected)
    def run_or_continue(event: KeyPressEvent) -> None:
        if is_ready(event.current_buffer.text, session.db.dialect):
            event.current_buffer.validate_and_handle()
        else:
            event.current_buffer.newline(copy_margin=False)

    @keys.add("enter", filter=completion_is_selected)
    def take_completion(event: KeyPressEvent) -> None:
        event.current_buffer.complete_state = None

    @keys.add("escape", "enter", filter=is_editing)
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    return keys
