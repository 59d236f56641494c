import base64
import io
import re
import shutil

import numpy as np
import pytest
import torch
import transformers

from preprocess import PreprocessError, load_audio
from preprocess.datasets import OfflineDataset
from preprocess.models.checkpoint import locate
from preprocess.models.codecs import codec
from preprocess.models.codecs import mimi as streaming
from preprocess.models.loading import load_pretrained
from preprocess.store.directory import Directory
from tests import tiny_models
from tests.support import SAMPLE, load, rewritten, rows, run, stamps, write

SPEECH = SAMPLE / "austen/0880.flac"


def stock(model):
    return load_pretrained(locate(str(model)), "AutoModel", "cpu")


def stock_codes(model, samples, **options):
    with torch.inference_mode():
        codes = model.encode(torch.tensor(samples)[None, None], **options).audio_codes
    return codes.reshape(-1, codes.shape[-1]).numpy()


def heard(row, rate):
    """The source, with the repair that its row states."""
    samples = load_audio(row["source"], sample_rate=rate)
    return (samples - np.float32(row.get("removed_offset", 0))) * np.float32(row.get("applied_gain", 1))


def players(out):
    """The sounds in the report's pairs of an original and its codes."""
    run(None, out, "action=report", recipe=None)
    section = (out / "report.html").read_text().partition('<figure class="decoded">')[2]
    sounds = re.findall(r'src="data:audio/mpeg;base64,([^"]*)"', section)
    return [load_audio(io.BytesIO(base64.b64decode(x))) for x in sounds]


@pytest.fixture(scope="module")
def tiny_mimi(tmp_path_factory):
    return tiny_models.codec(tmp_path_factory.mktemp("mimi"), "Mimi")


def test_mimis_codes_are_transformers_own_and_the_report_plays_them(mimi, out):
    run(SAMPLE / "cards", out, recipe="codec")
    model, equal = stock(mimi), []
    for row in rows(out):
        codes = load(out, "codes", row["id"])
        assert (codes.shape, codes.dtype) == ((8, -(-row["num_samples"] // 1920)), np.int64)
        equal.append(codes == stock_codes(model, heard(row, 24000), num_quantizers=8))
    assert np.concatenate(equal, 1).mean() >= 0.998
    sounds = players(out)
    assert len(sounds) == 6
    for pair in zip(sounds[::2], sounds[1::2], strict=True):
        steps = min(map(len, pair)) // 480
        assert np.corrcoef(*(x[: steps * 480].reshape(-1, 480).std(1) for x in pair))[0, 1] > 0.9


@pytest.mark.parametrize("length", [1, 959, 1920, 1921, 70_001])
def test_the_stream_gives_the_same_codes_however_small_its_pieces(tiny_mimi, monkeypatch, length):
    monkeypatch.setattr(streaming, "_CPU_VALUES", 2800)
    monkeypatch.setattr(streaming, "_TRANSFORMER_STEPS", 13)
    model, samples = stock(tiny_mimi), 10 * load_audio(SPEECH, sample_rate=24000)[-length:]
    with torch.inference_mode():
        codes = streaming.MimiEncoder(model, 10, torch.float32)(torch.tensor(samples)).numpy()
    np.testing.assert_array_equal(codes, stock_codes(model, samples), strict=True)
    assert length < 70_000 or len(np.unique(codes[0])) > 3


def test_codes_do_not_depend_on_batch_mates_or_the_grid(tiny_mimi, tmp_path, out):
    model = f"stages.codec.model={tiny_mimi}"
    run(SAMPLE, out, model, "stages.codec.batch_seconds=100", recipe="codec")
    run(SPEECH, tmp_path / "alone", model, recipe="codec")
    assert np.array_equal(load(out, "codes", "austen/0880"), load(tmp_path / "alone", "codes", "0880"))
    before, gains = stamps(out), {row["id"]: row.get("applied_gain") for row in rows(out)}
    run(SAMPLE, out, model, "sample_rate=22050", "hop_length=256", recipe="codec")
    peaks_anew = {f"codes/{row['id']}.npy" for row in rows(out) if row.get("applied_gain") != gains[row["id"]]}
    assert {path for path in rewritten(out, before) if "/" in path} == peaks_anew
    assert all(path.startswith("codes/cards/") for path in peaks_anew)  # which pass full scale when resampled


@pytest.mark.parametrize("hop", [320, 256])
def test_codes_crop_in_step_with_the_mel(tiny_mimi, out, hop):
    mel = "stages.mel._target_=preprocess.stages.Mel"
    run(SAMPLE / "austen/0870.flac", out, f"stages.codec.model={tiny_mimi}", mel, f"hop_length={hop}", recipe="codec")
    whole, data, starts = OfflineDataset(out, "all")[0], OfflineDataset(out, "all", crop_frames=30), set()
    for epoch in range(6):
        data.set_epoch(epoch)
        crop = data[0]
        start = next(t for t in range(whole["mel"].shape[1]) if torch.equal(whole["mel"][:, t : t + 30], crop["mel"]))
        assert start * hop % 1920 == 0
        assert torch.equal(crop["codes"], whole["codes"][:, start * hop // 1920 :][:, : 30 * hop // 1920])
        starts.add(start)
    assert len(starts) > 2


@pytest.mark.parametrize(
    ("name", "settings", "rate", "stride", "codebooks", "options"),
    [
        ("Encodec", {}, 24000, 320, 8, {"bandwidth": 6.0}),
        ("Dac", {}, 24000, 320, 9, {}),
        ("Xcodec", {}, 16000, 320, 3, {}),
        ("WavTokenizer", {}, 24000, 600, 1, {}),
        ("Mimi", {"use_conv_shortcut": True}, 24000, 1920, 8, {}),
    ],
)
def test_other_codecs_give_their_own_codes(tmp_path, out, name, settings, rate, stride, codebooks, options):
    folder = tiny_models.codec(tmp_path / "model", name, **settings)
    source = write(tmp_path / "a.wav", load_audio(SPEECH)[:-77] / 0.5, 16000, subtype="FLOAT")
    run(source, out, f"stages.codec.model={folder}", "repair=false", recipe="codec")
    samples = load_audio(source, sample_rate=rate)
    if name in ("Dac", "Xcodec"):
        extractor = transformers.DacFeatureExtractor(sampling_rate=rate, hop_length=stride)
        samples = extractor(samples, sampling_rate=rate, return_tensors="np")["input_values"].ravel()
    codes = load(out, "codes", "a")
    np.testing.assert_array_equal(codes, stock_codes(stock(folder), samples, **options)[:codebooks], strict=True)
    assert codes.shape == (codebooks, -(-len(samples) // stride))
    assert len(np.unique(codes)) > 2
    assert Directory(out).info["features"]["codes"]["rate"] == rate / stride
    original, decoded = players(out)
    assert len(decoded) == pytest.approx(len(original), abs=2400)


def test_a_long_clip_goes_through_another_codec_in_chunks_that_join_exactly(tmp_path, monkeypatch):
    checkpoint, samples = locate(str(tiny_models.codec(tmp_path, "Dac"))), load_audio(SPEECH, sample_rate=24000)
    encoder = codec.CodecEncoder(checkpoint, 9, "cpu", "float32")
    (whole,) = encoder.run([samples], "codes")
    monkeypatch.setattr(codec, "_CHUNK_SECONDS", 0.7)
    monkeypatch.setattr(codec, "_CONTEXT_SECONDS", 0.5)
    assert (encoder.run([samples], "codes")[0]["codes"] == whole["codes"]).mean() > 0.998


def test_wrong_models_and_counts_are_refused_before_any_work(tiny_mimi, tmp_path, out):
    stereo = tiny_models.codec(tmp_path / "stereo", "Encodec", audio_channels=2, normalize=True)
    for overrides, message in (
        ([f"model={tiny_mimi}", "codebooks=11"], "from 1 to 10"),
        ([f"model={stereo}"], "stereo.*encodec_24khz"),
        ([f"model={tiny_models.speech_encoder(tmp_path / 'ssl')}"], "of type wav2vec2.*mimi, encodec"),
    ):
        with pytest.raises(PreprocessError, match=message):
            run(SPEECH, out, *(f"stages.codec.{x}" for x in overrides), recipe="codec")
    assert not out.exists()


def test_a_report_without_the_model_says_why_it_plays_no_codes(tiny_mimi, tmp_path, out):
    run(SPEECH, out, f"stages.codec.model={shutil.copytree(tiny_mimi, tmp_path / 'model')}", recipe="codec")
    tiny_models.codec(tmp_path / "model", "Mimi", seed=1)
    assert players(out) == []
    assert "no longer has the weights" in (out / "report.html").read_text()
    shutil.rmtree(tmp_path / "model")
    assert players(out) == []
    assert "does not exist" in (out / "report.html").read_text()


def test_the_stream_keeps_all_its_tensors_on_the_models_device(tiny_mimi):
    """The meta device computes nothing, but refuses a tensor of the CPU's as a GPU does."""
    with torch.inference_mode():
        encoder = streaming.MimiEncoder(stock(tiny_mimi).to("meta"), 8, torch.float32)
        codes = encoder(torch.zeros(50_000, device="meta"))
    assert (codes.shape, codes.device.type) == ((8, 27), "meta")


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_gives_mostly_the_same_first_codes(tiny_mimi, tmp_path, precision):
    for name in ("float32", precision):
        run(
            SPEECH, tmp_path / name, f"stages.codec.model={tiny_mimi}", f"stages.codec.precision={name}", recipe="codec"
        )
    assert (
        load(tmp_path / precision, "codes", "0880")[0] == load(tmp_path / "float32", "codes", "0880")[0]
    ).mean() > 0.8
