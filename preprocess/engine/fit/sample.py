"""The clips that a stage is fitted on, and whether its file is still the one to use.

Only a change of the stage or of what it reads calls for a new fit. A change of the corpus does not, so that numbers
never move, unless the corpus was too small for the stage.
"""

import contextlib
import heapq
import logging
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from preprocess.corpus.item import Item
from preprocess.engine.job import samples_key
from preprocess.engine.plan.clips import Clips
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.recipe import Recipe
from preprocess.engine.recipe.steps import Step
from preprocess.engine.shards.shard import Resolved
from preprocess.errors import ClipError, SettingsError
from preprocess.io.location import location_of
from preprocess.stages.api import FittedStage
from preprocess.stages.api.fitted import NamingStage
from preprocess.store.format.description import Info, MadeWith
from preprocess.store.format.fitted import FittedFile, read_fitted
from preprocess.store.format.info import read_info
from preprocess.store.journal.fits import Fits
from preprocess.store.provenance.lineage import is_output_directory
from preprocess.store.provenance.upstream import Upstream
from preprocess.store.upgrade.readings import may_be_read_otherwise
from preprocess.util.hashing import hash_bytes, hash_number, hash_value

log = logging.getLogger(__name__)
RECORDINGS_AT_A_TIME = 100  # that are cut for a sample of segments, until those are enough
_CANDIDATES = 10  # for each clip of the sample, so that others can take the place of those that are rejected


class Sample:
    """``cutting`` are the pipelines that come before the step's own."""

    def __init__(self, clips: Clips, pipeline: Pipeline, step: Step, cutting: list[Pipeline], run: Resolved) -> None:
        self.clips, self.pipeline, self.step, self.cutting = clips, pipeline, step, cutting
        self._root, self._is_sharded = run.root, run.shard.count > 1
        self.stage, self.file = cast(FittedStage, step.stage), str(step.fitted_file)
        ignored = set.intersection(*(set(output.ignores) for output in step.outputs)) if step.outputs else set()
        made_with = pipeline.made_with(step, [*ignored, *self.stage.fit_ignores])
        self._key = self._key_of(made_with)
        self._former_keys = [self._key_of(former.made_with(made_with, step.code)) for former in pipeline.formers]
        self.borrowed: bytes | None = None  # the content of the file that ``fitted_from`` names
        if given := self.stage.fitted_from:
            current = Fits(self._root, self.file).current
            if current and current["from"] == given and not Path(given).expanduser().exists():
                if other := self._other_settings(read_info(self._root)):
                    raise SettingsError(
                        f"{given} is gone, and its copy {self.file} was used with another {other[0]}. Restore it, go "
                        f"back to that {other[0]}, or fit anew with stages.{step.name}.fitted_from=null."
                    )
                log.info("%s is gone, so stages.%s uses its copy, %s.", given, step.name, self.file)
                self._key = current["key"]
            else:
                self.borrowed = self._read_borrowed()
                self._key = hash_bytes(self.borrowed)

    def _key_of(self, made_with: MadeWith) -> str:
        ignores = self.stage.fit_ignores
        inputs = {name: x for name, x in made_with["inputs"].items() if name not in ignores}
        fitted_with = {"settings": made_with["settings"], "inputs": inputs}
        if "audio" not in ignores:
            fitted_with["audio"] = made_with["audio"]
        size = self.stage.sample_clips, self.stage.sample_hours, self.stage.sample_seed
        return hash_value([self.step.code, fitted_with, self.step.fields, size])

    def _has_own_key(self, record: dict[str, Any]) -> bool:
        return record["key"] == self._key or (record["key"] in self._former_keys and not self.stage.fitted_from)

    def _read_borrowed(self) -> bytes:
        """The file that ``fitted_from`` names, or that the directory which it names has for this stage."""
        path = Path(str(self.stage.fitted_from)).expanduser()
        setting = f"stages.{self.step.name}.fitted_from={self.stage.fitted_from}"
        if path.is_dir():
            is_anothers = is_output_directory(path) and path.resolve() != self._root.resolve()
            theirs = (Upstream(path).info if is_anothers else read_info(path)).get("fitted", {})
            if self.file not in theirs:
                raise SettingsError(
                    f"{setting} has no {self.file}. Its fitted files are: {', '.join(theirs) or 'none'}. Give the "
                    "output_dir of a run with this stage, or the file itself."
                )
            inputs = [name for name in self.step.needs if name not in self.stage.fit_ignores]
            if other := [x for x in inputs if theirs[self.file]["inputs"].get(x) not in self.pipeline.fingerprints(x)]:
                raise SettingsError(
                    f"{setting} was fitted on {other[0]} that is made otherwise than here. Use that directory's "
                    f"settings, or give {path / self.file} itself to use it all the same."
                )
            if other := self._other_settings(read_info(path)):
                raise SettingsError(
                    f"{setting} and this run differ in their {other[0]}. Use that directory's settings, or "
                    f"give {path / self.file} itself to use it all the same."
                )
            path = path / self.file
        if path.is_file() and (adopted := self.stage.adopt(path)):
            return adopted
        if not path.is_file() or path.suffix != Path(self.file).suffix:
            raise SettingsError(f"{setting} leads to no {Path(self.file).suffix} file. Correct the path.")
        read_fitted(path, f"Correct stages.{self.step.name}.fitted_from.")
        return path.read_bytes()

    def _other_settings(self, info: Info) -> list[str]:
        """Those of the stage's ``fit_needs_same`` that another directory has otherwise."""
        ours = self.stage.fingerprint()
        theirs = [x["made"]["settings"] for x in info.get("features", {}).values() if x["stage"] == self.step.name]
        return [
            name for name in self.stage.fit_needs_same if any(x.get(name, ours[name]) != ours[name] for x in theirs)
        ]

    def listed(self) -> list[Item]:
        """The listed clips that the sample is taken from, in their seeded order."""
        if not self.cutting:
            return self.first(filter(self.may_hold, self.clips.corpus))
        divided = self.clips.split.by != "clip"
        may_train = (x for x in self.clips.corpus if self.may_hold(x) or (divided and x.drawn and not x.problem))
        return heapq.nsmallest(max(self.stage.sample_clips, RECORDINGS_AT_A_TIME), may_train, self._rank)

    def may_hold(self, item: Item) -> bool:
        return item.split in self.stage.fit_splits and not item.problem and not item.variant

    def first(self, items: Iterable[Item]) -> list[Item]:
        return heapq.nsmallest(_CANDIDATES * self.stage.sample_clips, items, self._rank)

    def _rank(self, item: Item) -> tuple[int, str]:
        return hash_number(f"sample {item.id}", self.stage.sample_seed), item.id

    def record(self) -> dict[str, Any]:
        """What is kept of a fit that is made now."""
        record = {"key": self._key, "from": self.stage.fitted_from, "sample": None, "trial": False, "faults": 0}
        return record if self.borrowed else record | {"sample": self._hashes[0], "trial": self.clips.corpus.limited}

    @cached_property
    def _hashes(self) -> list[str]:
        """Of all that decides the sample, as far as that can be told without any work. Today's hash comes first."""
        pipelines = [*self.cutting, self.pipeline.before_fitting(self.step)]
        fields = sorted({name for pipeline in (*self.cutting, self.pipeline) for name in pipeline.listed_fields})
        state: list[Any] = [vars(self.clips.split), self.clips.corpus.filters_key]
        if self.clips.corrections.rows and not self.pipeline.cuts:
            state.append(self.clips.corrections.digest)
        listed = self.listed()
        items = listed if self.cutting else list(self.clips.of(self.pipeline, listed))
        for item in items:
            state.append([item.id, samples_key(item), [item.get(name) for name in fields]])
            with contextlib.suppress(OSError, ClipError):
                state.append(location_of(item.source).signature())
        keys_of_each_release = zip(*([pipeline.key, *pipeline.former_keys] for pipeline in pipelines), strict=True)
        hashes = [hash_value([keys, *state]) for keys in keys_of_each_release]
        reads_words = self.pipeline.spoken.intersection(self.step.needs)
        return hashes[:1] if reads_words and any(map(may_be_read_otherwise, items)) else hashes

    def why_fit(self) -> str | None:
        """None if the file in the directory is the one to use."""
        current = Fits(self._root, self.file).current
        return self._why_not(current) if current else "not fitted yet"

    def earlier_fit(self, fits: Fits) -> dict[str, Any] | None:
        """The last fit with these settings, where others have been tried since. A deleted file asks for a new one."""
        is_refit = fits.current and self._has_own_key(fits.current) and not fits.current["trial"]
        if is_refit or not (self._root / self.file).exists():
            return None
        alike = [record for record in fits.earlier if self._has_own_key(record)]
        alike = [record for record in alike if not record["trial"]] or alike
        return alike[-1] if alike and not self._why_not(alike[-1]) else None

    def file_to_grow(self, fits: Fits) -> FittedFile | None:
        """The last file with these settings, for a stage that keeps the names which it has given."""
        if not isinstance(self.stage, NamingStage) or self.stage.refit or not fits.current:
            return None
        if self._has_own_key(fits.current):
            return self.read()
        copies = [record["copy"] for record in fits.earlier if self._has_own_key(record)]
        return read_fitted(self._root / copies[-1], "Delete it to have the stage fitted anew.") if copies else None

    def _why_not(self, record: dict[str, Any]) -> str | None:
        if not self._has_own_key(record) or record["from"] != self.stage.fitted_from:
            return "its settings, code or inputs changed"
        if record["trial"] and not self.clips.corpus.limited:
            return "it was fitted in a trial with corpus.limit"
        # Asking again for the same sample fits nothing, so shards and requeued jobs fit once between them.
        may_retry = record["faults"] and not self._is_sharded
        if self.stage.refit and (record["sample"] not in self._hashes or may_retry or record.get("grown")):
            return "refit=true"
        if may_retry and isinstance(self.stage, NamingStage):
            return "some recordings failed before"
        if record.get("too_small") and not self.clips.corpus.limited and record["sample"] not in self._hashes:
            return "its sample was small, and the corpus has changed"
        return None

    def read(self) -> FittedFile:
        return read_fitted(self._root / self.file, "Restore it, or delete it to have the stage fitted anew.")


def samples_to_fit(recipe: Recipe, clips: Clips, run: Resolved) -> Iterator[Sample]:
    """For each step that has no fitted file yet. The caller gives the recipe that file before it takes the next."""
    for number in range(len(recipe.pipelines)):
        for position in range(len(recipe.pipelines[number].steps)):
            pipeline = recipe.pipelines[number]
            step = pipeline.steps[position]
            if step.fitted_file and step.fitted_file not in recipe.fitted_files:
                yield Sample(clips, pipeline, step, recipe.pipelines[:number], run)
