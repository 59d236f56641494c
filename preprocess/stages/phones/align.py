"""The ``align`` stage: where each word and phone lies in a clip, from an aligner that is trained on the corpus."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from preprocess.alignment.features import GRID, features, sounding_span
from preprocess.alignment.model import Model
from preprocess.alignment.textgrid import Alignment, to_textgrid
from preprocess.errors import ClipError, RunError
from preprocess.stages.api import Clip, ClipStage, Context, Field, FittedStage, Output, Stage
from preprocess.stages.api.fields import Limited
from preprocess.stages.api.settings import GRID_SETTINGS, Condition, require, require_positive, setting
from preprocess.stages.phones.given_textgrids import TEXTGRIDS, GivenTextGrids
from preprocess.stages.phones.pronunciations import alphabet_of
from preprocess.text import extra
from preprocess.text.word import WORDS, Word, words_from_json

log = logging.getLogger(__name__)
SCORE, MISFIT = "alignment_score", "text_misfit"
_LEAST_SECONDS, _ENOUGH_SECONDS = 20, 120  # of audio to train on
_LONGEST_EXAMPLE = 60  # seconds; a flat start does not find its way in longer clips
_BORROW = "use the aligner of a larger corpus in the same language, with stages.align.fitted_from=ITS_OUTPUT_DIR"

_ALIGNS = Condition("textgrids=null", lambda stage: not stage.textgrids)
_TRAINS = Condition("an aligner to train", lambda stage: _ALIGNS(stage) and not stage.fitted_from)


@dataclass(frozen=True, kw_only=True)
class Align(FittedStage, ClipStage):
    """Files in the folder ``textgrids`` take the aligner's place. Those in ``corrections`` do so for their clips."""

    progress_label = "aligning"
    fit_ignores = (WORDS, "audio")
    inputs = (WORDS,)

    sample_hours: float = setting(1.0, needs=_TRAINS)
    textgrids: str | None = setting(None, affects=False)
    corrections: str | None = setting(None, affects=False)
    misfit_margin: float | None = setting(None, affects=False, needs=_ALIGNS)
    _alphabet: str = setting("")
    _given: GivenTextGrids | None = field(default=None, repr=False, compare=False)

    def resolve(self, context: Context) -> Self:
        extra.require_installed()
        require_positive(self, "misfit_margin")
        require(
            not (self.textgrids and self.corrections),
            "textgrids and corrections are both set. Put the corrected files among the others, and give only textgrids",
        )
        front_end = context.maker_of(WORDS)
        require(
            bool(front_end or self.textgrids),
            "the aligner needs the clips' words. Add a stage with _target_: preprocess.stages.Pronunciations",
        )
        name = "textgrids" if self.textgrids else "corrections"
        folder = self.textgrids or self.corrections
        given = GivenTextGrids.at(name, folder, context) if folder else None
        return replace(self, _alphabet=alphabet_of(front_end), _given=given)

    @property
    def fields(self) -> Sequence[str]:
        return self._given.fields if self._given else ()

    @property
    def outputs(self) -> Sequence[Output]:
        outputs = TEXTGRIDS, Field(SCORE, ignores=GRID_SETTINGS)
        if self.misfit_margin is None:
            return outputs
        misfit = Limited(
            MISFIT,
            ignores=GRID_SETTINGS,
            margin=self.misfit_margin,
            enough_seconds=_ENOUGH_SECONDS,
            setting="misfit_margin",
            meaning="seems to have a wrong transcript",
        )
        return *outputs, misfit

    def parts(self) -> Sequence[Stage]:
        return (self._given,) if self._given and self.textgrids else (self,)

    def side_input(self, clip_id: str, source: str) -> Any:
        return self._given.side_input(clip_id, source) if self._given else None

    def is_enough(self, seconds: Sequence[float]) -> bool:
        return sum(x for x in seconds if x <= _LONGEST_EXAMPLE) >= _ENOUGH_SECONDS

    def fit(self, clips: Sequence[Clip]) -> dict[str, Any]:
        from preprocess.alignment.align import least_samples  # these load Numba
        from preprocess.alignment.training import Example, train

        examples, seconds, too_long = [], 0.0, 0
        for clip in clips:
            if clip.seconds > _LONGEST_EXAMPLE:
                too_long += 1
                continue
            samples, words = clip.audio(GRID.sample_rate), words_from_json(clip[WORDS].item())
            start, stop = sounding_span(samples)
            if stop - start >= least_samples(words):
                examples.append(Example(features(samples[start:stop]), words))
                seconds += (stop - start) / GRID.sample_rate
        if seconds < _LEAST_SECONDS:
            remedy = f"Cut the clips that are over {_LONGEST_EXAMPLE} s" if too_long else "Add transcribed clips"
            raise RunError(
                f"There is too little audio to train the aligner: the training split has {seconds:.0f} s in clips of "
                f"up to {_LONGEST_EXAMPLE} s that fit their text, and it needs {_LEAST_SECONDS} s, or better some "
                f"minutes. {remedy}, or {_BORROW}."
            )
        if seconds < _ENOUGH_SECONDS:
            log.warning(
                "%.0f s is too little audio to train an exact aligner, which takes some minutes. Add clips, or %s.",
                seconds,
                _BORROW,
            )
        return train(examples).arrays() | {"alphabet": self._alphabet}

    @cached_property
    def _model(self) -> Model:
        if (theirs := str(self.fitted.get("alphabet", "nothing known"))) != self._alphabet:
            raise RunError(
                f"The aligner was trained on {theirs}, and these clips have {self._alphabet}. Give "
                "stages.align.fitted_from a directory with the same language and phonemizer, or leave it out."
            )
        return Model.from_arrays(self.fitted)

    def compute(self, clip: Clip) -> dict[str, Any]:
        from preprocess.alignment.align import align

        samples = clip.audio(GRID.sample_rate)
        corrected = self._given.read(clip) if self._given else None
        words = self._words_in(corrected, clip) if corrected else words_from_json(clip[WORDS].item())
        aligned = align(samples, words, self._model)
        if corrected:
            alignment, misfit = corrected, None
            score = aligned.score if aligned else None
        elif aligned:
            alignment, score, misfit = aligned
        else:
            raise ClipError(
                "unaligned",
                f"{clip.id} cannot be aligned: its text has {sum(len(x.pronunciations[0]) for x in words):,} phones, "
                f"which do not fit its {clip.seconds:.1f} s. Check that the transcript is this clip's, and no more.",
            )
        results = {TEXTGRIDS.name: np.array(to_textgrid(alignment, len(samples) / GRID.sample_rate)), SCORE: score}
        return results if self.misfit_margin is None else results | {MISFIT: misfit}

    def _words_in(self, corrected: Alignment, clip: Clip) -> list[Word]:
        """A corrected clip is scored by its corrected phones."""
        labels = [phone.label for phone in corrected.phones]
        if 2 * len(foreign := [label for label in labels if not self._model.knows(label)]) > len(labels):
            raise ClipError(
                "bad_textgrid",
                f"The corrected TextGrid of {clip.id} has phones such as {foreign[0]!r}, and the other clips have "
                f"{self._alphabet}. To take all clips from another aligner, use stages.align.textgrids.",
            )
        return [Word("", 0, 0, [(label,)]) for label in labels]
