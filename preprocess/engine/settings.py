"""Everything that a run is told."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from preprocess.corpus.settings import CorpusSettings, SplitSettings
from preprocess.errors import SettingsError
from preprocess.io.addresses import is_address, require_plain
from preprocess.stages.api import Stage
from preprocess.store.layouts.native import Layout, Native
from preprocess.store.provenance.command import Command
from preprocess.util.paths import absolute
from preprocess.util.targets import Targeted

MOST_SHARDS, _MOST_WORKERS, _LONGEST_HOP = 100_000, 1024, 1_000_000


@dataclass(frozen=True, kw_only=True)
class ShardSettings:
    """Left at null, both come from Slurm or torchrun, or else the process takes the whole corpus."""

    index: int | None = None
    count: int | None = None

    def __post_init__(self) -> None:
        if self.count is not None and not 1 <= self.count <= MOST_SHARDS:
            raise SettingsError(f"shard.count={self.count} must be from 1 to {MOST_SHARDS:,}.")


@dataclass(frozen=True, kw_only=True)
class LauncherSettings(Targeted):
    """What the engine knows of a launcher. Each one in ``preprocess.launch`` adds its own settings."""

    is_local: ClassVar[bool] = False  # whether the process that is given the command does the work
    name: str = "local"
    gpus: int = 0  # for each shard

    def __post_init__(self) -> None:
        if self.gpus not in (0, 1):
            raise SettingsError(f"launcher.gpus={self.gpus} must be 0 or 1, since a shard uses one GPU.")


@dataclass(frozen=True, kw_only=True)
class BestSettings:
    hours: float | None = None
    by: str = "dnsmos"  # with a "-" before it, the least values are the best

    def __post_init__(self) -> None:
        if self.hours is not None and self.hours <= 0:
            raise SettingsError(f"keep.best.hours={self.hours:g} must be above 0, or null.")


@dataclass(frozen=True, kw_only=True)
class KeepSettings:
    """Rules on manifest fields, by the field's name. None lifts a recipe's rule."""

    min: dict[str, float | None] = field(default_factory=dict)
    max: dict[str, float | None] = field(default_factory=dict)
    one_of: dict[str, Any] = field(default_factory=dict)  # a list, or one value
    best: BestSettings = field(default_factory=BestSettings)

    def __post_init__(self) -> None:
        for name, least in self.min.items():
            if least is not None and (most := self.max.get(name)) is not None and most < least:
                raise SettingsError(
                    f"keep.min.{name}={least:g} is above keep.max.{name}={most:g}, which leaves no clip. Change one."
                )


@dataclass(frozen=True, kw_only=True)
class ExportSettings:
    """What is left at None is the format's usual value, or else the audio's own. ``features`` defaults to all."""

    format: str | None = None
    path: str | None = None
    audio: Literal["wav", "flac", "none"] | None = None
    sample_rate: int | None = None
    channels: Literal["mono", "source"] | None = None
    max_seconds: float | None = None
    features: list[str] | None = None
    fields: list[str] | None = None  # by default all but e-mail addresses
    file_megabytes: float = 500.0

    def __post_init__(self) -> None:
        require_plain("export.path", self.path)
        if self.path is not None and not self.path.strip():
            raise SettingsError("export.path is empty. Give a new folder.")
        if self.sample_rate is not None and not 1000 <= self.sample_rate <= 384_000:
            raise SettingsError(f"export.sample_rate={self.sample_rate} must be from 1000 to 384000 Hz, or null.")
        if self.max_seconds is not None and not self.max_seconds > 0:
            raise SettingsError(f"export.max_seconds={self.max_seconds:g} must be above 0 seconds, or null.")
        if not self.file_megabytes > 0:
            raise SettingsError(f"export.file_megabytes={self.file_megabytes:g} must be above 0 megabytes.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    name: str = "custom"
    action: Literal["run", "plan", "verify", "report", "review", "prune", "export"] = "run"
    corpus: CorpusSettings = field(default_factory=CorpusSettings)
    split: SplitSettings = field(default_factory=SplitSettings)
    keep: KeepSettings = field(default_factory=KeepSettings)
    output_dir: str | None = None
    language: str = "auto"
    sample_rate: int = 22050
    hop_length: int = 256
    repair: bool = True
    stages: dict[str, Stage | None] = field(default_factory=dict)  # None: dropped on purpose
    layout: Layout = field(default_factory=Native)
    workers: int | Literal["auto"] = "auto"
    device: str = "auto"
    shard: ShardSettings = field(default_factory=ShardSettings)
    launcher: LauncherSettings = field(default_factory=LauncherSettings)
    export: ExportSettings = field(default_factory=ExportSettings)
    max_failed: float = 0.05
    timeout: float = 600.0
    prune_absent: bool = False
    _command: Command | None = field(default=None, repr=False, compare=False)  # that gave these settings
    _has_default_dir: bool = field(default=False, repr=False, compare=False)  # no output_dir was given

    def __post_init__(self) -> None:
        if is_address(self.output_dir or ""):
            raise SettingsError("output_dir must be a folder on a disk. To fill a bucket, give it as export.path.")
        checks = {
            "sample_rate": (1000 <= self.sample_rate <= 768_000, "from 1000 to 768000 Hz"),
            "hop_length": (0 < self.hop_length <= _LONGEST_HOP, f"1 or more samples, and at most {_LONGEST_HOP:,}"),
            "workers": (
                self.workers == "auto" or 0 <= self.workers <= _MOST_WORKERS,
                f"auto, a number up to {_MOST_WORKERS:,}, or 0 to work in this process",
            ),
            "device": (re.fullmatch(r"auto|cpu|cuda(:\d+|:all)?", self.device), "auto, cpu, cuda, cuda:N or cuda:all"),
            "max_failed": (0 <= self.max_failed <= 1, "a share from 0 to 1"),
            "timeout": (self.timeout > 0, "above 0 seconds"),
            "output_dir": (self.output_dir != "", "a folder"),
        }
        for name, (holds, wanted) in checks.items():
            if not holds:
                raise SettingsError(f"{name}={getattr(self, name)} must be {wanted}.")


def output_root(settings: Settings) -> Path:
    assert settings.output_dir is not None
    return Path(absolute(settings.output_dir))
