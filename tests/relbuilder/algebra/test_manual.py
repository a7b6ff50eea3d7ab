"""The examples in the manual's tables are queries that run."""

import re
from pathlib import Path

import pytest

from relbuilder import to_algebra
from relbuilder.sample import connect_sample

PAGE = (Path(__file__).parents[3] / "docs" / "algebra.md").read_text(encoding="utf-8")
TABLES = re.findall(r"\| Example \|\n(?:\|.*\n)+", PAGE)
EXAMPLES = [example for table in TABLES for example in re.findall(r"`([^`]+)` \|\n", table)]


def test_both_tables_are_found():
    assert len(TABLES) == 2


@pytest.mark.parametrize("text", EXAMPLES)
def test_an_example_runs_and_reads_back(text):
    db, parameters = connect_sample(engine="python"), (3, 10) if "?" in text else ()
    plan = db.algebra(text)
    again = db.algebra(to_algebra(plan))
    rows = [sorted(map(repr, db.execute(each, parameters))) for each in (plan, again)]
    assert rows[0] == rows[1]
