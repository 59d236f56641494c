import importlib.util
import os
import re
import shutil
from pathlib import Path

import pytest

from preprocess import load_audio
from preprocess.datasets.audio_language.tokens import load_tokenizer
from preprocess.dsp.jit import compile_once
from preprocess.errors import SettingsError
from preprocess.models.checkpoint import locate
from preprocess.models.speakers.files import find_speaker_file
from preprocess.stages import Speakers
from preprocess.stages.api import Context, Grid
from tests import tiny_models
from tests.support import REPO, SAMPLE, need, only_in_ci, write

# No library may look for a cloud's metadata service, or report to its makers.
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_DATASETS_OFFLINE": "1"}
# The fixtures that give the reference data or a model from the hub.
FROM_OUTSIDE = {"shared", "voices", "wav2vec2", "whisper", "mimi", "t5"}


def pytest_collection_modifyitems(items):
    for item in items:
        if FROM_OUTSIDE.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish(session):
    """librosa compiles kernels when these modules are imported, and two processes that do so at once ruin its cache."""
    if any(hasattr(item.module, "librosa") for item in session.items):
        source = importlib.util.find_spec("librosa").origin
        modules = ["librosa.core.pitch", "librosa.beat"]
        compile_once([modules, source, os.stat(source).st_mtime], lambda: list(map(importlib.import_module, modules)))


def pytest_runtest_setup(item):
    if item.get_closest_marker("long"):
        only_in_ci("it is long")


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("PREPROCESS_SHARED", REPO.parent / "shared"))
    need((folder / "data").is_dir(), "the reference data in ../shared, or wherever PREPROCESS_SHARED says")
    return folder


@pytest.fixture(scope="session")
def data(shared):
    return shared / "data"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(autouse=True)
def pyworld_where_used(request):
    """Tests of WORLD say so in their name or parameters."""
    if re.search(r"\bdio\b|harvest|world", request.node.name):
        need(importlib.util.find_spec("pyworld"), "pyworld")


def hub_model(name, load=locate):
    try:
        load(name)
    except SettingsError:
        need(False, f"the model {name}, which is downloaded")
    return name


@pytest.fixture(scope="session")
def wav2vec2(ge2e):
    """With the speaker model, which tts runs beside it."""
    return hub_model("facebook/wav2vec2-base-960h")


@pytest.fixture(scope="session")
def ge2e():
    return hub_model("ge2e", find_speaker_file)


@pytest.fixture(scope="session")
def speaker_models(ge2e):
    """Both that the speakers stage needs."""
    hub_model("onnx-community/pyannote-segmentation-3.0", lambda _: Speakers().resolve(Context(Grid(16000, 256), {})))


@pytest.fixture(scope="session")
def voices(tmp_path_factory):
    """An output directory for the tests that need LibriSpeech's speaker vectors, so that each clip's is made once."""
    only_in_ci("it runs a model on all of LibriSpeech's clips")
    return tmp_path_factory.mktemp("voices")


@pytest.fixture(scope="session")
def whisper():
    return hub_model("openai/whisper-tiny")


@pytest.fixture(scope="session")
def mimi():
    return hub_model("kyutai/mimi")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The override that gives the ssl stage a small wav2vec2 with random weights."""
    return f"stages.ssl.model={tiny_models.speech_encoder(tmp_path_factory.mktemp('tiny'))}"


@pytest.fixture(scope="session")
def t5():
    return hub_model("google-t5/t5-small", load_tokenizer)


@pytest.fixture(scope="session")
def nested(tmp_path_factory):
    """Real speech from four speakers in nested folders, with names that a flat layout could confuse."""
    folder = tmp_path_factory.mktemp("nested")
    names = ["a/b/c.wav", "a/b_c.wav", "a_b/c.wav", "A/b/c.wav", "a/b#c.wav", "a/b/c.flac"]
    paths = [f"train/{name}" for name in names] + ["valid/Zoë/x/1.wav", "valid/Zoë/x/2.v1.wav"]
    for path, source in zip(paths, sorted(SAMPLE.glob("*/*.flac"))[2:], strict=True):
        write(folder / path, load_audio(source, duration=2.5), 16000).with_suffix(".txt").write_text("some words")
    return folder


def unpack_release(commit, folder, monkeypatch):
    """A copy of what that commit wrote. The test then runs in the folder that holds its output directories."""
    shutil.unpack_archive(REPO / f"tests/compatibility/{commit}.tar.xz", folder, filter="data")
    monkeypatch.chdir(folder / "out")
    return folder


@pytest.fixture
def released(tmp_path, monkeypatch):
    return unpack_release("f602ab3", tmp_path / "released", monkeypatch)


@pytest.fixture
def second_release(tmp_path, monkeypatch):
    folder = unpack_release("b0fd714", tmp_path / "released", monkeypatch)
    (folder / "sample").symlink_to(SAMPLE)
    return folder
