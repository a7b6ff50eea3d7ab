"""`metadata.TABLES` and `metadata.COLUMNS`, which are JDBC's `getTables` and `getColumns`."""

from __future__ import annotations

from relbuilder.metadata_schemas.contents import Listed, table_type
from relbuilder.metadata_schemas.listings import Facts, Listing, ListingTable
from relbuilder.metadata_schemas.standard import number_size
from rex import types

#: The constants of `java.sql.Types`.
_CODES = {
    **{"BOOLEAN": 16, "TINYINT": -6, "SMALLINT": 5, "INTEGER": 4, "BIGINT": -5, "DECIMAL": 3},
    **{"REAL": 7, "DOUBLE": 8, "CHAR": 1, "VARCHAR": 12, "BINARY": -2, "VARBINARY": -3},
    **{"DATE": 91, "TIME": 92, "TIMESTAMP": 93, types.ZONED: 2014, "NULL": 0},
    **{"ROW": 2002, "ARRAY": 2003, "MULTISET": 2003},
}
_OTHER = 1111


def _tables(table: Listed) -> Facts:
    is_ours = isinstance(table.entry, ListingTable)
    yield {"table_type": "SYSTEM TABLE" if is_ours else table_type(table.entry)}


def _columns(table: Listed) -> Facts:
    for position, name, type in table.columns():
        digits, radix, scale = number_size(type)
        yield {
            "column_name": name,
            "data_type": _CODES.get(type.name, _OTHER),
            "type_name": type.full_text,
            "column_size": digits or type.precision,
            "decimal_digits": scale,
            "num_prec_radix": radix,
            "nullable": int(type.nullable),
            "ordinal_position": position,
            "is_nullable": "YES" if type.nullable else "NO",
            "is_autoincrement": "NO",
            "is_generatedcolumn": "NO",
        }


LISTINGS = (
    Listing(
        "TABLES",
        """TABLE_CAT TABLE_SCHEM TABLE_NAME TABLE_TYPE REMARKS TYPE_CAT TYPE_SCHEM TYPE_NAME
        SELF_REFERENCING_COL_NAME REF_GENERATION""",
        _tables,
        also="metadata",
        twins="tableCat tableSchem tableName tableType",
    ),
    Listing(
        "COLUMNS",
        """TABLE_CAT TABLE_SCHEM TABLE_NAME COLUMN_NAME DATA_TYPE# TYPE_NAME COLUMN_SIZE#
        BUFFER_LENGTH# DECIMAL_DIGITS# NUM_PREC_RADIX# NULLABLE# REMARKS COLUMN_DEF SQL_DATA_TYPE#
        SQL_DATETIME_SUB# CHAR_OCTET_LENGTH# ORDINAL_POSITION# IS_NULLABLE SCOPE_CATALOG
        SCOPE_SCHEMA SCOPE_TABLE SOURCE_DATA_TYPE# IS_AUTOINCREMENT IS_GENERATEDCOLUMN""",
        _columns,
        "plans",
        also="metadata",
        twins="""tableCat tableSchem tableName columnName dataType typeName columnSize decimalDigits
        numPrecRadix ordinalPosition isNullable""",
    ),
)
