"""Who speaks when: the steps on made-up tracks, and the stage on calls, corpora and real meetings."""

import json
import shutil

import numpy as np
import pytest

from preprocess import PreprocessError, load_audio
from preprocess.curation import own_channels, turns, voices
from preprocess.curation.speech import steps
from preprocess.curation.utterances import Utterance, find_utterances
from preprocess.stages.cutting.speaker_turns import SpeakerTurns
from preprocess.stages.transcription.recording_words import RecordingWords
from tests import conversations
from tests.support import SAMPLE, load, only_in_ci, rows, run, write

ONLY_CUTS = "~stages.transcribe", "~stages.check", "~stages.quality", "~stages.rate", "~keep", "language=en"
RATE = 16000


def cut(corpus, out, *settings):
    return run(corpus, out, *ONLY_CUTS, *settings, recipe="curate")


def of_recording(out, name, recording):
    return load(out / "uncut/0", name, recording)


def tracks_of(*spans):
    """Rows of a track, a start and an end in seconds, and a percentage."""
    tracks = np.zeros((3, steps(20)), np.int8)
    for track, start, end, percent in spans:
        tracks[track, steps(start) : steps(end)] = percent
    return tracks


def level_with_gaps(*gaps):
    level = np.full(steps(20), -20, np.int8)
    for start, end in gaps:
        level[steps(start) : steps(end)] = -70
    return level


def in_seconds(found):
    return np.array(found) / [steps(1), steps(1), 1]


def test_an_interruption_is_a_turn_and_the_sure_ones_end_in_the_gaps_around_it():
    tracks, level = tracks_of((0, 1, 19, 99), (1, 9, 10, 90)), level_with_gaps((8.4, 8.48), (10.6, 10.68))
    utterances = find_utterances(tracks, level, np.ones(len(level), bool))
    who = turns.speakers_of_tracks(tracks, level, utterances, np.array([x.track for x in utterances]))
    np.testing.assert_allclose(in_seconds(turns.all_turns(who)), [[1, 19, 0], [9, 10, 1]])
    sure = in_seconds(turns.sure_turns(who, tracks, level, []))
    np.testing.assert_allclose(sure, [[0.85, 8.44, 0], [10.64, 19.15, 0]], atol=0.04)


def test_a_doubt_in_speech_without_gaps_costs_only_the_speech_beside_it():
    tracks, level = tracks_of((0, 0, 20, 99), (1, 9, 10, 30)), level_with_gaps()
    utterances = find_utterances(tracks, level, np.ones(len(level), bool))
    who = turns.speakers_of_tracks(tracks, level, utterances, np.zeros(len(utterances), int))
    (start, end, _), (resumed, last, _) = in_seconds(turns.sure_turns(who, tracks, level, []))
    assert (start, last) == (0, 20)
    assert 7.7 < end <= 9 and 10 <= resumed < 11.3


def test_a_voice_that_is_no_speech_has_no_utterance():
    tracks = tracks_of((0, 1, 3, 99), (1, 6, 8, 99))
    assert [x.track for x in find_utterances(tracks, level_with_gaps(), np.arange(steps(20)) < steps(2))] == [0]


def test_a_change_that_only_the_vectors_hear_moves_to_the_longest_pause():
    tracks, level = tracks_of((0, 0, 12, 99)), level_with_gaps((5.9, 6.0), (7.0, 7.3))
    utterances = [Utterance(0, 0, steps(6), steps(6)), Utterance(0, steps(6), steps(12), steps(6))]
    who = turns.speakers_of_tracks(tracks, level, utterances, np.array([0, 1]))
    np.testing.assert_allclose(in_seconds(turns.all_turns(who)), [[0, 7.15, 0], [7.15, 12, 1]], atol=0.02)


@pytest.mark.parametrize("count", [None, 2])
def test_a_stray_vector_founds_no_speaker(count):
    true = np.repeat([0, 1, 0, 1], 30)
    vectors = np.eye(64)[true] + np.random.default_rng(0).normal(0, 0.05, (120, 64))
    vectors[40] = np.eye(64)[9]
    utterances = [Utterance(int(x), steps(3 * n), steps(3 * n + 3), steps(3)) for n, x in enumerate(true)]
    labels = voices.label(utterances, vectors, 0.27, count)
    assert (labels.speakers == labels.speakers[0]).tolist() == (true == 0).tolist()
    assert np.flatnonzero(labels.is_doubtful).tolist() == ([] if count else [40])


def at_distance(distance):
    return [1 - distance, (1 - (1 - distance) ** 2) ** 0.5]


@pytest.mark.parametrize(("others", "speakers"), [(3, 1), (20, 2)])
def test_a_near_cluster_is_another_speaker_only_if_it_says_enough(others, speakers):
    vectors = np.array([at_distance(0)] * 100 + [at_distance(0.22)] * others)
    vectors = np.hstack([vectors, 0.4 * np.eye(len(vectors))])  # each lies 0.07 from its centre
    utterances = [Utterance(0, steps(10 * n), steps(10 * n + 3), steps(3)) for n in range(len(vectors))]
    assert len(voices.label(utterances, vectors, 0.27, None).centres) == speakers


@pytest.mark.parametrize(("track", "speakers"), [(0, 1), (1, 2)])
def test_the_segmentation_model_decides_between_two_like_voices(track, speakers):
    utterances = [Utterance(0, 0, steps(3), steps(3)), Utterance(track, steps(3), steps(6), steps(3))]
    assert len(voices.label(utterances, np.array([at_distance(0), at_distance(0.22)]), 0.27, None).centres) == speakers


def test_a_probe_is_doubted_if_it_is_anothers_but_not_where_two_voices_are_always_mistaken():
    noise = np.random.default_rng(0).normal(0, 0.02, (200, 3))
    vectors, speakers = np.eye(3)[np.zeros(200, int)] + noise, np.zeros(200, int)
    vectors[7] = [0.4, 0.9, 0]
    assert np.flatnonzero(voices.is_anothers(vectors, speakers, np.eye(3), 0.27)).tolist() == [7]
    assert voices.is_anothers([0.7, 0.7, 0] + 5 * noise, speakers, np.eye(3), 0.27).mean() < 0.02


@pytest.fixture(scope="module")
def sides():
    """One reader on both sides of a call, so that only the channels tell them apart. They overlap for 2 s."""
    first, second = (load_audio(SAMPLE / f"austen/{name}.flac") for name in ("0870", "0890"))
    length = len(first) + len(second) - 2 * RATE
    return np.array([np.pad(first, (0, length - len(first))), np.pad(second, (length - len(second), 0))])


@pytest.mark.parametrize(
    ("mixing", "owned"),
    [
        ([[1, 0], [0, 1]], [0, 1]),
        ([[1, 0.1], [0.003, 0.03]], [0, 1]),  # bleed, and a channel that is 30 dB softer
        ([[1, 0], [0, 0], [0, 1]], [0, 2]),
        ([[1, 0.5], [0.5, 1]], []),  # panned
        ([[1, 1], [1, 1]], []),
        ([[1, 1], [0.05, 0.05]], []),
        ([[1, 1]], []),
    ],
)
def test_only_channels_with_their_own_sound_are_somebodys(sides, mixing, owned):
    blocks = np.array_split((np.array(mixing) @ sides).astype(np.float32), 37, axis=1)
    own = own_channels.own_sounds(own_channels.channel_levels((block, RATE) for block in blocks))
    assert list(own) == owned
    if own:
        first, second = own.values()
        assert first[25:100].mean() > 0.95 and second[-100:-25].mean() > 0.95
        assert second[25:100].mean() < 0.05 and first[-70:-20].mean() < 0.05


def test_stereo_music_has_no_own_channels(data):
    for path in sorted(x for x in (data / "music").iterdir() if x.suffix in (".ogg", ".mp3")):
        samples = load_audio(path, sample_rate=22050, channels=2)
        assert not own_channels.own_sounds(own_channels.channel_levels([(samples, 22050)])), path


def test_each_side_of_a_call_is_a_speaker_and_keeps_what_overlaps(tmp_path, out, sides, speaker_models):
    write(tmp_path / "in/call.wav", sides.T, RATE)
    cut(tmp_path / "in", out)
    assert of_recording(out, "speaker_channels", "call").tolist() == [0, 1]
    assert [(row["speaker"], row["channel"]) for row in rows(out)] == [("call/speaker1", 0), ("call/speaker2", 1)]
    (_, second_starts), (first_ends, _), _ = of_recording(out, "speaker_turns", "call")
    assert first_ends - second_starts > 1.2
    for setting in ("stages.speakers.by_channel=false", "corpus.channel=1"):
        cut(tmp_path / "in", out, setting)
        assert set(of_recording(out, "speaker_channels", "call")) == {-1}


def test_the_corpus_names_a_lone_voice_and_so_that_person_everywhere(data, tmp_path, out, speaker_models):
    readers = sorted((data / "librispeech/train-clean-5").iterdir())[1:5:2]
    ann, bob = ([load_audio(path) for path in sorted(reader.rglob("*.flac"))] for reader in readers)
    recordings = {"ann/alone": ann[:2], "show/1": [ann[2], bob[0], ann[3], bob[1]], "show/2": [bob[2], bob[3], ann[4]]}
    for name, clips in recordings.items():
        write(tmp_path / f"in/{name}.flac", np.concatenate(clips), RATE)

    def names(*settings):
        cut(tmp_path / "in", out, *settings)
        return [json.loads((out / f"uncut/0/speaker_names/{name}.json").read_text()) for name in recordings]

    assert names() == [["ann"], ["ann", "show/1/speaker2"], ["show/1/speaker2", "ann"]]
    own = [[f"show/{episode}/speaker{number}" for number in (1, 2)] for episode in (1, 2)]
    assert names("stages.speakers.link=false") == [["ann"], *own]


def test_an_episode_that_sorts_first_renames_nobody_and_is_the_only_one_heard(
    tmp_path, out, whisper, speaker_models, monkeypatch
):
    heard = []
    compute = RecordingWords.compute_batch

    def noting(self, model, batch, wanted):
        heard.extend(clip.id for clip in batch)
        return compute(self, model, batch, wanted)

    def speakers(*settings):
        settings = f"stages.transcribe.model={whisper}", "~stages.quality", "~keep", "language=en", *settings
        cautions = run(tmp_path / "in", out, *settings, recipe="curate").cautions
        return {row["speaker"] for row in rows(out)}, [x for x in cautions if "changed" in x]

    monkeypatch.setattr(RecordingWords, "compute_batch", noting)
    samples = load_audio(SAMPLE / "austen/0870.flac")
    write(tmp_path / "in/9.flac", samples, RATE)
    assert speakers() == ({"9/speaker1"}, [])
    write(tmp_path / "in/10.flac", samples[RATE // 10 :], RATE)
    assert speakers() == ({"9/speaker1"}, [])
    assert len({row["source"] for row in rows(out)}) == 2
    names, (caution,) = speakers("stages.speakers.refit=true")
    assert names == {"10/speaker1"}
    assert caution.startswith("The names that stages.speakers gives may have changed")
    assert heard == ["9", "10"]


def test_a_recording_that_failed_is_linked_by_the_next_run(tmp_path, out, speaker_models, monkeypatch):
    samples = load_audio(SAMPLE / "austen/0870.flac")
    for name in ("1", "2", "3"):
        write(tmp_path / f"in/{name}.flac", samples[int(name) * 800 :], RATE)
    compute = SpeakerTurns.compute

    def failing(self, clip):
        if clip.id == "1":
            raise OSError("the disk is busy")
        return compute(self, clip)

    with monkeypatch.context() as patch:
        patch.setattr(SpeakerTurns, "compute", failing)
        assert "refit" not in " ".join(cut(tmp_path / "in", out, "max_failed=0.5").cautions)
    cut(tmp_path / "in", out)
    assert [row["speaker"] for row in rows(out)] == ["2/speaker1"] * 3
    assert sorted(np.load(out / "fitted/speakers.npz")["recordings"]) == ["1", "2", "3"]


def test_short_clips_of_a_corpus_are_all_kept_under_their_speakers(data, out, speaker_models):
    cut(data / "vctk", out, "stages.cut.min_seconds=1")
    assert len({row["source"] for row in rows(out)}) == 12
    assert all(f"/{row['speaker']}/" in row["source"] for row in rows(out))


def test_real_meetings_are_mostly_right_clean_and_kept(data, tmp_path, out, speaker_models):
    only_in_ci("it runs the models on 17 minutes")
    references = [*data.glob("conversation/*.rttm"), *data.glob("meeting/*.rttm")]
    (tmp_path / "in").mkdir()
    for path in references:
        shutil.copy(path.with_suffix(".flac"), tmp_path / "in")
    without_words = [x for x in ONLY_CUTS if x not in ("~stages.quality", "~keep")]
    run(tmp_path / "in", out, *without_words, recipe="curate")
    scores = conversations.scores(out, references)
    assert (scores["right"] >= 0.93, scores["clean"] >= 0.8, scores["kept"] >= 0.7) == (True, True, True), scores
    assert scores["wrong"] < 0.3
    assert len(of_recording(out, "speaker_voices", "ES2002a")) == 4


def test_a_dropped_stage_takes_the_recipes_rules_with_it_but_not_a_typed_one(out):
    without = [f"~stages.{name}" for name in ("speakers", "transcribe", "check", "quality", "rate")]
    assert run(SAMPLE / "austen/0870.flac", out, *without, recipe="curate").done == 1
    with pytest.raises(PreprocessError, match="no clip can have the field dnsmos"):
        run(SAMPLE / "austen/0870.flac", out, "keep.min.dnsmos=3", *without, recipe="curate")


def test_an_encoder_that_hears_the_room_is_refused(out, tiny):
    with pytest.raises(PreprocessError, match="was not trained to tell speakers apart"):
        cut(SAMPLE, out, tiny.replace("ssl", "speakers", 1))
