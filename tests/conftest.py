import importlib.util
import os
import re
from pathlib import Path

import pytest

from preprocess.errors import SettingsError
from preprocess.models.checkpoint import locate
from tests import tiny_models
from tests.support import REPO, need


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("PREPROCESS_SHARED", REPO.parent / "shared"))
    need((folder / "data").is_dir(), "the reference data in ../shared, or wherever PREPROCESS_SHARED says")
    return folder


@pytest.fixture(scope="session")
def data(shared):
    return shared / "data"


@pytest.fixture(autouse=True)
def pyworld_where_used(request):
    """Tests of WORLD say so in their name or parameters."""
    if re.search(r"\bdio\b|harvest|world", request.node.name):
        need(importlib.util.find_spec("pyworld"), "pyworld")


def hub_model(name):
    try:
        locate(name)
    except SettingsError:
        need(False, f"the model {name} from the Hugging Face hub")
    return name


@pytest.fixture(scope="session")
def wav2vec2():
    return hub_model("facebook/wav2vec2-base-960h")


@pytest.fixture(scope="session")
def whisper():
    return hub_model("openai/whisper-tiny")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The override that gives the ssl stage a small wav2vec2 with random weights."""
    return f"stages.ssl.model={tiny_models.speech_encoder(tmp_path_factory.mktemp('tiny'))}"
