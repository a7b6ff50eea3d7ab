import pytest


@pytest.fixture
def pytester(pytester, monkeypatch):
    """An empty project. Loading Hypothesis would double the time of each run in it."""
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:hypothesispytest")
    return pytester
