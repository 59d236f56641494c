import json
import shutil
import sys

import numpy as np
import pytest

from preprocess import ClipError, Extractor, PreprocessError, load_audio
from preprocess.datasets import Blend
from preprocess.store.directory import Directory
from tests import tiny_models
from tests.own_stages import add
from tests.support import NO_SSL, REPO, SAMPLE, load, run, tone, write

pytestmark = pytest.mark.quick
CLIP = SAMPLE / "cards/005.flac"
MODELS = {"tts": ["ssl"], "nemo_ssl": ["ssl", "embedding"], "clip_embeddings": ["embedding"], "units": ["units"]}
MODELS |= {"svc": ["whisper", "content"], "amphion_svc": ["whisper", "contentvec"]}


def test_the_fields_of_curate_are_reproduced(tmp_path, whisper, wav2vec2):
    """That recipe stores no feature."""
    source, names = SAMPLE / "austen/0870.flac", ["dnsmos", "dnsmos_background", "clipping", "bandwidth"]
    run(source, tmp_path, f"stages.transcribe.model={whisper}", "keep.min.dnsmos=null", recipe="curate")
    row = Directory(tmp_path).row(0)
    extractor = Extractor.from_directory(tmp_path, features=names)
    assert extractor(source, offset=row["offset"], duration=row["duration"]) == {x: row[x] for x in names}


@pytest.mark.slow
@pytest.mark.parametrize(
    "recipe", sorted({path.stem for path in (REPO / "recipes").glob("*.yaml")} - {"curate", "slice", "voice"})
)
@pytest.mark.long
def test_every_recipes_stored_features_are_reproduced(tmp_path, tmp_path_factory, tiny, recipe):
    models = MODELS.get(recipe, ())
    corpus = SAMPLE if recipe == "align" or "fastspeech2" in recipe else CLIP  # an aligner needs more than one clip
    overrides = [tiny.replace("ssl", name, 1) for name in models]
    if recipe == "units":
        overrides.append("stages.units.layer=2")
    if recipe == "codec":
        overrides.append(f"stages.codec.model={tiny_models.codec(tmp_path_factory.mktemp('mimi'), 'Mimi')}")
    run(corpus, tmp_path, "workers=1", *overrides, recipe=recipe)
    data, extractor = Directory(tmp_path), Extractor.from_directory(tmp_path)
    index, row = next((n, row) for n, row in enumerate(data.rows()) if row["source"] == str(CLIP))
    for found in (extractor(CLIP, fields=row), extractor(load_audio(CLIP), 16000, fields=row)):
        assert list(found) == list(data.features)
        for name, array in found.items():
            tolerance = 1e-5 if data.info["features"][name]["stage"] in models else 0
            if array.dtype.kind == "U":
                assert array == data.load(index, name)
            else:
                np.testing.assert_allclose(array, data.load(index, name), atol=tolerance, rtol=0, strict=True)


def test_some_features_still_follow_the_trim_and_the_mels_framing(tmp_path):
    shaping = (
        "stages.audio.trim=true",
        "stages.audio.trim_db=15",
        "stages.audio.normalize=loudness",
        "stages.mel.preset=hifigan",
    )
    run(CLIP, tmp_path, NO_SSL, *shaping)
    found = Extractor.from_directory(tmp_path, features=["energy"])(np.stack([load_audio(CLIP)] * 2), 16000)
    assert list(found) == ["energy"]
    assert np.array_equal(found["energy"], load(tmp_path, "energy", "005"))
    with pytest.raises(ClipError, match="too short"):
        Extractor.from_directory(tmp_path)(np.zeros(9, np.float32), 16000)


def test_a_strangers_code_is_imported_only_on_request(tmp_path, monkeypatch):
    run(CLIP, out := tmp_path / "out", NO_SSL, *add("loudest", "Loudest"))
    assert np.array_equal(Extractor.from_directory(out, trust_code=True)(CLIP)["loudest"], load(out, "loudest", "005"))
    (tmp_path / "stranger.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    info = json.loads((out / "dataset.json").read_text())
    for stage in (
        {"_target_": "stranger.X"},
        {"_target_": "preprocess.stages.Embedding", "network": {"_target_": "stranger.X"}},
    ):
        info["recipe"]["stages"]["loudest"] = stage
        (out / "dataset.json").write_text(json.dumps(info))
        with pytest.raises(PreprocessError, match="trust_code=True"):
            Extractor.from_directory(out)
    assert Extractor.from_directory(out, features=["mel"]).features == ("mel",)
    assert "stranger" not in sys.modules


def test_a_moved_model_is_taken_and_other_weights_are_refused(tmp_path):
    run(CLIP, out := tmp_path / "out", f"stages.ssl.model={tiny_models.speech_encoder(tmp_path / 'model')}")
    moved = shutil.move(tmp_path / "model", tmp_path / "moved")
    assert Extractor.from_directory(out, models={"ssl": moved})(CLIP)["content"].shape == (32, 174)
    tiny_models.speech_encoder(tmp_path / "model", seed=1)
    with pytest.raises(PreprocessError, match=r"content would not come out as in .*weights"):
        Extractor.from_directory(out)


def test_a_clips_own_channel_is_kept_at_inference_and_in_a_written_blend(tmp_path):
    stereo = np.stack([tone(150), tone(300)])
    source = write(tmp_path / "a.wav", stereo.T, subtype="FLOAT")
    (tmp_path / "train.csv").write_text("path,side\na.wav,1\n")
    run(tmp_path / "train.csv", out := tmp_path / "out", NO_SSL, "corpus.columns.channel=side")
    assert np.median(load(out, "pitch", "a")) == pytest.approx(300, rel=0.01)
    extractor = Extractor.from_directory(out, features="mel")
    for found in (extractor(source, channel=1), extractor(stereo, 22050, channel=1)):
        assert np.array_equal(found["mel"], load(out, "mel", "a"))
    Blend({"x": out}).write(tmp_path / "blend.json")
    assert Blend({"x": tmp_path / "blend.json"})[0]["channel"] == 1


def test_a_recipe_gives_what_its_run_stores_and_writes_nothing(tmp_path, monkeypatch):
    settings = [NO_SSL, "stages.audio.trim=true", "stages.audio.normalize=loudness", "stages.mel.preset=hifigan"]
    monkeypatch.chdir(tmp_path)
    found = Extractor.from_recipe("tts", settings)(CLIP)
    assert not list(tmp_path.iterdir())
    run(CLIP, tmp_path / "out", *settings)
    data = Directory(tmp_path / "out")
    assert list(found) == list(data.features)
    for name, array in found.items():
        np.testing.assert_array_equal(array, data.load(0, name), strict=True)
    with pytest.raises(PreprocessError, match="makes: audio, mel"):
        Extractor.from_recipe("vocoder", features=["pitch"])


def test_a_recipes_fitted_stage_needs_a_directory():
    recipe = REPO / "egs/own_fit/clustered_tts.yaml"
    with pytest.raises(PreprocessError, match=r"stages\.clusters learns from a corpus.*from_directory"):
        Extractor.from_recipe(recipe, [NO_SSL])
    assert Extractor.from_recipe(recipe, [NO_SSL], features=["mel"])(CLIP)["mel"].shape[0] == 80
