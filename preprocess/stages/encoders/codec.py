"""The ``codec`` stage: the tokens of a neural audio codec."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from preprocess.dsp.types import Array, Samples
from preprocess.models.codecs.shape import CodecShape, codec_shape
from preprocess.stages.api import GRID_SETTINGS, Clip, Context, Output, require, setting
from preprocess.stages.encoders.model import ModelStage


@dataclass(frozen=True, kw_only=True)
class Codec(ModelStage):
    """``codebooks`` defaults to 8 for Mimi and EnCodec, and to all for other codecs."""

    progress_label: ClassVar[str] = "encoding tokens"

    model: str = "kyutai/mimi"
    codebooks: int | None = None
    output: str = setting("codes", affects=False)

    @property
    def shape(self) -> CodecShape:
        return codec_shape(self.checkpoint)

    def resolve(self, context: Context) -> Self:
        stage = self.located()
        most = stage.shape.codebooks
        count = stage.shape.usual_codebooks if self.codebooks is None else self.codebooks
        require(1 <= count <= most, f"codebooks={count} must be from 1 to {most}, which is all that {self.model} has")
        return replace(stage, codebooks=count)

    @property
    def outputs(self) -> Sequence[Output]:
        axes = "codebooks", "steps"
        width = self.codebooks or 0
        return (Output(self.output, axes, "int64", rate=self.shape.rate, width=width, ignores=GRID_SETTINGS),)

    def prepare(self, clip: Clip) -> Samples:
        return clip.audio(self.shape.sample_rate)

    def load(self, device: str) -> Any:
        from preprocess.models.codecs.codec import CodecEncoder

        return CodecEncoder(self.checkpoint, self.codebooks or 0, device, self.precision)

    def is_thread_safe(self, encoder: Any) -> bool:
        return type(self) is Codec and bool(encoder.is_thread_safe)  # a subclass may keep state of its own

    def compute_batch(self, encoder: Any, batch: Sequence[Samples], wanted: Set[str]) -> list[dict[str, Array]]:
        results: list[dict[str, Array]] = encoder.run(batch, self.output)
        return results
