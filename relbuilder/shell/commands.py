"""The `!` commands."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Literal, NamedTuple, NoReturn
from urllib.parse import quote

from relbuilder.batching import batched
from relbuilder.shell import explanations, listings
from relbuilder.shell.output import FORMATS, FORMULAS
from relbuilder.shell.sources import words
from rex.errors import ProgrammingError, unknown_name

if TYPE_CHECKING:
    from relbuilder.shell.session import Session

_ON_OFF = ("on", "off")


class Quit(Exception):
    """Ends the session, from however deep in scripts."""


class Command(NamedTuple):
    run: Callable[[Session, str], None]
    arguments: str
    summary: str
    #: The words that its first argument is one of.
    choices: Collection[str] = ()

    @property
    def takes(self) -> Literal["query", "file", "other"]:
        if "QUERY" in self.arguments:
            return "query"
        return "file" if self.arguments.startswith(("FILE", "URL")) else "other"


def run_command(session: Session, name: str, argument: str) -> None:
    if (command := command_named(name)) is None:
        error = unknown_name("command", f"!{name}", [f"!{each}" for each in COMMANDS])
        error.hint = error.hint if error.hint.endswith("?") else "!help lists them"
        raise error
    if not argument and command.arguments[:1].isalpha():
        raise ProgrammingError(f"write !{full_name(name)} {command.arguments}")
    command.run(session, argument)


def full_name(name: str) -> str | None:
    """As in sqlline, the start of a name will do, if no other starts so."""
    name = _ALIASES.get(name.lower(), name.lower())
    found = [name] if name in COMMANDS else [each for each in COMMANDS if each.startswith(name)]
    return found[0] if len(found) == 1 else None


def command_named(name: str) -> Command | None:
    return COMMANDS.get(full_name(name) or "")


def _choice(what: str, argument: str, choices: Collection[str]) -> str:
    if argument.lower() not in choices:
        raise unknown_name(what, argument, choices)
    return argument.lower()


def _is_on(argument: str) -> bool:
    word = {"true": "on", "false": "off"}.get(argument.lower(), argument)
    return _choice("setting", word, _ON_OFF) == "on"


def _connect(session: Session, argument: str) -> None:
    url, *login = words(argument)
    # A model has its own logins, so for one the user and password are only sqlline's habit.
    if login and login[0] and (server := re.fullmatch(r"((?:jdbc:)?[\w+]+://)([^@]*)", url)):
        url = f"{server[1]}{':'.join(quote(word, safe='') for word in login[:2])}@{server[2]}"
    session.reconnect(url)
    session.output.note("Connected. !tables lists the tables.")


def _load(session: Session, argument: str) -> None:
    session.sources.add_data(session.db, words(argument))


def _run(session: Session, argument: str) -> None:
    session.run_file(argument.strip("\"'"))


def _output_format(session: Session, argument: str) -> None:
    session.output.format = _choice("format", argument, FORMATS)


def _formulas(session: Session, argument: str) -> None:
    session.output.formulas = _choice("setting", argument, FORMULAS)


def _timing(session: Session, argument: str) -> None:
    session.output.is_timed = _is_on(argument)


def _bags(session: Session, argument: str) -> None:
    session.bags = _is_on(argument)


def _set(session: Session, argument: str) -> None:
    name, _, value = argument.partition(" ")
    run_command(session, _choice("setting", name, _SETTINGS), value.strip())


def _help(session: Session, argument: str) -> None:
    from relbuilder.algebra import SYMBOLS

    name = full_name(argument.removeprefix("!"))
    uses = {f"!{n} {c.arguments}": c.summary for n, c in COMMANDS.items() if name in (None, n)}
    width = max(map(len, uses))
    session.output.text("\n".join(f"{use:{width}}  {summary}" for use, summary in uses.items()))
    if name is None:
        session.output.text(
            "\nA QUERY is SQL or algebra. Without one, a command takes the last query."
            "\nTab completes names, and turns a word of algebra into its symbol:\n"
        )
        pairs = [f"{each.symbol} {each.word:15}" for each in SYMBOLS if each.word[0].isalpha()]
        rows = ("".join(row).rstrip() for row in batched(pairs, 4))
        session.output.text("\n".join(f"  {row}" for row in rows))


def _quit(session: Session, argument: str) -> NoReturn:
    raise Quit


def _translating(form: str, name: str) -> Command:
    def run(session: Session, query: str) -> None:
        explanations.translate(session, f"{form} {query}")

    return Command(run, "[QUERY]", f"Writes it as {name}")


COMMANDS = {
    "connect": Command(_connect, "URL [USER PASSWORD]", "Opens a model, a database or a file"),
    "load": Command(_load, "FILE ...", "Adds data to the connection"),
    "run": Command(_run, "FILE", "Runs a script"),
    "tables": Command(listings.tables, "[PATTERN]", "Lists the tables and views"),
    "columns": Command(listings.columns, "[TABLE]", "Lists their columns"),
    "plan": Command(explanations.plan, "[QUERY]", "Shows the logical plan"),
    "optimize": Command(explanations.optimize, "[QUERY]", "Shows the physical plan"),
    "trace": Command(explanations.trace, "[QUERY]", "Shows the optimizer's work, rule by rule"),
    "steps": Command(explanations.steps, "[QUERY]", "Shows the rows of each operator"),
    "stages": Command(explanations.stages, "[QUERY]", "Shows each stage, from text to code"),
    "sql": _translating("sql", "SQL"),
    "algebra": _translating("algebra", "algebra"),
    "latex": _translating("latex", "LaTeX"),
    "python": _translating("python", "builder code"),
    "translate": Command(
        explanations.translate,
        "FORM [QUERY]",
        "Also as words, json, dot, mermaid or a dialect",
        explanations.FORMS,
    ),
    "outputformat": Command(_output_format, "FORMAT", ", ".join(FORMATS), FORMATS),
    "formulas": Command(_formulas, "escape|keep", "For CSV that a spreadsheet would run", FORMULAS),
    "timing": Command(_timing, "on|off", "Shows how long each statement takes", _ON_OFF),
    "bags": Command(_bags, "on|off", "Makes algebra keep duplicates", _ON_OFF),
    "set": Command(_set, "NAME VALUE", "Another way to give those four"),
    "help": Command(_help, "[COMMAND]", "Shows this"),
    "quit": Command(_quit, "", "Ends the shell, as Ctrl-D does"),
}
_SETTINGS = ("outputformat", "formulas", "timing", "bags")
_ALIASES = {
    "?": "help",
    "describe": "columns",
    "exit": "quit",
    "list": "tables",
    "open": "connect",
    "source": "run",
}
