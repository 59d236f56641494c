import json
import math
import shutil

import numpy as np
import pytest
import soxr
import torch

from preprocess import PreprocessError
from preprocess.datasets import CaptionDataset, OfflineDataset, collate
from preprocess.stages import Output
from tests.support import SAMPLE, cli, load, run

pytestmark = pytest.mark.quick
RATES = {"codes": 75, "slow": 12.5, "thirds": 100 / 3, "odd": 44100 / 2048, "seconds": 1}
FRAME_RATE = 24000 / 256


def own(name, cls, **settings):
    given = {"_target_": f"tests.datasets.timed_stages.{cls}", **settings}
    return [f"+stages.{name}.{key}={value}" for key, value in given.items()]


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    stages = [x for name, rate in RATES.items() for x in own(name, "Tokens", rate=rate, output=name)]
    stages += [x for cls in ("Copies", "Aligned", "ByName", "Unplaced") for x in own(cls.lower(), cls)]
    run(SAMPLE, folder := tmp_path_factory.mktemp("timed"), *stages, recipe="vocoder")
    return folder


def crops(folder, features, frames):
    """Each crop of several epochs, with the frame at which its mel is found in the whole clip's."""
    data = OfflineDataset(folder, "all", features=["mel", *features], crop_frames=frames, seed=0)
    for epoch in range(4):
        data.set_epoch(epoch)
        for item in data:
            (start,) = np.flatnonzero((item["mel"][:, 0].numpy() == load(folder, "mel", item["id"]).T).all(1))
            assert item["crop_start"] == start
            yield item, int(start)


@pytest.mark.parametrize(
    ("steps", "spacing"),
    [({"codes": 39}, 5), ({"slow": 7}, 15), ({"thirds": 18}, 45), ({"codes": 39, "slow": 7, "thirds": 18}, 45)],
)
def test_tokens_start_with_the_mel_and_batch(timed, steps, spacing):
    items, starts = zip(*crops(timed, steps, 48), strict=True)
    assert math.gcd(*starts) == spacing
    batch = collate(items)
    for name, count in steps.items():
        assert batch[f"{name}_lengths"].unique().tolist() == [count]
        expected = np.array(starts)[:, None] / FRAME_RATE + np.arange(count) / RATES[name]
        np.testing.assert_allclose(batch[name][:, 0] / 1e6, expected, atol=2e-6)


@pytest.mark.parametrize(("name", "frames", "steps"), [("odd", 32, 8), ("slow", 8, 2), ("codes", 4, 4)])
def test_where_steps_and_frames_seldom_meet_they_are_within_half_a_frame(timed, name, frames, steps):
    items, starts = zip(*crops(timed, [name], frames), strict=True)
    assert len(set(starts)) > 20
    for item, start in zip(items, starts, strict=True):
        assert item[name].shape == (2, steps)
        assert abs(item[name][0, 0].item() / 1e6 * FRAME_RATE - start) <= 0.501


def test_a_step_longer_than_the_crop_is_the_one_under_its_middle(timed):
    for item, start in crops(timed, ["seconds"], 16):
        assert item["seconds"][0].tolist() == [1e6 * math.floor((start + 8) / FRAME_RATE)]


def test_audio_at_any_rate_is_the_sound_under_the_frames(timed):
    for item, _ in crops(timed, ["audio", "narrow", "same"], 30):
        np.testing.assert_allclose(item["same"].clamp(-1, 1), item["audio"], atol=1e-4)
        heard = soxr.resample(item["audio"].numpy(), 24000, 16000)
        assert item["narrow"].shape == heard.shape == (5120,)
        assert np.corrcoef(item["narrow"][200:-200], heard[200:-200])[0, 1] > 0.99


def test_a_short_clips_tokens_repeat_their_last_step_and_its_audio_is_silent(timed):
    item = CaptionDataset(timed, "all", features=["mel", "slow", "narrow", "phone_ids"], frames=300)[5]
    real = math.ceil(item["duration"] * 12.5)
    assert (item["id"], item["crop_start"], real) == ("cards/001", 0, 14)
    assert item["slow"][1].tolist() == [*range(1, real + 1), *[real] * (40 - real)]
    assert item["narrow"].shape == (51200,)
    assert not item["narrow"][round(item["duration"] * 16000) :].any()
    assert not item["phone_ids"][item["num_frames"] :].any()


def test_features_that_share_durations_are_expanded_and_cropped(timed):
    for item, start in crops(timed, ["phone_ids", "phone_durations", "phone_pitch"], 20):
        assert item["phone_ids"].tolist() == [frame // 7 * 7 for frame in range(start, start + 20)]
        assert torch.equal(item["phone_pitch"], item["phone_ids"] / 2)
        assert "phone_durations" not in item


def test_durations_alone_count_the_frames_inside_the_crop(timed):
    for item, start in crops(timed, ["phone_durations"], 20):
        expected = np.unique(np.arange(start, start + 20) // 7, return_counts=True)[1]
        assert item["phone_durations"].tolist() == expected.tolist()


def test_runs_go_with_their_content_and_alone_keep_the_steps_in_the_crop(out, tiny):
    run(SAMPLE / "cards", out, tiny, "stages.ssl.merge_tokens=true", "~stages.pitch")
    assert json.loads((out / "dataset.json").read_text())["features"]["content"]["durations"] == "content_durations"
    assert not {"content_runs", "content_durations"} & OfflineDataset(out, "all", crop_frames=20)[0].keys()
    for item, start in crops(out, ["content_runs"], 20):
        runs, durations = (load(out, f"content_{name}", item["id"]) for name in ("runs", "durations"))
        steps = np.repeat(np.arange(len(runs)), durations)[start : start + 20]
        assert item["content_runs"].tolist() == runs[steps[0] : steps[-1] + 1].tolist()
    assert run(None, out, "action=verify", recipe=None).finished


def test_expansion_leaves_all_but_features_with_durations_as_they_are(timed):
    whole, expanded = OfflineDataset(timed, "all")[0], OfflineDataset(timed, "all", expand_content=True)[0]
    assert whole.keys() - expanded.keys() == {"phone_durations", "halves_durations"}
    changed = {name for name, x in expanded.items() if torch.is_tensor(x) and x.shape != whole[name].shape}
    assert changed == {"phone_ids", "phone_pitch", "halves"}
    assert {expanded[name].shape for name in changed} == {(whole["num_frames"],)}


def test_a_name_implies_durations_only_for_steps_and_what_has_no_time_passes_whole(timed):
    for item, start in crops(timed, ["halves", "phones", "voice", "mean_mel", "level"], 20):
        assert item["halves"].tolist() == [1 + (x >= item["num_frames"] // 2) for x in range(start, start + 20)]
        assert (item["phones"], item["voice"].tolist()) == ("a b", [0.5, 1.5])
        assert (item["mean_mel"].shape, item["level"].shape) == ((100,), ())


@pytest.mark.parametrize(
    ("name", "remedy"), [("onsets", "declare its time"), ("phones_durations", "declare its time"), ("turned", "last")]
)
def test_what_cannot_be_cropped_is_refused_when_the_dataset_is_made(timed, name, remedy):
    message = rf"{name} in .* cannot be cropped.*features=\[\.\.\.\], or .*{remedy}"
    with pytest.raises(PreprocessError, match=message):
        OfflineDataset(timed, "all", features=["mel", name], crop_frames=20)
    with pytest.raises(PreprocessError, match=message):
        CaptionDataset(timed, "all", features=["mel", name])


def test_a_released_directorys_seeded_crops_stay_in_place(released):
    whole, cropped = OfflineDataset("native", "all"), OfflineDataset("native", "all", crop_frames=6, seed=3)
    assert "durations" not in json.loads((released / "out/native/dataset.json").read_text())["features"]["content"]
    for index, (clip, item) in enumerate(zip(whole, cropped, strict=True)):
        start = np.random.default_rng([3, 0, index]).integers(clip["num_samples"] // 256 - 6 + 1)
        content = clip["content"].repeat_interleave(clip["content_durations"], dim=1)
        assert torch.equal(item["content"], content[:, start : start + 6])
        assert torch.equal(item["audio"], clip["audio"][start * 256 : (start + 6) * 256])
        assert clip.keys() ^ item.keys() == {"content_durations", "crop_start"}


@pytest.mark.parametrize(
    "declared", [{"axes": ("frames",)}, {"axes": ("channels",)}, {"axes": ()}, {"axes": ("steps",), "name": "lengths"}]
)
def test_contradictory_durations_are_refused(declared):
    with pytest.raises(PreprocessError, match=r"The output \w+ .*durations"):
        Output(**{"name": "ids", "durations": "lengths"} | declared)


def test_verify_checks_declared_rates_and_durations(timed, out):
    assert run(None, timed, "action=verify", recipe=None).finished
    shutil.copytree(timed, out, ignore=shutil.ignore_patterns(".preprocess"))
    np.save(out / "codes/austen/0870.npy", load(out, "codes", "austen/0870")[:, ::2])
    np.save(out / "phone_durations/cards/001.npy", load(out, "phone_durations", "cards/001") + 1)
    np.save(out / "phone_pitch/cards/002.npy", load(out, "phone_pitch", "cards/002")[1:])
    said = cli("action=verify", f"output_dir={out}").stdout
    assert "codes/austen/0870.npy: it has 267 steps, and its rate of 75 a second gives 532" in said
    assert "phone_durations/cards/001.npy: it does not map phone_ids" in said
    assert "phone_pitch/cards/002.npy: it has 27 steps, and phone_durations has 28" in said
    assert "4 damaged" in said
    with pytest.raises(PreprocessError, match=r"phone_durations of cards/002 .* steps of phone_pitch"):
        OfflineDataset(out, "all", expand_content=True)[6]


def test_durations_that_the_directory_lacks_are_named(timed, out):
    info = json.loads((shutil.copytree(timed, out) / "dataset.json").read_text())
    info["features"]["phone_ids"]["durations"] = "lengths"
    (out / "dataset.json").write_text(json.dumps(info))
    with pytest.raises(PreprocessError, match=r"phone_ids in .* declares durations='lengths'"):
        OfflineDataset(out, "all", features=["phone_ids"], crop_frames=20)
    assert "its durations, lengths, are no feature" in cli("action=verify", f"output_dir={out}").stdout
