import re
from collections import Counter

import numpy as np
import pytest

from benchmarks.planted import audited, plant
from tests.support import NO_SSL, SAMPLE, load, redone, rows, run, stamps, tone, write


def findings(out):
    run(None, out, "action=report", recipe=None)
    return rows(out, "audit.jsonl")


@pytest.mark.xdist_group("voices")
def test_planted_faults_are_found_and_little_else(data, wav2vec2, voices, tmp_path):
    planted = plant(data / "librispeech", tmp_path / "in")
    assert set(Counter(check for check, _ in planted).values()) == {5}
    found = {(x["check"], x.get("id", x.get("speaker"))) for x in audited(tmp_path / "in", voices)[0]}
    assert len(planted & found) >= 0.9 * len(planted) == 31.5
    touched = {name for _, name in planted} | {name.replace("copy", "1") for _, name in planted}
    assert len({name for _, name in found if name not in touched and not name.startswith("moved")}) < 0.03 * 114


@pytest.mark.parametrize("hertz", [55, 600, 1200])
def test_a_voice_outside_the_range_gets_a_range_that_fits(tmp_path, hertz):
    write(tmp_path / "in/odd/a.wav", tone(hertz, 2))
    write(tmp_path / "in/usual/a.wav", tone(200, 2))
    run(tmp_path / "in", out := tmp_path / "out", NO_SSL)
    (finding,) = [x for x in findings(out) if x["check"] == "pitch_range"]
    assert finding["speaker"] == "odd"
    run(tmp_path / "in", out, NO_SSL, *re.findall(r"stages\.\S+", finding["message"]))
    assert np.median(load(out, "pitch", "odd/a")) == pytest.approx(hertz, rel=0.01)
    assert not [x for x in findings(out) if x["check"] == "pitch_range"]


def test_findings_feed_back_with_no_feature_redone(tmp_path):
    for name in ("train/a.flac", "test/b.flac"):
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        (tmp_path / "in" / name).write_bytes((SAMPLE / "austen/0880.flac").read_bytes())
    write(tmp_path / "in/train/mute.wav", np.zeros(9000))
    run(tmp_path / "in", out := tmp_path / "out", NO_SSL)
    found = findings(out)
    assert [(x["id"], x["check"]) for x in found] == [
        ("test/b", "duplicate"),
        ("train/a", "duplicate"),
        ("train/mute", "silence"),
    ]
    assert "which is in test, not train" in found[1]["message"]
    before = stamps(out)
    run(tmp_path / "in", out, NO_SSL, f"corpus.exclude={out}/audit.jsonl")
    assert ([row["id"] for row in rows(out)], redone(out, before)) == (["test/b"], set())


def test_captions_of_one_clip_are_neither_duplicates_nor_slow_speech(tmp_path):
    (tmp_path / "all.csv").write_text(f"path,caption_1,caption_2\n{SAMPLE}/austen/0870.flac,a man,someone reads\n")
    run(tmp_path / "all.csv", tmp_path / "out", recipe="tta")
    assert findings(tmp_path / "out") == []
