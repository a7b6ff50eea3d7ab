"""Redis's patterns of keys, which match bytes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

PAGE = 1000
_PART = re.compile(rb"\\.|\[(?:\\.|[^]])*\]?|.", re.DOTALL)
_MEMBER = re.compile(rb"\\(.)|(.)-(.)|(.)", re.DOTALL)


def escaped(text: str) -> str:
    """The pattern that matches just this text."""
    return re.sub(r"[][*?\\]", r"\\\g<0>", text)


def matcher(pattern: bytes) -> Callable[[bytes], object]:
    """Tells whether SCAN would give a key.

    >>> [bool(matcher(rb"a[^0-4]\\**")(key)) for key in (b"a5*x", b"a3*", b"a5x")]
    [True, False, False]
    """
    runs = [b""]
    for part in _PART.findall(pattern):
        if part == b"*":
            runs.append(b"")
        elif part.startswith(b"["):
            runs[-1] += _class(part[1:].removesuffix(b"]"))
        else:
            runs[-1] += b"." if part == b"?" else re.escape(part[-1:])
    middle = b"".join(b"(?>.*?%s)" % run for run in runs[1:-1])
    last = b".*" + runs[-1] if len(runs) > 1 else b""
    return re.compile(runs[0] + middle + last, re.DOTALL).fullmatch


def _class(members: bytes) -> bytes:
    ranges = (
        sorted([low, high]) if low else [quoted + plain] * 2
        for quoted, low, high, plain in _MEMBER.findall(members.removeprefix(b"^"))
    )
    listed = b"".join(b"\\x%02x-\\x%02x" % (low[0], high[0]) for low, high in ranges)
    one = b"[%s]" % listed if listed else b"(?!)"
    return b"(?!%s)." % one if members.startswith(b"^") else one


def scanned(client: Any, pattern: bytes) -> Iterator[list[bytes]]:
    """A page of keys for each SCAN, which may give a key twice while the database is resized.

    It keeps to one connection. The client would reconnect unseen, and to a server that has started
    again the cursor means another place.
    """
    connection, cursor = client.connection_pool.get_connection(), None
    try:
        while cursor != b"0":
            connection.send_command("SCAN", cursor or 0, "MATCH", pattern, "COUNT", PAGE)
            cursor, keys = connection.read_response()
            yield keys
    finally:
        client.connection_pool.release(connection)
