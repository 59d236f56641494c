"""The directories are read as NeMo's own readers do, without ours."""

import json
import os

import numpy as np
import pytest
import soundfile
import torch

from preprocess import PreprocessError
from preprocess.datasets import OfflineDataset
from tests.support import rows, run, write

pytestmark = pytest.mark.quick


def entries(out, split):
    """Each manifest's ids come from the folder that its own files share."""
    listed = rows(out, f"{split}_manifest.json")
    base = os.path.commonpath([os.path.dirname(x["audio_filepath"]) for x in listed])
    assert len(listed) == {"train": 6, "valid": 2}[split]
    return [(os.path.splitext(os.path.relpath(x["audio_filepath"], base))[0].replace("/", "_"), x) for x in listed]


def tensor(path):
    loaded = torch.load(path, weights_only=True)
    assert (type(loaded), loaded.dtype) == (torch.Tensor, torch.float32)
    return loaded


def ssl_models(tiny):
    return tiny, tiny.replace("ssl", "embedding", 1)


def test_fastpitch(nested, tmp_path):
    run(nested, tmp_path, recipe="nemo_fastpitch")
    for name, entry in entries(tmp_path, "train") + entries(tmp_path, "valid"):
        info = soundfile.info(entry["audio_filepath"])
        assert (info.channels, info.samplerate, bool(entry["text"])) == (1, 22050, True)
        mel, *tracks = (
            tensor(tmp_path / "sup_data" / x / f"{name}.pt")
            for x in ("log_mel", "pitch", "voiced_mask", "p_voiced", "energy")
        )
        assert mel.shape == (1, 80, info.frames // 256 + 1)
        assert {x.shape for x in tracks} == {mel.shape[2:]}
        assert torch.equal(tracks[1], (tracks[0] > 0).float())
    pitch = torch.cat(
        [tensor(tmp_path / f"sup_data/pitch/{name}.pt") for name, _ in entries(tmp_path, "train")]
    ).double()
    stats = json.loads((tmp_path / "pitch_stats.json").read_text())
    assert stats["default"] == pytest.approx(
        {"pitch_mean": pitch[pitch > 0].mean().item(), "pitch_std": pitch[pitch > 0].std().item()}
    )
    assert OfflineDataset(tmp_path, "all")[0]["mel"].shape[0] == 80
    with pytest.raises(PreprocessError, match="keep its audio stage"):
        run(nested, tmp_path, "~stages.audio", recipe="nemo_fastpitch")


@pytest.mark.parametrize(
    ("kind", "width", "merge"),
    [("embedding_and_probs", 38, True), ("embedding", 32, False), ("probs", 6, True), ("log_probs", 6, False)],
)
def test_ssl(nested, tmp_path, tiny, kind, width, merge):
    run(
        nested,
        tmp_path,
        *ssl_models(tiny),
        f"stages.ssl.kind={kind}",
        f"stages.ssl.merge_tokens={merge}",
        recipe="nemo_ssl",
    )
    stats = {int(key): x for key, x in json.loads((tmp_path / "sup_data/speaker_pitch_stats.json").read_text()).items()}
    for name, entry in entries(tmp_path, "train") + entries(tmp_path, "valid"):
        files = "mel_spec", "pitch_contour", f"{kind}_content_embedding", "duration_embedding", "speaker_embedding"
        mel, pitch, content, durations, speaker = (tensor(tmp_path / f"sup_data/{x}_{name}.pt") for x in files)
        padded = -(-soundfile.info(entry["audio_filepath"]).frames // 1024) * 1024
        assert mel.shape[1] == len(pitch) == durations.sum() == padded / 256
        assert content.shape == (width, len(durations))
        assert speaker.norm() == pytest.approx(1, abs=1e-5)
        assert stats[entry["speaker"]]["valid"] is True
    assert OfflineDataset(tmp_path, "train")[0]["content_durations"].dtype == torch.int64


def test_ssl_reports_clips_out_of_range_and_a_speaker_without_pitch(tmp_path, tiny, caplog):
    write(tmp_path / "in/train/mute/a.wav", np.zeros(22050))
    write(tmp_path / "in/train/mute/brief.wav", np.zeros(5000))
    write(tmp_path / "in/train/mute/long.wav", np.zeros(17 * 22050))
    summary = run(tmp_path / "in", out := tmp_path / "out", *ssl_models(tiny), "max_failed=1", recipe="nemo_ssl")
    assert summary.reasons == {"too_short": 1, "too_long": 1}
    assert json.loads((out / "sup_data/speaker_pitch_stats.json").read_text())["0"]["valid"] is False
    assert "Speaker mute has no usable pitch" in caplog.text


def test_golden_arrays(shared, data, tmp_path, tiny):
    run(data / "ljspeech", tmp_path, "corpus.limit=8", *ssl_models(tiny), recipe="nemo_ssl")
    run(data / "ljspeech", tmp_path, "corpus.limit=8", recipe="nemo_fastpitch")
    files = {"ssl_mel": "mel_spec_", "ssl_pitch": "pitch_contour_"}
    files |= {f"tts_{x}": f"{x}/" for x in ("log_mel", "pitch", "voiced_mask", "p_voiced", "energy")}
    for clip in ("LJ001-0002", "LJ001-0008"):
        golden = np.load(shared / f"golden/nemo-{clip}.npz")
        assert set(golden) == set(files)
        for key, prefix in files.items():
            ours, tolerance = tensor(tmp_path / f"sup_data/{prefix}{clip}.pt").numpy(), 5e-3 if "mel" in key else 1e-4
            np.testing.assert_allclose(ours, golden[key], atol=tolerance, rtol=1e-6, strict=True, err_msg=key)
