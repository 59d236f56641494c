import json
import shutil

import numpy as np
import pytest
import torch
import transformers

from benchmarks.planted import plant
from benchmarks.speaker import equal_error_rate
from preprocess import Extractor, PreprocessError, load_audio
from preprocess.models.encoders.speaker import BUNDLED
from preprocess.store.directory import Directory
from tests import tiny_models
from tests.support import SAMPLE, load, rows, run, tone, write


def stock(folder, y):
    """Hidden states, as (channels, steps), and logits from transformers alone."""
    inputs = transformers.AutoFeatureExtractor.from_pretrained(folder)(y, sampling_rate=16000, return_tensors="pt")
    ctc = "CTC" in transformers.AutoConfig.from_pretrained(folder).architectures[0]
    model = (transformers.AutoModelForCTC if ctc else transformers.AutoModel).from_pretrained(folder)
    with torch.no_grad():
        result = model.base_model(inputs.input_values, output_hidden_states=True)
        logits = model.lm_head(result.last_hidden_state)[0].T if ctc else None
    return [x[0].T for x in (*result.hidden_states[:-1], result.last_hidden_state)], logits


def unit(x):
    return torch.nn.functional.normalize(x, dim=0)


def test_the_default_model_equals_stock_transformers_one_clip_at_a_time(tmp_path, data, wav2vec2):
    write(tmp_path / "in/short.wav", load_audio(SAMPLE / "cards/002.flac", duration=0.7), 16000)
    shutil.copy(data / "ljspeech/wavs/LJ001-0001.wav", tmp_path / "in")
    shutil.copy(data / "librispeech/test-other/1688/142285/1688-142285-0002.flac", tmp_path / "in")
    run(tmp_path / "in", out := tmp_path / "out", "stages.ssl.batch_seconds=60", "stages.ssl.speaker_model=null")
    constants = json.loads(BUNDLED.read_text())["layers"]["3"]
    for row in rows(out):
        states, _ = stock(wav2vec2, load_audio(row["source"], sample_rate=16000))
        np.testing.assert_allclose(load(out, "content", row["id"]), unit(states[6]).numpy(), atol=2e-3, strict=True)
        voice = unit((states[3].mean(1) - torch.tensor(constants["mean"])) / torch.tensor(constants["std"]))
        np.testing.assert_allclose(load(out, "speaker_embedding", row["id"]), voice.numpy(), atol=1e-4, strict=True)
        assert load(out, "content_durations", row["id"]).sum() == row["num_frames"]


@pytest.mark.xdist_group("voices")
def test_speaker_vectors_tell_unseen_speakers_apart(tmp_path, data, ge2e, voices):
    seen = json.loads(BUNDLED.read_text())["speakers"]
    plant(data / "librispeech", tmp_path, faults=False)
    run(tmp_path, voices, "stages.ssl.output=null", f"corpus.exclude_speakers=[{','.join(seen)}]")
    speakers = np.array([row["speaker"] for row in rows(voices)])
    assert (len(speakers), len(set(speakers))) == (84, 14)
    vectors = np.array([load(voices, "speaker_embedding", row["id"]) for row in rows(voices)])
    assert equal_error_rate(vectors, speakers) <= 0.04


@pytest.mark.parametrize("name", ["Wav2Vec2Model", "HubertModel", "WavLMModel"])
@pytest.mark.parametrize("large", [False, True])
def test_each_family_and_layer_equals_stock_whatever_the_batch(tmp_path, name, large):
    settings = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True} if large else {}
    folder = tiny_models.speech_encoder(tmp_path / "model", name, **settings)
    write(tmp_path / "in/short.wav", load_audio(SAMPLE / "cards/002.flac", duration=0.7), 16000)
    write(tmp_path / "in/long.wav", np.resize(load_audio(SAMPLE / "austen/0870.flac"), 160_000), 16000)
    expected = {clip: stock(folder, load_audio(tmp_path / f"in/{clip}.wav"))[0] for clip in ("short", "long")}
    for layer in (0, 2, -1):
        run(
            tmp_path / "in",
            out := tmp_path / "out",
            f"stages.ssl.model={folder}",
            f"stages.ssl.layer={layer}",
            "stages.ssl.normalize=false",
            "stages.ssl.speaker_model=null",
        )
        for clip, states in expected.items():
            np.testing.assert_allclose(load(out, "content", clip), states[layer], atol=2e-4)
            np.testing.assert_allclose(load(out, "speaker_embedding", clip), unit(states[3].mean(1)), atol=2e-4)


@pytest.mark.parametrize("kind", ["embedding", "probs", "log_probs", "embedding_and_probs"])
@pytest.mark.parametrize("merge", [False, True])
def test_kinds_of_content_and_merging(tmp_path, tiny, kind, merge):
    run(SAMPLE, tmp_path, tiny, "corpus.limit=1", f"stages.ssl.kind={kind}", f"stages.ssl.merge_tokens={merge}")
    states, logits = stock(tiny.partition("=")[2], load_audio(SAMPLE / "austen/0870.flac"))
    embedding, probs = unit(states[2 if kind == "embedding" else -1]), logits.softmax(0)
    kinds = {"embedding": embedding, "probs": probs, "log_probs": probs.log()}
    expected = kinds.get(kind, torch.cat([embedding, probs])).numpy()
    if merge:
        cuts = np.flatnonzero(np.diff(logits.argmax(0))) + 1
        assert 0 < len(cuts) < logits.shape[1] - 1
        expected = np.stack([part.mean(1) for part in np.split(expected, cuts, axis=1)], 1)
    np.testing.assert_allclose(load(tmp_path, "content", "austen/0870"), expected, atol=2e-4)
    durations = load(tmp_path, "content_durations", "austen/0870")
    assert (durations.dtype, len(durations), durations.sum()) == (
        np.int64,
        expected.shape[1],
        rows(tmp_path)[0]["num_frames"],
    )


@pytest.mark.parametrize(("depth", "middle"), [(3, 2), (8, 4)])
@pytest.mark.parametrize(("recipe", "stage"), [("tts", "ssl"), ("svc", "content"), ("amphion_svc", "contentvec")])
def test_content_is_the_middle_layer_of_any_depth(tmp_path, out, recipe, stage, depth, middle):
    folder = tiny_models.speech_encoder(tmp_path / "model", num_hidden_layers=depth)
    others = [] if recipe == "tts" else ["~stages.whisper"]
    run(source := SAMPLE / "cards/001.flac", out, f"stages.{stage}.model={folder}", *others, recipe=recipe)
    content = Directory(out).load(0, "contentvec" if recipe == "amphion_svc" else "content")
    expected = stock(folder, load_audio(source))[0][middle]
    np.testing.assert_allclose(unit(torch.tensor(content)), unit(expected), atol=2e-4)


@pytest.mark.parametrize("seconds", [5, 300])
def test_content_does_not_drift_from_the_mel(tmp_path, tiny, seconds):
    y = np.zeros(seconds * 22050, np.float32)
    y[-2 * 22050 :] = tone(seconds=2)
    write(tmp_path / "in/a.wav", y)
    run(tmp_path / "in", out := tmp_path / "out", tiny, "~stages.pitch", "stages.ssl.layer=0")
    content, durations, energy = (load(out, name, "a") for name in ("content", "content_durations", "energy"))
    assert content.shape[1] == len(durations) == (seconds * 16000 - 400) // 320 + 1
    column = np.repeat(np.arange(len(durations)), durations)
    assert np.abs((column * 320 + 200) / 16000 - np.arange(len(energy)) * 256 / 22050)[2:-3].max() <= 0.0101
    change = np.linalg.norm(np.diff(content[:, column]), axis=0)[-260:-100]
    assert abs(len(energy) - 260 + np.argmax(change > change.max() / 2) - np.argmax(energy > energy.max() / 2)) <= 3


def test_a_long_clip_is_its_chunks_joined_in_the_middle_of_their_overlap(tmp_path, tiny):
    y = load_audio(SAMPLE / "austen/0870.flac", duration=3.205, unit="seconds")
    write(tmp_path / "in/a.wav", y, 16000)
    chunks = "stages.ssl.chunk_seconds=2", "stages.ssl.chunk_overlap=0.8"
    run(tmp_path / "in", tmp_path / "out", tiny, *chunks, "stages.ssl.layer=-1")
    model = transformers.AutoModel.from_pretrained(tiny.partition("=")[2])
    x = torch.tensor((y - y.mean()) / np.sqrt(y.var() + 1e-7))[None]
    with torch.no_grad():
        first, second = (model(x[:, at * 320 :][:, : 99 * 320 + 400]).last_hidden_state[0].T for at in (0, 60))
    np.testing.assert_allclose(
        load(tmp_path / "out", "content", "a"), unit(torch.cat([first[:, :80], second[:, 20:]], 1)), atol=2e-4
    )
    assert (
        json.loads((tmp_path / "out/dataset.json").read_text())["features"]["content"]["made"]["settings"][
            "chunk_seconds"
        ]
        == 2
    )


def test_a_model_that_cannot_be_loaded_is_refused_before_any_work(tmp_path):
    folder = tiny_models.speech_encoder(tmp_path / "model", "HubertModel")

    def refusal(*overrides):
        with pytest.raises(PreprocessError) as caught:
            run(SAMPLE, tmp_path / "out", f"stages.ssl.model={folder}", *overrides)
        assert caught.value.exit_status == 2
        assert not (tmp_path / "out").exists()
        return str(caught.value)

    assert "no CTC head" in refusal("stages.ssl.kind=probs")
    assert "from 0 to 4" in refusal("stages.ssl.layer=9")
    assert "not available" in refusal("device=cuda:99")
    config = (folder / "config.json").read_text()
    (folder / "config.json").write_text(json.dumps(json.loads(config) | {"num_hidden_layers": 5}))
    assert "lacks 16 of its weights" in refusal()
    (folder / "model.safetensors").write_bytes(b"torn")
    assert "cannot be loaded" in refusal()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    assert "allow_pickle=true" in refusal()
    shutil.rmtree(folder)
    assert "does not exist" in refusal()


def test_pickled_weights_load_only_on_request(tmp_path):
    folder = tiny_models.speech_encoder(tmp_path / "model")
    torch.save(transformers.AutoModelForCTC.from_pretrained(folder).state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    out = tmp_path / "out"
    assert run(SAMPLE, out, f"stages.ssl.model={folder}", "stages.ssl.allow_pickle=true").done == 10
    with pytest.raises(PreprocessError, match="pickled weights"):
        Extractor.from_directory(out)
