"""The features of a directory or a recipe, computed for new audio."""

import dataclasses
import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson

from preprocess.audio.file import AudioFile
from preprocess.config.build import build_settings
from preprocess.config.compose import compose
from preprocess.config.overrides import as_text, parse
from preprocess.config.recorded import require_built_in
from preprocess.corpus.item import LISTED_FIELDS, Item
from preprocess.dsp.types import Array
from preprocess.engine.job import Job
from preprocess.engine.recipe.description import difference
from preprocess.engine.recipe.order import with_feeders
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.recipe import Recipe
from preprocess.engine.settings import Settings
from preprocess.engine.shards.shard import Shard
from preprocess.engine.work.clip_work import ClipWork
from preprocess.engine.work.device import batched_steps, choose_device, load_model
from preprocess.engine.work.reader import Reader
from preprocess.engine.work.threads import one_blas_thread
from preprocess.errors import DirectoryError, SettingsError
from preprocess.io.wav import encode_wav
from preprocess.store.directory import finished_info
from preprocess.store.format import codec
from preprocess.store.format.description import Info
from preprocess.store.format.fitted import read_fitted
from preprocess.store.format.info import INFO
from preprocess.store.format.output import Placement
from preprocess.store.journal.journal import Entry
from preprocess.store.layouts.native import Native
from preprocess.util.schema import build


class Extractor:
    """Computes exactly the per-clip features that a run stores. Make one with ``from_directory`` or ``from_recipe``."""

    def __init__(
        self, pipeline: Pipeline, placements: Mapping[str, Placement | None], device: str, channel: int | None
    ) -> None:
        """``placements`` names what is wanted: each feature with its stored form, and each field with None."""
        if device == "cuda:all":
            raise SettingsError("An Extractor uses one device. Give device='cuda' or 'cuda:N'.")
        self.features = tuple(placements)
        self._pipeline = pipeline
        self._placements = placements
        self._channel = channel
        steps = with_feeders([pipeline.products[name].step for name in placements], pipeline.steps)
        self._needed = {*placements, *pipeline.stored_audio, *(name for step in steps for name in step.needs)}
        batched = batched_steps(pipeline, self._needed)
        device = choose_device(device, Shard()) if batched else "cpu"
        self._models = {number: load_model(step, device) for number, step in batched.items()}

    @classmethod
    def from_recipe(
        cls,
        recipe: str | os.PathLike[str],
        overrides: Sequence[str] = (),
        *,
        features: Sequence[str] | None = None,
        device: str | None = None,
    ) -> Self:
        """``recipe`` and ``overrides`` are as for ``run``. Nothing is written, and no clip is cut or left out."""
        settings = build_settings(compose([as_text("recipe", os.fspath(recipe)), *parse(overrides)[0]]))
        unlimited = dataclasses.replace(settings.corpus, min_duration=None, max_duration=None)
        settings = dataclasses.replace(settings, corpus=unlimited, device=device or settings.device)
        pipeline = Recipe(settings, Info()).final
        made = [*pipeline.features, *pipeline.written_fields]
        features = [features] if isinstance(features, str) else features
        names = list(pipeline.features if features is None else features)
        if not names or not set(names) <= set(made):
            raise SettingsError(f"The recipe {recipe} makes: {', '.join(made) or 'nothing'}. Name some in features.")
        steps = with_feeders([pipeline.products[name].step for name in names], pipeline.steps)
        if fitted := next((step.name for step in steps if step.fitted_file), None):
            raise SettingsError(
                f"stages.{fitted} learns from a corpus. Run the recipe and use Extractor.from_directory, or name only "
                "features that do not need that stage."
            )
        placements = {name: pipeline.features.get(name) for name in names}
        return cls(pipeline, placements, settings.device, settings.corpus.channel)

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
        """Rebuild the recipe in ``dataset.json``, which with any fitted files is all that is read.

        ``features`` may also name fields that stages write for each clip.
        ``models`` maps a stage's name to where its model or lexicon is now. Stages that are not built in, and pickled
        weights, are loaded only with ``trust_code``. If weights or code differ from those in training, this refuses.
        """
        root = Path(directory).expanduser()
        info = finished_info(root)
        try:
            recipe, stored = info["recipe"], info["features"] | info.get("fields", {})
            stages = {name: dict(stage) for name, stage in recipe["stages"].items()}
            given = {name: recipe[name] for name in ("sample_rate", "hop_length", "language", "repair")}
            channel = recipe["corpus"]["channel"]
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise DirectoryError(f"{root / INFO} is damaged ({error!r}). Run its recipe again.") from None
        features = [features] if isinstance(features, str) else features
        names = list(info["features"] if features is None else features)
        if unknown := [x for x in names if x not in stored] + [x for x in models or () if x not in stages]:
            raise SettingsError(f"{root} has no {unknown[0]}. It has {', '.join(stored)}, from {', '.join(stages)}.")
        if not names:
            raise SettingsError(f"{root} has no features. Name any of its fields in features: {', '.join(stored)}.")
        used = _makers(names, stored) | set(info["shaped_by"])
        stages = {name: stage for name, stage in stages.items() if name in used}
        if not trust_code:
            require_built_in(stages, root / INFO)
        for name in stages.keys() & (models or {}).keys():
            stages[name]["lexicon" if "lexicon" in stages[name] else "model"] = os.fspath((models or {})[name])
        given |= {"stages": stages, "device": device, "corpus": {"max_duration": None}}
        settings = build(Settings, given, "")
        typed = {name: _with_own_defaults(stage, stages[name]) for name, stage in settings.stages.items()}
        layout = Native(float=recipe.get("layout", {}).get("float", "float32"))
        rebuilt = Recipe(dataclasses.replace(settings, stages=typed, layout=layout), info)
        for step in (x for x in rebuilt.final.steps if x.fitted_file):
            rebuilt.use(step, read_fitted(root / str(step.fitted_file), "Copy it along with dataset.json."))
        pipeline = rebuilt.final
        if name := next((x for x in names if stored[x]["fingerprint"] not in pipeline.fingerprints(x)), None):
            raise DirectoryError(
                f"{name} would not come out as in {root}: {difference(stored[name], pipeline.describe(name))}. Use the "
                "model and code that made the directory, or leave the feature out with features=[...]."
            )
        placements = {x: Placement(**stored[x]["stored"]) if x in info["features"] else None for x in names}
        return cls(pipeline, placements, device, channel)

    def __call__(
        self,
        audio: str | os.PathLike[str] | Array,
        sample_rate: int | None = None,
        *,
        offset: float = 0.0,
        duration: float | None = None,
        channel: int | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """The features of a file, or of float samples from -1 to 1, (n,) or (channels, n), at ``sample_rate``.

        ``offset`` and ``duration`` choose a span in seconds, and ``channel`` another than ``corpus.channel``; give
        it too where a listing's rows chose the channel. ``fields`` gives what stages read from the manifest.
        """
        if offset < 0 or (duration is not None and duration <= 0):
            raise ValueError(f"offset must be 0 or more and duration above 0, not {offset} and {duration}")
        channel = self._channel if channel is None else channel
        if not isinstance(audio, str | os.PathLike) and np.ndim(audio) == 1:
            channel = None
        source = os.fspath(audio) if isinstance(audio, str | os.PathLike) else _as_file(np.asarray(audio), sample_rate)
        with AudioFile(source) as file, one_blas_thread():
            given = dict.fromkeys(LISTED_FIELDS) | dict(fields or {})
            item = Item(file.path, file.path, offset, duration, channel=channel, unlisted=given)
            work = ClipWork(Job(item, Entry(item.id, ""), set(self._needed)), _OpenFile(self._pipeline, file))
            made = {name: value for results in work.run(self._models) for name, value in results.items()}
        return {name: self._as_read_back(name, made[name]) for name in self.features}

    def phone_ids(self, text: str, language: str | None = None) -> Array:
        """The ids of a new sentence, by the front end and the table that made the directory's ``phone_ids``.

        ``language`` is the sentence's, for a directory whose clips were each read in their own.
        """
        makers: dict[str, Any] = {x: y.step.stage for x, y in self._pipeline.products.items() if x in self._needed}
        front_end: Any = makers.get("words")
        table: Any = makers.get("phone_ids")
        if not hasattr(front_end, "words_of") or not hasattr(table, "ids_of"):
            raise SettingsError(
                "This Extractor makes no phone_ids from text. Make it from a directory of fastspeech2, or of "
                "amphion_vits with stages.phones.from_text=true, and leave phone_ids among its features."
            )
        words = front_end.words_of(text, language) if language else front_end.words_of(text)
        return np.asarray(table.ids_of(words))

    def _as_read_back(self, name: str, value: Any) -> Any:
        if not (placement := self._placements[name]):
            return value
        output = self._pipeline.products[name].output
        if output.encoding:  # quantised as on disk
            return codec.decode(codec.encode(value, placement, output.rate), placement, output.dtype)
        return np.array(value, np.float32 if name in self._pipeline.halved else None, order="C")


class _OpenFile(Reader):
    """Nothing is stored, so the source needs no hash."""

    def __init__(self, pipeline: Pipeline, file: AudioFile) -> None:
        super().__init__(pipeline, pipeline.layout.store("", ""))
        self._given = file

    def file(self, job: Job) -> AudioFile:
        return self._given


def _with_own_defaults(stage: Any, recorded: Mapping[str, Any]) -> Any:
    """A default of 25 for a float setting was hashed as 25, and would be built from its record as 25.0."""
    defaults = {}
    for field in dataclasses.fields(stage):
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        as_recorded = orjson.dumps(default, default=repr, option=orjson.OPT_NON_STR_KEYS)
        if field.name in recorded and as_recorded == orjson.dumps(recorded[field.name]):
            defaults[field.name] = default
    return dataclasses.replace(stage, **defaults)


def _makers(names: Sequence[str], stored: Mapping[str, Any]) -> set[str]:
    """The stages that make these features and their inputs."""
    stages = {stored[name]["stage"] for name in names}
    while True:  # a stage is rebuilt whole, so it needs the inputs of all its outputs
        inputs = {name for x in stored.values() if x["stage"] in stages for name in x["made"]["inputs"]}
        feeders = {stored[name]["stage"] for name in inputs}
        if feeders <= stages:
            return stages
        stages |= feeders


def _as_file(array: Array, sample_rate: int | None) -> io.BytesIO:
    """So that an array takes the very path of the run's recordings."""
    if not sample_rate or sample_rate < 0:
        raise ValueError("samples need their rate, as in extractor(samples, 16000)")
    if array.dtype.kind != "f" or array.ndim not in (1, 2) or (array.ndim == 2 and len(array) > array.shape[1]):
        raise ValueError(f"samples must be floats of shape (n,) or (channels, n), not {array.dtype} {array.shape}")
    file = io.BytesIO(encode_wav(array, int(sample_rate), "float32"))
    file.name = "The array"
    return file
