"""The ``phones`` stage: a column of the corpus as one line of space-separated phones. It converts no text."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from preprocess.dsp.types import Array
from preprocess.errors import ClipError
from preprocess.stages.base import GRID_SETTINGS, ClipStage, Context, later_setting, require
from preprocess.stages.clip import Clip
from preprocess.store.output import Output

log = logging.getLogger(__name__)
_USUAL = ("phones", "phonemes", "phone", "phoneme")


@dataclass(frozen=True, kw_only=True)
class Phones(ClipStage):
    """With ``column`` at null, one called phones or phonemes is used; if there is none, nothing is made."""

    column: str | None = None
    output: str = later_setting("phones")

    def resolve(self, context: Context) -> Self:
        if context.fields is None:
            return self
        if self.column:
            known = sorted({"text", *context.fields})
            require(self.column in known, f"column={self.column} is not in the corpus, which has: {', '.join(known)}")
            return self
        column = min((name for name in context.fields if name.lower() in _USUAL), default=None)
        if column is None:
            log.info("The corpus has no column of phones, so no phone files are made, and the trainer must read text.")
        return replace(self, column=column)

    @property
    def fields(self) -> Sequence[str]:
        return (self.column,) if self.column else ()

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(self.output, (), "str", ignores=GRID_SETTINGS),) if self.column else ()

    def compute(self, clip: Clip) -> dict[str, Array]:
        given = clip.field(str(self.column)) or ""
        phones = (" ".join(map(str, given)) if isinstance(given, list) else str(given)).split()
        if not phones:
            raise ClipError("no_phones", f"{clip.id} has nothing in the column {self.column}. Add its phones.")
        return {self.output: np.array(" ".join(phones))}
