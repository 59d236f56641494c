"""The ``phone_ids`` stage: each clip's phones as numbers, and with an alignment, the frames under each."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from preprocess.alignment.durations import phone_durations, with_edge_silence
from preprocess.alignment.textgrid import from_textgrid
from preprocess.dsp.types import Array
from preprocess.errors import RunError
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Context, Output, Stage, TableStage, require, setting
from preprocess.stages.phones.given_textgrids import TEXTGRIDS
from preprocess.stages.phones.pronunciations import alphabet_of
from preprocess.store.format.info import PHONE_TABLE
from preprocess.text.front_end import phone_sequence
from preprocess.text.symbols import NOISE, PADDING, PAUSE, PUNCTUATION, SILENCE, UNKNOWN, with_every_stress
from preprocess.text.word import WORDS, Word, words_from_json

IDS, DURATIONS, PHONES = "phone_ids", "phone_durations", "phones"
_FIRST_SYMBOLS = (PADDING, UNKNOWN, SILENCE, PAUSE, NOISE, *PUNCTUATION)


@dataclass(frozen=True, kw_only=True)
class PhoneIds(TableStage, ClipStage):
    """It numbers the aligned phones if the recipe aligns, else those of the text, and with neither it does nothing."""

    fitted_file = PHONE_TABLE
    fit_ignores = (WORDS, TEXTGRIDS.name, "audio", "punctuation", "braces", "edge_silence", *GRID_SETTINGS)

    braces: bool = setting(False, affects=[PHONES])  # the line of aligned phones is written as in {HH AY1}
    # Aligned phones begin and end with silence, even if that has no frame.
    edge_silence: bool = setting(True, affects=lambda stage: stage._is_aligned)
    _alphabet: str = setting("")
    _punctuation: bool = setting(False)
    _inputs: tuple[str, ...] = ()

    def resolve(self, context: Context) -> Self:
        front_end = context.maker_of(WORDS)
        punctuation = getattr(front_end, "punctuation", False)
        require(
            not (self.braces and punctuation) or bool(getattr(front_end, "column", None)),
            "readers of phones in braces drop punctuation, and the durations would not match. Set "
            "stages.phones.punctuation=false",
        )
        alphabet = alphabet_of(front_end)
        if getattr(context.maker_of(TEXTGRIDS.name), "has_own_phones", False):
            alphabet += " and TextGrids"
        inputs = tuple(filter(context.maker_of, (WORDS, TEXTGRIDS.name)))
        return replace(self, _alphabet=alphabet, _inputs=inputs, _punctuation=punctuation)

    @property
    def _is_aligned(self) -> bool:
        return TEXTGRIDS.name in self._inputs

    @property
    def inputs(self) -> Sequence[str]:
        return self._inputs

    @property
    def outputs(self) -> Sequence[Output]:
        if not self._is_aligned:
            return (Output(IDS, ("phones",), "int64", ignores=GRID_SETTINGS),)
        return (
            Output(IDS, ("phones",), "int64", durations=DURATIONS),
            Output(DURATIONS, ("phones",), "int64"),
            Output(PHONES, (), "str"),
        )

    def parts(self) -> Sequence[Stage]:
        return (self,) if self._inputs else ()

    def fit(self, clips: Sequence[Clip]) -> dict[str, int]:
        phones, marks = set[str](), set[str]()
        for clip in clips:
            for word in self._words(clip):
                phones.update(*word.pronunciations)
                marks.update(word.punctuation)
            if self._is_aligned:
                phones.update(phone.label for phone in from_textgrid(clip[TEXTGRIDS.name].item())[0].phones)
        symbols = dict.fromkeys([*_FIRST_SYMBOLS, *sorted(with_every_stress(phones - set(_FIRST_SYMBOLS)) | marks)])
        return {symbol: number for number, symbol in enumerate(symbols)}

    @cached_property
    def _table(self) -> Mapping[str, int]:
        numbers = list(self.fitted.values())
        if UNKNOWN not in self.fitted or not all(type(number) is int and number >= 0 for number in numbers):
            raise RunError(
                f"{PHONE_TABLE} must give {UNKNOWN} and each phone a number of 0 or more. Mend or delete it."
            )
        return dict(self.fitted)

    def lacking(self, clip: Clip) -> Set[str]:
        if self._table[UNKNOWN] not in clip[IDS]:
            return set()
        phones = self._aligned(clip)[0] if self._is_aligned else self._unaligned(self._words(clip))
        return set(phones) - self._table.keys()

    def extended(self, symbols: Set[str]) -> dict[str, int]:
        numbered = enumerate(sorted(symbols), max(self._table.values()) + 1)
        return {**self._table, **{symbol: number for number, symbol in numbered}}

    def _words(self, clip: Clip) -> list[Word]:
        return words_from_json(clip[WORDS].item()) if WORDS in self._inputs else []

    def _ids(self, phones: Sequence[str]) -> Array:
        return np.array([self._table.get(phone, self._table[UNKNOWN]) for phone in phones], np.int64)

    def ids_of(self, words: Sequence[Word]) -> Array:
        """With no audio."""
        return self._ids(self._unaligned(words))

    def _unaligned(self, words: Sequence[Word]) -> list[str]:
        """A model that learns from aligned phones is given silence at the ends, and a pause or a mark at each mark."""
        phones = phone_sequence(words, punctuation=self._punctuation, pauses=self._is_aligned)
        if not self._is_aligned or not words:
            return phones
        mark_is_silence = self._punctuation and words[-1].punctuation and not self.edge_silence
        return [SILENCE, *phones] if mark_is_silence else [SILENCE, *phones, SILENCE]

    def _aligned(self, clip: Clip) -> tuple[list[str], Array]:
        alignment = from_textgrid(clip[TEXTGRIDS.name].item())[0]
        punctuated = self._words(clip) if self._punctuation else []
        phones, durations = phone_durations(alignment, punctuated, clip.grid.times(clip.num_samples))
        if self.edge_silence:
            ends_in_mark = phones[-1] not in (SILENCE, alignment.phones[-1].label)
            return with_edge_silence(phones, durations, ends_in_mark=ends_in_mark)
        return phones, durations

    def compute(self, clip: Clip) -> dict[str, Array]:
        if not self._is_aligned:
            return {IDS: self.ids_of(self._words(clip))}
        phones, durations = self._aligned(clip)
        line = "{" + " ".join(phones) + "}" if self.braces else " ".join(phones)
        return {IDS: self._ids(phones), DURATIONS: durations, PHONES: np.array(line)}
