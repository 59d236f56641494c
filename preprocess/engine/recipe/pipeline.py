"""The steps that one kind of clip goes through, with a fingerprint for each of their outputs."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from preprocess.dsp.grid import Grid
from preprocess.engine.recipe.identity import is_built_in, plain_settings
from preprocess.engine.recipe.order import with_feeders
from preprocess.engine.recipe.steps import Step, result_name
from preprocess.errors import SettingsError
from preprocess.stages.api.base import ConditioningStage, settings_of
from preprocess.stages.api.fields import Field
from preprocess.stages.api.fitted import FIT_SETTINGS, FittedStage
from preprocess.stages.api.new_clips import SegmentStage
from preprocess.store.format.fitted import FittedFile
from preprocess.store.format.output import FRAMES, Output, Placement
from preprocess.store.journal.journal import UNCUT
from preprocess.store.layouts.native import Layout, plain_placement
from preprocess.util.hashing import hash_value

DECODE_VERSION = 1  # raised when every clip decodes to other samples; for only some, see journal.REVISION


@dataclass(frozen=True)
class Product:
    """An output as this recipe makes it."""

    output: Output
    step: Step
    made: dict[str, Any]  # all that decides the values, but for the clip itself
    listed_fields: tuple[str, ...]  # the listing's fields, and the side inputs, that it or its inputs read
    fingerprint: str  # the hash of ``made``
    key: str  # of the fingerprint and where it is stored


class Pipeline:
    """A recipe has one for the manifest's clips, and before that one for each stage that cuts recordings.

    ``number`` is its place among them, from 0. ``limits`` are the least and most seconds of a clip.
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
        variant_steps: Sequence[Step] = (),
        repairs: bool = True,
    ) -> None:
        self.grid, self.layout, self.number, self.limits = grid, layout, number, limits
        self.repairs = repairs  # in no key, since it enters the origins of the few clips that it changes
        self.cuts = bool(steps) and isinstance(steps[-1].stage, SegmentStage)
        self.variant_steps = {step.name: step for step in variant_steps}
        self.noun = "recordings" if self.cuts else "clips"
        self.entry_prefix = f"{UNCUT}{number}/" if self.cuts else ""  # before a clip's id in the journal
        self.steps = [_with_fitted_values(step, fitted) for step in steps]
        self.formers: list[Pipeline] = []  # the same as earlier releases hashed it
        self.side_input_steps = [step for step in steps if step.has_side_input]
        self._fitted_checksums = {name: file.checksum for name, file in fitted.items()}

        conditioners = [step.stage for step in steps if isinstance(step.stage, ConditioningStage)]
        if len(conditioners) > 1:
            raise SettingsError("The recipe has two audio stages, and all features must describe one audio. Drop one.")
        self.conditioner = conditioners[0] if conditioners else None
        self.conditioning = self._conditioning()

        self.products: dict[str, Product] = {}
        self.placements: dict[str, Placement] = {}  # of the features, which are the products that are files
        self.halved: set[str] = set()  # the features that are stored in half precision
        for step in self.steps:
            for output in step.outputs:
                self._add(step, output)
        try:
            if not self.cuts:
                layout.check(self.placements)
        except ValueError as error:
            raise SettingsError(f"layout={layout.name}: {error}.") from None
        self.listed_fields = tuple(sorted({name for x in self.products.values() for name in x.listed_fields}))
        self.key = hash_value([sorted(product.key for product in self.products.values()), limits])

        # How much of a clip is decoded, and how.
        self.streams = not self.conditioning and all(getattr(step.stage, "streams", False) for step in steps)
        reads = [step.stage.seconds_read() for step in steps if step.outputs]
        self.seconds_read = None if self.conditioning or None in reads else max(filter(None, reads), default=None)
        minimums = ((self._min_samples(step), step.name) for step in steps)
        self.shortest = max(minimums, key=lambda x: x[0], default=(1, "corpus"))
        decoding = [DECODE_VERSION, grid.sample_rate, self.conditioning, self.streams, self.seconds_read]
        if self.conditioner and not is_built_in(type(self.conditioner)):
            decoding.append("may stretch time")
        self.facts_key = hash_value(decoding)

    def code_of(self, step: Step) -> str:
        return step.code

    def _conditioning(self) -> dict[str, Any]:
        """All that shapes the audio. A built-in stage that leaves it as it is counts as no stage at all."""
        if self.conditioner is None:
            return {}
        shaping = self.conditioner.conditioning(self.grid)
        if not is_built_in(type(self.conditioner)):
            shaping = plain_settings("audio", settings_of(self.conditioner)) | vars(self.grid) | shaping
        code = next(self.code_of(step) for step in self.steps if isinstance(step.stage, ConditioningStage))
        return shaping and shaping | {"code": code}

    def _add(self, step: Step, output: Output) -> None:
        made: dict[str, Any] = {"code": self.code_of(step), "output": [output.name, output.dtype]}
        made |= self.made_with(step, output.ignores)
        if step.fitted_file:
            made["fitted"] = self._fitted_checksums.get(step.fitted_file)
        fields = {name for name in step.fields if name not in step.fields_from_stages}
        if step.has_side_input:
            fields.add(result_name(step.name))
        fields.update(*(self.products[name].listed_fields for name in step.needs))
        placement = None if isinstance(output, Field) else self._placement(output, made["settings"])
        if placement and (placement.dtype, output.dtype) == ("float16", "float32"):
            made["rounded_to"] = placement.dtype  # later stages read it as it is stored, so it bears on theirs too
            self.halved.add(output.name)
        key = fingerprint = hash_value(made)
        if placement:
            self.placements[output.name] = placement
            key = hash_value([fingerprint, placement, self.layout.packed])
        self.products[output.name] = Product(output, step, made, tuple(sorted(fields)), fingerprint, key)

    def _placement(self, output: Output, settings: dict[str, Any]) -> Placement:
        if self.cuts:
            return plain_placement(output, f"uncut/{self.number}/{output.name}", "npy")
        return self.layout.place(output, settings)

    def made_with(self, step: Step, ignores: Sequence[str]) -> dict[str, Any]:
        """The settings, audio and inputs that a step works with."""
        if step.fitted_file:
            ignores = [*ignores, *FIT_SETTINGS]
        settings = vars(self.grid) | plain_settings(step.name, step.stage.fingerprint())
        return {
            "settings": {name: value for name, value in settings.items() if name not in ignores},
            "audio": {"decoder": DECODE_VERSION, **self.conditioning},
            "inputs": {name: self.products[name].fingerprint for name in step.needs},
        }

    def fingerprints(self, name: str) -> set[str]:
        """Each that a directory may have for a product which was made just as this pipeline makes it."""
        return {pipeline.products[name].fingerprint for pipeline in (self, *self.formers)}

    def _min_samples(self, step: Step) -> int:
        framed = any(FRAMES in output.axes for output in step.outputs)
        one_frame = (1 if self.grid.center else self.grid.hop_length) + self.grid.drop_last_sample
        return max(step.stage.min_samples(self.grid), one_frame if framed else 1)

    def before_fitting(self, step: Step) -> Self:
        """The same, but making only what ``step`` reads, and running the filters that come before it."""
        earlier = self.steps[: next(number for number, x in enumerate(self.steps) if x is step)]
        wanted = with_feeders([step, *(x for x in earlier if x.is_filter)], earlier)
        part = copy.copy(self)
        part.products = {output.name: self.products[output.name] for x in wanted for output in x.outputs}
        part.placements = {name: x for name, x in self.placements.items() if name in part.products}
        part.key = hash_value([sorted(product.key for product in part.products.values()), self.limits])
        part.formers = [former.before_fitting(step) for former in self.formers]
        return part

    def with_coupled(self, missing: set[str]) -> set[str]:
        """``missing`` and all that must be redone with it; see ``Output.coupled``."""
        redone: set[str] = set()
        for step in self.steps:
            coupled = {output.name for output in step.outputs if output.coupled}
            if coupled & missing:
                redone |= coupled
            if redone.intersection(step.needs):
                redone |= {output.name for output in step.outputs}
        return missing | redone

    def describe(self, name: str) -> dict[str, Any]:
        """A product's entry in ``dataset.json``."""
        product, output = self.products[name], self.products[name].output
        description = {"stage": product.step.name, "fingerprint": product.fingerprint, "made": product.made}
        if name not in self.placements:
            return description
        rate = self.grid.frame_rate if FRAMES in output.axes else output.rate
        form = {"dtype": output.dtype, "axes": list(output.axes), "rate": rate}
        if output.durations:
            form["durations"] = output.durations
        return form | description | {"stored": vars(self.placements[name])}

    @property
    def written_fields(self) -> list[str]:
        """The fields that its steps write into the manifest."""
        return [name for name, x in self.products.items() if name not in self.placements and not x.step.is_filter]


def _with_fitted_values(step: Step, fitted: Mapping[str, FittedFile]) -> Step:
    if isinstance(step.stage, FittedStage) and (file := fitted.get(str(step.fitted_file))):
        return replace(step, stage=replace(step.stage, _fitted=file.values))
    return step
