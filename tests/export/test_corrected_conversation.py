import pytest

from preprocess.corrections.words import timed
from preprocess.curation.speech import steps
from preprocess.curation.words.conversation import Conversation, Speaker
from preprocess.curation.words.word import Word, text_of
from preprocess.export.corrected_conversation import corrected

pytestmark = pytest.mark.quick


def talk(**segment):
    """Ann speaks for 2 s, while Cy says a word, and then Bob for 1 s. Gives each turn's and word's speaker."""
    said = [(" Good", 0.3, 1, 0), (" day.", 1, 2, 0), (" Hm.", 1, 1.4, 2), (" Hello.", 2.2, 3.2, 1)]
    words = [Word(text, steps(start), steps(end), speaker) for text, start, end, speaker in said]
    turns = [[0, steps(2), 0], [steps(1), steps(1.4), 2], [steps(2.2), steps(3.2), 1]]
    conversation = Conversation({n: Speaker(name, None) for n, name in enumerate(["Ann", "Bob", "Cy"])}, turns, words)
    segment = {"channel": None, "text": None, "word_times": None, "has_new_speaker": False} | segment
    result = corrected(conversation, {"speakers": {}, "segments": [segment]})
    in_turns = [result.speakers[speaker].name for *_, speaker in result.turns]
    return in_turns, [(result.name_of(word), word.text.strip()) for word in result.words]


def test_a_moved_edge_leaves_no_sliver_of_the_former_speakers_turn():
    turns, words = talk(start=0.1, end=1.9, speaker="Bob", has_new_speaker=True)
    assert turns == ["Bob", "Cy", "Bob"]
    assert sorted(words) == [("Bob", "Good"), ("Bob", "Hello."), ("Bob", "day."), ("Cy", "Hm.")]


def test_the_text_of_two_peoples_joined_clips_is_there_once():
    turns, words = talk(start=0, end=3.2, speaker="Ann", text="Good day. Hello!")
    assert (turns, words) == (["Ann", "Cy", "Ann"], [("Ann", "Good day. Hello!"), ("Cy", "Hm.")])


def test_a_speaker_whose_name_spells_its_accent_apart_is_renamed():
    conversation = Conversation({0: Speaker("cafe\u0301/speaker1", None)}, [[0, steps(1), 0]], None)
    result = corrected(conversation, {"speakers": {"caf\u00e9/speaker1": "Ann"}, "segments": []})
    assert result.speakers == {0: Speaker("Ann", None)}


@pytest.mark.parametrize("text", ["Well\u2014then, go !", "我用Python写代码。", "สวัสดี ครับ", "NewYork is big."])
def test_a_corrected_text_keeps_its_own_spaces(text):
    heard = [{"word": text.replace("wY", "w Y").replace("go", "so").replace("写", "些"), "start": 0, "end": 2}]
    conversation = Conversation({0: Speaker("Ann", None)}, [[0, steps(2), 0]], None)
    segment = {"start": 0, "end": 2, "channel": None, "speaker": "Ann", "has_new_speaker": False, "text": text}
    for times in timed(text, heard), timed(text, [{"word": f"{text}x", "start": 0, "end": 2}]):
        result = corrected(conversation, {"speakers": {}, "segments": [segment | {"word_times": times}]})
        assert (text_of(result.words), len(result.words)) == (text, len(times))
