"""Numbers, with either decimal mark, and with or without separators of thousands."""

from __future__ import annotations

import re
from collections.abc import Collection
from decimal import Decimal
from typing import Any

from relbuilder.adapters.csv.spellings.spelling import Spelling
from relbuilder.adapters.objects import roomy_decimal
from rex import types
from rex.conversions import number_fitter
from rex.duckdb_sql.names import text_literal
from rex.types import RelDataType

#: Money and measures have few places. A number with more was a float when it was written.
_MAX_SCALE = 9
#: Unless it has more digits than any float needs.
_FLOAT_DIGITS = 17
_FLOAT_MARK = re.compile("[eEnN]")
#: A program writes 1.2E4 or 12E+3. Without a point or a sign, 12E3 is a code.
_CODE = re.compile(r"\d+E\d+")

# Up to 9.2e18, which is nearly all of BIGINT. Zeros or a plus in front make a code of it.
INTEGERS = Spelling(types.BIGINT, r"-?(?:0|[1-9]\d{0,17}|[1-8]\d{18}|9[01]\d{17})", int)


def _is_long(cell: str) -> bool:
    return len(re.sub(r"\D", "", cell).strip("0")) > _FLOAT_DIGITS


def _short_numbers(point: str) -> str:
    """A pattern for those that are not long, so that a long one further down is noticed."""
    most = _FLOAT_DIGITS
    by_width = [rf"[1-9]\d{{{n}}}{point}\d{{1,{most - n - 1}}}0*" for n in range(most - 1)]
    small, whole = rf"0?{point}0*\d{{1,{most}}}0*", rf"0|[1-9]\d{{0,{most - 1}}}0*(?:{point}0+)?"
    return "|".join([small, *by_width, whole])


def with_mark(mark: str, cells: Collection[str], declared: RelDataType | None) -> Spelling | None:
    """Numbers with this decimal mark, in the narrowest type that loses none of the cells."""
    point, other = re.escape(mark), ",."[mark == ","]
    parts = [cell.lstrip("+-−").partition(mark) for cell in cells]
    scale = max((len(fraction) for _, _, fraction in parts), default=0)
    # Digits set apart by plain spaces are more often a code than a whole number.
    separators = other + "'’\xa0\u202f" + " " * bool(scale or declared)
    used = "".join(c for c in separators + "−" if any(c in cell for cell in cells))
    width = max((sum(map(str.isdigit, whole)) for whole, _, _ in parts), default=0)
    could_be_exact = width + scale <= types.MAX_PRECISION
    has_mark = any(map(_FLOAT_MARK.search, cells))
    was_float = scale > _MAX_SCALE and not (could_be_exact and any(map(_is_long, cells)))
    if declared:
        type = declared
    elif not scale and any(map(_CODE.fullmatch, cells)):
        return None
    elif has_mark or was_float:
        type = types.DOUBLE
    elif not could_be_exact:
        return None
    else:
        type = types.BIGINT if width <= 18 and not scale else roomy_decimal(width, scale)

    is_float = type.name in types.APPROXIMATE
    room = 308 if is_float or declared else type.whole_digits - (type is types.BIGINT)
    whole = r"\d+" if declared else rf"0|[1-9]\d{{0,{room - 1}}}"
    if grouping := used.replace("−", ""):
        # Beside its groups of three, a number has whatever digits there is still room for.
        group, (most, rest) = rf"(?:[{grouping}]\d{{3}})", divmod(room - 1, 3)
        whole += rf"|[1-9]\d{{0,2}}{group}{{1,{most - 1}}}" * (most > 1)
        whole += rf"|[1-9]\d{{0,{rest}}}{group}{{{most}}}" * (most > 0)
    sign = "[-" + "+" * bool(scale or declared or is_float) + "−" * ("−" in used) + "]?"
    if is_float and could_be_exact and not (declared or has_mark or grouping):
        number = _short_numbers(point)
    elif is_float:
        number = rf"(?:(?:{whole})(?:{point}\d+)?|{point}\d+)(?:[eE][-+]?\d{{1,3}})?"
        number += "|(?i:nan|inf|infinity)"
    elif type.fraction_digits:
        fraction = rf"{point}\d{{1,{type.scale}}}0*"
        number = f"(?:{whole})(?:{fraction})?|{fraction}"
    else:
        number = f"(?:{whole})" + f"(?:{point}0+)?" * bool(declared)

    changes = {c: "-" if c == "−" else "" for c in used} | ({",": "."} if mark == "," else {})
    table = str.maketrans(changes)
    read, fit = float if is_float else Decimal, number_fitter(type)

    def sql(cell: str) -> str:
        for old, new in changes.items():
            cell = f"replace({cell}, {text_literal(old)}, '{new}')"
        # Read straight as a REAL, a number that is too large would become infinity.
        return f"CAST({cell} AS DOUBLE)" if type.name == "REAL" else cell

    option = f"decimal={mark!r}" if scale or other in used else ""
    pattern = f"{sign}(?:{number})"

    def parse(cell: str) -> Any:
        return fit(read(cell.translate(table) if changes else cell))

    return Spelling(type, pattern, parse, sql, option)
