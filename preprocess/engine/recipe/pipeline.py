"""The steps that one kind of clip goes through, with a fingerprint for each of their outputs."""

import copy
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

from preprocess.dsp.grid import Grid
from preprocess.engine.recipe.identity import is_built_in, plain_settings
from preprocess.engine.recipe.order import with_feeders
from preprocess.engine.recipe.steps import Kind, Step, result_name
from preprocess.errors import SettingsError
from preprocess.stages.api import Field, FittedStage
from preprocess.stages.api.fitted import FIT_SETTINGS
from preprocess.store.format.description import Described, Made, MadeWith, output_key, pipeline_key
from preprocess.store.format.fitted import FittedFile
from preprocess.store.format.output import FRAMES, Output, Placement
from preprocess.store.journal.journal import UNCUT
from preprocess.store.layouts.native import Layout, plain_placement
from preprocess.store.upgrade.added import ENGLISH_RULES, of_each_release
from preprocess.util.hashing import hash_value

DECODE_VERSION = 1  # raised when every clip decodes to other samples; for only some, see journal.REVISION
STAGE_AUDIO = "stage-audio"  # the folder of the audio that stages have made; no feature can have this name


@dataclass(frozen=True)
class Product:
    """An output as this recipe makes it."""

    output: Output
    step: Step
    made: Made
    listed_fields: tuple[str, ...]  # the listing's fields, and the side inputs, that it or what it is made from reads
    stage_fields: tuple[str, ...]  # likewise, the fields that other steps write
    fingerprint: str  # the hash of ``made``
    key: str  # of the fingerprint and where it is stored


class Pipeline:
    """A recipe has one for the manifest's clips, and before that one for each stage that cuts recordings.

    ``steps`` begin with those that change the audio. ``number`` is its place among the pipelines, from 0. ``limits``
    are the least and most seconds of a clip.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        grid: Grid,
        layout: Layout,
        fitted: Mapping[str, FittedFile],
        *,
        number: int,
        limits: tuple[float | None, float | None] = (None, None),
        repairs: bool = True,
        unnamed: Container[str] = (),
    ) -> None:
        self.grid = grid
        self.layout = layout
        self.number = number
        self.limits = limits
        self.repairs = repairs  # in no feature's key, since it enters the origins of the few clips that it changes
        self.cuts = bool(steps) and steps[-1].kind is Kind.CUT
        self.noun = "recordings" if self.cuts else "clips"
        self.entry_prefix = f"{UNCUT}{number}/" if self.cuts else ""  # before a clip's id in the journal
        self.steps = [_with_fitted_values(step, fitted) for step in steps if step.kind is not Kind.VARY]
        self.audio_chain = [step for step in steps if step.changes_audio]
        self.variant_steps = [step for step in steps if step.kind is Kind.VARY]
        self.side_input_steps = [step for step in steps if step.has_side_input]
        self._fitted_checksums = {name: file.checksum for name, file in fitted.items()}

        self.shaping: dict[str, Any] = {}  # the code and settings of the steps that replace the audio
        self.audio_fields: tuple[str, ...] = ()  # the listing's fields, and the side inputs, that those read
        self.products: dict[str, Product] = {}
        self.placements: dict[str, Placement] = {}  # of the products that are files
        self.halved: set[str] = set()  # the features that are stored in half precision
        self.spoken: set[str] = set()  # the products that follow from how English is spoken out
        self.formers = of_each_release(unnamed)
        for step in self.steps:
            if step.kind is Kind.REPLACE_AUDIO:
                self._add_shaping(step)
            for output in step.outputs:
                self._add(step, output)
        self.stored_audio = [name for name, x in self.products.items() if x.step.changes_audio]
        self.listed_fields = _sorted(self.audio_fields, *(x.listed_fields for x in self.products.values()))
        self.stage_fields = _sorted(*(x.stage_fields for x in self.products.values()))
        self._check_layout()

        # How much of a clip is decoded, and how.
        self.streams = not self.shaping and all(step.stage.streams for step in self.steps)
        reads = [step.stage.seconds_read() for step in self.steps if step.outputs]
        self.seconds_read = None if self.shaping or None in reads else max(filter(None, reads), default=None)
        minimums = ((self._min_samples(step), step.name) for step in self.steps if not step.changes_audio)
        self.shortest = max(minimums, key=lambda x: x[0], default=(1, "corpus"))
        self.facts_key = self._facts_key(self.shaping)
        self._set_keys()

    @property
    def features(self) -> dict[str, Placement]:
        """The files that readers see."""
        return {name: x for name, x in self.placements.items() if name not in self.stored_audio}

    @property
    def written_fields(self) -> list[str]:
        """The fields that its steps write into the manifest."""
        return [name for name, x in self.products.items() if name not in self.placements and not x.step.is_filter]

    def _add_shaping(self, step: Step) -> None:
        ignores = set(step.stage.ignores) - {"sample_rate"}  # that is the grid's, and a model may have its own
        settings = plain_settings(step.name, step.stage.fingerprint())
        settings = {name: value for name, value in settings.items() if name not in ignores}
        if is_built_in(type(step.stage)) and step.name == self.audio_chain[-1].name:
            self.shaping = self.shaping | settings | {"code": step.code}
        else:
            stage = result_name(step.name)
            own = {f"{stage}.{name}": value for name, value in settings.items()}
            own[f"the code of {stage}"] = step.code
            self.shaping = self.shaping | own | {"stages": [*self.shaping.get("stages", ()), step.name]}
        if "sample_rate" not in step.stage.ignores:
            self.shaping = self.shaping | {"sample_rate": self.grid.sample_rate}
        self.audio_fields = _sorted(self.audio_fields, _listed_fields_of(step))

    def _add(self, step: Step, output: Output) -> None:
        made = cast(
            Made, {"code": step.code, "output": [output.name, output.dtype], **self.made_with(step, output.ignores)}
        )
        if step.changes_audio:  # no origin can hold its repair, which is known only once all the audio is made
            made["settings"] = {"repair": self.repairs}
        if step.fitted_file:
            made["fitted"] = self._fitted_checksums.get(step.fitted_file)
        placement = self._placement(step, output, made["settings"])
        if placement:
            self.placements[output.name] = placement
        if placement and (placement.dtype, output.dtype) == ("float16", "float32"):
            made["rounded_to"] = placement.dtype  # later stages read it as it is stored, so it bears on theirs too
            self.halved.add(output.name)
        if ENGLISH_RULES in made["settings"] or self.spoken.intersection(step.needs):
            self.spoken.add(output.name)
        of_inputs = (self.products[name].listed_fields for name in step.needs)
        fields = _sorted(self.audio_fields, _listed_fields_of(step), *of_inputs)
        stage_fields = _sorted(step.fields_from_stages, *(self.products[name].stage_fields for name in step.needs))
        fingerprint = hash_value(made)
        key = output_key(fingerprint, placement, packed=self.layout.packed)
        self.products[output.name] = Product(output, step, made, fields, stage_fields, fingerprint, key)
        for former in self.formers:
            former.add(step.name, made, placement, packed=self.layout.packed)

    def _placement(self, step: Step, output: Output, settings: dict[str, Any]) -> Placement | None:
        if isinstance(output, Field):
            return None
        if step.changes_audio:
            return plain_placement(output, f"{STAGE_AUDIO}/{step.name}", "npy")
        if self.cuts:
            return plain_placement(output, f"uncut/{self.number}/{output.name}", "npy")
        return self.layout.place(output, settings)

    def _check_layout(self) -> None:
        try:
            if not self.cuts:
                self.layout.check(self.features)
        except ValueError as error:
            raise SettingsError(f"layout={self.layout.name}: {error}.") from None

    def _facts_key(self, shaping: dict[str, Any]) -> str:
        return hash_value([DECODE_VERSION, self.grid.sample_rate, shaping, self.streams, self.seconds_read])

    def _set_keys(self) -> None:
        self.key = pipeline_key((product.key for product in self.products.values()), self.limits)
        self.former_keys = [pipeline_key((x.keys[name] for name in self.products), self.limits) for x in self.formers]
        renewals: dict[str, str] = {}
        for former in self.formers:
            renewals |= {former.keys[name]: product.key for name, product in self.products.items()}
            renewals[self._facts_key(former.audio(self.shaping))] = self.facts_key
        self.renewals = {former: today for former, today in renewals.items() if former != today}

    def made_with(self, step: Step, ignores: Sequence[str]) -> MadeWith:
        if step.fitted_file:
            ignores = [*ignores, *FIT_SETTINGS]
        settings = vars(self.grid) | plain_settings(step.name, step.stage.fingerprint())
        return {
            "settings": {name: value for name, value in settings.items() if name not in ignores},
            "audio": {"decoder": DECODE_VERSION, **self.shaping},
            "inputs": {name: self.products[name].fingerprint for name in step.needs},
        }

    def fingerprints(self, name: str) -> set[str]:
        """Each that a directory may have for a product which was made just as this pipeline makes it."""
        return {self.products[name].fingerprint, *(former.fingerprints[name] for former in self.formers)}

    def _min_samples(self, step: Step) -> int:
        least = step.stage.min_samples(self.grid)
        if not any(FRAMES in output.axes for output in step.outputs):
            return max(least, 1)
        one_frame = 1 if self.grid.center else self.grid.hop_length
        dropped = 1 if self.grid.drop_last_sample else 0
        return max(least, one_frame + dropped)

    def before_fitting(self, step: Step) -> Self:
        """The same, but making only the audio and what ``step`` reads, and running the filters that come before it."""
        earlier = self.steps[: self.steps.index(step)]
        wanted = with_feeders([step, *(x for x in earlier if x.is_filter or x.changes_audio)], earlier)
        part = copy.copy(self)
        part.products = {output.name: self.products[output.name] for x in wanted for output in x.outputs}
        part.placements = {name: x for name, x in self.placements.items() if name in part.products}
        part._set_keys()
        return part

    def with_coupled(self, missing: set[str]) -> set[str]:
        """``missing`` and all that must be redone with it, since a model need not give the same twice."""
        redone: set[str] = set()
        is_new_audio = False
        for step in self.steps:
            names = {output.name for output in step.outputs}
            coupled = {output.name for output in step.outputs if output.coupled}
            if coupled & missing:
                redone |= coupled
            if is_new_audio or redone.intersection(step.needs):
                redone |= names
            if step.changes_audio and names & missing:
                is_new_audio = True
        return missing | redone

    def describe(self, name: str) -> Described:
        """A product's entry in ``dataset.json``."""
        product = self.products[name]
        description = Described(stage=product.step.name, fingerprint=product.fingerprint, made=product.made)
        if name not in self.placements:
            return description
        output = product.output
        rate = self.grid.frame_rate if FRAMES in output.axes else output.rate
        form = Described(dtype=output.dtype, axes=list(output.axes), rate=rate)
        if output.durations:
            form["durations"] = output.durations
        return form | description | Described(stored=vars(self.placements[name]))


def _listed_fields_of(step: Step) -> list[str]:
    fields = [name for name in step.fields if name not in step.fields_from_stages]
    return [*fields, result_name(step.name)] if step.has_side_input else fields


def _sorted(*groups: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted({name for group in groups for name in group}))


def _with_fitted_values(step: Step, fitted: Mapping[str, FittedFile]) -> Step:
    if isinstance(step.stage, FittedStage) and (file := fitted.get(str(step.fitted_file))):
        return replace(step, stage=replace(step.stage, _fitted=file.values))
    return step
