"""The text front end as a stage: each clip's spoken words and their phones, and a list of the unknown words."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from preprocess.dsp.types import Array
from preprocess.errors import ClipError, CorpusError
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Context, Output, Stage, SummaryStage, require
from preprocess.stages.api.languages import AUTO, ENGLISH, LANGUAGE
from preprocess.store.directory import Directory
from preprocess.store.format.rows import NO_TEXT
from preprocess.store.publisher import Publisher
from preprocess.text import espeak, extra
from preprocess.text.front_end import given_phones, is_english, pronounced_words
from preprocess.text.language import base_language, language_code
from preprocess.text.lexicon import Lexicon, read_lexicon
from preprocess.text.symbols import NOISE
from preprocess.text.word import Word, words_from_json, words_to_json
from preprocess.util.hashing import hash_value
from preprocess.util.paths import absolute
from preprocess.util.wording import counted, shortened, some_of

log = logging.getLogger(__name__)
Phonemizer = Literal["auto", "cmudict", "espeak", "letters"]
WORDS, UNKNOWN_WORDS = "words", "unknown_words.tsv"
MOST_CHARACTERS = 100_000  # of one clip's text, which is about two hours of speech
_USUAL_COLUMNS = ("phones", "phonemes", "phone", "phoneme")
_LIBRARIES = {
    "cmudict": ("num2words", "espeakng-loader", "cmudict"),
    "espeak": ("num2words", "espeakng-loader", "pypinyin"),
    "letters": ("num2words",),
}
_MANY_UNKNOWN = 0.15  # of the words; English text has a tenth of that
_NOT_ENGLISH = 0.2  # of the words; the dictionary has many short words of other languages, as names


@dataclass(frozen=True, kw_only=True)
class Pronunciations(ClipStage):
    """With ``phonemizer=auto``, a corpus's own phones are used if it has them, and else those of the ``language``."""

    phonemizer: Phonemizer = "auto"
    language: str | None = None  # by default the run's
    lexicon: str | None = None
    column: str | None = None
    punctuation: bool = False  # whether sequences of phones keep it
    _entries: Lexicon = field(default_factory=dict, repr=False, compare=False)
    _language_field: str | None = None  # by which clips in other languages are left out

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
        language = str(self.language) if is_own else _language_of_run(context)
        language = language_code(language) or language.strip().lower()
        require(
            bool(re.fullmatch(r"[a-z]{2,3}(-[a-z\d]+)*", language)),
            f"language={language} must be a code such as en, de, zh or pt-br",
        )
        stage = replace(self, language=language, phonemizer=self._chosen(language))._with_lexicon()
        if is_own:
            return stage
        if context.languages.is_assumed and stage.phonemizer != "letters":
            stage._require_english(context.languages.texts)
        return replace(stage, _language_field=_field_with_other_languages(context))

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
        return "ARPAbet" if self.phonemizer == "cmudict" else f"{self.phonemizer} for {self.language}"

    @property
    def fields(self) -> Sequence[str]:
        return (self.column or "text",)

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(WORDS, (), "str", ignores=GRID_SETTINGS, suffix=".json"),)

    def fingerprint(self) -> dict[str, Any]:
        if self.column:
            return {"column": self.column}
        settings = {"phonemizer": self.phonemizer, "language": self.language, "lexicon": hash_value(self._entries)}
        return settings | extra.versions(*_LIBRARIES[self.phonemizer])

    def parts(self) -> Sequence[Stage]:
        if self.column:
            return (self,)
        language = str(self.language)
        filters = [OneLanguage(language=language, column=self._language_field)] if self._language_field else []
        return *filters, self, UnknownWords(language=language)

    def words_of(self, text: str) -> list[Word]:
        """With a ``column``, ``text`` is phones."""
        if len(text) > MOST_CHARACTERS:
            message = f"A text of {len(text):,} characters is over the limit of {MOST_CHARACTERS:,}. Cut the recording."
            raise ClipError("bad_text", message)
        if self.column:
            return given_phones(text.split())
        return pronounced_words(text, str(self.language), self.phonemizer, self._entries)

    def compute(self, clip: Clip) -> dict[str, Array]:
        text = as_line(clip.field(self.fields[0]))
        words = self.words_of(text)
        if not words and self.column:
            raise ClipError("no_phones", f"{clip.id} has nothing in the column {self.column}. Add its phones.")
        if not words:
            found = f"no word in its text {shortened(text, 40)!r}" if text.strip() else "no text"
            remedy = "Add its transcript, or first cut and transcribe the recordings with +recipe=curate."
            raise ClipError(NO_TEXT, f"{clip.id} has {found}, so it has no phones. {remedy}")
        if all(word.pronunciations == [(NOISE,)] for word in words):
            raise ClipError(
                "no_phones",
                f"No word of {clip.id} can be pronounced with language={self.language}: {shortened(text, 40)!r}. Set "
                "the language of the corpus, or give a lexicon.",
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


@dataclass(frozen=True, kw_only=True)
class UnknownWords(SummaryStage):
    """The file is also a lexicon, so that it can be corrected and given back."""

    language: str

    @property
    def inputs(self) -> Sequence[str]:
        return (WORDS,)

    def summarize(self, data: Directory, out: Publisher) -> None:
        total, unknown, phones = 0, Counter[str](), dict[str, str]()
        for stored in data.load_each(range(len(data)), WORDS):
            words = words_from_json(stored.item())
            total += len(words)
            for word in (word for word in words if word.unknown):
                unknown[word.word] += 1
                phones.setdefault(word.word, " ".join(word.pronunciations[0]))
        ranked = sorted(unknown, key=lambda word: (-unknown[word], word))
        with out.open(UNKNOWN_WORDS) as file:
            file.write(b"word\tcount\tphones\n")
            # A lone sign such as = would start a formula in a spreadsheet.
            file.writelines(f"{x}\t{unknown[x]}\t{phones[x]}\n".encode() for x in ranked if x[0] not in "=+-@")
        if ranked:
            out.hints.append(
                f"{counted(len(ranked), 'unknown word')} got a guessed pronunciation: {some_of(ranked)}. To correct "
                f"any, edit a copy of {UNKNOWN_WORDS} and give it as stages.phones.lexicon=FILE."
            )
        if unknown.total() > _MANY_UNKNOWN * total:
            out.warnings.append(
                f"{unknown.total() / total:.0%} of the words are unknown with language={self.language}. Check "
                f"{UNKNOWN_WORDS}, and that this is the language of the text."
            )


def _language_of_run(context: Context) -> str:
    if context.language == AUTO:
        counts = context.languages.by_base.most_common()
        stated = some_of([f"{code} ({counted(clips, 'clip')})" for code, clips in counts], 8)
        raise ValueError(
            f"phones are made for one language, and the corpus has {stated}. Choose one, as in "
            f"language={counts[0][0]}, which leaves out the clips of the others"
        )
    return context.language


def _field_with_other_languages(context: Context) -> str | None:
    if context.languages.has_others_than(context.language):
        return context.languages.column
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
