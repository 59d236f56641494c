import pytest

from preprocess.curation.speech import steps
from preprocess.curation.words.conversation import Conversation, Speaker
from preprocess.curation.words.word import Word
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
