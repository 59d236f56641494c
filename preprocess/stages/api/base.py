"""The kinds of stage. Each stage is a frozen dataclass whose fields are its settings."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from preprocess.audio.waveform import Waveform
from preprocess.dsp.grid import Grid
from preprocess.errors import SettingsError
from preprocess.stages.api.clip import Clip
from preprocess.stages.api.languages import Languages
from preprocess.store.directory import Directory
from preprocess.store.format.output import Output
from preprocess.store.publisher import Publisher
from preprocess.util.targets import Targeted

GRID_SETTINGS = tuple(field.name for field in dataclasses.fields(Grid))
FRAMING = tuple(name for name in GRID_SETTINGS if name != "sample_rate")


@dataclass(frozen=True)
class Context:
    """The rest of the recipe, as ``Stage.resolve`` sees it."""

    grid: Grid
    stages: Mapping[str, "Stage"]
    fields: Set[str] | None = None  # the corpus's own columns; None where there is no corpus, as in an Extractor
    language: str = "en"  # a code, or "auto" where the corpus has several and none is chosen
    output_dir: Path | None = None
    languages: Languages = dataclasses.field(default_factory=Languages)
    _resolved: dict[str, "Stage"] = dataclasses.field(default_factory=dict, repr=False, compare=False)

    def resolved(self, name: str) -> "Stage":
        """One of the ``stages`` with its open settings filled in. Each is resolved once, whoever asks first."""
        if name not in self._resolved:
            try:
                self._resolved[name] = self.stages[name].resolve(self)
            except ValueError as error:
                if isinstance(error, SettingsError) and str(error).startswith("stages."):  # one that it asked for
                    raise
                raise SettingsError(f"stages.{name}: {str(error).rstrip('.')}.") from None
        return self._resolved[name]


class Stage(Targeted):
    """``inputs``, ``fields`` and ``outputs`` may be given as class attributes or as properties."""

    # Raised whenever a built-in stage's results change. A user's stage is known by its source as well.
    version: ClassVar[int] = 1
    # If a stage that cuts recordings reads from this one, this one does not also run on the segments.
    only_for_cutting: ClassVar[bool] = False
    # What the progress line says while this stage has work, such as "transcribing".
    progress_label: ClassVar[str] = ""

    @property
    def inputs(self) -> Sequence[str]:
        """The features that this stage reads."""
        return ()

    @property
    def fields(self) -> Sequence[str]:
        """The manifest fields that this stage reads, such as "text" or another stage's. A change redoes it."""
        return ()

    @property
    def outputs(self) -> Sequence[Output]:
        """Arrays and fields. A stage that declares none is a filter: it only rejects clips."""
        return ()

    def resolve(self, context: Context) -> Self:
        """Check the settings, raising ``ValueError``, and return the stage with any open ones filled in."""
        return self

    def fingerprint(self) -> dict[str, Any]:
        """All that decides the results besides the audio, the grid and the inputs. Add the hash of any weights."""
        return settings_of(self)

    def side_input(self, clip_id: str, source: str) -> Any:
        """For a stage that reads a file of the user's for each clip: a plain value that changes when that file does,
        such as its text or hash. It is asked for on every run, and a change redoes that clip alone."""
        return None

    def min_samples(self, grid: Grid) -> int:
        """The shortest clip that this stage can take, at the grid's rate."""
        return 1

    def seconds_read(self) -> float | None:
        """How much of a clip's start this stage uses, or None for all. No more is decoded than some stage uses."""
        return None

    def adjust_grid(self, grid: Grid) -> Grid:
        """For the stage whose settings decide how every stage's frames lie."""
        return grid

    def parts(self) -> Sequence["Stage"]:
        """For a stage that is several steps, which are then cached apart."""
        return (self,)


class ClipStage(Stage, ABC):
    """Runs on one clip at a time, in a CPU worker."""

    # The stage reads only ``Clip.blocks``, so the clip need never be in memory whole.
    streams: ClassVar[bool] = False

    @abstractmethod
    def compute(self, clip: Clip) -> Mapping[str, Any]:
        """An array, or a field's value, for each output. Raise ``ClipError`` to reject the clip."""


class ConditioningStage(ClipStage):
    """Changes the audio before any stage sees it. A recipe has at most one."""

    @abstractmethod
    def conditioning(self, grid: Grid) -> dict[str, Any]:
        """The settings that shape the audio; nothing if it is left as it is."""

    @abstractmethod
    def seconds_needed(self) -> float | None:
        """How much of the clip's start needs decoding, or None for all."""

    @abstractmethod
    def condition(self, waveform: Waveform, grid: Grid) -> Waveform: ...


class DeviceStage(Stage, ABC):
    """Runs on batches of clips of similar length, in the process that owns the device."""

    # In place of what ``prepare`` gives, each batch is then one ``Clip``, of which the stage reads the ``blocks``.
    streams: ClassVar[bool] = False

    @abstractmethod
    def load(self, device: str) -> Any:
        """The model. Called once, and only if there is work for it."""

    def prepare(self, clip: Clip) -> Any:
        """What ``compute_batch`` needs of one clip. Runs in a CPU worker."""
        return clip.audio()

    @abstractmethod
    def compute_batch(self, model: Any, batch: Sequence[Any], wanted: Set[str], /) -> Sequence[Mapping[str, Any]]:
        """For each prepared clip, an array or value for at least the ``wanted`` outputs."""

    def is_thread_safe(self, model: Any, /) -> bool:
        """Whether several batches may go through ``model`` at once, which is the faster way to use a CPU's cores."""
        return False

    def seconds_per_batch(self, device: str) -> float:
        """Seconds of audio in a batch: the stage's ``batch_seconds`` setting, if it has one."""
        return getattr(self, "batch_seconds", None) or (30.0 if device == "cpu" else 400.0)


class SummaryStage(Stage, ABC):
    """Runs once over all finished clips. It is redone when their ids, speakers, splits, inputs or fields change.

    The field "*" stands for the whole manifest row.
    """

    @abstractmethod
    def summarize(self, data: Directory, out: Publisher) -> None:
        """Read ``data.rows()`` and ``data.load(row number, feature)``; write by ``out.json`` or ``out.open``."""


def settings_of(settings: Any) -> dict[str, Any]:
    """A dataclass's settings. Fields that start with "_" hold what ``resolve`` worked out, and are not settings."""
    return {x.name: getattr(settings, x.name) for x in dataclasses.fields(settings) if not x.name.startswith("_")}


def only_with(needed: str, holds: Callable[[Any], object], default: Any) -> Any:
    """A field that has an effect only where ``holds`` is true of its stage. ``needed`` says that as a setting."""
    return dataclasses.field(default=default, metadata={"needs": (needed, holds)})


def require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)


def require_positive(stage: Stage, *names: str) -> None:
    for name in names:
        value = getattr(stage, name)
        require(value is None or value > 0, f"{name}={value} must be above 0")
