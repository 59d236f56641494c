"""A user's stage in the place of a built-in one, and settings that say what they affect."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from preprocess import load_audio
from preprocess.stages import ClipStage, Output, setting
from preprocess.util.hashing import hash_file
from tests.support import NO_SSL, REPO, SAMPLE, load, redone, rejects, rows, run, stamps, tones, write

pytestmark = pytest.mark.quick
LIGHT = NO_SSL, "~stages.pitch"


@dataclass(frozen=True)
class Levels(ClipStage):
    """It scales the pitch if any stage makes that, and else the energy."""

    table: str = setting(affects=False)
    floor: float = setting(1.0, affects=["raised"])
    _weights: str = setting("")
    _input: str = ""
    outputs = (Output("level"), Output("raised"))

    def resolve(self, context):
        return replace(self, _weights=hash_file(self.table), _input="f0" if context.maker_of("f0") else "energy")

    @property
    def inputs(self):
        return (self._input,)

    def compute(self, clip):
        level = clip[self._input] * float(Path(self.table).read_text())
        return {"level": level, "raised": level + self.floor}


def levels(table):
    return f"stages.levels._target_={__name__}.Levels", f"stages.levels.table={table}"


def test_a_setting_redoes_only_what_it_says_that_it_affects(tmp_path, out):
    def redone_by(table, *settings):
        before = stamps(out)
        run(corpus, out, *LIGHT, *levels(tmp_path / table), *settings)
        return redone(out, before)

    corpus = tones(tmp_path / "in", 2)
    for name, factor in {"a": "2", "moved": "2", "other": "3"}.items():
        (tmp_path / name).write_text(factor)
    redone_by("a")
    assert redone_by("moved") == set()
    assert redone_by("other") == {"level", "raised"}
    assert redone_by("other", "stages.levels.floor=2") == {"raised"}


def test_a_stage_finds_the_maker_of_an_output_that_is_listed_after_it(tmp_path, out):
    (tmp_path / "table").write_text("1")
    tracker = "stages.later._target_=preprocess.stages.Pitch", "stages.later.output=f0"
    run(tones(tmp_path / "in", 1), out, *LIGHT, *levels(tmp_path / "table"), *tracker)
    assert np.array_equal(load(out, "level", "ann/0"), load(out, "f0", "ann/0"))


def test_a_users_stage_tells_the_speakers_apart_in_curate(tmp_path, out, whisper):
    clips = [np.pad(load_audio(SAMPLE / f"austen/{name}.flac"), 8000) for name in ("0870", "0890", "0920")]
    write(tmp_path / "in/talk.flac", np.concatenate(clips), 16000)
    ends = np.cumsum([len(clip) / 16000 for clip in clips])
    turns = list(zip([0, *ends[:-1]], ends, ["host", "guest", "host"], strict=True))
    lines = [f"SPEAKER talk 1 {start} {end - start} <NA> <NA> {name} <NA> <NA>\n" for start, end, name in turns]
    (tmp_path / "in/talk.rttm").write_text("".join(lines))
    recipe = REPO / "egs/own_speakers/known_turns.yaml"
    run(tmp_path / "in", out, f"stages.transcribe.model={whisper}", "keep.min.dnsmos=null", recipe=recipe)
    found = sorted(rows(out) + [x["row"] for x in rejects(out).values() if "row" in x], key=lambda x: x["offset"])
    assert [row["speaker"] for row in found] == ["talk/speaker1", "talk/speaker2", "talk/speaker1"]
    for row, (start, end, _) in zip(found, turns, strict=True):
        assert start <= row["offset"] < row["offset"] + row["duration"] <= end
        assert row["text"]
