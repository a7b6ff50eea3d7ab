"""A function is one declaration."""

import pytest

from relbuilder import NotSupportedError, to_sql
from rex import types
from rex.functions.parameters import DATETIME
from rex.functions.table import FUNCTIONS, resolve, scalar


def test_one_declaration_serves_both_engines_and_the_dialects_that_it_names(db, monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "IS_WEEKEND", [])
    resolve.cache_clear()
    sql = {"duckdb": "isodow({0}) > 5", "postgres": "EXTRACT(ISODOW FROM {0}) > 5"}

    @scalar("IS_WEEKEND", (DATETIME,), types.BOOLEAN, fails=False, sql=sql)
    def is_weekend(day):
        return day.isoweekday() > 5

    db.executescript("CREATE TABLE t (d DATE); INSERT INTO t VALUES ('2024-03-01'), ('2024-03-02')")
    plan = db.plan("SELECT IS_WEEKEND(d) AS is_off FROM t")
    assert sorted(db.execute(plan)) == [(False,), (True,)]
    assert "EXTRACT(ISODOW FROM d) > 5" in to_sql(plan, "postgres")
    with pytest.raises(NotSupportedError, match="IS_WEEKEND"):
        to_sql(plan, "mysql")
