"""Telling a transcript from a caption, which says less in the same time."""

import re

_WORDS_A_SECOND = 2.0  # of slow speech; a caption or an answer has fewer
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, so a few characters count as a word.
_UNSPACED_WORD = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{1,4}|[\u3040-\u30ff\u3400-\u9fff]{1,2}")
CROP_SLACK = 0.1  # seconds that may be cut from any clip, since encoders pad a file


def fills(text: str, seconds: float) -> bool:
    """Whether saying it would take so long."""
    return len(_UNSPACED_WORD.sub(" word ", text).split()) > _WORDS_A_SECOND * seconds
