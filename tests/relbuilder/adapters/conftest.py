import duckdb
import pytest

from relbuilder.adapters import arrow


@pytest.fixture(scope="session")
def read_every_way():
    """The rows of a file, once Python, Arrow and (where it may) DuckDB are seen to agree."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    # Nothing that we ask of DuckDB may depend on the machine's zone.
    connection.sql("SET TimeZone = 'Asia/Tokyo'")

    def rows_of(batches, table):
        return [row for batch in batches for row in arrow.batch_to_rows(batch, table.row_type)]

    def read(table):
        rows = list(table.scan())
        # By their text, so that NaN equals NaN, and 1.50 does not equal 1.5.
        assert repr(rows_of(table.arrow().to_batches(), table)) == repr(rows)
        if query := table.duckdb_query():
            assert repr(rows_of(connection.sql(query).to_arrow_reader(), table)) == repr(rows)
        return rows

    yield read
    connection.close()
