"""How near two strings are, in spelling or in sound."""

from __future__ import annotations

import itertools

from rex import types
from rex.functions.parameters import TEXT
from rex.functions.spellings import NOT_IN_DUCKDB
from rex.functions.table import scalar

_SOUNDS = {
    letter: str(code)
    for code, letters in enumerate(("AEIOUY", "BFPV", "CGJKQSXZ", "DT", "L", "MN", "R"))
    for letter in letters
}


@scalar(
    "STRCMP",
    (TEXT, TEXT),
    types.INTEGER,
    fails=False,
    sql={"duckdb": "CAST({0} > {1} AS INTEGER) - CAST({0} < {1} AS INTEGER)"},
)
def STRCMP(a: str, b: str) -> int:
    """-1, 0 or 1, as the first string sorts before, with or after the second.

    >>> evaluate("STRCMP('a', 'b')")
    (-1,)
    """
    return (a > b) - (a < b)


@scalar(
    "LEVENSHTEIN",
    (TEXT, TEXT),
    types.INTEGER,
    fails=False,
    called=("LEVENSHTEIN", "EDIT_DISTANCE"),
    sql=NOT_IN_DUCKDB,  # It counts bytes.
)
def LEVENSHTEIN(a: str, b: str) -> int:
    """The fewest characters to insert, delete or replace to make one string the other.

    >>> evaluate("LEVENSHTEIN('kitten', 'sitting')")
    (3,)
    """
    above = list(range(len(b) + 1))
    for i, old in enumerate(a, 1):
        row = [i]
        for j, new in enumerate(b):
            row.append(min(row[j] + 1, above[j + 1] + 1, above[j] + (old != new)))
        above = row
    return above[-1]


@scalar("SOUNDEX", (TEXT,), types.sized("VARCHAR", 4), fails=False, sql=NOT_IN_DUCKDB)
def SOUNDEX(text: str) -> str:
    """A code that English names which sound alike share.

    >>> evaluate("SOUNDEX('Robert'), SOUNDEX('Rupert'), SOUNDEX('Ashcraft')")
    ('R163', 'R163', 'A261')
    """
    letters = [letter for letter in text.upper() if "A" <= letter <= "Z"]
    if not letters:
        return ""
    codes = [_SOUNDS.get(letters[0], "0"), *filter(None, map(_SOUNDS.get, letters[1:]))]
    later = "".join(code for code, _ in itertools.groupby(codes))[1:].replace("0", "")
    return f"{letters[0]}{later}000"[:4]


@scalar("DIFFERENCE", (TEXT, TEXT), types.INTEGER, fails=False, sql=NOT_IN_DUCKDB)
def DIFFERENCE(a: str, b: str) -> int:
    """In how many of their four places the SOUNDEX codes agree.

    >>> evaluate("DIFFERENCE('Anne', 'Ann'), DIFFERENCE('Anne', 'Andrew')")
    (4, 2)
    """
    return sum(x == y for x, y in zip(SOUNDEX.definition(a), SOUNDEX.definition(b), strict=False))
