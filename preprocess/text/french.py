"""What espeak-ng's French lacks: the vowel of "jouent", and liaisons that a speaker may leave unsaid."""
# ruff: noqa: RUF001

import re

from preprocess.text import espeak
from preprocess.text.symbols import IPA_STRESS, without_stress
from preprocess.text.word import Pronunciation

_VOWEL = re.compile("[aɑeɛəioɔøœuy]")
_LIAISONS = ("z", "t", "n", "p", "ʁ")
# After a determiner or a pronoun nobody leaves it out, and an aligner would miss an n after a nasal vowel.
_ALWAYS_LINKED = re.compile(r"(\w+')?(un|aucun|[mts]?on|en|[ldcmts]es|[nv]os|[nv]ous|leurs|aux|ils|elles)")


def pronunciations(word: str, in_phrase: Pronunciation, voice: str) -> list[Pronunciation]:
    """``in_phrase`` is what espeak-ng gives among the other words. The aligner hears whether its liaison is said."""
    choices = [in_phrase, in_phrase[:-1]] if _has_optional_liaison(word, in_phrase, voice) else [in_phrase]
    return [_with_vowel(phones) for phones in choices] if "oue" in word else choices


def _has_optional_liaison(word: str, in_phrase: Pronunciation, voice: str) -> bool:
    if len(in_phrase) < 2 or in_phrase[-1] not in _LIAISONS or _ALWAYS_LINKED.fullmatch(word):
        return False
    alone = espeak.phones_alone(word, voice)
    return list(map(without_stress, in_phrase[:-1])) == list(map(without_stress, alone))


def _with_vowel(phones: Pronunciation) -> Pronunciation:
    """espeak-ng makes a glide of "ou" before any "e", even one that is silent."""
    result = list(phones)
    for place, phone in enumerate(phones):
        following = "".join(phones[place + 1 :])
        if without_stress(phone) == "w" and not _VOWEL.match(following.lstrip(IPA_STRESS)):
            result[place] = "u" if _VOWEL.search(following) else "ˈu"
    return tuple(result)
