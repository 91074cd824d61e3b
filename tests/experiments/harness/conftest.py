import pytest


@pytest.fixture
def unpublished(monkeypatch):
    """Drawing takes longer than these runs, and has tests of its own."""
    monkeypatch.setattr("experiments.report.publish", lambda experiment, folder: None)
