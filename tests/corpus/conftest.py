import pytest

from tests.support import tone, write


@pytest.fixture
def listing(tmp_path):
    """Saves a listing beside three audio files."""
    for name in ("a", "b", "é"):
        write(tmp_path / f"wavs/{name}.wav", tone(seconds=3))

    def save(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def tree(tmp_path):
    """Makes a corpus from the names of its audio files, and the contents of its other files by name."""

    def make(audio, files):
        for name in audio.split():
            write(tmp_path / "corpus" / name, tone(seconds=3), format="WAV")
        for name, content in files.items():
            (tmp_path / "corpus" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "corpus" / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "corpus"

    return make
