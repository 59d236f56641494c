import pytest


@pytest.fixture
def computed(tmp_path, monkeypatch):
    """Gives what the stages of tests/engine/stages.py have done since it was last called."""
    monkeypatch.setenv("STAGE_LOG", str(log := tmp_path / "stages.log"))

    def since(kind=""):
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return sorted(line for line in lines if line.startswith(kind))

    return since
