"""Where a text and what Whisper heard differ, word by word."""

import unicodedata

import regex
from rapidfuzz.distance import LCSseq

from preprocess.util.unspaced import UNSPACED

# In a script without spaces, each character counts as a word.
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{UNSPACED}]+"
_CHARACTER = rf"[[\p{{L}}\p{{N}}]&&{UNSPACED}]\p{{M}}*"
_WORD = regex.compile(rf"{_CHARACTER}|{_LETTERS}(?:['\u2019]{_LETTERS})*", regex.VERSION1)

Marked = list[tuple[str, bool]]  # a text in pieces, each with whether the other text lacks it


def differences(text: str, heard: str) -> tuple[Marked, Marked]:
    """Case and punctuation make no difference."""
    ours, theirs = list(_WORD.finditer(text)), list(_WORD.finditer(heard))
    edits = LCSseq.editops([_plain(x[0]) for x in ours], [_plain(x[0]) for x in theirs])
    not_heard = [ours[edit.src_pos].span() for edit in edits if edit.tag == "delete"]
    not_written = [theirs[edit.dest_pos].span() for edit in edits if edit.tag == "insert"]
    return _marked(text, not_heard), _marked(heard, not_written)


def _plain(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().replace("\u2019", "'")


def _marked(text: str, spans: list[tuple[int, int]]) -> Marked:
    pieces, place = [], 0
    for start, end in spans:
        pieces += [(text[place:start], False), (text[start:end], True)]
        place = end
    pieces.append((text[place:], False))
    return [piece for piece in pieces if piece[0]]
