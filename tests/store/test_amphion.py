"""The directories are read as Amphion's own readers do, without ours."""

import json
import math

import numpy as np
import pytest
import soundfile

from preprocess.datasets import OfflineDataset
from tests.support import run

pytestmark = pytest.mark.quick


def split_of(out, name):
    utterances = json.loads((out / f"{name}.json").read_text("utf-8"))
    assert [x["Duration"] for x in utterances] == sorted(x["Duration"] for x in utterances)
    assert sorted(x["index"] for x in utterances) == list(range(len(utterances)))
    for speakers, mapping in (("spk2id.json", "utt2spk"), ("singers.json", "utt2singer")):
        numbers = json.loads((out / speakers).read_text("utf-8"))
        assert numbers == {name: n for n, name in enumerate(sorted(numbers))}
        owner = dict(line.split("\t") for line in (out / mapping).read_text("utf-8").splitlines())
        for x in utterances:
            assert owner[f"{x['Dataset']}_{x['Uid']}"] == f"{x['Dataset']}_{x['Singer']}" in numbers
    assert all(x["Dataset"] == out.name and "/" not in x["Uid"] for x in utterances)
    return utterances


def both_splits(out):
    train, valid = split_of(out, "train"), split_of(out, "valid")
    assert (len(train), len(valid), len({x["Uid"].lower() for x in train + valid})) == (6, 2, 8)
    return train + valid


def array(out, folder, utterance):
    return np.load(out / folder / f"{utterance['Uid']}.npy")


def test_vits(nested, tmp_path):
    run(nested, out := tmp_path / "voices", recipe="amphion_vits")
    for x in both_splits(out):
        audio, rate = soundfile.read(out / "audios" / f"{x['Uid']}.wav")
        mel, linear = array(out, "mels", x), array(out, "linears", x)
        assert (rate, mel.shape, linear.shape, mel.dtype) == (
            22050,
            (80, len(audio) // 256),
            (513, len(audio) // 256),
            "float32",
        )
        assert (x["Duration"], bool(x["Text"])) == (soundfile.info(x["Path"]).duration, True)
    assert not (out / "symbols.dict").exists()
    assert json.loads((out / "meta_info.json").read_text())["singers"]["size"] == 4
    assert OfflineDataset(out, "valid")[0]["linear"].shape[0] == 513


def test_vits_phones_come_from_a_column(nested, tmp_path):
    first, second = sorted(nested.rglob("*.wav"))[:2]
    (tmp_path / "all.csv").write_text(f"path,Phones\n{first},T  EH1 N\n{second},AH0 T\n{second},\n")
    summary = run(
        tmp_path / "all.csv",
        out := tmp_path / "voices",
        "max_failed=0.5",
        "split.test=0",
        "split.valid=0",
        recipe="amphion_vits",
    )
    assert summary.reasons == {"no_phones": 1}
    assert {(out / "phones" / f"{x['Uid']}.phone").read_text() for x in split_of(out, "train")} == {
        "T EH1 N\n",
        "AH0 T\n",
    }
    assert (out / "symbols.dict").read_text() == "<eps> 0\nAH0 1\nEH1 2\nN 3\nT 4\n"


def test_vocoder(nested, tmp_path):
    run(nested, out := tmp_path / "voices", recipe="amphion_vocoder")
    for x in both_splits(out):
        audio, mel = array(out, "audios", x), array(out, "mels", x)
        assert (audio.dtype, len(audio), mel.shape) == (
            "float32",
            math.ceil(x["Duration"] * 24000 - 1e-6),
            (100, len(audio) // 256),
        )


def test_svc(nested, tmp_path, tiny, whisper):
    run(
        nested,
        out := tmp_path / "voices",
        f"stages.whisper.model={whisper}",
        tiny.replace("ssl", "contentvec", 1),
        recipe="amphion_svc",
    )
    for x in both_splits(out):
        mel, pitch, uv, energy = (array(out, name, x) for name in ("mels", "pitches", "uvs", "energys"))
        assert (pitch.dtype, uv.dtype, energy.dtype) == ("float64", "bool", "float32")
        assert pitch.shape == energy.shape == mel.shape[1:]
        assert np.array_equal(uv, pitch != 0)
        np.testing.assert_allclose(energy, np.linalg.norm(np.exp(mel), axis=0), rtol=1e-5)
        most = math.ceil((x["Duration"] - 0.02) / 0.02 - 1e-9) + 1
        for name, width in (("whisper", 384), ("contentvec", 32)):
            assert array(out, name, x).shape[1] == width
            assert most - 2 <= len(array(out, name, x)) <= most
    train = split_of(out, "train")
    mels = np.concatenate([array(out, "mels", x) for x in train], 1)
    assert np.array_equal(np.load(out / "mel_min_max_stats/mel_min.npy"), mels.min(1))
    assert np.array_equal(np.load(out / "mel_min_max_stats/mel_max.npy"), mels.max(1))
    for folder in ("pitches", "energys"):
        statistics = json.loads((out / folder / "statistics.json").read_text())
        values = np.concatenate([array(out, folder, x) for x in train if x["Singer"] == "a"]).astype(float)
        for name, v in (("voiced_positions", values[values != 0]), ("total_positions", values)):
            assert statistics["voices_a"][name] == pytest.approx(
                {"mean": v.mean(), "std": v.std(), "median": np.median(v), "min": v.min(), "max": v.max()}
            )
        assert len(statistics) == 4
    item = OfflineDataset(out, "all", expand_content=True)[0]
    assert (item["whisper"].shape, item["pitch"].numpy().dtype) == ((384, item["num_frames"]), "float32")


def test_tta(nested, tmp_path):
    run(nested, out := tmp_path / "sounds", recipe="amphion_tta")
    for x in both_splits(out):
        info = soundfile.info(out / "wav" / f"{x['Uid']}.wav")
        assert (array(out, "mel", x).shape, info.samplerate, info.frames, bool(x["Caption"])) == (
            (80, 625),
            16000,
            160_000,
            True,
        )


@pytest.mark.parametrize("clip", ["LJ001-0002", "LJ001-0008"])
def test_golden_arrays_with_world_dio(shared, data, tmp_path, clip):
    golden = np.load(shared / f"golden/amphion-{clip}.npz")

    def ours(folder):
        return np.load(tmp_path / folder / f"{clip}.npy")

    run(
        data / "ljspeech",
        tmp_path,
        "corpus.limit=8",
        "stages.energy._target_=preprocess.stages.Energy",
        "stages.energy.mode=mel",
        recipe="amphion_vits",
    )
    np.testing.assert_allclose(ours("mels"), golden["mel"], atol=5e-3, rtol=0, strict=True)
    np.testing.assert_allclose(ours("linears"), golden["linear"], atol=1e-4, rtol=1e-4, strict=True)
    np.testing.assert_allclose(ours("energys"), golden["energy_from_mel"], rtol=1e-4, strict=True)
    mel = "stages.mel={preset:tacotron,n_mels:80,fmax:8000}", "stages.energy.mode=linear", "sample_rate=22050"
    pitch = "stages.pitch={method:dio,gate:false,fmin:71,fmax:800}", "~stages.whisper", "~stages.contentvec"
    run(data / "ljspeech", tmp_path, "corpus.limit=8", *mel, *pitch, recipe="amphion_svc")
    np.testing.assert_allclose(ours("mels"), golden["taco_mel"], atol=5e-3, rtol=0, strict=True)
    np.testing.assert_allclose(ours("energys"), golden["taco_energy"], rtol=1e-4, strict=True)
    np.testing.assert_allclose(ours("pitches"), golden["pitch_dio"], rtol=1e-6, strict=True)
