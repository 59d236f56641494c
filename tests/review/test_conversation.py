"""Correcting a curated conversation by keyboard alone, and following the corrections to a trainer and an export."""

import numpy as np
import pytest
from playwright.sync_api import expect

from preprocess import load_audio
from tests.review.support import Tab, chromium, served
from tests.support import rewritten, rows, run, stamps, write

pytestmark = pytest.mark.xdist_group("review")
# The quality model takes time, and no clip here should be left out.
SETTINGS = (
    "~stages.quality",
    "keep.min.dnsmos=null",
    "keep.min.dnsmos_background=null",
    "keep.min.bandwidth=null",
    "keep.max.clipping=null",
)


def episode(data, path, turns):
    """Three of LibriSpeech's readers take turns. Each turn is a reader's number and that of one of their clips."""
    readers = sorted((data / "librispeech/train-clean-5").iterdir())[1:7:2]
    clips = [load_audio(sorted(readers[reader].glob("*/*.flac"))[number], duration=9) for reader, number in turns]
    write(path, np.concatenate([np.pad(clip, 6000) for clip in clips]), 16000)


def by_id(out):
    return {row["id"]: row for row in rows(out)}


@pytest.mark.long
def test_corrections_last_and_reach_a_trainer_and_an_export(data, whisper, speaker_models, tmp_path):
    corpus, clean, trainer = tmp_path / "in", tmp_path / "clean", tmp_path / "fs2"
    episode(data, corpus / "one.flac", [(0, 0), (1, 0), (2, 0), (0, 1), (2, 1)])
    settings = f"stages.transcribe.model={whisper}", *SETTINGS
    run(corpus, clean, *settings, recipe="curate")
    for_trainer = "stages.pitch.method=pyin", "stages.align.misfit_margin=null"
    run(clean, trainer, *for_trainer, recipe="fastspeech2")
    made = rows(clean)
    ann, bob, cyd = dict.fromkeys(row["speaker"] for row in made)
    mended, moved = [row for row in made if row["speaker"] == ann][:2]
    shortened, dropped = (next(row for row in made if row["speaker"] == name) for name in (bob, cyd))
    text, end = f"Well, {mended['text']}", shortened["offset"] + shortened["duration"] - 0.1

    with chromium() as browser:
        with served(clean) as address:
            tab = Tab(browser, address).wait_for_checks()
            tab.find(mended["id"])
            tab.press("Tab")
            assert tab.hears() == pytest.approx(mended["duration"], abs=0.001)
            tab.type("Well, ")
            expect(tab["#marks mark"]).to_have_text("Well")

            tab.find(moved["id"])
            tab.press("Alt+s")
            tab.type(bob)
            tab.press("Enter")
            expect(tab["#clip-speaker"]).to_have_text(bob)

            tab.press("Alt+v")
            expect(tab["#speaker-list [aria-current] b"]).to_have_text(bob)
            tab.press("ArrowUp", "ArrowUp", *["ArrowDown"] * tab[".speaker b"].all_inner_texts().index(cyd))
            tab.press("Enter")
            tab.type(ann)
            tab.press("Enter")
            expect(tab[".speaker"]).to_have_count(2)
            tab.press("v")

            tab.find(shortened["id"])
            tab.press("Alt+o", "Alt+o")
            tab.saved()

            tab.find(dropped["id"])
            tab.press("Alt+d")
            expect(tab["#clip-state"]).to_contain_text("dropped")
            tab.press("Alt+u")
            expect(tab["#clip-state"]).to_have_text("not reviewed")
            tab.press("Enter")
            expect(tab["#clip-state"]).to_have_text("✓ accepted")
            assert not tab.errors
        expect(tab["#gone"]).to_be_visible()

        with served(clean) as address:
            tab = Tab(browser, address).wait_for_checks()
            expect(tab["#reviewed"]).to_have_text(f"4 of {len(made)} reviewed")
            expect(tab["#clip-state"]).to_have_text("not reviewed")
            expect(tab["#clip-speaker"]).not_to_have_text(cyd)
            tab.find(mended["id"])
            expect(tab["#text"]).to_have_value(text)
            tab.find(moved["id"])
            expect(tab["#clip-speaker"]).to_have_text(bob)
            tab.find(shortened["id"])
            tab.press("Tab")
            assert tab.hears() == pytest.approx(shortened["duration"] - 0.1, abs=0.002)
            tab.find(dropped["id"])
            expect(tab["#clip-state"]).to_have_text("✓ accepted")
            assert not tab.errors
    saved = (clean / "corrections.jsonl").read_bytes()

    def corrections_hold(out):
        clips = by_id(out)
        assert (clips[mended["id"]]["text"], clips[mended["id"]]["text_origin"]) == (text, "corrected")
        assert clips[moved["id"]]["speaker"] == clips[shortened["id"]]["speaker"] == bob
        assert clips[shortened["id"]]["duration"] == pytest.approx(end - shortened["offset"], abs=0.002)
        assert {row["speaker"] for row in clips.values()} == {ann, bob}

    before = stamps(trainer)
    run(corpus, clean, *settings, recipe="curate")
    run(clean, trainer, *for_trainer, recipe="fastspeech2")
    corrections_hold(trainer)
    assert by_id(trainer).keys() == {row["id"] for row in made}
    changed = rewritten(trainer, before)
    assert {x for x in changed if x.startswith("mel/")} == {f"mel/{shortened['id']}.npy"}
    spelled = {x.removeprefix("words/").removesuffix(".json") for x in changed if x.startswith("words/")}
    assert spelled - {shortened["id"]} == {mended["id"]}

    before = stamps(trainer)
    episode(data, corpus / "two.flac", [(2, 2)])
    run(corpus, clean, *settings, "stages.cut.max_seconds=6", recipe="curate")
    run(clean, trainer, *for_trainer, recipe="fastspeech2")
    corrections_hold(clean)
    corrections_hold(trainer)
    assert len([x for x in by_id(trainer) if x.startswith("one_")]) > len(made)  # the others are cut anew
    assert {row["speaker"] for row in rows(trainer) if row["id"].startswith("two_")} == {ann}
    assert not rewritten(trainer, before) & {f"mel/{row['id']}.npy" for row in (mended, moved, shortened)}
    run(None, trainer, "action=export", "export.format=nemo", f"export.path={tmp_path / 'nemo'}", recipe=None)
    exported = [row for path in (tmp_path / "nemo").glob("*.json*") for row in rows(path.parent, path.name)]
    assert text in [row["text"] for row in exported]
    assert len({row["speaker"] for row in exported}) == 2
    assert (clean / "corrections.jsonl").read_bytes() == saved
