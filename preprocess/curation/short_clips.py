"""A recording that is one clip already. Times are in steps."""

from dataclasses import replace

import numpy as np

from preprocess.curation.stretches import Recording
from preprocess.curation.words.word import Word


def as_one_clip(recording: Recording, text: str, longest: int) -> Recording:
    """If it has one voice and its speech fits a segment, all of it is that voice's, and a ``text`` is all that is said.

    A few seconds are too little for doubts about the voice, and for finding misheard words in the text.
    """
    conversation = recording.conversation
    if len(conversation.speakers) != 1 or not len(recording.phrases):
        return recording
    (speaker,) = conversation.speakers
    start, stop = int(recording.phrases.min()), int(recording.phrases.max())
    if stop - start > longest:
        return recording
    if text.strip():
        whole = Word(" ".join(text.split()), start, stop, speaker, is_given=True, is_cue=True)
        conversation = replace(conversation, words=[whole])
    return replace(recording, conversation=conversation, sure=np.array([[0, len(recording.level), speaker]]))
