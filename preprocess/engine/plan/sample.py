"""The clips that a stage is fitted on, and whether its file is still the one to use.

Only a change of the stage or of what it reads calls for a new fit. A change of the corpus does not, so that numbers
never move.
"""

import contextlib
import heapq
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

from preprocess.audio.location import location_of
from preprocess.corpus.item import Item
from preprocess.engine.job import span_of
from preprocess.engine.plan.clips import Clips
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.recipe import Recipe
from preprocess.engine.recipe.steps import Step
from preprocess.errors import ClipError, SettingsError
from preprocess.hashing import hash_number, hash_value
from preprocess.stages.fitted import FittedStage
from preprocess.store.fitted import FITS, FittedFile, read_fitted
from preprocess.store.info import read_info
from preprocess.store.serialization import read_state

RECORDINGS_AT_A_TIME = 100  # that are cut for a sample of segments, until those are enough
_CANDIDATES = 10  # for each clip of the sample, so that others can take the place of those that are rejected


class Sample:
    """``cutting`` are the pipelines that come before the step's own."""

    def __init__(self, clips: Clips, pipeline: Pipeline, step: Step, cutting: list[Pipeline]) -> None:
        self.clips, self.pipeline, self.step, self.cutting = clips, pipeline, step, cutting
        self.stage, self.file = cast(FittedStage, step.stage), str(step.fitted_file)
        ignored = set.intersection(*(set(output.ignores) for output in step.outputs)) if step.outputs else set()
        made_with = pipeline.made_with(step, [*ignored, *self.stage.fit_ignores])
        size = self.stage.sample_clips, self.stage.sample_hours, self.stage.sample_seed
        self._key = hash_value([step.code, made_with, step.fields, size])
        self.borrowed = self._find_borrowed(made_with["inputs"]) if self.stage.fitted_from else None
        if self.borrowed:
            self._key = read_fitted(self.borrowed, f"Correct stages.{step.name}.fitted_from.").checksum

    def _find_borrowed(self, inputs: dict[str, str]) -> Path:
        """The file that ``fitted_from`` names, or that the directory which it names has for this stage."""
        path = Path(str(self.stage.fitted_from)).expanduser()
        setting = f"stages.{self.step.name}.fitted_from={self.stage.fitted_from}"
        if path.is_dir():
            theirs = read_info(path).get("fitted", {})
            if self.file not in theirs:
                raise SettingsError(
                    f"{setting} has no {self.file}. Its fitted files are: {', '.join(theirs) or 'none'}. Give the "
                    "output_dir of a run with this stage, or the file itself."
                )
            if other := [name for name in inputs if theirs[self.file]["inputs"].get(name) != inputs[name]]:
                raise SettingsError(
                    f"{setting} was fitted on {other[0]} that is made otherwise than here. Use that directory's "
                    f"settings, or give {path / self.file} itself to use it all the same."
                )
            path = path / self.file
        if not path.is_file() or path.suffix != Path(self.file).suffix:
            raise SettingsError(f"{setting} leads to no {Path(self.file).suffix} file. Correct the path.")
        return path

    def listed(self) -> list[Item]:
        """The listed clips that the sample is taken from, in their seeded order."""
        if not self.cutting:
            return self.first(filter(self.may_hold, self.clips.corpus))
        divided = self.clips.split.by != "clip"
        may_train = (x for x in self.clips.corpus if self.may_hold(x) or (divided and x.drawn and not x.problem))
        return heapq.nsmallest(max(self.stage.sample_clips, RECORDINGS_AT_A_TIME), may_train, self._rank)

    @staticmethod
    def may_hold(item: Item) -> bool:
        return item.split == "train" and not item.problem and not item.variant

    def first(self, items: Iterable[Item]) -> list[Item]:
        return heapq.nsmallest(_CANDIDATES * self.stage.sample_clips, items, self._rank)

    def _rank(self, item: Item) -> tuple[int, str]:
        return hash_number(f"sample {item.id}", self.stage.sample_seed), item.id

    def record(self) -> dict[str, Any]:
        """What is kept of a fit that is made now."""
        if self.borrowed:
            return {"key": self._key, "sample": None, "trial": False}
        return {"key": self._key, "sample": self._hash(), "trial": self.clips.corpus.limited}

    def _hash(self) -> str:
        """Of all that decides the sample, as far as that can be told without any work."""
        pipelines = [*self.cutting, self.pipeline.before_fitting(self.step)]
        fields = sorted({name for pipeline in (*self.cutting, self.pipeline) for name in pipeline.listed_fields})
        state: list[Any] = [[pipeline.key for pipeline in pipelines], vars(self.clips.split)]
        for item in self.listed():
            state.append([item.id, span_of(item), [item.get(name) for name in fields]])
            with contextlib.suppress(OSError, ClipError):
                state.append(location_of(item.source).signature())
        return hash_value(state)

    def why_fit(self, root: Path) -> str | None:
        """None if the file in the directory is the one to use."""
        record = read_state(root / FITS).get(self.file)
        if not record or not (root / self.file).exists():
            return "not fitted yet"
        if record["key"] != self._key:
            return "its settings, code or inputs changed"
        if record["trial"] and not self.clips.corpus.limited:
            return "it was fitted in a trial with corpus.limit"
        # Asking again for the same sample fits nothing, so shards and requeued jobs fit once between them.
        if self.stage.refit and record["sample"] != self._hash():
            return "refit=true"
        return None

    def read(self, root: Path) -> FittedFile:
        return read_fitted(root / self.file, "Restore it, or delete it to have the stage fitted anew.")


def samples_to_fit(recipe: Recipe, clips: Clips) -> Iterator[Sample]:
    """For each step that has no fitted file yet. The caller gives the recipe that file before it takes the next."""
    for number in range(len(recipe.pipelines)):
        for position in range(len(recipe.pipelines[number].steps)):
            pipeline = recipe.pipelines[number]
            step = pipeline.steps[position]
            if step.fitted_file and step.fitted_file not in recipe.fitted:
                yield Sample(clips, pipeline, step, recipe.pipelines[:number])
