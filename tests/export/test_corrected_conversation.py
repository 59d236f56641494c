"""A whole conversation with a person's corrections."""

import pytest

from preprocess.curation.speech import steps
from preprocess.curation.words.conversation import Conversation, Speaker
from preprocess.curation.words.word import Word
from preprocess.export.corrected_conversation import corrected

pytestmark = pytest.mark.quick


def test_merged_speakers_share_a_number_and_a_segment_takes_its_turn_and_words_along():
    turns = [[0, steps(4), 0], [steps(3), steps(4), 1], [steps(4), steps(6), 2]]
    said = [("one", 0, 0), ("too", 2, 0), ("yes", 3, 1), ("three", 4, 2)]
    words = [Word(f" {text}", steps(start), steps(start + 1), speaker) for text, start, speaker in said]
    conversation = Conversation({n: Speaker(f"voice{n}", None) for n in range(3)}, turns, words)
    segment = {"start": 2, "end": 4, "channel": None, "speaker": "Eve", "has_new_speaker": True, "text": "two"}
    segment["word_times"] = [{"word": "two", "start": 0, "end": 1}]
    found = corrected(conversation, {"speakers": {"voice1": "Bob", "voice2": "Bob"}, "segments": [segment]})
    assert [(found.name_of(word), word.text, word.start) for word in found.words] == [
        ("voice0", " one", 0),
        ("Eve", " two", steps(2)),
        ("Bob", " yes", steps(3)),
        ("Bob", " three", steps(4)),
    ]
    assert [found.speakers[number].name for *_, number in found.turns] == ["voice0", "Eve", "Bob", "Bob"]
    assert (len(found.speakers), found.turns[1][:2]) == (3, [steps(2), steps(4)])
