"""The pytest plugin. Every test run imports it, so it imports nothing until a test asks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from syrupy.assertion import SnapshotAssertion


@pytest.fixture
def plan_snapshot(request: pytest.FixtureRequest) -> SnapshotAssertion:
    """`assert plan == plan_snapshot` compares with the plan text that --snapshot-update stored."""
    if not hasattr(request.config.option, "update_snapshots"):
        pytest.fail("plan_snapshot needs syrupy: pip install syrupy", pytrace=False)
    from relbuilder.testing.snapshots import PlanExtension

    snapshot: SnapshotAssertion = request.getfixturevalue("snapshot")
    return snapshot.use_extension(PlanExtension)
