import contextlib
import hashlib
import json
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import constants, hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError
from safetensors.torch import load_file

from preprocess import Extractor, PreprocessError, load_audio
from preprocess.models.checkpoint import locate, pinned
from preprocess.stages import Embedding
from preprocess.store.upgrade.model_digest import model_digest
from preprocess.util import pace
from preprocess.util.hashing import hash_file, hash_value
from tests import tiny_models
from tests.support import NO_SSL, SAMPLE, load, run

NAME, COMMIT = "someone/model", "a" * 40
PROCESSOR, PREPROCESSOR, WEIGHTS = "processor_config.json", "preprocessor_config.json", "model.safetensors"
NARROW, WIDE = {"sampling_rate": 8000}, {"sampling_rate": 24000, "do_normalize": False}


class Hub(ThreadingHTTPServer):
    """Serves ``commits[commit][file]``. ``faults`` gives a file, or "*", a status, or "drop" for no answer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Answer)
        self.commits, self.main, self.faults, self.asked = {}, COMMIT, {}, []
        self.is_mirror = False  # a mirror's 404 does not say what it is that it lacks


class Answer(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        revision, _, file = self.path.partition("/resolve/")[2].partition("/")
        commit = hub.main if revision == "main" else revision
        content, fault = hub.commits.get(commit, {}).get(file), hub.faults.get(file, hub.faults.get("*"))
        hub.asked.append(file)
        if fault == "drop":
            return
        if fault or content is None:
            headers = {} if fault or hub.is_mirror else {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}
            status, content = fault or 404, b""
        else:
            status, headers = 200, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(content).hexdigest()}
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub() as server:
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        sleep = time.sleep
        monkeypatch.setattr(time, "sleep", lambda seconds: sleep(min(seconds, 0.01)))  # between the client's retries
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def model_files(processor=None, preprocessor=None, family="wav2vec2"):
    settings = {
        "config.json": {"model_type": family, "num_mel_bins": 80},
        PROCESSOR: processor,
        PREPROCESSOR: preprocessor,
    }
    return {WEIGHTS: b"weights"} | {name: json.dumps(x).encode() for name, x in settings.items() if x is not None}


def saved(folder, files):
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return str(folder)


def first_release_digest(checkpoint, preprocessor):
    return hash_value([checkpoint.config, preprocessor or {}, hash_value([hash_file(checkpoint.files[0])])])


def cache_as_the_first_release_did():
    hf_hub_download(NAME, "config.json")
    with contextlib.suppress(RemoteEntryNotFoundError):
        hf_hub_download(NAME, PREPROCESSOR, revision=COMMIT)
    hf_hub_download(NAME, WEIGHTS, revision=COMMIT)


@pytest.mark.parametrize(
    ("processor", "preprocessor"),
    [
        (None, WIDE),
        ({"feature_extractor": NARROW}, None),
        ({"feature_extractor": NARROW}, WIDE),
        ({"audio_processor": NARROW}, WIDE),
        ({"audio_processor": WIDE, "feature_extractor": NARROW}, None),
        ({"audio_processor": NARROW, "feature_extractor": None}, WIDE),
        ({"feature_extractor": {}}, WIDE),
        ({"processor_class": "Wav2Vec2Processor", "sampling_rate": 8000}, WIDE),
    ],
)
def test_settings_are_those_that_transformers_finds(tmp_path, hub, processor, preprocessor):
    hub.commits[COMMIT] = files = model_files(processor, preprocessor)
    folder = saved(tmp_path / "model", files)
    expected = transformers.Wav2Vec2FeatureExtractor.get_feature_extractor_dict(folder)[0]
    assert locate(folder).preprocessor == locate(NAME).preprocessor == expected
    assert locate(NAME).sample_rate == transformers.Wav2Vec2FeatureExtractor(**expected).sampling_rate
    assert model_digest(locate(NAME)) == model_digest(locate(folder))


def test_an_8_khz_model_that_was_saved_with_its_processor_hears_8_khz(tmp_path):
    folder = tiny_models.speech_encoder(tmp_path / "model")
    (folder / PREPROCESSOR).unlink()
    (vocabulary := tmp_path / "vocab.json").write_text('{"<pad>": 0, "<unk>": 1, "|": 2}')
    extractor = transformers.Wav2Vec2FeatureExtractor(sampling_rate=8000, do_normalize=False)
    transformers.Wav2Vec2Processor(extractor, transformers.Wav2Vec2CTCTokenizer(vocabulary)).save_pretrained(folder)
    assert not (folder / PREPROCESSOR).exists()
    settings = f"stages.ssl.model={folder}", "stages.ssl.normalize=false", "stages.ssl.layer=-1", "~stages.pitch"
    run(SAMPLE / "cards", tmp_path / "out", *settings, "sample_rate=16000")
    samples = torch.tensor(load_audio(SAMPLE / "cards/001.flac", sample_rate=8000))
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(folder)(samples[None]).last_hidden_state[0].T.numpy()
    np.testing.assert_allclose(load(tmp_path / "out", "content", "001"), expected, atol=1e-3, strict=True)


@pytest.mark.parametrize(
    ("family", "change"),
    [
        ("wav2vec2", {"sampling_rate": 8000}),
        ("wav2vec2", {"do_normalize": False}),
        ("whisper", {"n_fft": 512}),
        ("clap", {"truncation": "rand_trunc"}),
    ],
)
@pytest.mark.parametrize("has_both", [False, True])
def test_the_digest_moves_only_if_the_processor_changes_the_results(tmp_path, family, change, has_both):
    extractor = getattr(transformers, {"wav2vec2": "Wav2Vec2"}.get(family, family.title()) + "FeatureExtractor")
    stock = json.loads(extractor().to_json_string())
    preprocessor = stock | {"processor_class": "Any"} if has_both else None
    same, other = (
        locate(saved(tmp_path / name, model_files({"feature_extractor": section}, preprocessor, family)))
        for name, section in (("same", stock | {"return_attention_mask": True}), ("other", stock | change))
    )
    assert model_digest(same) == first_release_digest(same, preprocessor)
    assert model_digest(other) != model_digest(same)


@pytest.mark.parametrize("content", [b"{", b'{"feature_extractor": 8000}', None])
def test_damaged_settings_are_not_taken_for_absent_ones(tmp_path, content):
    folder = saved(tmp_path / "model", model_files())
    if content:
        (tmp_path / "model" / PROCESSOR).write_bytes(content)
    else:
        (tmp_path / "model" / PROCESSOR).symlink_to("../../blobs/gone")
    with pytest.raises(PreprocessError, match=PROCESSOR):
        locate(folder)


@pytest.mark.parametrize("fault", ["drop", 403, 429, 503])
@pytest.mark.parametrize("file", [PROCESSOR, PREPROCESSOR, WEIGHTS])
def test_a_failed_download_stops_the_run_and_leaves_no_wrong_answer(hub, file, fault):
    hub.commits[COMMIT] = model_files({}, NARROW) | {"pytorch_model.bin": b"other weights"}
    hub.faults = {file: fault}
    with pytest.raises(PreprocessError, match=f"could not be fetched.*{file}"):
        locate(NAME, allow_pickle=True)
    hub.faults = {"*": "drop"}  # what the first try left in the cache must not pass for the whole model
    with pytest.raises(PreprocessError, match="could not be fetched"):
        locate(NAME, allow_pickle=True)
    hub.faults = {}
    found = locate(NAME, allow_pickle=True)
    assert (found.sample_rate, found.pickled) == (8000, False)


def test_a_download_tells_a_log_the_time_that_is_left(hub, monkeypatch, caplog):
    hub.commits[COMMIT] = model_files() | {WEIGHTS: bytes(3_000_000)}
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 1_000_000)
    monkeypatch.setattr(pace, "LINE_SECONDS", 0)
    with caplog.at_level("INFO", "preprocess"):
        locate(NAME)
    lines = [message.rpartition(", ") for message in caplog.messages if message.endswith(" left")]
    assert [line[0] for line in lines] == [f" 33% downloading {NAME}: 1/3 MB", f" 67% downloading {NAME}: 2/3 MB"]


def test_weights_in_parts_are_all_fetched(hub):
    index = json.dumps({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}).encode()
    hub.commits[COMMIT] = files = model_files() | {f"{WEIGHTS}.index.json": index, "1.safetensors": b"1"}
    del files[WEIGHTS]
    with pytest.raises(PreprocessError, match=r"lists 2\.safetensors"):
        locate(NAME)
    files["2.safetensors"] = b"2"
    assert len(locate(NAME).files) == 2


@pytest.mark.parametrize("is_mirror", [False, True])
def test_what_the_hub_lacks_is_not_asked_for_again(hub, is_mirror):
    hub.commits[COMMIT], hub.is_mirror = model_files(), is_mirror
    first = locate(NAME)
    hub.asked.clear()
    assert (locate(NAME), first.sample_rate, hub.asked) == (first, 16000, [])


@pytest.mark.parametrize("fault", ["drop", 404, "offline mode"])
@pytest.mark.parametrize("preprocessor", [None, WIDE])
def test_a_cache_of_the_first_release_works_offline_and_is_completed_online(
    hub, monkeypatch, caplog, preprocessor, fault
):
    hub.commits[COMMIT] = model_files({"feature_extractor": NARROW}, preprocessor)
    cache_as_the_first_release_did()
    hub.asked.clear()
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", fault == "offline mode")
        patch.setattr(hub, "faults", {"*": fault})
        offline = locate(NAME)
    assert model_digest(offline) == first_release_digest(offline, preprocessor)
    assert len(hub.asked) <= 1
    assert f"cannot be asked whether {NAME} has a {PROCESSOR}" in caplog.text

    hub.main, hub.faults = "b" * 40, {PROCESSOR: 503}
    with pytest.raises(PreprocessError, match="503"):
        locate(NAME)
    hub.faults = {}
    online = locate(NAME)
    assert (online.sample_rate, online.folder) == (8000, offline.folder)


def test_cached_weights_are_not_run_on_guessed_settings(hub):
    hub.commits[COMMIT] = model_files(None, NARROW)
    for file in ("config.json", WEIGHTS):  # as AutoModel.from_pretrained leaves the cache
        hf_hub_download(NAME, file)
    hub.faults = {"*": "drop"}
    with pytest.raises(PreprocessError, match="could not be fetched"):
        locate(NAME)


def test_a_config_cannot_bring_in_a_pickle(tmp_path):
    files = model_files() | {"config.json": b'{"transformers_weights": "adapter_model.bin"}'}
    with pytest.raises(PreprocessError, match="allow_pickle=true"):
        locate(saved(tmp_path / "model", files))


@pytest.fixture
def default_model(tmp_path, hub):
    """A small model of the default's class, served as the default is: only as a pickle. Returns its folder."""
    head = {"tdnn_dim": (16, 16, 16, 16, 24), "xvector_output_dim": 10}
    folder = tiny_models.speech_encoder(tmp_path / "model", "WavLMForXVector", **head)
    pickled = shutil.copytree(folder, tmp_path / "pickled", ignore=shutil.ignore_patterns(WEIGHTS))
    torch.save(load_file(folder / WEIGHTS), pickled / pinned.FILE)
    hub.main = pinned.PINS[Embedding.model].commit
    hub.commits[hub.main] = {path.name: path.read_bytes() for path in pickled.iterdir()}
    return folder


def test_the_default_embedding_needs_no_settings(tmp_path, hub, default_model, monkeypatch):
    sha256 = hashlib.sha256(hub.commits[hub.main][pinned.FILE]).hexdigest()
    monkeypatch.setitem(pinned.PINS, Embedding.model, pinned.Pin(hub.main, sha256))
    stage = NO_SSL, "~stages.pitch", "stages.embedding._target_=preprocess.stages.Embedding"
    run(SAMPLE / "cards", tmp_path / "safe", *stage, f"stages.embedding.model={default_model}")
    run(SAMPLE / "cards", tmp_path / "allowed", *stage, "stages.embedding.allow_pickle=true")
    assert run(SAMPLE / "cards", tmp_path / "allowed", *stage).done == 0

    shutil.rmtree(tmp_path / "cache")
    hub.main = "b" * 40
    hub.commits[hub.main] = {"config.json": b"{}", pinned.FILE: b"a later upload"}
    run(SAMPLE / "cards", tmp_path / "out", *stage)
    expected = load(tmp_path / "safe", "embedding", "001")
    np.testing.assert_allclose(load(tmp_path / "out", "embedding", "001"), expected, atol=1e-6)
    hub.faults = {"*": "drop"}
    extracted = Extractor.from_directory(tmp_path / "out")(SAMPLE / "cards/001.flac")
    np.testing.assert_allclose(extracted["embedding"], expected, atol=1e-4)


def test_no_other_pickle_passes_as_the_default_model(hub, default_model):
    with pytest.raises(PreprocessError, match="is not the published file"):
        locate(Embedding.model)
    for name, revision in ((Embedding.model, "main"), (NAME, None)):
        with pytest.raises(PreprocessError, match="allow_pickle=true"):
            locate(name, revision)
