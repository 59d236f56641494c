"""The ``phones`` stage: one line of space-separated phones, from a column of the corpus or from its text."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from preprocess.dsp.types import Array
from preprocess.errors import ClipError
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Context, Output, Stage, require, setting
from preprocess.stages.phones.pronunciations import Phonemizer, Pronunciations, as_line, column_of_phones
from preprocess.text.front_end import phone_sequence
from preprocess.text.word import WORDS, words_from_json

log = logging.getLogger(__name__)
_FOR_TEXT = "phonemizer", "language", "lexicon", "punctuation"


@dataclass(frozen=True, kw_only=True)
class Phones(ClipStage):
    """With ``column`` at null, one called phones or phonemes is used. If there is none, nothing is made unless
    ``from_text`` is set. The settings after that one are those of ``Pronunciations``."""

    column: str | None = setting(None, affects=lambda stage: not stage.from_text)
    output: str = setting("phones", affects=lambda stage: not stage.from_text)
    from_text: bool = setting(False, affects=lambda stage: not stage.from_text)
    phonemizer: Phonemizer = setting("auto", affects=False)
    language: str | None = setting(None, affects=False)
    lexicon: str | None = setting(None, affects=False)
    punctuation: bool = setting(True, affects=lambda stage: stage.from_text)
    _front_end: Pronunciations | None = field(default=None, repr=False, compare=False)

    def resolve(self, context: Context) -> Self:
        if self.from_text:
            names = "column", *_FOR_TEXT
            front_end = Pronunciations(**{name: getattr(self, name) for name in names}).resolve(context)
            return replace(self, _front_end=front_end, **{name: getattr(front_end, name) for name in names})
        require(
            self.phonemizer == "auto" and not self.lexicon and not self.language,
            "phonemizer, language and lexicon are for phones that are made from the text. Set from_text=true",
        )
        column = column_of_phones(self.column, context)
        if column is None and context.fields is not None:
            log.info(
                "The corpus has no column of phones, so no phone files are made, and the trainer must read text. To "
                "make them from the text, set stages.phones.from_text=true."
            )
        return replace(self, column=column)

    @property
    def inputs(self) -> Sequence[str]:
        return (WORDS,) if self.from_text else ()

    @property
    def fields(self) -> Sequence[str]:
        return (self.column,) if self.column and not self.from_text else ()

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(self.output, (), "str", ignores=GRID_SETTINGS),) if self.column or self.from_text else ()

    def parts(self) -> Sequence[Stage]:
        return (*self._front_end.parts(), self) if self._front_end else (self,)

    def compute(self, clip: Clip) -> dict[str, Array]:
        if self.from_text:
            phones = phone_sequence(words_from_json(clip[WORDS].item()), punctuation=self.punctuation)
        else:
            phones = as_line(clip.field(str(self.column))).split()
        if not phones:
            raise ClipError("no_phones", f"{clip.id} has nothing in the column {self.column}. Add its phones.")
        return {self.output: np.array(" ".join(phones))}
