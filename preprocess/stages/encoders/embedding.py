"""The ``embedding`` stage: cut windows, encode each to a vector, and average them."""

import math
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

from preprocess.dsp.types import Array, Samples
from preprocess.models.encoders.geometry import geometry_of
from preprocess.models.encoders.speaker import Constants, find_constants
from preprocess.stages.api.base import GRID_SETTINGS, Context, only_with, require, require_positive
from preprocess.stages.api.clip import Clip
from preprocess.stages.encoders.model import ModelStage
from preprocess.store.format.output import Output
from preprocess.util.targets import contents_of

_GPU_WINDOWS = 32  # in a batch, at the least
_SHORTEST_WINDOW = 0.1  # seconds


@dataclass(frozen=True, kw_only=True)
class Embedding(ModelStage):
    """The defaults give a speaker embedding for zero-shot voices. ``network`` takes the place of ``model``."""

    progress_label: ClassVar[str] = "embedding"

    model: str = only_with("network={}", lambda x: not x.network, "microsoft/wavlm-base-plus-sv")
    network: dict[str, Any] = field(default_factory=dict)
    network_sample_rate: int = only_with("a network", lambda x: x.network, 16000)
    window_seconds: float = 2.0
    hop_seconds: float | None = 1.0
    max_windows: int | None = None
    tail: Literal["pad", "keep", "weighted", "drop"] = "pad"
    normalize: bool = True
    layer: int = only_with("network={}", lambda x: not x.network, -1)
    standardize: bool = only_with("network={}", lambda x: not x.network, False)
    speaker_constants: str | None = only_with("standardize=true", lambda x: x.standardize, None)
    output: str = "embedding"
    _constants: Constants | None = field(default=None, repr=False)
    _network: Any = field(default=None, repr=False)

    def resolve(self, context: Context) -> Self:
        require_positive(self, "hop_seconds", "max_windows", "network_sample_rate", "batch_seconds")
        require(
            self.window_seconds >= _SHORTEST_WINDOW,
            f"window_seconds={self.window_seconds:g} must be {_SHORTEST_WINDOW} or more",
        )
        stage = replace(self, hop_seconds=self.hop_seconds or self.window_seconds)
        if self.network:
            require("_target_" in self.network, "network needs a _target_: a class or function that gives the network")
            return replace(stage, _network=contents_of(self.network, "network"))
        stage = stage.located()
        if stage.kind != "frames":
            require(
                self.layer == -1 and not self.standardize,
                f"{self.model} gives one vector, so leave layer and standardize out",
            )
            return stage
        geometry = geometry_of(stage.checkpoint)
        layer = geometry.layer("layer", self.layer)
        constants = (
            find_constants(self.speaker_constants, stage.checkpoint, layer, geometry.width)
            if self.standardize
            else None
        )
        return replace(stage, layer=layer, _constants=constants)

    @property
    def kind(self) -> str:
        if self.network:
            return "network"
        return (
            "clap"
            if self.checkpoint.family.startswith("clap")
            else "x-vector"
            if self.checkpoint.has_head("ForXVector")
            else "frames"
        )

    @property
    def rate(self) -> int:
        return self.network_sample_rate if self.network else self.checkpoint.sample_rate

    @property
    def outputs(self) -> Sequence[Output]:
        width = geometry_of(self.checkpoint).width if self.kind == "frames" else 512
        return (Output(self.output, ("channels",), width=width, ignores=(*GRID_SETTINGS, "output")),)

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | {
            "network": self._network,
            "speaker_constants": self._constants and self._constants.digest,
        }

    def seconds_read(self) -> float | None:
        return self.max_windows and (self.max_windows - 1) * (self.hop_seconds or 0) + self.window_seconds

    def seconds_per_batch(self, device: str) -> float:
        least = 0 if device == "cpu" or self.batch_seconds else _GPU_WINDOWS * self.window_seconds
        return max(super().seconds_per_batch(device), least)

    def prepare(self, clip: Clip) -> Samples:
        samples = clip.audio(self.rate)
        return samples[: self._windows(len(samples))[-1].stop]

    def _windows(self, length: int) -> list[slice]:
        """``tail`` is what becomes of a last window that the clip does not fill. A clip's only window always stays."""
        size, hop = round(self.window_seconds * self.rate), max(round((self.hop_seconds or 0) * self.rate), 1)
        count = 1 + (math.floor if self.tail == "drop" else math.ceil)(max(length - size, 0) / hop)
        starts = range(0, length, hop)[:count][: self.max_windows]
        if self.tail == "weighted" and len(starts) > 1 and length - starts[-1] < round(_SHORTEST_WINDOW * self.rate):
            starts = starts[:-1]  # a network may fail on so few samples, which would weigh next to nothing
        return [slice(start, start + size if self.tail == "pad" else min(start + size, length)) for start in starts]

    def load(self, device: str) -> Any:
        from preprocess.models.encoders import content, embedders

        if self.kind == "network":
            from hydra.utils import instantiate

            embedder = embedders.own_network(instantiate(self.network, _convert_="all"), device, self.precision)
        elif self.kind == "frames":
            model = content.ContentModel(self.checkpoint, device, self.precision)
            embedder = embedders.frame_mean(model, self.layer, self._constants, self.seconds_per_batch(device))
        else:
            embedder = (embedders.clap if self.kind == "clap" else embedders.x_vector)(
                self.checkpoint, device, self.precision
            )
        return embedders.WindowModel(embedder, device, self.rate)

    def compute_batch(self, model: Any, batch: Sequence[Samples], wanted: Set[str]) -> list[dict[str, Array]]:
        spans, seconds = [self._windows(len(samples)) for samples in batch], self.seconds_per_batch(model.device)
        weighted = self.tail == "weighted"
        vectors = model.run(batch, spans, normalize=self.normalize, weighted=weighted, batch_seconds=seconds)
        return [{self.output: x} for x in vectors]
