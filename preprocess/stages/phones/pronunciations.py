"""The text front end as a stage: each clip's spoken words and their phones."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from preprocess.corpus.item import LANGUAGE
from preprocess.dsp.types import Array
from preprocess.errors import ClipError, CorpusError
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Context, Output, Stage, require
from preprocess.stages.api.languages import AUTO, ENGLISH
from preprocess.stages.phones.unknown_words import UnknownWords
from preprocess.store.format.rows import NO_TEXT
from preprocess.text import espeak, extra
from preprocess.text.front_end import OWN_READERS, given_phones, is_english, is_unreadable, pronounced_words
from preprocess.text.language import base_language, language_code
from preprocess.text.lexicon import Lexicon, read_lexicon
from preprocess.text.spoken import rule_versions
from preprocess.text.symbols import NOISE
from preprocess.text.word import WORDS, Word, words_to_json
from preprocess.util.hashing import hash_value
from preprocess.util.paths import absolute
from preprocess.util.wording import counted, shortened, some_of

log = logging.getLogger(__name__)
Phonemizer = Literal["auto", "cmudict", "espeak", "letters"]
MOST_CHARACTERS = 100_000  # of one clip's text, which is about two hours of speech
_USUAL_COLUMNS = ("phones", "phonemes", "phone", "phoneme")
_ENGLISH_LIBRARIES = {
    "cmudict": ("num2words", "espeakng-loader", "cmudict"),
    "espeak": ("num2words", "espeakng-loader", "pypinyin"),
    "letters": ("num2words",),
}
_CHINESE_LIBRARIES = ("pypinyin", "pypinyin-dict", "rjieba", "opencc")
_LIBRARIES = ("num2words", "babel", "unicode-rbnf", "espeakng-loader", *_CHINESE_LIBRARIES, "ko-pron")
_MOST_UNREADABLE = 0.2  # of a clip's words
_NOT_ENGLISH = 0.2  # of the words; the dictionary has many short words of other languages, as names


@dataclass(frozen=True, kw_only=True)
class Pronunciations(ClipStage):
    """With ``phonemizer=auto``, a corpus's own phones are used if it has them, and else those of the ``language``."""

    phonemizer: Phonemizer = "auto"
    language: str | None = None  # by default the run's; once resolved, "auto" stands for each clip's own
    lexicon: str | None = None
    column: str | None = None
    punctuation: bool = False  # whether sequences of phones keep it
    _entries: Lexicon = field(default_factory=dict, repr=False, compare=False)
    _language_field: str | None = None  # by which each clip is read, or else left out if it is in another language
    _corpus_language: str = AUTO  # of a clip that states none
    outputs = (Output(WORDS, (), "str", ignores=GRID_SETTINGS, suffix=".json"),)

    def resolve(self, context: Context) -> Self:
        extra.require_installed()
        require(
            not self.column or self.phonemizer == "auto",
            f"column={self.column} gives the phones, so phonemizer={self.phonemizer} would do nothing. Leave one out",
        )
        if column := self.phonemizer == "auto" and column_of_phones(self.column, context):
            require(
                not self.lexicon,
                f"the corpus's column {column} gives the phones, so the lexicon would do nothing. To make phones from "
                "the text, set phonemizer=cmudict or phonemizer=espeak",
            )
            return replace(self, column=column, punctuation=True)
        is_own = self.language not in (None, AUTO)
        was_read_by_clip = self.language == AUTO and context.fields is None  # as an Extractor finds it recorded
        if was_read_by_clip or (not is_own and context.languages.differs_by_clip):
            return self._for_each_clip(context)._with_lexicon()
        language = str(self.language) if is_own else context.language
        language = language_code(language) or language.strip().lower()
        if not re.fullmatch(r"[a-z]{2,3}(-[a-z\d]+)*", language):
            raise ValueError(f"language={language} must be a code such as en, de, zh or pt-br")
        stage = replace(self, language=language, phonemizer=self._chosen(language))._with_lexicon()
        if is_own:
            return stage
        if context.languages.is_assumed and stage.phonemizer != "letters":
            stage._require_english(context.languages.texts)
        return replace(stage, _language_field=_field_with_other_languages(context))

    def _for_each_clip(self, context: Context) -> Self:
        """All languages then share IPA, English too."""
        for language in context.languages.stated:
            self._chosen(language)
        counts = context.languages.by_base.most_common()
        if len(counts) > 1 and self.phonemizer == "auto":
            log.warning(
                "The corpus has %s, so each clip is read in its own language, with one table of IPA phones. To keep "
                "only one language, set it, as in language=%s.",
                some_of([f"{code} ({counted(clips, 'clip')})" for code, clips in counts], 8),
                counts[0][0],
                extra={"once": "languages"},
            )
        is_listed = context.fields is not None and not context.maker_of(LANGUAGE)
        return replace(
            self,
            language=AUTO,
            phonemizer="letters" if self.phonemizer == "letters" else "espeak",
            _language_field=context.languages.column if is_listed else LANGUAGE,
            _corpus_language=context.languages.known,
        )

    def _with_lexicon(self) -> Self:
        if not self.lexicon:
            return self
        path = absolute(self.lexicon)
        try:
            entries = read_lexicon(Path(path), is_arpabet=self.phonemizer == "cmudict")
        except CorpusError as error:
            raise ValueError(f"the lexicon {error}") from None
        return replace(self, lexicon=path, _entries=entries)

    def _require_english(self, texts: Sequence[str]) -> None:
        words = [word for text in texts for word in pronounced_words(text, ENGLISH, "cmudict", self._entries)]
        # The dictionary is searched without accents, so it has many words that no English text spells with them.
        unknown = [word.word for word in words if word.unknown or not word.word.isascii()]
        if len(unknown) > _NOT_ENGLISH * len(words):
            raise ValueError(
                f"the corpus states no language, and its text does not look English: {len(unknown) / len(words):.0%} "
                f"of the words are unknown, such as {some_of(list(dict.fromkeys(unknown)))}. Set its language, as in "
                "language=de, or language=en if it is English"
            )

    def _chosen(self, language: str) -> Phonemizer:
        if self.phonemizer == "letters":
            return "letters"
        if is_english(language):
            return "espeak" if self.phonemizer == "espeak" else "cmudict"
        require(self.phonemizer != "cmudict", f"cmudict is for English, not language={language}. Set phonemizer=auto")
        if base_language(language) == "ja":
            extra.require_japanese()
        if espeak.voice_for(language):
            return "espeak"
        require(self.phonemizer == "auto", f"espeak-ng does not know language={language}. Set phonemizer=letters")
        log.warning(
            "espeak-ng does not know language=%s, so letters serve as its phones.", language, extra={"once": "letters"}
        )
        return "letters"

    @property
    def alphabet(self) -> str:
        """Phones of one alphabet can share an aligner and a table of ids."""
        if self.column:
            return "the corpus's own phones"
        if self.phonemizer == "cmudict":
            return "ARPAbet"
        language = str(self.language)
        reader = OWN_READERS.get(base_language(language), "espeak") if self.phonemizer == "espeak" else "letters"
        return f"{reader} for {'several languages' if language == AUTO else language}"

    @property
    def fields(self) -> Sequence[str]:
        if self.language == AUTO and not self.column:
            return "text", str(self._language_field)
        return (self.column or "text",)

    def fingerprint(self) -> dict[str, Any]:
        if self.column:
            return {"column": self.column}
        settings: dict[str, Any] = {"phonemizer": self.phonemizer, "language": self.language}
        settings["lexicon"] = hash_value(self._entries)
        settings |= rule_versions(self.language)
        if is_english(str(self.language)):
            return settings | extra.versions(*_ENGLISH_LIBRARIES[self.phonemizer])
        settings |= extra.versions(*_LIBRARIES)
        may_be_japanese = self.language == AUTO or base_language(str(self.language)) == "ja"
        return settings | (extra.japanese_version() if may_be_japanese and self.phonemizer == "espeak" else {})

    def parts(self) -> Sequence[Stage]:
        if self.column:
            return (self,)
        language = str(self.language)
        if self._language_field and language != AUTO:
            return OneLanguage(language=language, column=self._language_field), self, UnknownWords(language=language)
        return self, UnknownWords(language=language)

    def words_of(self, text: str, language: str | None = None) -> list[Word]:
        """With a ``column``, ``text`` is phones. ``language`` is the text's, where the corpus has several."""
        if len(text) > MOST_CHARACTERS:
            message = f"A text of {len(text):,} characters is over the limit of {MOST_CHARACTERS:,}. Cut the recording."
            raise ClipError("bad_text", message)
        if self.column:
            return given_phones(text.split())
        return pronounced_words(text, self._language_of(language), self.phonemizer, self._entries)

    def _language_of(self, stated: str | None = None) -> str:
        if self.language != AUTO:
            is_same = not stated or base_language(stated) == base_language(str(self.language))
            require(is_same, f"these phones are for language={self.language} alone, and not for {stated}")
            return str(self.language)
        language = language_code(stated or "") or self._corpus_language
        if language == AUTO:
            raise ClipError(
                "other_language", "The corpus has several languages, and this text states none. Give it one."
            )
        if base_language(language) == "ja" and self.phonemizer == "espeak":
            extra.require_japanese()
        return language

    def compute(self, clip: Clip) -> dict[str, Array]:
        text, *stated = (as_line(clip.field(name)) for name in self.fields)
        words = self.words_of(text, *stated)
        if not words and self.column:
            raise ClipError("no_phones", f"{clip.id} has nothing in the column {self.column}. Add its phones.")
        if not words:
            found = f"no word in its text {shortened(text, 40)!r}" if text.strip() else "no text"
            remedy = "Add its transcript, or first cut and transcribe the recordings with +recipe=curate."
            raise ClipError(NO_TEXT, f"{clip.id} has {found}, so it has no phones. {remedy}")
        unreadable = [word.word for word in words if is_unreadable(word)]
        is_all_noise = all(word.pronunciations == [(NOISE,)] for word in words)
        if is_all_noise or len(unreadable) > max(_MOST_UNREADABLE * len(words), 1):
            cause = f"No word of {clip.id} can" if is_all_noise else f"{len(unreadable)} words of {clip.id} cannot"
            raise ClipError(
                "no_phones",
                f"{cause} be pronounced with language={self._language_of(*stated)}: "
                f"{shortened(' '.join(unreadable) or text, 40)!r}. Set the language of the corpus, or give a lexicon.",
            )
        return {WORDS: np.array(words_to_json(words))}


@dataclass(frozen=True, kw_only=True)
class OneLanguage(ClipStage):
    """Leaves out the clips that are said or heard to be in another language than that of the phones."""

    language: str
    column: str

    @property
    def fields(self) -> Sequence[str]:
        return (self.column,)

    def compute(self, clip: Clip) -> dict[str, Array]:
        own = base_language(str(clip.field(self.column) or ""))
        if own and own != base_language(self.language):
            raise ClipError(
                "other_language",
                f"{clip.id} has the language {own}, and the phones are made for {self.language}. For such clips, run "
                f"with language={own} and another output_dir.",
            )
        return {}


def _field_with_other_languages(context: Context) -> str | None:
    if context.languages.has_others_than(context.language):
        return context.languages.column or LANGUAGE
    return LANGUAGE if context.languages.is_assumed and context.maker_of(LANGUAGE) else None


def column_of_phones(column: str | None, context: Context) -> str | None:
    """``column``, or else one that is called phones or phonemes."""
    if context.fields is None:
        return column
    if column:
        known = sorted({"text", *context.fields})
        require(column in known, f"column={column} is not in the corpus, which has: {', '.join(known)}")
        return column
    return min((name for name in context.fields if name.lower() in _USUAL_COLUMNS), default=None)


def as_line(value: Any) -> str:
    """A listing in JSON may give phones as a list."""
    return " ".join(map(str, value)) if isinstance(value, list) else str(value or "")


def alphabet_of(front_end: Stage | None) -> str:
    """Of the stage that makes the words. One that names none is known by its class."""
    return getattr(front_end, "alphabet", type(front_end).__name__) if front_end else ""
