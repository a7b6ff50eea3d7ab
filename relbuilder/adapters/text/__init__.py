"""The text of a file: `source` opens it, and `code_pages` tells which alphabet it is in."""

from relbuilder.adapters.text.documents import read_text
from relbuilder.adapters.text.source import Source

__all__ = ["Source", "read_text"]
