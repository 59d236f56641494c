"""The ``embedding`` stage: cut windows, encode each to a vector, and average them."""

import math
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

from preprocess.dsp.types import Array, Samples
from preprocess.models.encoders.geometry import geometry_of
from preprocess.models.encoders.speaker import Constants, find_constants
from preprocess.models.speakers.equalizer import equalized
from preprocess.models.speakers.files import GE2E, RATE, SpeakerFile, find_speaker_file
from preprocess.stages.api import GRID_SETTINGS, Clip, Condition, Context, Output, require, require_positive, setting
from preprocess.stages.encoders.model import ModelStage
from preprocess.util.targets import contents_of

_GPU_WINDOWS = 32  # in a batch, at the least
_SHORTEST_WINDOW = 0.1  # seconds
_GE2E_EQUALIZE = 0.7  # with less it hears the microphone, and with more it loses some of the voice

USES_MODEL = Condition("network={}", lambda x: not x.network)
USES_NETWORK = Condition("a network", lambda x: x.network)


@dataclass(frozen=True, kw_only=True)
class Embedding(ModelStage):
    """The defaults give a speaker embedding for zero-shot voices. ``network`` takes the place of ``model``."""

    progress_label: ClassVar[str] = "embedding"

    model: str = setting(GE2E, needs=USES_MODEL)
    network: dict[str, Any] = field(default_factory=dict)
    network_sample_rate: int = setting(16000, needs=USES_NETWORK)
    window_seconds: float = 2.0
    hop_seconds: float | None = 1.0
    max_windows: int | None = None
    tail: Literal["pad", "keep", "weighted", "drop"] | None = None
    equalize: float | None = setting(None, affects=lambda stage: stage.equalize)
    normalize: bool = True
    layer: int = setting(-1, needs=USES_MODEL)
    standardize: bool = setting(False, needs=USES_MODEL)
    speaker_constants: str | None = setting(None, needs=Condition("standardize=true", lambda x: x.standardize))
    output: str = setting("embedding", affects=False)
    _speaker_constants: Constants | None = setting(None)
    _network: Any = setting(None)
    _speaker_file: SpeakerFile | None = setting(None, affects=lambda stage: stage._speaker_file)

    def resolve(self, context: Context) -> Self:
        require_positive(self, "hop_seconds", "max_windows", "network_sample_rate", "batch_seconds")
        if self.window_seconds < _SHORTEST_WINDOW:
            raise ValueError(f"window_seconds={self.window_seconds:g} must be {_SHORTEST_WINDOW} or more")
        stage = self._with_model()
        usual_tail: Literal["weighted", "pad"] = "weighted" if stage._speaker_file else "pad"
        stage = replace(stage, hop_seconds=self.hop_seconds or self.window_seconds, tail=self.tail or usual_tail)
        if self.equalize is None and stage.kind == GE2E:
            stage = replace(stage, equalize=_GE2E_EQUALIZE)
        require(0 <= (stage.equalize or 0) <= 1, f"equalize={stage.equalize} is a share, so it must be from 0 to 1")
        require(not stage.equalize or stage.rate == RATE, "equalize is for models of speech at 16 kHz, so leave it out")
        if stage.kind == "network":
            return stage
        if stage.kind != "frames":
            if self.layer != -1 or self.standardize:
                raise ValueError(f"{self.model} gives one vector, so leave layer and standardize out")
            return stage
        geometry = geometry_of(stage.checkpoint)
        layer = geometry.layer("layer", self.layer)
        constants = None
        if self.standardize:
            constants = find_constants(self.speaker_constants, stage.checkpoint, layer, geometry.width)
        return replace(stage, layer=layer, _speaker_constants=constants)

    def _with_model(self) -> Self:
        if self.network:
            require("_target_" in self.network, "network needs a _target_: a class or function that gives the network")
            return replace(self, _network=contents_of(self.network, "network"))
        file = find_speaker_file(self.model, self.revision)
        return replace(self, _speaker_file=file) if file else self.located()

    @property
    def kind(self) -> str:
        if self.network:
            return "network"
        if self._speaker_file:
            return self._speaker_file.kind
        if self.checkpoint.family.startswith("clap"):
            return "clap"
        return "x-vector" if self.checkpoint.has_head("ForXVector") else "frames"

    @property
    def rate(self) -> int:
        if self._speaker_file:
            return RATE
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
        samples = samples[: self._windows(len(samples))[-1].stop]
        return equalized(samples, self.equalize) if self.equalize else samples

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
        from preprocess.models.encoders import embedders
        from preprocess.models.encoders.content import ContentModel
        from preprocess.models.speakers.filter_banks import FilterBankModel
        from preprocess.models.speakers.ge2e import Ge2e

        embedder: embedders.Embedder
        if self._speaker_file and self.kind == GE2E:
            embedder = Ge2e(self._speaker_file.path, device)
        elif self._speaker_file:
            embedder = embedders.own_network(FilterBankModel(self._speaker_file.path, device), device, "float32")
        elif self.kind == "network":
            from hydra.utils import instantiate

            embedder = embedders.own_network(instantiate(self.network, _convert_="all"), device, self.precision)
        elif self.kind == "frames":
            model = ContentModel(self.checkpoint, device, self.precision)
            embedder = embedders.frame_mean(model, self.layer, self._speaker_constants, self.seconds_per_batch(device))
        elif self.kind == "clap":
            embedder = embedders.clap(self.checkpoint, device, self.precision)
        else:
            embedder = embedders.x_vector(self.checkpoint, device, self.precision)
        return embedders.WindowModel(embedder, device, self.rate)

    def is_thread_safe(self, model: Any) -> bool:
        return type(self) is Embedding and self._speaker_file is not None  # a subclass may keep state of its own

    def compute_batch(self, model: Any, batch: Sequence[Samples], wanted: Set[str]) -> list[dict[str, Array]]:
        spans = [self._windows(len(samples)) for samples in batch]
        seconds = self.seconds_per_batch(model.device)
        weighted = self.tail == "weighted"
        vectors = model.run(batch, spans, normalize=self.normalize, weighted=weighted, batch_seconds=seconds)
        return [{self.output: x} for x in vectors]
