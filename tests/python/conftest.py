import pytest


@pytest.fixture(autouse=True)
def private_user(tmp_path, monkeypatch):
    """Each test runs in an empty folder, with a library of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PWD", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home/data"))
    monkeypatch.delenv("EARMARK_VOICE", raising=False)
