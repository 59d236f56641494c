"""The ``embedding`` stage: cut windows, encode each to a vector, and average them."""

import math
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

from preprocess.dsp.types import Array, Samples
from preprocess.models.encoders.geometry import geometry_of
from preprocess.models.encoders.speaker import Constants, find_constants
from preprocess.stages.api import GRID_SETTINGS, Clip, Condition, Context, Output, require, require_positive, setting
from preprocess.stages.encoders.model import ModelStage
from preprocess.util.targets import contents_of

_GPU_WINDOWS = 32  # in a batch, at the least
_SHORTEST_WINDOW = 0.1  # seconds

USES_MODEL = Condition("network={}", lambda x: not x.network)
USES_NETWORK = Condition("a network", lambda x: x.network)


@dataclass(frozen=True, kw_only=True)
class Embedding(ModelStage):
    """The defaults give a speaker embedding for zero-shot voices. ``network`` takes the place of ``model``."""

    progress_label: ClassVar[str] = "embedding"

    model: str = setting("microsoft/wavlm-base-plus-sv", needs=USES_MODEL)
    network: dict[str, Any] = field(default_factory=dict)
    network_sample_rate: int = setting(16000, needs=USES_NETWORK)
    window_seconds: float = 2.0
    hop_seconds: float | None = 1.0
    max_windows: int | None = None
    tail: Literal["pad", "keep", "weighted", "drop"] = "pad"
    normalize: bool = True
    layer: int = setting(-1, needs=USES_MODEL)
    standardize: bool = setting(False, needs=USES_MODEL)
    speaker_constants: str | None = setting(None, needs=Condition("standardize=true", lambda x: x.standardize))
    output: str = setting("embedding", affects=False)
    _speaker_constants: Constants | None = setting(None)
    _network: Any = setting(None)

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
        constants = None
        if self.standardize:
            constants = find_constants(self.speaker_constants, stage.checkpoint, layer, geometry.width)
        return replace(stage, layer=layer, _speaker_constants=constants)

    @property
    def kind(self) -> str:
        if self.network:
            return "network"
        if self.checkpoint.family.startswith("clap"):
            return "clap"
        return "x-vector" if self.checkpoint.has_head("ForXVector") else "frames"

    @property
    def rate(self) -> int:
        return self.network_sample_rate if self.network else self.checkpoint.sample_rate

    @property
    def outputs(self) -> Sequence[Output]:
        width = geometry_of(self.checkpoint).width if self.kind == "frames" else 512
        return (Output(self.output, ("channels",), width=width, ignores=GRID_SETTINGS),)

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
        size = round(self.window_seconds * self.rate)
        hop = max(round((self.hop_seconds or 0) * self.rate), 1)
        hops = max(length - size, 0) / hop
        count = 1 + (math.floor(hops) if self.tail == "drop" else math.ceil(hops))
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
            embedder = embedders.frame_mean(model, self.layer, self._speaker_constants, self.seconds_per_batch(device))
        elif self.kind == "clap":
            embedder = embedders.clap(self.checkpoint, device, self.precision)
        else:
            embedder = embedders.x_vector(self.checkpoint, device, self.precision)
        return embedders.WindowModel(embedder, device, self.rate)

    def compute_batch(self, model: Any, batch: Sequence[Samples], wanted: Set[str]) -> list[dict[str, Array]]:
        spans = [self._windows(len(samples)) for samples in batch]
        seconds = self.seconds_per_batch(model.device)
        weighted = self.tail == "weighted"
        vectors = model.run(batch, spans, normalize=self.normalize, weighted=weighted, batch_seconds=seconds)
        return [{self.output: x} for x in vectors]
