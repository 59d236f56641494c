"""A transcript with its numbers and abbreviations spelled out, in its own language."""

import re
from collections.abc import Mapping
from functools import cached_property
from itertools import groupby
from typing import Any

from preprocess.errors import SettingsError
from preprocess.export.clips import ExportedClips
from preprocess.store.provenance.command import Command
from preprocess.text import extra
from preprocess.text.front_end import is_english, pronounced_words
from preprocess.text.language import base_language, language_code
from preprocess.text.spoken import spelling, spoken_form
from preprocess.util.unspaced import UNSPACED_LANGUAGES

_SAMPLED_CLIPS, _SAMPLED_CHARACTERS = 200, 1000
_MOST_UNKNOWN = 0.15  # of the words of English text, in the English dictionary
_NUMBERS_UNSPACED = (*UNSPACED_LANGUAGES, "ko")  # in Korean, a counter or particle stays on its number
_ENDS_SENTENCE = re.compile(r"(etc|\d\s?[ap]\.?m)\.$")  # before a capital, unlike a title's full stop


class Speller:
    """A text stays as it is where its language is not known, or the ``text`` extra is missing."""

    def __init__(self, clips: ExportedClips) -> None:
        self._clips = clips
        self.missing_extra = ""  # the message that says how to install it
        try:
            extra.require_installed()
        except SettingsError as error:
            self.missing_extra = str(error).replace("this", "That", 1)

    def language_of(self, fields: Mapping[str, Any]) -> str:
        """The clip's own, else the directory's, else ""."""
        return language_code(str(fields.get("language") or self._language)) or ""

    def is_english(self, fields: Mapping[str, Any]) -> bool:
        return is_english(self.language_of(fields))

    def spelled(self, fields: Mapping[str, Any]) -> str:
        language, text = self.language_of(fields), str(fields["text"])
        return spelled_out(text, language) if language and not self.missing_extra else text

    @cached_property
    def _language(self) -> str:
        """A run falls back on English, so unless it was asked for, the dictionary must bear that out."""
        data = self._clips.data
        command = Command.of(data.root)
        recorded = [stage.get("language") for stage in data.info["recipe"]["stages"].values()]
        recorded.append(command and command.settings.get("language"))
        language = next((str(x) for x in recorded if x and x != "auto"), "en")
        is_stated = language != "en" or (command and command.sets("language") and "en" in recorded)
        return language if is_stated or self._reads_as_english() else ""

    def _reads_as_english(self) -> bool:
        if self.missing_extra:
            return False
        texts = (row["text"] for row in self._clips.sample(_SAMPLED_CLIPS) if not row.get("language"))
        known = []
        for text in texts:
            words = pronounced_words(text[:_SAMPLED_CHARACTERS], "en", "cmudict", {})
            known += [not word.unknown for word in words if text[word.start].isalpha()]
        return known.count(False) <= _MOST_UNKNOWN * len(known)


def spelled_out(text: str, language: str) -> str:
    """All else is kept, with its case and punctuation. So is a number whose form could only be guessed."""
    result, position = "", 0
    for (start, end), group in groupby(spoken_form(text, language), lambda word: (word.start, word.end)):
        words = list(group)
        written, spoken = text[start:end], [word.word.rstrip(".") for word in words]
        is_sure = words[0].is_spoken_out and not words[0].unknown
        if not is_sure or _letters(spelling(written)) == _letters("".join(spoken)):
            continue
        result += text[position:start]
        phrase = _in_case(spoken, written, words[0].cue, text, is_first=not _letters(result))
        before = " " if result[-1:].isalnum() else ""
        after = " " if text[end : end + 1].isalnum() else ""
        if base_language(language) in UNSPACED_LANGUAGES:
            phrase = phrase.replace(" ", "")
        if base_language(language) in _NUMBERS_UNSPACED:
            before = after = ""
        if _ENDS_SENTENCE.search(written) and text[end:].lstrip()[:1].isupper():
            after = "."
        result += before + phrase + after
        position = end
    return result + text[position:]


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text)


def _in_case(spoken: list[str], written: str, cue: str, text: str, *, is_first: bool) -> str:
    """A word keeps the capital that it has, or that its abbreviation has, or that a rule gives it."""
    capitals = re.findall(r"\b[A-Z][a-z]+", written)
    starts = tuple(map(str.lower, capitals))
    words = [x.capitalize() if x.startswith(starts) or (x[1:] and x.capitalize() in cue.split()) else x for x in spoken]
    phrase = re.sub(r"(?<= )[ap] m$", lambda letters: letters[0].upper(), " ".join(words))
    if text.isupper():
        return phrase.upper()
    has_capital = written[:2].istitle() and written[:2].isalpha() and not written[-1].isdecimal()
    opens_the_text = is_first and not text.islower()
    return phrase[0].upper() + phrase[1:] if has_capital or opens_the_text else phrase
