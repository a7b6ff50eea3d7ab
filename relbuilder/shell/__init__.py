"""The `relbuilder` command."""

from relbuilder.shell.command import main

__all__ = ["main"]
