"""Japanese words and phones: Open JTalk divides a phrase and reads its kanji, particles and counters."""
# ruff: noqa: RUF001

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from preprocess.text.spoken import CHARACTER, spelling
from preprocess.text.word import Word, phrases

# A capital is a vowel without voice. That is left unmarked, since speakers differ in it.
_TABLE = """
a:a i:i u:ɯ e:e o:o A:a I:i U:ɯ E:e O:o N:ɴ cl:ʔ sh:ɕ ch:tɕ j:dʑ f:ɸ fy:ɸʲ y:j r:ɾ g:ɡ
ky:kʲ gy:ɡʲ ny:ɲ hy:ç my:mʲ ry:ɾʲ by:bʲ py:pʲ ty:tʲ dy:dʲ kw:kʷ gw:ɡʷ
"""
_TO_IPA = dict(pair.split(":") for pair in _TABLE.split())
_NO_SOUNDS = ("pau", "sp", "unk")
_MOST_CHARACTERS = 400  # that Open JTalk is given at once


def pronounced(words: Sequence[Word]) -> list[Word]:
    """``words`` has each character as a word. What cannot be read is left with no phone."""
    result: list[Word] = []
    for phrase in phrases(words, _MOST_CHARACTERS):
        for is_given, group in groupby(phrase, lambda word: bool(word.pronunciations)):
            run = list(group)
            read = run if is_given else list(_morphemes(run))
            if read:
                read[-1].punctuation = run[-1].punctuation
            result += read
    return result


def _morphemes(run: Sequence[Word]) -> Iterator[Word]:
    import pyopenjtalk

    cues = [unicodedata.normalize("NFKC", word.cue).replace(" ", "").strip("'") for word in run]
    for before, after in pairwise([number for number, cue in enumerate(cues) if cue]):
        if cues[before][-1].isdecimal() and cues[after][0].isdecimal():  # two numbers would be read as one
            cues[after] = "・" + cues[after]
    owners = [word for word, cue in zip(run, cues, strict=True) for _ in cue]
    if not owners:
        return
    covered = owners[:1]
    for morpheme in pyopenjtalk.g2p_mapping("".join(cues)):
        # A word that is only implied, as the ten is in 24, has no place of its own.
        covered = owners[slice(*morpheme["char_span"])] or covered[-1:]
        phones = tuple(_TO_IPA.get(phone, phone) for phone in morpheme["phonemes"] if phone not in _NO_SOUNDS)
        written = spelling(morpheme["surface"]).strip()
        if written == "." and phones:
            written = "点"
        is_kana = all(CHARACTER.match(x) and x < "\u3100" for x in written)  # which is read as it is written
        may_be_silent = is_kana or unicodedata.category(written[0])[0] == "P"
        if written and (phones or not may_be_silent):
            is_guess = (morpheme["is_unknown"] and not is_kana) or any(word.unknown for word in covered)
            yield Word(written, covered[0].start, covered[-1].end, [phones], unknown=is_guess)
