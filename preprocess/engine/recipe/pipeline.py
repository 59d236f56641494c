"""A recipe's stages, checked and put in order, with a fingerprint key for each feature."""

import logging
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

import orjson

from preprocess.corpus.item import LISTED_FIELDS
from preprocess.dsp.grid import Grid
from preprocess.engine.recipe.identity import code_identity, is_built_in, target_of
from preprocess.engine.settings import Settings
from preprocess.engine.recipe.steps import Step, in_order, step_of
from preprocess.errors import SettingsError
from preprocess.hashing import hash_value
from preprocess.stages.base import ConditioningStage, Context, Stage, SummaryStage, hashed_settings, settings_of
from preprocess.store.output import FRAMES, Output, Placement
from preprocess.store.rows import ROW_FIELDS

log = logging.getLogger(__name__)
DECODE_VERSION = 1  # raised when every clip decodes to other samples; for only some, see journal.REVISION


@dataclass(frozen=True)
class Feature:
    output: Output
    step: Step
    placement: Placement
    made: dict[str, Any]  # all that decides the values, but for the clip itself
    fields: tuple[str, ...]  # the manifest fields that it or its inputs read
    fingerprint: str  # the hash of ``made``
    key: str  # of the fingerprint and the placement


class Pipeline:
    def __init__(self, settings: Settings, fields: Set[str] | None = None) -> None:
        self.layout, self.limits = settings.layout, (settings.corpus.min_duration, settings.corpus.max_duration)
        given = {name: stage for name, stage in settings.stages.items() if stage is not None}
        self.grid = _shared_grid(given, Grid(settings.sample_rate, settings.hop_length))
        self.stages = {name: _resolved(name, stage, Context(self.grid, given, fields)) for name, stage in given.items()}
        steps = [step_of(name, part) for name, stage in self.stages.items() for part in stage.parts()]
        ordered = in_order(steps, may_drop=len(given) < len(settings.stages))
        self.steps = [step for step in ordered if not isinstance(step.stage, SummaryStage)]
        self.summaries = [step for step in ordered if isinstance(step.stage, SummaryStage)]
        self.stages = {name: stage for name, stage in self.stages.items() if any(x.name == name for x in ordered)}
        conditioners = [step.stage for step in self.steps if isinstance(step.stage, ConditioningStage)]
        if len(conditioners) > 1:
            raise SettingsError("The recipe has two audio stages, and all features must describe one audio. Drop one.")
        self.conditioner = conditioners[0] if conditioners else None
        self.conditioning = self._conditioning()
        # The stages that bear on every feature without being its input: by changing the audio or the framing.
        plain = Grid(settings.sample_rate, settings.hop_length)
        self.shaped_by = [
            name for name, x in self.stages.items() if x is self.conditioner or x.adjust_grid(plain) != plain
        ]
        self.features: dict[str, Feature] = {}
        for step in self.steps:
            self.features |= {output.name: self._feature(step, output) for output in step.outputs}
        if not self.features:
            raise SettingsError("The recipe makes no feature. Choose one with +recipe=NAME; --help lists them.")
        try:
            self.layout.check({name: feature.placement for name, feature in self.features.items()})
        except ValueError as error:
            raise SettingsError(f"layout={self.layout.name}: {error}.") from None
        self.streams = not self.conditioning and all(getattr(step.stage, "streams", False) for step in self.steps)
        reads = [step.stage.seconds_read() for step in self.steps if step.outputs]
        self.seconds_read = None if self.conditioning or None in reads else max(filter(None, reads))
        self.shortest = max(((self._min_samples(step), step.name) for step in self.steps), key=lambda x: x[0])
        self.facts_key = hash_value(
            [DECODE_VERSION, self.grid.sample_rate, self.conditioning, self.streams, self.seconds_read]
        )
        self.fields = tuple(sorted({name for feature in self.features.values() for name in feature.fields}))
        if fields is not None:
            _warn_of_derived(self.fields, fields)
        # A reject stands for as long as everything that could have caused it does.
        self.key = hash_value([sorted(feature.key for feature in self.features.values()), self.limits])

    def _conditioning(self) -> dict[str, Any]:
        """All that shapes the audio. A built-in stage that leaves it as it is counts as no stage at all."""
        if self.conditioner is None:
            return {}
        shaping = self.conditioner.conditioning(self.grid)
        if not is_built_in(type(self.conditioner)):
            shaping = _plain("audio", hashed_settings(self.conditioner)) | vars(self.grid) | shaping
        return shaping and shaping | {"code": code_identity(self.conditioner)}

    def _feature(self, step: Step, output: Output) -> Feature:
        own = vars(self.grid) | _plain(step.name, step.stage.fingerprint())
        own = {name: value for name, value in own.items() if name not in output.ignores}
        made = {
            "code": step.code,
            "output": [output.name, output.dtype],
            "settings": own,
            "audio": {"decoder": DECODE_VERSION, **self.conditioning},
            "inputs": {name: self.features[name].fingerprint for name in step.inputs},
        }
        fields = sorted({*step.fields, *(field for name in step.inputs for field in self.features[name].fields)})
        placement, fingerprint = self.layout.place(output, own), hash_value(made)
        key = hash_value([fingerprint, placement, self.layout.packed])
        return Feature(output, step, placement, made, tuple(fields), fingerprint, key)

    def _min_samples(self, step: Step) -> int:
        framed = any(FRAMES in output.axes for output in step.outputs)
        one_frame = (1 if self.grid.center else self.grid.hop_length) + self.grid.drop_last_sample
        return max(step.stage.min_samples(self.grid), one_frame if framed else 1)

    def with_coupled(self, missing: set[str]) -> set[str]:
        """``missing`` and all that must be redone with it; see ``Output.coupled``."""
        redone: set[str] = set()
        for step in self.steps:
            coupled = {output.name for output in step.outputs if output.coupled}
            if coupled & missing:
                redone |= coupled
            if redone.intersection(step.inputs):
                redone |= {output.name for output in step.outputs}
        return missing | redone

    def describe(self, name: str) -> dict[str, Any]:
        """A feature's entry in ``dataset.json``."""
        feature = self.features[name]
        rate = self.grid.frame_rate if FRAMES in feature.output.axes else feature.output.rate
        return {
            "dtype": feature.output.dtype,
            "axes": list(feature.output.axes),
            "rate": rate,
            "stage": feature.step.name,
            "fingerprint": feature.fingerprint,
            "made": feature.made,
            "stored": vars(feature.placement),
        } | ({"durations": feature.output.durations} if feature.output.durations else {})

    def stage_settings(self) -> dict[str, Any]:
        """The ``stages`` of a recipe that gives exactly this pipeline."""
        return {
            name: {"_target_": target_of(type(x)), **_plain(name, settings_of(x))} for name, x in self.stages.items()
        }


def _warn_of_derived(read: tuple[str, ...], listed: Set[str]) -> None:
    for name in sorted(set(read) & set(ROW_FIELDS) - {*LISTED_FIELDS, *listed}):
        log.warning(
            "A stage reads the field %s, which only summary stages can; for it, clip.field gives None. Use "
            "clip.num_samples or clip.num_frames, or one of: %s.",
            name,
            ", ".join([*LISTED_FIELDS, *sorted(listed)]),
        )


def _shared_grid(stages: dict[str, Stage], grid: Grid) -> Grid:
    for stage in stages.values():
        grid = stage.adjust_grid(grid)
    if other := next((name for name, stage in stages.items() if stage.adjust_grid(grid) != grid), None):
        raise SettingsError(f"stages.{other} frames the audio unlike a later stage. Give both the same center setting.")
    return grid


def _resolved(name: str, stage: Stage, context: Context) -> Stage:
    try:
        return stage.resolve(context)
    except ValueError as error:
        raise SettingsError(f"stages.{name}: {str(error).rstrip('.')}.") from None


def _plain(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    try:
        return dict(orjson.loads(orjson.dumps(settings, default=_path_only, option=orjson.OPT_NON_STR_KEYS)))
    except TypeError as error:
        raise SettingsError(f"stages.{name} has a setting that JSON cannot hold ({error}). Use plain values.") from None


def _path_only(value: Any) -> str:
    return str(value.__fspath__())
