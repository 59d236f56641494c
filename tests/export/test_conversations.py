"""Whole conversations, as pyannote.metrics, pysubs2 and moshi-finetune's loader read them."""

import json
import shutil
from dataclasses import dataclass

import numpy as np
import pysubs2
import pytest
import soundfile

from preprocess import PreprocessError, load_audio
from preprocess.corpus.side_files.cues import subtitles
from preprocess.corpus.side_files.spoken import spoken_cues
from preprocess.curation.speech import steps
from preprocess.curation.words.conversation import Conversation, Speaker
from preprocess.curation.words.word import Word
from preprocess.export.formats import srt
from preprocess.stages import ClipStage, Output
from tests import timed_words
from tests.curation.test_curate import ONLY_CUTS
from tests.support import SAMPLE, rejects, rows, run

pytestmark = pytest.mark.xdist_group("conversations")
NAMES = "Ann Lee", "bob"
# The clip, its start and its speaker. The second speaks over the first, and the last is too short for a segment.
SAID = ("austen/0870", 0.0, 0), ("cards/001", 3.0, 1), ("austen/0890", 7.6, 1), ("cards/003", 13.5, 0)
TURNS = [(start, start + soundfile.info(SAMPLE / f"{clip}.flac").duration, who) for clip, start, who in SAID]


@dataclass(frozen=True)
class TrueTurns(ClipStage):
    """A recording that is named "call" has a channel for each speaker."""

    streams = only_for_cutting = True
    fields = ("id",)
    outputs = (
        Output("speaker_turns", ("bounds", "turns"), "float64"),
        Output("speaker_activity", ("bounds", "turns"), "float64"),
        Output("speaker_channels", ("speakers",), "int64"),
        Output("speaker_names", (), "str"),
    )

    def compute(self, clip):
        is_call = clip.field("id") == "call"
        return {
            "speaker_turns": np.array(TURNS if is_call else [(0, 2.9, 0), (4.4, 7, 0), *TURNS[2:]]).T,
            "speaker_activity": np.array(TURNS).T,
            "speaker_channels": [0, 1] if is_call else [-1, -1],
            "speaker_names": json.dumps(NAMES),
        }


@pytest.fixture(scope="module")
def curated(whisper, tmp_path_factory):
    folder = tmp_path_factory.mktemp("conversations")
    sides = np.zeros((2, 16 * 16000), np.float32)
    for clip, start, who in SAID:
        samples = load_audio(SAMPLE / f"{clip}.flac")
        sides[who, round(start * 16000) :][: len(samples)] = samples / 2
    (folder / "in").mkdir()
    soundfile.write(folder / "in/call.wav", sides.T, 16000)
    soundfile.write(folder / "in/room.wav", sides.sum(0), 16000)
    settings = f"stages.turns._target_={__name__}.TrueTurns", f"stages.transcribe.model={whisper}", "language=en"
    run(
        folder / "in", folder / "out", *settings, *timed_words.ONLY_WORDS, "stages.cut.min_seconds=6.3", recipe="curate"
    )
    return folder


def export(root, path, form, *settings):
    return run(None, root, "action=export", f"export.format={form}", f"export.path={path}", *settings, recipe=None)


def test_each_speaker_is_cut_from_their_own_channel(curated):
    (row,) = rows(curated / "out")
    assert (row["id"][:4], row["speaker"], row["channel"]) == ("call", "Ann Lee", 0)
    assert "leisure to consider" in row["text"] and "clubs" not in row["text"]
    assert rejects(curated / "out")["room"]["reason"] == "no_segments"


def test_rttm_has_all_turns_also_of_a_recording_with_no_segment(curated, tmp_path):
    from pyannote.core import Annotation, Segment, Timeline
    from pyannote.database.util import load_rttm
    from pyannote.metrics.diarization import DiarizationErrorRate

    assert export(curated / "out", tmp_path, "rttm").done == 2
    truth = Annotation()
    for start, end, who in TURNS:
        truth[Segment(start, end)] = who
    for name in ("call", "room"):
        found = load_rttm(tmp_path / f"{name}.rttm")[name]
        assert found.labels() == ["Ann%20Lee", "bob"]
        assert DiarizationErrorRate()(truth, found, uem=Timeline([Segment(0, 16)])) < 0.005
    assert export(curated / "out", tmp_path, "rttm").reused == 2


def test_srt_has_a_cue_for_each_turn_and_is_read_back(curated, tmp_path):
    export(curated / "out", tmp_path, "srt")
    for name, interjection in (("call", "clubs"), ("room", "[inaudible]")):
        events = pysubs2.load(str(tmp_path / f"{name}.srt"))
        texts = [
            " ".join(
                x.text for x in events if x.text.startswith(f"[{NAMES[who]}]: ") and start < x.end / 1000 < end + 0.2
            )
            for start, end, who in TURNS
        ]
        assert all(
            word in text.lower() for word, text in zip(("john", interjection, "selfish", "clubs"), texts, strict=True)
        )
    cues = spoken_cues(subtitles((tmp_path / "call.srt").read_text(), ".srt"))
    assert {cue.speaker for cue in cues} == set(NAMES)


def test_subtitles_are_named_as_their_recordings_so_that_players_find_them(tmp_path, out):
    names = "Episode 1", "season 2/Café no. 5", "what?", "Twin", "twin"
    cue = "1\n00:00:00,000 --> 00:00:07,000\nAnd Mister John Dashwood had then leisure.\n"
    for name in names:
        (path := tmp_path / f"in/{name}.flac").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SAMPLE / "austen/0870.flac", path)
        path.with_suffix(".srt").write_text(cue)
    run(tmp_path / "in", out, *ONLY_CUTS, "keep.min.dnsmos_background=null", "~stages.speakers", recipe="curate")
    export(out, folder := tmp_path / "subtitles", "srt")
    found = {path.relative_to(folder).as_posix().partition("___")[0] for path in folder.rglob("*.srt")}
    assert found == {"Episode 1.srt", "season 2/Café no. 5.srt", "what", "Twin", "twin"}
    assert export(out, folder, "srt").reused == len(names)


def test_a_turn_without_words_has_a_cue_only_if_that_can_be_read():
    turns = [[steps(start), steps(end), who] for start, end, who in ((0, 5, 0), (1, 1.2, 1), (3, 4.5, 1))]
    speakers = {number: Speaker(name, None) for number, name in enumerate(NAMES)}
    cues = srt._cues(Conversation(speakers, turns, [Word(" Well.", 0, steps(5))]))
    assert [(word.text, word.start) for (word,) in cues] == [(" Well.", 0), ("[inaudible]", steps(3))]


def test_moshi_has_a_side_for_each_speaker_and_the_times_of_their_words(curated, tmp_path):
    """The trainer reads the list with sphn, finds a JSON file beside each path, and bisects its alignments."""
    import sphn

    summary = export(curated / "out", tmp_path, "moshi")
    assert "In 1 recording the speakers share a channel" in " ".join(summary.cautions)
    options = {"duration_sec": 20.0, "sample_rate": 24000, "pad_last_segment": True}
    lists = (sphn.dataset_jsonl(str(x), **options) for x in tmp_path.rglob("*jsonl"))
    samples = [sample for listed in lists for sample in listed.seq()]
    assert len(samples) == 2
    for sample in samples:
        left, right = sample["data"]
        assert np.abs(left[8 * 24000 : 12 * 24000]).max() < 1e-3 < 0.05 < np.abs(right[8 * 24000 : 12 * 24000]).max()
        assert np.abs(right[: 2 * 24000]).max() < 1e-3 < 0.05 < np.abs(left[: 2 * 24000]).max()
        with open(sample["path"].removesuffix(".wav") + ".json") as file:
            alignments = json.load(file)["alignments"]
        assert alignments == sorted(alignments, key=lambda x: x[1][0])
        assert all(start < end for _, (start, end), _ in alignments)
        frames = [int(start * 12.5) for _, (start, _), who in alignments if who == "SPEAKER_MAIN"]
        assert len(set(frames)) == len(frames)
        own = {word.lower().strip(".,"): times for word, times, who in alignments if who == "SPEAKER_MAIN"}
        assert "selfish" not in own and 0.4 < own["john"][0] < 0.9


def test_what_cannot_be_exported_is_refused_with_its_cause(curated, tmp_path):
    with pytest.raises(PreprocessError, match=r"no use for export\.sample_rate"):
        export(curated / "out", tmp_path / "x", "srt", "export.sample_rate=8000")
    with pytest.raises(PreprocessError, match="would misread the ','"):
        export(curated / "out", tmp_path / "a,b", "moshi")
    damaged = shutil.copytree(curated / "out", tmp_path / "damaged")
    next(damaged.glob("uncut/0/conversation/*")).unlink()
    with pytest.raises(PreprocessError, match="is missing or has changed"):
        export(damaged, tmp_path / "x", "srt")
    run(SAMPLE / "cards", tmp_path / "plain", recipe="vocoder")
    with pytest.raises(PreprocessError, match=r"needs the turns of whole recordings.*recipe=curate"):
        export(tmp_path / "plain", tmp_path / "x", "rttm")
