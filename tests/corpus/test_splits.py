"""No held-out clip, nor a neighbour or copy of one, is in train, and a small corpus can still be trained on."""

import json
import shutil
import tarfile
from collections import Counter, defaultdict

import numpy as np
import pytest
import soundfile

from preprocess.corpus.settings import SplitSettings
from preprocess.corpus.splits import draw_split
from preprocess.errors import RunError
from tests.corpus.support import items
from tests.support import content, rows, run, tone, tones, write

pytestmark = pytest.mark.quick
CUT = "stages.slice._target_=preprocess.stages.Cut", "stages.slice.min_seconds=0.5", "stages.slice.max_seconds=1.5"
SPEEDS = "stages.speed._target_=preprocess.stages.Augment", "stages.speed.speeds=[0.9]"


def splits(corpus, **settings):
    return {x.id: x.split for x in items(corpus, SplitSettings(**settings)).values()}


def foretold_moves(corpus, out, *settings):
    details = run(corpus, out, *settings, "action=plan", recipe="vocoder").details
    return [line for line in details if "would change split" in line]


def talk(path, sentences, hertz=100):
    return write(path, np.concatenate([np.pad(tone(hertz + n, 0.8, 8000), 2400) for n in range(sentences)]), 8000)


@pytest.mark.parametrize("count", [1, 2, 3, 5, 10])
def test_train_is_never_empty_and_valid_is_filled_from_three_recordings(tmp_path, count):
    tones(tmp_path, count)
    for seed in range(40):
        found = Counter(splits(tmp_path, seed=seed).values())
        assert found["train"] == count if count < 3 else found["train"] and found["valid"]


def test_a_corpus_that_is_large_enough_keeps_every_draw(tmp_path):
    found = items(tones(tmp_path, 100)).values()
    assert [x.split for x in found] == [draw_split(x, SplitSettings()) for x in found]


def test_a_growing_corpus_moves_at_most_two_clips_at_a_time_and_none_into_test(tmp_path):
    before = {}
    for count in range(3, 40):
        now = splits(tones(tmp_path, count))
        moves = [(split, now[name]) for name, split in before.items() if now[name] != split]
        assert len(moves) <= 2 and not any("test" in move for move in moves)
        before = now


def test_a_run_says_which_clips_change_split(tmp_path, out):
    corpus = tones(tmp_path / "in")
    assert not run(corpus, out, recipe="vocoder").cautions
    (caution,) = run(corpus, out, "split.valid=0", "split.test=0", recipe="vocoder").cautions
    assert "changed split" in caution and "1 from valid to train" in caution
    assert not run(corpus, out, "split.valid=0", "split.test=0", recipe="vocoder").cautions


def test_a_plan_says_which_clips_would_change_split(tmp_path, out):
    run(corpus := tones(tmp_path / "in"), out, "split.valid=0", "split.test=0", recipe="vocoder")
    (foretold,) = foretold_moves(corpus, out)
    (caution,) = run(corpus, out, recipe="vocoder").cautions
    assert "1 from train to valid" in foretold
    assert foretold.partition(" split, ")[2] in caution
    assert not foretold_moves(corpus, out)


def test_a_plan_foretells_no_move_where_the_held_out_clips_have_gone_to_train(tmp_path, out):
    corpus = tones(tmp_path / "in")
    held_out = [name for name, split in splits(corpus).items() if split != "train"]
    run(corpus, out, rule := f"keep.one_of.id=[{','.join(held_out)}]", "max_failed=1", recipe="vocoder")
    assert {x["split"] for x in rows(out)} == {"train"}
    assert not foretold_moves(corpus, out, rule)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".wav", ".flac"])
def test_copies_take_the_split_of_their_original(tmp_path, out, suffix):
    before = splits(corpus := tones(tmp_path / "in", 40))
    for path in list(corpus.glob("*/*.wav")):
        write(path.with_name(f"{path.stem} copy{suffix}"), soundfile.read(path, dtype="int16")[0])
    assert splits(corpus) == before | {f"{name} copy": split for name, split in before.items()}
    for index in range(2):
        run(corpus, out, *SPEEDS, "shard.count=2", f"shard.index={index}", recipe="vocoder")
    assert {x["id"]: x["split"] for x in rows(out) if "variant_of" not in x} == splits(corpus)
    assert {splits(corpus)[x["variant_of"]] for x in rows(out) if "variant_of" in x} == {"train"}


def test_a_copy_of_a_clip_that_the_corpus_holds_out_is_held_out(tmp_path):
    tones(tmp_path)
    shutil.copy(tmp_path / "ann/0.wav", tmp_path / "chosen.wav")
    listed = [{"audio": f"{x.parent.name}/{x.name}"} for x in tmp_path.glob("*/*.wav")]
    listed.append({"audio": "chosen.wav", "split": "test"})
    (tmp_path / "all.jsonl").write_text("\n".join(map(json.dumps, listed)))
    assert splits(tmp_path / "all.jsonl")["ann/0"] == "test"


def test_copies_that_only_decoding_shows_share_a_split(tmp_path, out):
    with tarfile.open(tmp_path / "all.tar", "w") as archive:
        for path in tones(tmp_path / "in", 40).glob("*/*.wav"):
            archive.add(path, f"a{path.name}")
            archive.add(path, f"b{path.name}")
    assert len(run(tmp_path / "all.tar", out, "split.valid=0.3", "split.test=0.3", recipe="vocoder").splits) == 3
    by_length = defaultdict(set)
    for row in rows(out):
        by_length[row["num_samples"]].add(row["split"])
    assert len(rows(out)) == 80 and all(len(found) == 1 for found in by_length.values())
    assert not foretold_moves(tmp_path / "all.tar", out, "split.valid=0.3", "split.test=0.3")


def test_a_single_recording_holds_out_its_end_on_every_path(tmp_path, out):
    corpus, expected = talk(tmp_path / "in/talk.wav", 20).parent, ["train"] * 18 + ["valid", "test"]
    assert "last segments" in "".join(run(corpus, out, *CUT, recipe="vocoder").details)
    assert [x["split"] for x in rows(out)] == expected
    run(corpus, sliced := tmp_path / "sliced", *CUT[1:], recipe="slice")
    assert [x["split"] for x in rows(sliced)] == expected
    run(sliced, tmp_path / "next", recipe="vocoder")
    assert content(tmp_path / "next") == content(out)
    assert list(splits(out, keep_own=False).values()) == expected


def test_the_segments_of_several_recordings_stay_together(tmp_path, out):
    for n in range(4):
        talk(tmp_path / f"in/{n}.wav", 3, hertz=100 + 10 * n)
    assert {"train", "valid"} <= run(tmp_path / "in", out, *CUT, recipe="vocoder").splits.keys()
    assert len({(x["source"], x["split"]) for x in rows(out)}) == 4


def test_held_out_clips_go_to_train_if_no_other_is_left_unless_an_earlier_run_drew_them(tmp_path, out):
    run(corpus := tones(tmp_path / "in"), out, recipe="vocoder")
    rule = next(f"keep.one_of.num_samples={x['num_samples']}" for x in rows(out) if x["split"] == "valid")
    with pytest.raises(RunError, match="is in train"):
        run(out, tmp_path / "next", rule, recipe="vocoder")
    assert run(corpus, out, rule, recipe="vocoder").splits == {"train": 1}
