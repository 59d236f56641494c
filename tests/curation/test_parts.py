"""The search in a book, the choice of cuts, and the small models beside their makers' own code."""

import random

import numpy as np
import pytest

from preprocess import load_audio
from preprocess.audio.resample import resample, resampled_pieces
from preprocess.corpus.side_files.cues import Cue
from preprocess.corpus.side_files.spoken import full_name, spoken_cues
from preprocess.curation import dnsmos, speech
from preprocess.curation.book import Book
from preprocess.curation.cutting import Limits, grouped, within_limit
from preprocess.dsp.segments import quietest_cuts
from tests.support import SAMPLE

pytestmark = pytest.mark.quick
BOOK = """CHAPTER 3. The Mill

"Mr. Ashgrove paid $25 for it," said the miller's wife; and she shut the door. Nobody in the village had ever
seen so much money (or wished to).

A long paragraph follows here, which the reader has every reason to leave out.

In the morning the river had risen over the lower meadow, and the wheel stood still."""


@pytest.mark.parametrize(
    ("heard", "expected"),
    [
        (
            "mister ash grove paid twenty-five dollars for it said the millers wife",
            ['"Mr. Ashgrove paid $25 for it," said the miller\'s wife;'],
        ),
        ("An' she shot the door, nobody in the villages", ["and she shut the door. Nobody in the village"]),
        (
            "had ever seen so much money or wish to. In the morning the river had risen",
            ["had ever\nseen so much money (or wished to).", "In the morning the river had risen"],
        ),
        (
            "over the lower meadow and the wheel stood still. End of the chapter, read by a volunteer.",
            ["over the lower meadow, and the wheel stood still.", None],
        ),
        ("This recording is in the public domain.", [None]),
    ],
)
def test_heard_words_become_the_books(heard, expected):
    generator = random.Random(0)
    filler = [" ".join(generator.choices(BOOK.lower().split(), k=3000)) for _ in range(2)]
    for text in (BOOK, f"{filler[0]}.\n\n{BOOK}\n\n{filler[1]}"):
        parts = Book(text, "en").find(heard)
        assert [part.span and text[slice(*part.span)] for part in parts] == expected


def test_a_book_without_spaces_and_an_empty_one():
    text = "他说：“今天天气很好，我们去公园散步吧。”她点了点头，拿起了外套。"  # noqa: RUF001
    assert [x.text for x in Book(text, "zh").find("今天天汽很好我们去公园散步吧")] == [text[3:21]]
    assert Book("* * *", "en").find("Hello there.") == [("Hello there.", None)]


def test_a_plain_text_books_markup_is_no_part_of_its_words():
    book = Book("She said so. _Never_ again,[12] he\nanswered, will I cross that bridge.", "en")
    assert book.find("never again he answered will I cross")[0].text == "Never again, he answered, will I cross"


def test_a_word_beyond_an_illustration_stays_in_the_text():
    book = Book("It stood by the mill-stream all day.\n\n[Illustration: The old\nwheel]\n\nNow, the rain came.", "en")
    parts = book.find("It stood by the mill stream all day. Now.")
    assert [part.text for part in parts] == ["It stood by the mill-stream all day. Now,"]


def test_subtitles_give_only_what_is_spoken():
    cues = [
        Cue(0, 60, "A film by nobody"),
        Cue(1, 5, "- JOHN: [door slams] He left at 5:30. (sighs)"),
        Cue(1, 5, "Er ging um halb sechs."),
        Cue(4, 7, ">> Note: it was -5 outside."),
        Cue(8, 9, "\u266a La la \u266a"),
        Cue(9, 10, "[Music]"),
    ]
    assert spoken_cues(cues) == [Cue(1, 4, "He left at 5:30.", "JOHN"), Cue(4, 7, "Note: it was -5 outside.")]
    assert [full_name(x, "ep1") for x in ("Ann", "SPEAKER_00", "B")] == ["Ann", "ep1/SPEAKER_00", "ep1/B"]


@pytest.mark.parametrize("seed", range(20))
def test_segments_keep_their_limits_and_whole_phrases(seed):
    generator, limits = np.random.default_rng(seed), Limits(375, 1000 if seed % 2 else 3750, 125, 19)
    edges = np.cumsum(np.column_stack([generator.integers(19, 300, 40), generator.integers(20, 1500, 40)]).ravel())
    level = np.full(edges[-1] + 50, -70)
    for start, stop in edges.reshape(-1, 2):
        level[start:stop] = generator.integers(-30, -10, stop - start)
    phrases = within_limit(list(map(tuple, edges.reshape(-1, 2).tolist())), level, limits)
    groups, done = grouped(phrases, (0, len(level)), level, limits), 0
    for (start, stop), members in groups:
        assert done <= start <= phrases[members][0][0] < phrases[members][-1][1] <= stop
        assert limits.shortest <= stop - start <= limits.longest
        assert not any(begin < edge < end for begin, end in phrases for edge in (start, stop))
        done = stop
    kept = sum(stop - start for group in groups for start, stop in phrases[group.members])
    assert kept > 0.9 * sum(stop - start for start, stop in phrases)


def test_a_long_clip_is_heard_in_pieces_that_end_in_its_pauses():
    sentence = load_audio(SAMPLE / "austen/0870.flac")
    samples = np.tile(np.concatenate([sentence, np.zeros(8000, np.float32)]), 9)
    cuts = quietest_cuts(samples, 16000, 30)
    assert [start for start, _ in cuts] + [len(samples)] == [0] + [stop for _, stop in cuts]
    assert all(stop - start <= 30 * 16000 for start, stop in cuts)
    assert not any(samples[start - 800 : start + 800].any() for start, _ in cuts[1:])


def test_a_stream_is_resampled_as_the_whole_is():
    samples = load_audio(SAMPLE / "austen/0870.flac", sample_rate=44100)
    pieces = list(resampled_pieces(((x, 44100) for x in np.array_split(samples, 23)), 16000, 10_000))
    assert {len(x) for x in pieces[:-1]} == {10_000}
    whole = resample(samples, 44100, 16000)
    np.testing.assert_allclose(np.concatenate(pieces)[: len(whole) - 1], whole[:-1], atol=1e-5)


def test_speech_probabilities_equal_those_of_sileros_own_streaming_model():
    import torch
    from silero_vad import load_silero_vad

    samples = np.tile(load_audio(SAMPLE / "austen/0870.flac"), 3)
    ours = speech.listen(resampled_pieces([(samples, 16000)], 16000, speech.PIECE))[0][::4]
    theirs = load_silero_vad(onnx=True).audio_forward(torch.from_numpy(samples), 16000)[0].numpy()
    assert len(samples) > speech.PIECE
    np.testing.assert_allclose(ours, theirs[: len(ours)], atol=1e-4)


def test_a_meeting_that_is_recorded_too_softly_has_as_much_speech(data):
    def speech_in(samples):
        probability = speech.listen(resampled_pieces([(samples, 16000)], 16000, speech.PIECE))[0]
        return speech.is_speech(probability, 0.5).sum()

    samples = load_audio(data / "conversation/trn05.flac")
    assert speech_in(samples / 10) == pytest.approx(speech_in(samples), rel=0.05)
    assert speech_in(np.zeros_like(samples)) == 0


def test_music_and_song_are_no_speech(data):
    for path in sorted(x for x in (data / "music").iterdir() if x.suffix in (".ogg", ".mp3")):
        samples = load_audio(path, sample_rate=16000)
        probability = speech.listen(resampled_pieces([(samples, 16000)], 16000, speech.PIECE))[0]
        assert speech.is_speech(probability, 0.5).mean() < 0.04, path


@pytest.mark.slow
@pytest.mark.long
def test_dnsmos_equals_its_makers_and_falls_with_noise():
    from speechmos import dnsmos as theirs

    samples = np.resize(load_audio(SAMPLE / "austen/0870.flac"), 144_160)
    expected = theirs.run(samples, 16000)
    assert dnsmos.scores(samples) == pytest.approx((expected["ovrl_mos"], expected["bak_mos"]), abs=1e-4)
    noise = np.random.default_rng(0).normal(0, samples.std() / 10**0.5, len(samples)).astype(np.float32)
    assert dnsmos.scores(samples + noise).overall < 2.8 < dnsmos.scores(samples).overall
