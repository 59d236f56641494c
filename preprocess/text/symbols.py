"""The symbols that a sequence of phones is made of."""

import re
from collections.abc import Iterable
from functools import lru_cache

PADDING, UNKNOWN = "<pad>", "<unk>"
SILENCE, PAUSE = "sil", "sp"  # at a clip's ends, and between its words
NOISE = "spn"  # a sound that is no word, or a word that cannot be pronounced
PUNCTUATION = (",", ".", "?", "!", ";", ":", "\u2026", "\u2014", '"', "(", ")")

ARPABET_VOWELS = ("AA", "AE", "AH", "AO", "AW", "AY", "EH", "ER", "EY", "IH", "IY", "OW", "OY", "UH", "UW")
_ARPABET_CONSONANTS = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH"
ARPABET = frozenset(
    [*_ARPABET_CONSONANTS.split(), *(vowel + stress for vowel in ARPABET_VOWELS for stress in ("", "0", "1", "2"))]
)

IPA_STRESS = "\u02c8\u02cc"  # primary and secondary
_PAUSE_LABELS = {"", SILENCE, PAUSE, "SIL", "SP", "AP", "pau", "h#", "<sil>", "<eps>", "<SP>", "<AP>"}
_STRESS_OR_TONE = re.compile(rf"^[{IPA_STRESS}]+(?=.)|(?<=\D)\d$")


def is_pause(label: str) -> bool:
    """Whether a corpus or another aligner means silence or a breath by it."""
    return label in _PAUSE_LABELS


@lru_cache(maxsize=4096)
def without_stress(phone: str) -> str:
    """Also without its tone."""
    return _STRESS_OR_TONE.sub("", phone)


def with_every_stress(phones: Iterable[str]) -> set[str]:
    """The phones, and those that have a stress or a tone with each of the others, which a sample may well lack."""
    found = set(phones)
    if found - {NOISE} <= ARPABET:
        return found | ARPABET
    stresses = {"", *(phone[0] for phone in found if phone[0] in IPA_STRESS)}
    tones = {"", *(phone[-1] for phone in found if _has_tone(phone))}
    for phone in list(found):
        own_stresses = stresses if phone[0] in IPA_STRESS else [""]
        own_tones = tones if _has_tone(phone) else [""]
        found.update(stress + without_stress(phone) + tone for stress in own_stresses for tone in own_tones)
    return found


def _has_tone(phone: str) -> bool:
    return phone[-1].isdecimal() and without_stress(phone) != phone
