"""Digests, and bytes written as text. Text is taken as its bytes in UTF-8."""

from __future__ import annotations

import binascii
import zlib
from collections.abc import Sequence

import attrs

from rex import types
from rex.casts import cast
from rex.errors import DataError, ProgrammingError
from rex.functions.dialects import general
from rex.functions.parameters import ANY, BYTES, INT, INTEGRAL, TEXT, keyword
from rex.functions.spellings import NOT_IN_DUCKDB, refusing
from rex.functions.substrings import part_of
from rex.functions.table import constant, documented, macro, scalar
from rex.literals import literal
from rex.nodes import RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType

_DATA = attrs.evolve(TEXT, name="text or bytes", accepts=types.STRINGS | types.BINARIES)


def _bytes(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data


def _digest(name: str, start: str, *aliases: str, in_duckdb: bool = True) -> None:
    def digest(data: str | bytes) -> str:
        import hashlib

        return hashlib.new(name.lower(), _bytes(data), usedforsecurity=False).hexdigest()

    doc = f"""The {name} digest, in hexadecimal.

    >>> evaluate("LEFT({name}('abc'), 8)")
    ({start!r},)
    """
    sql = {} if in_duckdb else NOT_IN_DUCKDB
    declare = scalar(name, (_DATA,), types.VARCHAR, fails=False, called=(name, *aliases), sql=sql)
    declare(documented(doc, digest))


_digest("MD5", "90015098")
_digest("SHA1", "a9993e36", "SHA")
_digest("SHA224", "23097d22", in_duckdb=False)
_digest("SHA256", "ba7816bf")
_digest("SHA384", "cb00753f", in_duckdb=False)
_digest("SHA512", "ddaf35a1", in_duckdb=False)


@macro("SHA2", (_DATA, INT))
def SHA2(system: TypeSystem, data: RexNode, bits: RexNode) -> RexNode:
    """The SHA-2 digest of that many bits.

    >>> evaluate("SHA2('abc', 256) = SHA256('abc')")
    (True,)
    """
    if constant(bits) not in (0, 224, 256, 384, 512):
        raise ProgrammingError("the size of a SHA2 digest is a constant: 224, 256, 384 or 512")
    return general(system, f"SHA{constant(bits) or 256}", data)


@scalar("CRC32", (_DATA,), types.BIGINT, fails=False, sql=NOT_IN_DUCKDB)
def CRC32(data: str | bytes) -> int:
    """The 32-bit cyclic redundancy check.

    >>> evaluate("CRC32('abc')")
    (891568578,)
    """
    return zlib.crc32(_bytes(data))


@scalar("COMPRESS", (_DATA,), types.VARBINARY, fails=False, sql=NOT_IN_DUCKDB)
def COMPRESS(data: str | bytes) -> bytes:
    """The length in four bytes, least first, and then a zlib stream. Nothing stays nothing.

    >>> evaluate("OCTET_LENGTH(COMPRESS(REPEAT('a', 1000))) < 30")
    (True,)
    """
    plain = _bytes(data)
    return plain and len(plain).to_bytes(4, "little") + zlib.compress(plain)


@macro("BIT_LENGTH", (_DATA,))
def BIT_LENGTH(system: TypeSystem, data: RexNode) -> RexNode:
    """The number of bits.

    >>> evaluate("BIT_LENGTH('é')")
    (16,)
    """
    return general(system, "*", general(system, "OCTET_LENGTH", data), literal(8))


@scalar("HEX", (INTEGRAL,), types.VARCHAR, fails=False, sql={"duckdb": "hex(CAST({0} AS BIGINT))"})
def HEX_OF_INTEGER(number: int) -> str:
    """In base 16. A negative number shows all its 64 bits.

    >>> evaluate("HEX(255)")
    ('FF',)
    """
    return f"{number % 2**64:X}"


@scalar("HEX", (_DATA,), types.VARCHAR, fails=False)
def HEX(data: str | bytes) -> str:
    """Two hexadecimal digits for each byte.

    >>> evaluate("HEX('é')")
    ('C3A9',)
    """
    return _bytes(data).hex().upper()


@macro("TO_HEX", (ANY,))
def TO_HEX(system: TypeSystem, value: RexNode) -> RexNode:
    """HEX, in lower case.

    >>> evaluate("TO_HEX(255)")
    ('ff',)
    """
    digits = general(system, "HEX", value)
    return digits if system.dialect == "duckdb" else general(system, "LOWER", digits)


@scalar("BIN", (INT,), types.VARCHAR, fails=False, sql={"duckdb": "bin(CAST({0} AS BIGINT))"})
def BIN(number: int) -> str:
    """In base 2. A negative number shows all its 64 bits.

    >>> evaluate("BIN(5)")
    ('101',)
    """
    return f"{number % 2**64:b}"


@scalar(
    "FROM_HEX",
    (TEXT,),
    types.VARBINARY,
    called=("FROM_HEX", "UNHEX"),
    sql={
        "duckdb": refusing(
            "regexp_matches({0}, '[^0-9A-Fa-f]')", "the text is not hexadecimal", "from_hex({0})"
        )
    },
)
def FROM_HEX(digits: str) -> bytes:
    """The bytes that hexadecimal digits stand for.

    >>> evaluate("FROM_HEX('6162')")
    (b'ab',)
    """
    try:
        return binascii.unhexlify("0" * (len(digits) % 2) + digits)
    except ValueError:
        raise DataError(f"{digits[:80]!r} is not hexadecimal") from None


@scalar(
    "TO_BASE64",
    (_DATA,),
    types.VARCHAR,
    fails=False,
    called=("TO_BASE64", "BASE64"),
    sql={
        "duckdb": lambda call: (
            "to_base64(encode({0}))"
            if call.operands[0].type.family == "STRING"
            else "to_base64({0})"
        )
    },
)
def TO_BASE64(data: str | bytes) -> str:
    """In base 64, on one line.

    >>> evaluate("TO_BASE64('ab')")
    ('YWI=',)
    """
    return binascii.b2a_base64(_bytes(data), newline=False).decode()


@scalar(
    "FROM_BASE64", (TEXT,), types.VARBINARY, called=("FROM_BASE64", "UNBASE64"), sql=NOT_IN_DUCKDB
)
def FROM_BASE64(text: str) -> bytes:
    """The bytes that text in base 64 stands for. Blanks and line ends are skipped.

    >>> evaluate("FROM_BASE64('YWI=')")
    (b'ab',)
    """
    try:
        return binascii.a2b_base64("".join(text.split()), strict_mode=True)
    except ValueError:
        raise DataError(f"{text[:80]!r} is not in base 64") from None


def _format_of(operand: RexNode) -> str:
    name = str(constant(operand)).upper()
    if name not in ("HEX", "BASE64"):
        raise ProgrammingError("the format is the constant 'hex' or 'base64'")
    return name


@macro("ENCODE", (_DATA, TEXT))
def ENCODE(system: TypeSystem, data: RexNode, format: RexNode) -> RexNode:
    """Bytes as text, in the format 'hex' or 'base64'.

    >>> evaluate("ENCODE(x'ff', 'hex')")
    ('ff',)
    """
    return general(system, f"TO_{_format_of(format)}", data)


@macro("DECODE", (TEXT, TEXT))
def DECODE_TEXT(system: TypeSystem, text: RexNode, format: RexNode) -> RexNode:
    """The inverse of ENCODE.

    >>> evaluate("DECODE('YWI=', 'base64')")
    (b'ab',)
    """
    return general(system, f"FROM_{_format_of(format)}", text)


@macro("ENCODE", (TEXT,))
def TO_UTF8(_: TypeSystem, text: RexNode) -> RexNode:
    """The bytes of text in UTF-8.

    >>> evaluate("DECODE(ENCODE('é'))")
    ('é',)
    """
    return cast(text, types.VARBINARY)


@macro("DECODE", (BYTES,))
def FROM_UTF8(_: TypeSystem, data: RexNode) -> RexNode:
    """The text that bytes in UTF-8 stand for.

    >>> evaluate("DECODE(x'c3a9')")
    ('é',)
    """
    return cast(data, types.VARCHAR)


_CHARACTER_SETS = {
    **dict.fromkeys(("UTF8", "UTF8MB4", "UTF16", "UTF32"), "utf-8"),
    **{name: name for name in ("LATIN1", "ASCII", "GBK", "BIG5")},
}


def _transcoded_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    keyword(operands[1], _CHARACTER_SETS, "character set")
    return part_of(0)(operands, system)


@scalar(
    "TRANSLATE",
    (TEXT, TEXT),
    _transcoded_type,
    called=("$TRANSCODE",),
    sql={"": lambda call: f"CONVERT({{0}} USING {constant(call.operands[1])})", **NOT_IN_DUCKDB},
)
def TRANSCODE(text: str, character_set: str) -> str:
    """`CONVERT(text USING set)`: the same text. A character that the set lacks is an error.

    >>> evaluate("CONVERT('café' USING latin1)")
    ('café',)
    """
    try:
        text.encode(_CHARACTER_SETS[character_set])
    except UnicodeEncodeError as error:
        raise DataError(f"{character_set} has no {text[error.start]!r}") from None
    return text


@scalar("URL_ENCODE", (TEXT,), types.VARCHAR, fails=False)
def URL_ENCODE(text: str) -> str:
    """With a `%` code for each byte that is not a letter, a digit or one of `-._~`.

    >>> evaluate("URL_ENCODE('a b/é')")
    ('a%20b%2F%C3%A9',)
    """
    import urllib.parse

    return urllib.parse.quote(text, safe="")


@scalar("URL_DECODE", (TEXT,), types.VARCHAR, sql=NOT_IN_DUCKDB)
def URL_DECODE(text: str) -> str:
    """The inverse of URL_ENCODE.

    >>> evaluate("URL_DECODE('a%20b')")
    ('a b',)
    """
    import urllib.parse

    return urllib.parse.unquote(text, errors="strict")
