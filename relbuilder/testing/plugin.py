"""The pytest plugin. Every test run imports it, so it imports nothing until a test asks."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from relbuilder.testing.snapshots import PlanSnapshot

#: The failed comparisons of the running test: the headline of each, and how to explain it.
_FAILED = pytest.StashKey[dict[str, Callable[[], str]]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("plan_suites", "folders whose .sql files are snapshot tests", type="paths")
    parser.getgroup("relbuilder").addoption(
        "--plan-no-search",
        action="store_true",
        help="when a plan has changed, do not look for a database on which its rows have",
    )


@pytest.fixture
def plan_snapshot(request: pytest.FixtureRequest) -> PlanSnapshot:
    """`assert plan == plan_snapshot` compares with the plan text that --snapshot-update stored."""
    if not hasattr(request.config.option, "update_snapshots"):
        pytest.fail("plan_snapshot needs syrupy: pip install syrupy", pytrace=False)
    from relbuilder.testing.snapshots import PlanSnapshot

    return PlanSnapshot(request.getfixturevalue("snapshot"))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() != ".sql" or file_path.name.startswith("_"):
        return None
    for folder in parent.config.getini("plan_suites"):
        if file_path.resolve().is_relative_to(folder.resolve()):
            from relbuilder.testing.suites import SqlFile

            return SqlFile.from_parent(parent, path=file_path, suite=folder.resolve())
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_assertrepr_compare(
    config: pytest.Config, op: str, left: object, right: object
) -> list[str] | None:
    if op != "==" or "planner.nodes" not in sys.modules:
        return None
    from relbuilder.testing.comparisons import failed_comparison

    failed = failed_comparison(left, right, search=not config.option.plan_no_search)
    if failed is None:
        return None
    headline, explain = failed
    config.stash.setdefault(_FAILED, {})[headline] = explain
    return [headline]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Explains in a note on the error, since pytest cuts an assertion's own text at 8 lines."""
    try:
        return (yield)
    except AssertionError as error:
        for headline, explain in item.config.stash.get(_FAILED, {}).items():
            if headline in str(error):
                error.add_note(f"\n{_attempt(explain)}")
        raise
    finally:
        item.config.stash.get(_FAILED, {}).clear()


def _attempt(explain: Callable[[], str]) -> str:
    """A fault in the explanation must not take the place of the failure that it explains."""
    try:
        return explain()
    except Exception as error:
        return f"Explaining the difference raised {error!r}."


@pytest.hookimpl(wrapper=True)
def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> Generator[None, None, None]:
    """Runs around syrupy's writing of its files, and with xdist, after every worker's."""
    options = session.config.option
    if exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        # Syrupy takes the snapshot of a test that broke, or never ran, to be unused.
        options.no_cleanup = True
    yield
    flags = ("update_snapshots", "update_new_snapshots_only")
    if any(getattr(options, x, False) for x in flags) and not hasattr(
        session.config, "workerinput"
    ):
        from relbuilder.testing.records import tidy_session

        tidy_session(session.config)
