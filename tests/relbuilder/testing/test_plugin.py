import subprocess
import sys

import pytest

TEST = """
from relbuilder import RelBuilder, col

def test_plan({fixture}):
    b = RelBuilder().scan("t", data=[{{"id": 1}}]).filter(col("id") > {limit})
    assert b{build} == {fixture}
"""
STORED = """\
# name: test_plan
  LogicalFilter(condition=[>($0, 5)])
    LogicalTableScan(table=[[t]])
"""


@pytest.fixture
def run(pytester):
    def run(*arguments, fixture="plan_snapshot", limit=5, build=".build()"):
        pytester.makepyfile(test_it=TEST.format(fixture=fixture, limit=limit, build=build))
        return pytester.runpytest_subprocess("-vv", *arguments)

    return run


@pytest.mark.parametrize("fixture", ["plan_snapshot", "snapshot"])
def test_a_plan_is_stored_as_its_text_and_a_change_is_shown(fixture, run, pytester):
    run("--snapshot-update", fixture=fixture).assert_outcomes(passed=1)
    assert STORED in (pytester.path / "__snapshots__/test_it.ambr").read_text()
    run(fixture=fixture).assert_outcomes(passed=1)
    changed = run("--snapshot-no-colors", fixture=fixture, limit=60)
    changed.assert_outcomes(failed=1)
    changed.stdout.fnmatch_lines(["*- LogicalFilter*5)*", "*+ LogicalFilter*60)*"])


def test_a_builder_is_not_taken_for_a_plan(run):
    result = run("--snapshot-update", build="")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*takes a plan, not a RelBuilder*"])


def test_without_syrupy_it_says_what_to_install(run):
    run("-p", "no:syrupy").stdout.fnmatch_lines(["*pip install syrupy*"])


def test_loading_the_plugin_does_not_load_the_library():
    script = "import sys, relbuilder.testing.plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"rex", "planner", "sqlglot", "duckdb", "pyarrow", "syrupy"} & set(loaded)
