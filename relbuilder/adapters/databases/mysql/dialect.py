"""What MySQL and MariaDB compute just as we do."""

from __future__ import annotations

from typing import Any, ClassVar

from planner import nodes
from planner.nodes import RelNode
from relbuilder.sql_writer import templates
from relbuilder.sql_writer.dialects.mysql import MySQL
from relbuilder.sql_writer.dialects.standard import by_type, like_with_backslashes
from relbuilder.sql_writer.exact import Exact
from relbuilder.sql_writer.fragments import ATOM, Sql, connected
from rex import types
from rex.functions.table import Computed, Spelling, Typed
from rex.nodes import RexAggregate, RexCall, RexNode
from rex.types import RelDataType

#: It sorts by no more than this many bytes of a value, as the connection is set up.
SORTED_BYTES = 8192
_MAX_SCALE = 30


def _arithmetic(symbol: str) -> Spelling:
    """A whole DECIMAL may be a BIGINT there, even an unsigned one, which would overflow."""

    def spell(call: RexCall) -> str:
        is_whole = call.type.name == "DECIMAL" and not call.type.fraction_digits
        return f"CAST({{0}} AS DECIMAL(38)) {symbol} {{1}}" if is_whole else f"{{0}} {symbol} {{1}}"

    return spell


def _sum(call: RexAggregate) -> str:
    """Only a further operation fails if it has overflowed. An infinity would be sent as 0."""
    total = "SUM({0})" if call.function.name == "SUM" else "COALESCE(SUM({0}), 0)"
    return total + {"BIGINT": " DIV 1", "DOUBLE": " * 1E0"}.get(call.arguments[0].type.name, "")


class ExactMySQL(Exact, MySQL):
    """Text is in the collation `kept`, which most indexes have, or else in `wide`, of utf8mb4.

    So any two values can be compared. That finds rows by an index, and their bytes then decide.
    """

    type_names: ClassVar = {**MySQL.type_names, "REAL": "DOUBLE"}
    spellings: ClassVar = {
        **MySQL.spellings,
        **{symbol: _arithmetic(symbol) for symbol in "+-*"},
        **dict.fromkeys(("SUM", "$SUM0"), _sum),
        **dict.fromkeys(("ABS", "-(number)", "FLOOR", "CEIL"), None),
        "AVG": "SUM({0}) * 1E0 / COUNT({0})",
        "/": by_type(real="{0} / {1}", other="CAST({0} AS SIGNED) DIV {1}"),
        "MOD": by_type(integer="MOD(CAST({0} AS SIGNED), {1})"),
        "POSITION": None,
        "LIKE": like_with_backslashes("CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin", "\\\\"),
    }

    def __init__(self, kept: str, default: str) -> None:
        self.kept, self.wide = kept, kept if kept.startswith("utf8mb4") else default

    def runs(self, rel: RelNode) -> bool:
        # It sorts to group, too.
        keys = rel.keys if isinstance(rel, nodes.Aggregate) else ()
        keys = tuple(key.index for key in rel.order) if isinstance(rel, nodes.Sort) else keys
        fields = [rel.inputs[0].row_type.types[key] for key in keys]
        return all(map(_is_short, fields)) and super().runs(rel)

    def type_name(self, type: RelDataType) -> str:
        if type.fraction_digits > _MAX_SCALE:
            raise self.lacks(f"a value of type {type}")
        return super().type_name(type)

    def quoted(self, name: str) -> str:
        return super(MySQL, self).quoted(name)

    def text(self, value: str) -> Sql:
        """A bare constant would be converted to the narrower encoding of a column, or fail to."""
        text = super().text(value)
        is_plain = self.kept == self.wide or value.isascii()
        return text if is_plain else Sql(f"CONVERT({text.text} USING utf8mb4)")

    def constant(self, value: Any, type: RelDataType) -> Sql:
        """A CHAR has no padding there."""
        is_padded = type.name == "CHAR" and value is not None
        return super().constant(value.rstrip(" ") if is_padded else value, type)

    def literal(self, value: Any, type: RelDataType) -> Sql:
        is_plain = value is not None or type.family == "STRING"
        return self.constant(value, type) if is_plain else super().literal(value, type)

    def key(self, value: Sql, type: RelDataType, is_ordered: bool = False) -> Sql:
        if type.family == "STRING" and self.kept != self.wide:
            value = Sql(f"CONVERT({value.text} USING utf8mb4)", ATOM, value.copies)
        return super().key(value, type)

    def from_key(self, key: Sql, type: RelDataType) -> Sql:
        return Sql(self.widened(key.text)) if type.family == "STRING" else key

    def widened(self, text: str) -> str:
        return f"(CONVERT({text} USING utf8mb4) COLLATE {self.wide})"

    def compared(self, template: str, a: Sql, b: Sql, type: RelDataType, op: str) -> Sql:
        fill = templates.parse(template).fill
        exact = fill([self.key(a, type), self.key(b, type)])
        is_searched = type.family == "STRING" and op == "="
        return self._both(fill([a, b]), exact) if is_searched else exact

    def among(self, value: Sql, type: RelDataType, values: str, word: str = "IN") -> Sql:
        exact = super().among(value, type, values, word)
        if type.family != "STRING" or word != "IN":
            return exact
        return self._both(super().among(value, types.VARBINARY, values), exact)

    def _both(self, loose: Sql, exact: Sql) -> Sql:
        return connected("AND", [loose, exact])._replace(copies=2 * exact.copies)

    def spelling(self, function: Computed, call: RexNode) -> str:
        template = super().spelling(function, call)
        if function.name in ("MIN", "MAX") and call.type.family == "STRING":
            return Typed(self.widened(f"{function.name}({self.key(Sql('{0}'), call.type).text})"))
        return template

    def conversion(self, call: RexCall, source: RelDataType, target: RelDataType) -> str | None:
        if target.name == "REAL" or (target.name == "CHAR" and source.name not in types.UNTYPED):
            return None
        return super().conversion(call, source, target)


def _is_short(type: RelDataType) -> bool:
    is_sized = type.precision is not None and 4 * type.precision < SORTED_BYTES
    return is_sized or type.family not in ("STRING", "BINARY")
