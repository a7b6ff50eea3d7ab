import subprocess
import sys

import pytest

TEST = """
from relbuilder import RelBuilder, col

def test_plan({fixture}):
    b = RelBuilder().scan("t", data=[{{"id": 1}}]).filter(col("id") > {limit})
    assert b{build} == {fixture}{options}
"""
STORED = """\
# name: test_plan
  LogicalFilter(condition=[>($0, 5)])
    LogicalTableScan(table=[[t]])
"""


@pytest.fixture
def run(pytester):
    def run(*arguments, fixture="plan_snapshot", limit=5, build=".build()", options=""):
        test = TEST.format(fixture=fixture, limit=limit, build=build, options=options)
        pytester.makepyfile(test_it=test)
        return pytester.runpytest_subprocess(*arguments)

    return run


def test_syrupys_own_fixture_stores_a_plan_as_its_text(run, pytester):
    run("--snapshot-update", fixture="snapshot").assert_outcomes(passed=1)
    assert STORED in (pytester.path / "__snapshots__/test_it.ambr").read_text()


def test_a_snapshot_from_its_first_run_to_its_last(run, pytester):
    text, beside = (
        pytester.path / "__snapshots__" / x for x in ("test_it.ambr", ".test_it.plans.jsonl")
    )
    run().stdout.fnmatch_lines(["*has no snapshot yet", "*LogicalFilter*", "*--snapshot-update*"])
    assert not text.parent.exists()
    run("--snapshot-update").assert_outcomes(passed=1)
    assert STORED in text.read_text()

    changed = run("--plan-no-search", limit=60)
    changed.assert_outcomes(failed=1)
    changed.stdout.fnmatch_lines(["*changed | LogicalFilter*t.id, 60)*", "*was | *t.id, 5)*"])
    changed.stdout.no_fnmatch_line("*ROWS*")

    run("--snapshot-update", limit=60).assert_outcomes(passed=1)
    [record] = beside.read_text().splitlines()
    assert '"value":60' in record

    pytester.makepyfile(test_it="def test_other(): pass")
    pytester.runpytest_subprocess("--snapshot-update").assert_outcomes(passed=1)
    assert not text.exists()
    assert not beside.exists()


def test_a_change_that_the_text_hides_rewrites_no_file(run, pytester, monkeypatch):
    def stored(limit, seed):
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        run("--snapshot-update", limit=limit, options="(shape=True)").assert_outcomes(passed=1)
        return {x.name: x.read_bytes() for x in (pytester.path / "__snapshots__").iterdir()}

    assert stored(5, "1") == stored(6, "2")


def test_two_plans_explain_themselves_without_syrupy(pytester):
    pytester.makepyfile("""
        import pytest
        from relbuilder.sample import connect_sample

        def plan(count):
            return connect_sample().plan(f"SELECT {count} AS n FROM book")

        def test_plans():
            assert plan("COUNT(*)") == plan("COUNT(price)")

        def test_only_the_failure_that_ends_the_test():
            with pytest.raises(AssertionError):
                assert plan("COUNT(*)") == plan("MAX(book_id)")
            assert 1 == 2

        def test_fixture(plan_snapshot):
            pass
    """)
    result = pytester.runpytest_subprocess("-p", "no:syrupy")
    result.assert_outcomes(failed=2, errors=1)
    result.stdout.fnmatch_lines(["*pip install syrupy*"])
    result.stdout.fnmatch_lines(["*changed |*COUNT(book.price)*", "*DIFFERENT ROWS*", "*INSERT*"])
    result.stdout.no_fnmatch_line("*MAX(book.book_id)*")


def test_a_folder_of_sql(pytester, monkeypatch):
    pytester.makeini("[pytest]\nplan_suites = queries")
    files = {
        "migration.sql": "DROP TABLE not_a_test",
        "queries/_setup.sql": "-- snapshot: logical shape\nCREATE VIEW v AS SELECT * FROM pet",
        "queries/pet.csv": "name,age\nRex,3\nTom,9\n",
        "queries/one.sql": "-- snapshot: optimized rules rows names\n"
        "SELECT name FROM v a WHERE age IN (SELECT MAX(age) FROM v WHERE name >= a.name);",
        "queries/inner/many.sql": "-- name: good\nSELECT * FROM v;\n"
        "-- name: bad\nSELECT aeg FROM v",
        "queries/own/conftest.py": "import pytest, relbuilder.sample as s\n"
        "@pytest.fixture\ndef plan_db(): return s.connect_sample()",
        "queries/own/books.sql": "SELECT title FROM book",
    }
    for name, text in files.items():
        (pytester.path / name).parent.mkdir(parents=True, exist_ok=True)
        (pytester.path / name).write_text(text)

    def stored(seed):
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        result = pytester.runpytest_subprocess("--snapshot-update")
        result.assert_outcomes(passed=3, failed=1)
        result.stdout.fnmatch_lines(["*many.sql::bad*", '*"aeg"*(line 4, column 8)'])
        paths = list(pytester.path.glob("**/__snapshots__/*"))
        contents = {path.name: path.read_text() for path in paths}
        for path in paths:
            path.unlink()
        return contents

    first = stored("1")
    assert "'Tom'" in first["one.ambr"]
    assert "# name: good\n  LogicalTableScan(table=[[pet]])" in first["many.ambr"]
    assert stored("2") == first


def test_a_builder_is_not_taken_for_a_plan(run):
    result = run("--snapshot-update", build="")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*takes a plan, not a RelBuilder*"])


def test_loading_the_plugin_does_not_load_the_library():
    script = "import sys, relbuilder.testing.plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"rex", "planner", "sqlglot", "duckdb", "pyarrow", "syrupy"} & set(loaded)


def test_an_update_that_fails_deletes_no_snapshot(pytester):
    pytester.makeini("[pytest]\nplan_suites = .")
    pytester.makefile(".sql", a="SELECT 1", b="SELECT 2")
    (pytester.path / "c.SQL").write_bytes("SELECT 'é'\r\n".encode("utf-16"))
    pytester.runpytest("--snapshot-update").assert_outcomes(passed=3)
    pytester.makefile(".sql", a="SELECT nothing")
    pytester.runpytest("--snapshot-update", "-x").assert_outcomes(failed=1)
    pytester.makefile(".sql", a="SELECT 1")
    pytester.runpytest().assert_outcomes(passed=3)
