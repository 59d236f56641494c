"""Words with their times: how they are heard, given a text's spelling, and cut. The model here is a script."""
# ruff: noqa: RUF001

from itertools import pairwise

import numpy as np
import pytest

from preprocess.corpus.side_files.cues import Cue
from preprocess.curation.book import Book
from preprocess.curation.cutting import Limits, covered, grouped
from preprocess.curation.speech import HOP, steps
from preprocess.curation.stretches import Recording
from preprocess.curation.subtitles import snapped
from preprocess.curation.words import windows
from preprocess.curation.words.conversation import Conversation, Speaker
from preprocess.curation.words.given import from_book, from_cues
from preprocess.curation.words.hearing import Window, hear
from preprocess.curation.words.scripts import in_one_script, in_whole_words, settled_language
from preprocess.curation.words.sentences import cut_costs
from preprocess.curation.words.word import Word, text_of
from preprocess.models.recognition import loops
from preprocess.models.recognition.heard import Heard, HeardWord, written_words


def said(text, start=0, length=40, language="en", speaker=0):
    """Each word lasts ``length`` steps, with no pause."""
    return [
        Word(x, start + n * length, start + (n + 1) * length, speaker, language)
        for n, x in enumerate(written_words(text))
    ]


@pytest.mark.parametrize(
    "words",
    [
        [' "Well,', " it's", " 3.5", " (or", " so)--", "and", " then\u2014", 'no."'],
        [" « Viens", " ici ! »", " Pourquoi ?"],
        ["他", "说：", "“好", "的。”", "OK", "吧"],
        [" यह", " हिन्दी", " है।"],
    ],
)
def test_written_words_keep_their_marks_and_add_up_to_the_text(words):
    assert written_words("".join(words)) == words


def cuts_of(words, longest):
    spans = [(word.start, word.stop) for word in words]
    level = np.where(covered(spans, spans[-1][1]), -20, -70)
    limits = Limits(steps(1), steps(longest), steps(1), 0)
    return [text_of(words[x.members]) for x in grouped(spans, (0, len(level)), level, limits, cut_costs(words))]


def test_cuts_fall_at_sentences_then_at_clauses_and_not_at_a_longer_pause_within_one():
    first = said(" We met Mr. J. Smith, as planned, at the mill. It rained and")
    words = first + said(" rained all day long, so we went home again.", first[-1].stop + steps(0.9))
    assert cuts_of(words, 6) == [
        "We met Mr. J. Smith, as planned, at the mill.",
        "It rained and rained all day long, so we went home again.",
    ]
    assert cuts_of(words, 3.19)[2:] == ["It rained and rained all day long,", "so we went home again."]
    assert not any(text.endswith(("Mr.", "J.")) for text in cuts_of(words, 2))


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("zh", ["今天天气很好，我们去公园。", "她点了点头，拿起了外套。"]),
        ("hi", ["आज मौसम बहुत अच्छा है, हम सब बाहर घूमने के लिए चलें।", " उसने सिर हिलाया, और अपना पुराना कोट उठा लिया।"]),
    ],
)
def test_sentences_end_alike_in_other_scripts(language, sentences):
    assert cuts_of(said("".join(sentences), language=language), 5.5) == [x.strip() for x in sentences]


def test_a_books_words_get_the_times_of_those_that_were_heard():
    heard = said(" mister ash grove paid twenty-five dollars for it said the millers wife. Thanks for listening, all.")
    words = from_book('It was late. "Mr. Ashgrove paid $25 for it," said the miller\'s wife. She left.', heard)
    assert [(word.text, word.start // 40, word.stop // 40) for word in words[:5]] == [
        (' "Mr.', 0, 1),
        (" Ashgrove", 1, 3),
        (" paid", 3, 4),
        (" $25", 4, 6),
        (" for", 6, 7),
    ]
    assert text_of(word for word in words if not word.is_given) == "Thanks for listening, all."


def test_a_word_that_a_line_break_parts_is_whole_again():
    book = Book("We did not con- sider the mill- stream in pre- and post-war times.", "en")
    (part,) = book.find("we did not consider the mill stream in pre and post war times")
    assert part.text == "We did not consider the mill-stream in pre- and post-war times."


def test_late_cues_get_the_times_of_their_own_words_and_one_that_was_not_heard_gets_none():
    heard = said(" so we went down to the old harbour and saw a boat there")
    cues = [Cue(0.8, 2.1, "We went down to", "Ann"), Cue(2.1, 3.0, "the old harbour."), Cue(3.1, 4.4, "Quick, jump!")]
    first, second, third = from_cues(cues, heard)
    assert [(word.start, word.stop) for word in first + second] == [(word.start, word.stop) for word in heard[1:8]]
    assert (first[0].name, text_of(second), third) == ("Ann", "the old harbour.", [])


def test_an_edge_that_two_cues_share_does_not_move_past_a_word():
    sounding = covered([(0, steps(4)), (steps(4.4), steps(9))], steps(10))
    first, second = snapped([Cue(0, 4.65, "a"), Cue(4.65, 9, "b")], sounding, np.zeros(len(sounding)))
    assert steps(4.5) < first[1] == second[0] < steps(4.8)


class Script:
    """A recogniser for samples that hold their own step's number, in which word n is said in second n."""

    def __init__(self, most=1000, skips=()):
        self.most, self.skips = most, skips

    def window(self, seconds, pauses=()):
        samples = np.repeat(np.arange(1, steps(seconds) + 1, dtype=np.float32), HOP)
        return Window(samples, ~covered(((steps(a), steps(b)) for a, b in pauses), steps(seconds)), "en")

    def __call__(self, clips, languages):
        return [self._heard(clip) for clip in clips]

    def _heard(self, clip):
        slope = (clip[-1] - clip[0]) / (len(clip) / HOP - 1)
        start, seconds = (clip[0] / slope - 1) / steps(1), len(clip) / 16000
        numbers = [n for n in range(40) if start <= n + 0.5 < start + seconds]
        if len(numbers) > self.most:
            return Heard("en", 0.0, is_unfinished=True)
        if seconds > 8:
            numbers = [n for n in numbers if n not in self.skips]
        edges = [*(max(n - start, 0) for n in numbers), min(numbers[-1] + 1 - start, seconds)]
        words = [
            HeardWord(f" w{chr(97 + n)}", *span, -0.1, 1) for n, span in zip(numbers, pairwise(edges), strict=True)
        ]
        return Heard("en", 0.0, words=words)


def numbers_in(hearing):
    return [ord(word.text[-1]) - 97 for word in hearing.words]


def test_a_text_that_is_too_long_for_one_pass_is_continued():
    script = Script(most=7)
    (hearing,) = hear(script, [script.window(24)], 0)
    assert (numbers_in(hearing), hearing.has_loop) == (list(range(24)), False)
    assert all(abs(word.middle - steps(n + 0.5)) < steps(0.3) for n, word in enumerate(hearing.words))


@pytest.mark.parametrize("skips", [(4, 5, 6), (13, 14, 15)])
def test_speech_that_was_passed_over_is_heard_again_or_else_marked(skips):
    script = Script(skips=skips)
    window = script.window(16, [(2.9, 3.1), (6.9, 7.1), (11.9, 12.1)])
    assert numbers_in(hear(script, [window], 2)[0]) == list(range(16))
    words = hear(script, [window], 0)[0].words
    is_written = covered(((word.start, word.stop) for word in words if not word.hides_speech), steps(16))
    assert not is_written[steps(skips[0] + 0.2) : steps(skips[-1] + 0.8)].any()


def test_no_segment_holds_speech_that_has_no_words_and_each_step_has_its_reason():
    words = said(" One two three four five.") + said(" Six seven eight.", 500) + said(" Yes.", 900, speaker=1)
    turns = [[0, 800, 0], [700, 1000, 1]]
    conversation = Conversation({0: Speaker("ann", None), 1: Speaker("bob", None)}, turns, words)
    sure, phrases = np.array([[0, 620, 0], [900, 1000, 1]]), np.array([[0, 940]])
    recording = Recording(conversation, sure, phrases, np.zeros(1200))
    stretches = list(recording.stretches(Limits(150, 1000, 125, 0)))
    assert [text_of(x) for x in stretches] == ["One two three four five.", "Six seven eight.", "Yes."]
    assert sorted(recording.left_out(stretches, [(0, 200)])) == [
        ((200, 500), "no_text"),
        ((500, 620), "too_short"),
        ((620, 700), "unsure_speaker"),
        ((700, 800), "overlap"),
        ((800, 900), "unsure_speaker"),
        ((900, 940), "too_short"),
        ((940, 1200), "no_speech"),
    ]


def test_a_voice_outside_the_phrases_is_not_called_no_speech_but_a_pause_in_a_turn_is():
    conversation = Conversation({0: Speaker("ann", None)}, [[0, 500, 0]], None)
    recording = Recording(conversation, np.array([[0, 500, 0]]), np.array([[0, 200], [240, 500]]), np.zeros(1000))
    assert sorted(recording.left_out([], [(0, 200), (240, 500)], voiced=[(0, 500), (700, 900)])) == [
        ((200, 240), "no_speech"),
        ((500, 700), "no_speech"),
        ((700, 900), "unclear_voice"),
        ((900, 1000), "no_speech"),
    ]


def test_someone_who_cuts_in_takes_over_between_two_words():
    level = np.full(1000, -20, np.int8)
    level[440:450] = -50
    turns = np.array([[0, 500, 0], [100, 150, 2], [430, 900, 1]])
    floor = windows.floor_of(turns, turns[:0], level)
    assert (set(floor[:440]), set(floor[450:900])) == ({0}, {1})


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("zh", ["我们", "明天", "去", "图书馆，", "“学习", "Python。”"]),
        ("zh-TW", ["我們", "明天", "去", "圖書館。"]),
        ("ja", ["私は", "母のお金で", "食べ物を", "買いました。", "「ありがとう」"]),
        ("en", [" We", " go."]),
    ],
)
def test_characters_are_joined_into_words_so_that_no_segment_begins_within_one(language, words):
    characters = said("".join(words), language=language)
    joined = in_whole_words(characters)
    assert [word.text for word in joined] == words
    assert all(before.stop == after.start for before, after in pairwise(joined))
    assert (joined[0].start, joined[-1].stop) == (0, characters[-1].stop)


def test_a_stretch_that_ends_within_a_phrase_does_not_end_in_a_very_short_word():
    words = [*said(" They owed them"), Word(" a", 120, 130, 0, "en"), Word(" grudge.", 130, 220, 0, "en")]
    conversation = Conversation({0: Speaker("ann", None)}, [[0, 220, 0]], words)
    recording = Recording(conversation, np.array([[0, 150, 0]]), np.array([[0, 220]]), np.zeros(300))
    assert [text_of(x) for x in recording.stretches(Limits(50, 1000, 125, 0))] == ["They owed them"]


def test_windows_are_full_hold_one_speaker_and_get_their_own_samples():
    generator = np.random.default_rng(0)
    phrases = np.cumsum(np.column_stack([generator.integers(20, 200, 300), generator.integers(50, 500, 300)]))
    phrases = phrases.reshape(-1, 2)
    length = int(phrases.max()) + 10
    turns = np.column_stack([phrases, generator.integers(0, 2, 300)])
    sounding, floor = covered(phrases, length), windows.floor_of(turns, turns[:0], np.zeros(length))
    packed = windows.packed(floor, sounding, np.zeros(length))
    samples = np.repeat(np.arange(length, dtype=np.float32), HOP)
    heard = []
    for window, own in windows.with_samples(packed, np.split(samples, range(HOP * 1000, len(samples), HOP * 1000))):
        places = own[::HOP][window.sounding].astype(int)
        assert len(own) <= 30 * 16000 and set(floor[places]) == {window.speaker}
        heard += places.tolist()
    assert sorted(heard) == np.flatnonzero(sounding).tolist()
    assert np.mean([len(window.places) for window in packed]) > steps(26)


def test_a_window_ends_at_a_long_pause_where_that_costs_no_further_window():
    pauses = np.full(20, steps(0.2))
    pauses[8] = steps(0.9)
    phrases = np.cumsum(np.column_stack([pauses, np.full(20, steps(2))])).reshape(-1, 2)
    sounding = covered(phrases, int(phrases.max()) + 10)
    first, second = windows.packed(np.zeros(len(sounding), int), sounding, np.zeros(len(sounding)))
    assert (first.sounding.sum(), second.sounding.sum()) == (8 * steps(2), 12 * steps(2))


HINDI = (
    "सुबह होते ही गाँव के लोग नदी की ओर चल पड़े, क्योंकि रात भर की बारिश से पानी बहुत बढ़ गया था। बच्चों ने देखा कि पुराना "
    "पुल आधा डूब चुका है और किनारे के खेतों में मछलियाँ तैर रही हैं। सरपंच ने सबको समझाया कि घबराने की कोई बात नहीं है, "
    "दोपहर तक शहर से नावें आ जाएँगी और जिन परिवारों के घर नीचे हैं उन्हें पाठशाला में ठहराया जाएगा।"
)


def test_loops_are_told_by_repetition_and_not_by_bytes():
    def text_of_bytes(tokens):
        return bytes(tokens).decode(errors="replace")

    assert not loops.is_repetitive(HINDI)
    assert loops.is_repetitive(HINDI[:60] * 4)
    assert not loops.has_begun(list(("नहीं " * 4).encode()), text_of_bytes)
    assert loops.has_begun(list(("नहीं " * 12).encode()), text_of_bytes)


def test_a_recording_keeps_one_script():
    chinese = said("广州市房地产中介协会分析，我們認為", language="zh")
    assert text_of(in_one_script(chinese, "")) == "广州市房地产中介协会分析，我们认为"
    assert text_of(in_one_script(chinese, "繁體")) == "廣州市房地產中介協會分析，我們認為"
    assert text_of(in_one_script(said(" Dobar dan. Љубав је лепа.", language="sr"), "")) == "Dobar dan. Ljubav je lepa."
    hindi = said(" नमस्ते", language="hi")
    assert [settled_language(x, hindi, 10) for x in ("ur", "en", "sr")] == ["hi", "en", "sr"]
    assert [settled_language("ko", earlier, 0.4) for earlier in (hindi, [])] == ["hi", "ko"]
