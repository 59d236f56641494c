import numpy as np
import pytest
import torch

from preprocess import Extractor, PreprocessError
from preprocess.datasets import OfflineDataset
from tests.own_stages import add
from tests.support import NO_SSL, SAMPLE, content, redone, rejects, run, stamps

HALF = "layout.float=float16"


@pytest.mark.parametrize("layout", ["layout=native", "layout.format=pt", "layout=packed"])
def test_features_take_half_the_space_and_are_read_as_float32_but_pitch_is_whole(tmp_path, out, tiny, layout):
    run(SAMPLE / "cards", tmp_path / "full", tiny, layout)
    run(SAMPLE / "cards", out, tiny, layout, HALF)
    extractor = Extractor.from_directory(out, features=["mel", "pitch"])
    for half, full in zip(OfflineDataset(out, "all"), OfflineDataset(tmp_path / "full", "all"), strict=True):
        for name in ("mel", "energy", "content", "speaker_embedding"):
            torch.testing.assert_close(half[name], full[name].half().float(), rtol=0, atol=0)
        assert all(torch.equal(half[name], full[name]) for name in ("audio", "pitch", "voiced", "content_durations"))
        for name, array in extractor(half["source"]).items():
            np.testing.assert_array_equal(array, half[name].numpy(), strict=True)
    halved, whole = (len(content(x)[1]["005"][1]["mel"]) for x in (out, tmp_path / "full"))
    assert halved == pytest.approx(whole / 2, rel=0.02)
    assert run(None, out, "action=verify", recipe=None).finished


def test_a_later_stage_reads_the_same_whether_its_input_is_fresh_or_stored(tmp_path, out):
    later = *add("loudest", "Loudest", scale=1.1), "stages.energy.mode=mel"
    run(SAMPLE / "cards", out, NO_SSL, *later)
    before = stamps(out)
    run(SAMPLE / "cards", out, NO_SSL, HALF)
    run(SAMPLE / "cards", out, NO_SSL, HALF, *later)
    assert redone(out, before) == {"mel", "energy", "loudest"}
    run(SAMPLE / "cards", tmp_path / "clean", NO_SSL, HALF, *later)
    assert content(out) == content(tmp_path / "clean")


@pytest.mark.parametrize("stage", [add("big", "Loudest", scale=1e5), add("big", "Spread", scale=1e8)])
def test_a_value_that_would_overflow_is_an_error(out, stage):
    with pytest.raises(PreprocessError, match=r"float16 holds up to 65504\. Use layout\.float=float32"):
        run(SAMPLE / "cards", out, NO_SSL, HALF, *stage)
    assert {x["reason"] for x in rejects(out).values()} == {"overflow"}
    assert run(SAMPLE / "cards", out, NO_SSL, *stage).reasons == {}


def test_a_trainers_layout_has_no_such_setting(out):
    with pytest.raises(PreprocessError, match=r"layout\.float is not a setting"):
        run(SAMPLE, out, HALF, recipe="amphion_vocoder")
