"""A quick, seeded slice of tests/long/fuzz.py."""

import pytest

from ..long import fuzz


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_only_our_own_errors_come_out(target, tmp_path, monkeypatch):
    if target == "substrait":
        pytest.importorskip("substrait")
    monkeypatch.chdir(tmp_path)
    accepted, faults = fuzz.fuzz(target, {"sql": 700, "models": 30}.get(target, 150))
    assert faults == {}
    assert accepted
