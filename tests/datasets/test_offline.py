import json

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from preprocess import Extractor, PreprocessError
from preprocess.datasets import CaptionDataset, ChunkDataset, OfflineDataset, collate
from tests.support import NO_SSL, SAMPLE, load, rows, run, tones

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module")
def out(tmp_path_factory, tiny):
    run(SAMPLE, folder := tmp_path_factory.mktemp("out"), tiny, "split.valid=0.3", "split.test=0.2")
    return folder


@pytest.mark.parametrize("context", ["fork", "spawn"])
@pytest.mark.slow
def test_a_dataloader_with_workers_gives_padded_batches(out, context):
    loader = DataLoader(
        OfflineDataset(out, "all"),
        4,
        num_workers=1 + (context == "fork"),
        collate_fn=collate,
        multiprocessing_context=context,
    )
    batches = list(loader)
    assert [name for batch in batches for name in batch["id"]] == [row["id"] for row in rows(out)]
    for batch in batches:
        assert "speaker_embedding_lengths" not in batch
        assert (batch["voiced"].dtype, batch["speaker_id"].dtype) == (torch.bool, torch.int64)
        for name, mel, length in zip(batch["id"], batch["mel"], batch["mel_lengths"], strict=True):
            assert np.array_equal(mel[:, :length], load(out, "mel", name))
            assert (mel[:, length:] == np.log(np.float32(1e-5))).all()


def test_splits_divide_the_clips(out):
    parts = [[item["id"] for item in OfflineDataset(out, split, [])] for split in ("train", "valid", "test")]
    assert all(parts)
    assert sorted(x for part in parts for x in part) == [row["id"] for row in rows(out)]


def test_a_dataset_holds_the_training_clips_unless_all_are_asked_for(out, tmp_path):
    training = [row["id"] for row in rows(out) if row["split"] == "train"]
    for kind in OfflineDataset, CaptionDataset:
        assert [item["id"] for item in kind(out, features=[])] == training
        assert len(kind(out, "all")) == len(kind(out, None)) == 10 > len(training)
    assert {item["id"] for item in ChunkDataset(out, 22050, cache_dir=tmp_path)} == set(training)


def test_an_empty_split_and_a_directory_without_clips_are_refused(out, tmp_path):
    run(tones(tmp_path / "in"), other := tmp_path / "other", NO_SSL, "split.valid=0", "split.test=0")
    with pytest.raises(PreprocessError, match=r"other has no clip in the split valid, only in train\. .* split\.valid"):
        OfflineDataset(other, "valid")
    with pytest.raises(PreprocessError, match="other has no clip in the split test, only in train"):
        ChunkDataset(other, 100, split="test", cache_dir=tmp_path)
    assert len(OfflineDataset([out, other], "valid", ["mel"])) == len(OfflineDataset(out, "valid"))
    (other / "manifest.jsonl").write_text("")
    (other / "dataset.json").write_text(json.dumps(json.loads((other / "dataset.json").read_text()) | {"clips": 0}))
    with pytest.raises(PreprocessError, match=r"other has no clip, .*rejected\.jsonl says why"):
        OfflineDataset([out, other], "all", ["mel"])


@pytest.mark.parametrize("measured", ["phone_pitch", "pitch"])
def test_the_pitch_of_phones_is_normalised_too(second_release, measured):
    stats = json.loads((path := second_release / "out/aligned/stats.json").read_text())
    if measured == "pitch":
        del stats["global"]["phone_pitch"]
        path.write_text(json.dumps(stats))
    for item in OfflineDataset("aligned", features=["phone_pitch"], normalize_pitch=True):
        hertz, figures = load("aligned", "phone_pitch", item["id"]), stats["speakers"][item["speaker"]][measured]
        expected = np.where(hertz > 0, (hertz - figures["mean"]) / figures["std"], 0)
        np.testing.assert_allclose(item["phone_pitch"], expected, atol=1e-5)


@pytest.mark.parametrize("layout", ["layout.format=pt", "layout=packed"])
def test_other_containers_read_the_same(out, tmp_path, tiny, layout):
    run(SAMPLE, tmp_path, tiny, layout)
    for ours, theirs in zip(OfflineDataset(out, "all"), data := OfflineDataset(tmp_path, "all"), strict=True):
        for name in data.features:
            torch.testing.assert_close(ours[name], theirs[name], atol=1e-4, rtol=0)
    if "pt" in layout:
        assert torch.equal(torch.load(tmp_path / "mel/cards/001.pt"), torch.tensor(load(out, "mel", "cards/001")))


def test_pitch_is_normalised_by_speaker_and_falls_back_to_the_corpus(tmp_path):
    run(tones(tmp_path / "in"), out := tmp_path / "out", NO_SSL)
    stats = json.loads((out / "stats.json").read_text())
    stats["speakers"]["bob"]["pitch"] = None
    (out / "stats.json").write_text(json.dumps(stats))
    for item in OfflineDataset(out, "all", normalize_pitch=True):
        raw, figures = (
            load(out, "pitch", item["id"]),
            stats["speakers"][item["speaker"]]["pitch"] or stats["global"]["pitch"],
        )
        np.testing.assert_allclose(
            item["pitch"], np.where(raw > 0, (raw - figures["mean"]) / figures["std"], 0), atol=1e-5
        )


def test_content_expands_to_the_mel_grid(out):
    item = OfflineDataset(out, "all", features=["mel", "content"], expand_content=True)[0]
    expected = np.repeat(load(out, "content", item["id"]), load(out, "content_durations", item["id"]), 1)
    assert np.array_equal(item["content"], expected)
    assert item["content"].shape[1] == item["mel"].shape[1]


def test_a_crop_cuts_audio_and_frames_to_one_span(out):
    whole, cropped = OfflineDataset(out, "all"), OfflineDataset(out, "all", crop_frames=120, seed=1)
    starts = set()
    for epoch in range(3):
        cropped.set_epoch(epoch)
        item, start = cropped[0], cropped[0]["crop_start"]
        starts.add(start)
        assert torch.equal(item["mel"], whole[0]["mel"][:, start : start + 120])
        assert torch.equal(item["audio"], whole[0]["audio"][start * 256 : (start + 120) * 256])
        assert item["content"].shape == (32, 120)
    assert len(starts) == 3
    short = cropped[5]
    assert (short["id"], short["audio"].shape) == ("cards/001", (120 * 256,))
    assert torch.allclose(short["mel"][:, 95:], torch.tensor(1e-5).log())


def test_several_directories_are_one_set_only_if_made_alike(out, tmp_path):
    run(tones(tmp_path / "in"), other := tmp_path / "other", NO_SSL)
    both = OfflineDataset([out, other], "all", features=["mel"])
    assert both.speakers == {"0/austen": 0, "0/cards": 1, "1/ann": 2, "1/bob": 3}
    assert [item["speaker_id"] for item in both] == [0] * 5 + [1] * 5 + [2] * 3 + [3] * 3
    run(tmp_path / "in", other, NO_SSL, "stages.audio.normalize=peak")
    with pytest.raises(PreprocessError, match=r"mel\.audio\.normalize is None"):
        OfflineDataset([out, other], "all", features=["mel"])
    run(tmp_path / "in", other, NO_SSL, "stages.mel.fmax=7000")
    with pytest.raises(PreprocessError, match=r"mel\.fmax is 8000\.0 in .* and 7000"):
        OfflineDataset([out, other], "all", features=["mel"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"expect": {"mel.preset": "hifigan"}}, r"mel\.clip_input=True, and False is expected \(mel.preset=hifigan"),
        ({"expect": {"stages": {"mel": {"n_mels": 100}}}}, r"mel\.n_mels=80, and 100"),
        ({"expect": {"hop_length": 200}}, "hop_length=256"),
        ({"expect": {"mel.bands": 80}}, "no such setting"),
        ({"features": ["mell"]}, "It has: audio, mel"),
        ({"split": "dev"}, "train, valid, test"),
    ],
)
def test_a_directory_that_is_not_as_asked_is_refused(out, arguments, message):
    assert (
        len(OfflineDataset(out, "all", expect={"mel.preset": "tacotron", "pitch.fmin": 65.406, "sample_rate": 22050}))
        == 10
    )
    with pytest.raises(PreprocessError, match=message):
        OfflineDataset(out, **arguments)


def test_a_mel_is_padded_with_silence(out):
    data = OfflineDataset(out, "all")
    batch = collate([data[0], data[5]])
    quiet = Extractor.from_directory(out, features=["mel"])(np.zeros(4096, np.float32), 22050)["mel"]
    assert batch["mel"][1, :, batch["mel_lengths"][1] :].unique().tolist() == np.unique(quiet).tolist()
    assert not batch["audio"][1, batch["audio_lengths"][1] :].any()
    assert collate([data[0], data[5]], pad_values={"mel": 7})["mel"][1, 0, -1] == 7


def test_a_late_offset_stays_exact():
    items = [{"offset": 0, "channel": 1}, {"offset": 7200 + 3 / 22050, "channel": 0}]
    assert collate(items, float_dtype=torch.float32)["offset"].dtype == torch.float32
    batch = collate(items)
    assert (batch["offset"].tolist(), batch["channel"].dtype) == ([0, 7200 + 3 / 22050], torch.int64)


def test_a_dataset_gives_its_rows_and_finds_a_clip_by_its_id(out):
    data, twice = OfflineDataset(out, features=["mel"]), OfflineDataset([out, out], features=["mel"])
    assert list(data.rows()) == [row for row in rows(out) if row["split"] == "train"]
    assert [row["speaker_id"] for row in twice.rows()] == [twice[n]["speaker_id"] for n in range(len(twice))]
    last = data[-1]["id"]
    assert np.array_equal(data[last]["mel"], load(out, "mel", last))
    assert CaptionDataset(out, features=["mel"], seed=0)[last]["id"] == last
    with pytest.raises(KeyError, match="split='all'"):
        data[next(row["id"] for row in rows(out) if row["split"] == "valid")]
    with pytest.raises(KeyError, match="Several"):
        twice[last]
