"""The features of a directory, computed for new audio."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from preprocess.audio.file import AudioFile, to_mono
from preprocess.audio.waveform import Waveform
from preprocess.config.trust import require_built_in
from preprocess.corpus.item import Item
from preprocess.dsp.types import Array, Samples
from preprocess.engine.work.decode import ClipAudio, condition, require_long_enough
from preprocess.engine.work.device import choose_device, load_model
from preprocess.engine.recipe.difference import difference
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.work.results import checked
from preprocess.engine.settings import Settings
from preprocess.engine.plan.shard import Shard
from preprocess.engine.recipe.steps import Step
from preprocess.engine.work.threads import one_blas_thread
from preprocess.errors import ClipError, DirectoryError, SettingsError
from preprocess.schema import build
from preprocess.stages.base import ClipStage, DeviceStage
from preprocess.stages.clip import Clip, Material
from preprocess.store import codec
from preprocess.store.info import INFO, finished_info
from preprocess.store.output import Placement


class Extractor:
    """Computes exactly the per-clip features that a directory holds. Make one with ``from_directory``."""

    def __init__(self, pipeline: Pipeline, features: Mapping[str, Placement], device: str, channel: int | None) -> None:
        self._pipeline, self._channel = pipeline, channel
        self.features, self._placements = tuple(features), features
        self._needed = set(features)
        for step in reversed(pipeline.steps):
            if any(output.name in self._needed for output in step.outputs):
                self._needed.update(step.inputs)
        self._steps = [x for x in pipeline.steps if any(output.name in self._needed for output in x.outputs)]
        on_device = [step for step in self._steps if isinstance(step.stage, DeviceStage)]
        device = choose_device(device, Shard()) if on_device else "cpu"
        self._models = {id(step): load_model(step, device) for step in on_device}

    @classmethod
    def from_directory(
        cls,
        directory: str | os.PathLike[str],
        *,
        features: Sequence[str] | None = None,
        device: str = "auto",
        models: Mapping[str, str] | None = None,
        trust_code: bool = False,
    ) -> Self:
        """Rebuild the recipe in ``dataset.json``, which is the only file that is read.

        ``models`` maps a stage's name to where its model is now. Stages that are not built in, and pickled weights,
        are loaded only with ``trust_code``. If weights or code differ from those in training, this refuses.
        """
        root = Path(directory).expanduser()
        info = finished_info(root)
        try:
            recipe, stored = info["recipe"], info["features"]
            stages = {name: dict(stage) for name, stage in recipe["stages"].items()}
            given = {name: recipe[name] for name in ("sample_rate", "hop_length")}
            channel = recipe["corpus"]["channel"]
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise DirectoryError(f"{root / INFO} is damaged ({error!r}). Run its recipe again.") from None
        names = list(stored if features is None else [features] if isinstance(features, str) else features)
        if unknown := [x for x in names if x not in stored] + [x for x in models or () if x not in stages]:
            raise SettingsError(f"{root} has no {unknown[0]}. It has {', '.join(stored)}, from {', '.join(stages)}.")
        used = _makers(names, stored) | set(info["shaped_by"])
        stages = {name: stage for name, stage in stages.items() if name in used}
        if not trust_code:
            require_built_in(stages, root / INFO)
        for name in stages.keys() & (models or {}).keys():
            stages[name]["model"] = os.fspath((models or {})[name])
        given |= {"stages": stages, "device": device, "corpus": {"max_duration": None}}
        pipeline = Pipeline(build(Settings, given, ""))
        for name in (x for x in names if pipeline.features[x].fingerprint != stored[x]["fingerprint"]):
            raise DirectoryError(
                f"{name} would not come out as in {root}: {difference(stored[name], pipeline.describe(name))}. Use the "
                "model and code that made the directory, or leave the feature out with features=[...]."
            )
        return cls(pipeline, {name: Placement(**stored[name]["stored"]) for name in names}, device, channel)

    def __call__(
        self,
        audio: str | os.PathLike[str] | Array,
        sample_rate: int | None = None,
        *,
        offset: float = 0.0,
        duration: float | None = None,
        channel: int | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> dict[str, Array]:
        """The features of a file, or of float samples, (n,) or (channels, n), at ``sample_rate``.

        ``offset`` and ``duration`` choose a span in seconds, and ``channel`` another than ``corpus.channel``; give
        it too where a listing's rows chose the channel. ``fields`` gives what stages read from the manifest.
        """
        if offset < 0 or (duration is not None and duration <= 0):
            raise ValueError(f"offset must be 0 or more and duration above 0, not {offset} and {duration}")
        channel = self._channel if channel is None else channel
        if isinstance(audio, str | os.PathLike):
            source = os.fspath(audio)
            with AudioFile(source) as file:
                item = Item(source, offset=offset, duration=duration, channel=channel)
                waveform = ClipAudio(item, self._pipeline, lambda: file).waveform()
        else:
            if not sample_rate or sample_rate < 0:
                raise ValueError("samples need their rate, as in extractor(samples, 16000)")
            start = round(offset * sample_rate)
            samples = _mono(np.asarray(audio), channel)[start:][
                : None if duration is None else round(duration * sample_rate)
            ]
            source, waveform = "the array", condition(Waveform(samples, sample_rate), self._pipeline)
        return self._compute(waveform, source, fields or {})

    def _compute(self, waveform: Waveform, source: str, fields: Mapping[str, Any]) -> dict[str, Array]:
        pipeline, made = self._pipeline, dict[str, Array]()
        length = waveform.length(pipeline.grid.sample_rate)
        require_long_enough(length, pipeline, source)
        whole = [(waveform.at(waveform.source_rate), waveform.source_rate)]
        material = Material(
            source, pipeline.grid, length, lambda: waveform, whole.__iter__, made.__getitem__, fields.get
        )
        for step in self._steps:
            made |= checked(step, self._run(step, material), self._needed, pipeline.grid.frames(length), source)
        for name in (x for x in self.features if pipeline.features[x].output.encoding):  # quantised as on disk
            output, placement = pipeline.features[name].output, self._placements[name]
            made[name] = codec.decode(codec.encode(made[name], placement, output.rate), placement, output.dtype)
        return {name: np.array(made[name], order="C") for name in self.features}

    def _run(self, step: Step, material: Material) -> Mapping[str, Array]:
        clip = Clip(material, step.inputs, step.fields)
        if isinstance(step.stage, DeviceStage):
            wanted = self._needed & {output.name for output in step.outputs}
            return step.stage.compute_batch(self._models[id(step)], [step.stage.prepare(clip)], wanted)[0]
        assert isinstance(step.stage, ClipStage)
        with one_blas_thread():
            return step.stage.compute(clip)


def _makers(names: Sequence[str], stored: Mapping[str, Any]) -> set[str]:
    """The stages that make these features and their inputs."""
    wanted = set(names)
    for name in reversed(list(stored)):
        if name in wanted:
            wanted.update(stored[name]["made"]["inputs"])
    return {stored[name]["stage"] for name in wanted}


def _mono(array: Array, channel: int | None) -> Samples:
    if array.dtype.kind != "f" or array.ndim not in (1, 2) or (array.ndim == 2 and len(array) > array.shape[1]):
        raise ValueError(f"samples must be floats of shape (n,) or (channels, n), not {array.dtype} {array.shape}")
    if not np.isfinite(array).all():
        raise ClipError("non_finite_audio", "The array holds NaN or infinite samples.")
    return to_mono(np.atleast_2d(array).astype(np.float32), channel if array.ndim == 2 else None, "The array")
