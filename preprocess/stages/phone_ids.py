"""The ``phone_ids`` stage: each clip's phones as numbers, and with an alignment, the frames under each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from preprocess.alignment.durations import phone_durations
from preprocess.alignment.textgrid import from_textgrid
from preprocess.dsp.types import Array
from preprocess.errors import RunError
from preprocess.stages.align import Align
from preprocess.stages.base import GRID_SETTINGS, ClipStage, Context, Stage, SummaryStage, require
from preprocess.stages.clip import Clip
from preprocess.stages.fitted import FittedStage
from preprocess.stages.given_textgrids import TEXTGRIDS
from preprocess.stages.pronunciations import WORDS, front_end_of
from preprocess.store.directory import Directory
from preprocess.store.info import PHONE_TABLE
from preprocess.store.output import Output
from preprocess.store.publisher import Publisher
from preprocess.text.front_end import phone_sequence
from preprocess.text.symbols import NOISE, PADDING, PAUSE, PUNCTUATION, SILENCE, UNKNOWN, with_every_stress
from preprocess.text.word import Word, words_from_json
from preprocess.wording import counted, some_of

IDS, DURATIONS, PHONES = "phone_ids", "phone_durations", "phones"
_FIRST_SYMBOLS = (PADDING, UNKNOWN, SILENCE, PAUSE, NOISE, *PUNCTUATION)


@dataclass(frozen=True, kw_only=True)
class PhoneIds(FittedStage, ClipStage):
    """It numbers the aligned phones if the recipe aligns, else those of the text, and with neither it does nothing."""

    fitted_file: ClassVar[str | None] = PHONE_TABLE
    fit_ignores: ClassVar[tuple[str, ...]] = (WORDS, TEXTGRIDS.name, "audio", "punctuation", "braces", *GRID_SETTINGS)

    braces: bool = False  # the line of aligned phones is written as in {HH AY1}
    _alphabet: str = ""
    _inputs: tuple[str, ...] = ()
    _punctuation: bool = False

    def resolve(self, context: Context) -> Self:
        front_end = front_end_of(context)
        aligner = next((stage for stage in context.stages.values() if isinstance(stage, Align)), None)
        punctuation = bool(front_end and front_end.punctuation)
        require(
            not (self.braces and front_end and punctuation and not front_end.column),
            "readers of phones in braces drop punctuation, and the durations would not match. Set "
            "stages.phones.punctuation=false",
        )
        inputs = (*([WORDS] if front_end else []), *([TEXTGRIDS.name] if aligner else []))
        alphabet = front_end.alphabet if front_end else ""
        if aligner and aligner.textgrids:
            alphabet += " and TextGrids"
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
            Output(IDS, ("phones",), "int64", durations=DURATIONS, ignores=("braces",)),
            Output(DURATIONS, ("phones",), "int64", ignores=("braces",)),
            Output(PHONES, (), "str"),
        )

    def fingerprint(self) -> dict[str, Any]:
        braces = {"braces": self.braces} if self._is_aligned else {}
        return {"alphabet": self._alphabet, "punctuation": self._punctuation} | braces

    def parts(self) -> Sequence[Stage]:
        return (self, UnknownPhones(has_line=self._is_aligned)) if self._inputs else ()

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

    def _words(self, clip: Clip) -> list[Word]:
        return words_from_json(clip[WORDS].item()) if WORDS in self._inputs else []

    def _ids(self, phones: Sequence[str]) -> Array:
        return np.array([self._table.get(phone, self._table[UNKNOWN]) for phone in phones], np.int64)

    def ids_of(self, words: Sequence[Word]) -> Array:
        """With no audio. Where a model has learned from aligned phones, it is given a pause at each inner mark."""
        return self._ids(phone_sequence(words, punctuation=self._punctuation, pauses=self._is_aligned))

    def compute(self, clip: Clip) -> dict[str, Array]:
        if not self._is_aligned:
            return {IDS: self.ids_of(self._words(clip))}
        alignment = from_textgrid(clip[TEXTGRIDS.name].item())[0]
        punctuated = self._words(clip) if self._punctuation else []
        phones, durations = phone_durations(alignment, punctuated, clip.grid.times(clip.num_samples))
        line = "{" + " ".join(phones) + "}" if self.braces else " ".join(phones)
        return {IDS: self._ids(phones), DURATIONS: durations, PHONES: np.array(line)}


@dataclass(frozen=True, kw_only=True)
class UnknownPhones(SummaryStage):
    """Warns of the phones that the table lacks, since it is not made again when clips are added."""

    has_line: bool

    @property
    def inputs(self) -> Sequence[str]:
        return IDS, PHONES if self.has_line else WORDS

    def summarize(self, data: Directory, out: Publisher) -> None:
        table, lacking, clips = data.phone_table(), Counter[str](), 0
        for index, ids in enumerate(data.load_each(range(len(data)), IDS)):
            if table[UNKNOWN] in ids:
                stored = data.load(index, self.inputs[1]).item()
                phones = stored.strip("{}").split() if self.has_line else phone_sequence(words_from_json(stored))
                lacking.update(phone for phone in phones if phone not in table)
                clips += 1
        if clips:
            out.warnings.append(
                f"{PHONE_TABLE} lacks {some_of([phone for phone, _ in lacking.most_common()], 12)}, so {UNKNOWN} "
                f"stands in {counted(clips, 'clip')}. Add each to the file with a new number, and run again."
            )
