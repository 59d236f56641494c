"""The speaker models beside their makers' formulas, and how their files are found."""

import hashlib
import shutil
import zipfile
from pathlib import Path

import librosa
import numpy as np
import pytest
import torch
from huggingface_hub import constants

from benchmarks import speaker as benchmark
from preprocess import Extractor, PreprocessError, load_audio
from preprocess.models.speakers import files
from preprocess.models.speakers.equalizer import equalized
from preprocess.models.speakers.filter_banks import filter_banks
from preprocess.models.speakers.ge2e import Ge2e
from tests import tiny_models
from tests.support import NO_SSL, SAMPLE, load, only_in_ci, rows, run, write

ONLY_VOICES = "~stages.pitch", "stages.ssl.output=null"


def kaldi_filter_banks(samples, window):
    import kaldi_native_fbank as kaldi

    options = kaldi.FbankOptions()
    options.frame_opts.dither = 0
    options.frame_opts.window_type = window
    options.mel_opts.num_bins = 80
    banks = kaldi.OnlineFbank(options)
    banks.accept_waveform(16000, samples.tolist())
    banks.input_finished()
    logs = np.array([banks.get_frame(number) for number in range(banks.num_frames_ready)])
    return logs - logs.mean(0)


def spread_of_bands(path, name, batch="batch", shape=("frames", 80)):
    """A model in ONNX whose vector is each band's norm over time."""
    from onnx import TensorProto, helper, save

    given = helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, *shape])
    vector = helper.make_tensor_value_info("embs", TensorProto.FLOAT, None)
    graph = helper.make_graph(
        [helper.make_node("ReduceL2", [name], ["embs"], axes=[1], keepdims=0)], "spread", [given], [vector]
    )
    path.parent.mkdir(exist_ok=True)
    save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


def test_ge2e_equals_its_makers_formula_whatever_its_batch_and_level(ge2e):
    path = files.find_speaker_file(ge2e).path
    weights = torch.load(path, "cpu", weights_only=True)["model_state"]
    lstm = torch.nn.LSTM(40, 256, 3, batch_first=True)
    lstm.load_state_dict({name: weights[f"lstm.{name}"] for name in lstm.state_dict()})
    speech = load_audio(SAMPLE / "austen/0870.flac")
    windows = [speech[8000:33600], speech[40000:47777]]
    with torch.no_grad():
        found = Ge2e(path, "cpu")([torch.tensor(windows[0]), torch.tensor(windows[1]) / 100])
        for window, vector in zip(windows, found, strict=True):
            samples = window * 10 ** (-30 / 20) / np.sqrt(np.mean(window**2))
            mel = librosa.feature.melspectrogram(y=samples, sr=16000, n_fft=400, hop_length=160, n_mels=40)
            hidden = lstm(torch.tensor(mel.T[None]))[1][0][-1, 0]
            expected = (weights["linear.weight"] @ hidden + weights["linear.bias"]).relu()
            np.testing.assert_allclose(vector, expected / expected.norm(), atol=1e-4)


def test_the_embedding_of_tts_meets_its_error_rates(data, ge2e):
    only_in_ci("it runs a model on LibriSpeech and a meeting")
    rates = benchmark.error_rates(ge2e, benchmark.conditions(data))
    assert rates["One meeting"] <= 0.06
    assert rates["Random equaliser"] <= 0.058


def test_tts_and_embedding_give_one_vector_that_tells_two_people_apart(tmp_path, out, ge2e):
    run(SAMPLE, out, *ONLY_VOICES, "stages.embedding._target_=preprocess.stages.Embedding")
    vectors = np.array([load(out, "speaker_embedding", row["id"]) for row in rows(out)])
    np.testing.assert_allclose(vectors, [load(out, "embedding", row["id"]) for row in rows(out)], atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert vectors.shape[1] == 256
    assert benchmark.equal_error_rate(vectors, np.array([row["speaker"] for row in rows(out)])) < 0.05
    np.testing.assert_allclose(
        Extractor.from_directory(out)(rows(out)[0]["source"])["embedding"], vectors[0], atol=1e-4
    )


def test_equalizing_takes_out_the_share_of_a_filter_that_is_asked_for():
    def bands(samples):
        decibels = 10 * np.log10(librosa.feature.melspectrogram(y=samples, sr=16000, n_mels=20).mean(1))
        return decibels - decibels.mean()

    speech = load_audio(SAMPLE / "austen/0870.flac")
    coloured = benchmark.equalise(speech, np.random.default_rng(0))
    before = np.std(bands(coloured) - bands(speech))
    assert np.std(bands(equalized(coloured, 0.7)) - bands(equalized(speech, 0.7))) / before == pytest.approx(
        0.3, abs=0.1
    )
    assert not equalized(np.zeros(9000, np.float32), 0.7).any()


@pytest.mark.parametrize(
    ("name", "window", "scale", "batch"), [("feats", "hamming", 32768, "batch"), ("feature", "povey", 1, 1)]
)
def test_a_model_in_onnx_gets_its_makers_filter_banks(tmp_path, out, name, window, scale, batch):
    speech = load_audio(SAMPLE / "austen/0870.flac", duration=3)
    expected = kaldi_filter_banks(speech * scale, window)
    np.testing.assert_allclose(filter_banks(speech, 80, wespeaker=name == "feats"), expected, atol=2e-3)
    write(tmp_path / "in/a.wav", speech, 16000)
    folder = spread_of_bands(tmp_path / "model/resnet.onnx", name, batch).parent
    run(tmp_path / "in", out, *ONLY_VOICES, f"stages.ssl.speaker_model={folder}")
    windows = [np.linalg.norm(kaldi_filter_banks(x * scale, window), axis=0) for x in (speech[:32000], speech[16000:])]
    total = sum(x / np.linalg.norm(x) for x in windows)
    np.testing.assert_allclose(load(out, "speaker_embedding", "a"), total / np.linalg.norm(total), atol=1e-4)


def test_a_file_that_is_no_speaker_model_is_named(tmp_path, out):
    torch.save({"weights": torch.ones(1)}, other := tmp_path / "other.pt")
    waves = spread_of_bands(tmp_path / "waves.onnx", "x", shape=["samples"])
    for model, message in ((other, "is no GE2E"), (waves, "does not take filter banks")):
        with pytest.raises(PreprocessError, match=f"{model.name} {message}"):
            run(SAMPLE / "cards", out, *ONLY_VOICES, f"stages.ssl.speaker_model={model}")


@pytest.fixture
def index(tmp_path, monkeypatch):
    """An empty cache, and a folder as pip's only index. Its wheel has a small model, and a missing dependency."""
    weights = (tiny_models.ge2e(tmp_path / "index") / "ge2e.pt").read_bytes()
    metadata = "Metadata-Version: 2.1\nName: Resemblyzer\nVersion: 0.1.4\nRequires-Dist: webrtcvad\n"
    with zipfile.ZipFile(tmp_path / "index/Resemblyzer-0.1.4-py3-none-any.whl", "w") as wheel:
        wheel.writestr("resemblyzer/pretrained.pt", weights)
        wheel.writestr("Resemblyzer-0.1.4.dist-info/METADATA", metadata)
        wheel.writestr("Resemblyzer-0.1.4.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    monkeypatch.setattr(files, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "index"))
    return weights


def test_ge2e_comes_once_from_the_users_index_and_only_as_published(tmp_path, index, monkeypatch):
    with pytest.raises(PreprocessError, match="another file than its makers published"):
        files.find_speaker_file("ge2e")
    monkeypatch.setattr(files, "_SHA256", hashlib.sha256(index).hexdigest())
    found = files.find_speaker_file("ge2e")
    assert Path(found.path).read_bytes() == index
    shutil.rmtree(tmp_path / "index")
    assert files.find_speaker_file("ge2e") == found
    Path(found.path).write_bytes(index[:100])
    with pytest.raises(PreprocessError, match=r"No matching distribution.*a folder that you give as the model"):
        files.find_speaker_file("ge2e")


def test_with_no_network_the_encoders_folder_serves_and_so_does_dropping_the_stage(out, index, tiny, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(PreprocessError, match="HF_HUB_OFFLINE is set"):
        run(SAMPLE / "cards", out, *ONLY_VOICES)
    assert run(SAMPLE / "cards", out, "~stages.pitch", NO_SSL).finished
    run(SAMPLE / "cards", out, "~stages.pitch", tiny)
    assert load(out, "speaker_embedding", "001").shape == (32,)
