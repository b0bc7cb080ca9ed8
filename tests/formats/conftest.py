import pytest


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    """Every sample spans several chunks, the last of them short."""
    monkeypatch.setattr("pcnet_cli.formats.scan.CHUNK", 32)
