import pytest

from tests.support import SAMPLE, run


@pytest.fixture(scope="session")
def aligned(tmp_path_factory):
    """fastspeech2 on the bundled sample. Tests borrow its aligner, and leave it as it is."""
    run(SAMPLE, out := tmp_path_factory.mktemp("aligned") / "out", recipe="fastspeech2")
    return out


@pytest.fixture
def borrowed(aligned):
    return f"stages.align.fitted_from={aligned}"
