"""The shape and timing of a frame encoder's output, from its configuration alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from preprocess.errors import SettingsError
from preprocess.models.checkpoint import Checkpoint

FRAME_ENCODERS = ("wav2vec2", "hubert", "wavlm", "whisper")


@dataclass(frozen=True)
class Geometry:
    """Step k of the output starts at sample ``k * stride``, needs ``field`` samples, and is centred ``centre`` in."""

    sample_rate: int
    stride: int
    field: int
    centre: float
    width: int
    layers: int
    tokens: int | None = None  # classes of the CTC head, if there is one
    span: int | None = None  # samples to which every input is padded, and which none may exceed

    @property
    def rate(self) -> float:
        return self.sample_rate / self.stride

    def layer(self, setting: str, value: int) -> int:
        """A layer's number from 0, given one that may count back from the last."""
        if not -self.layers - 1 <= value <= self.layers:
            raise ValueError(f"{setting}={value} must be from 0 to {self.layers}, or -1 for the last")
        return value % (self.layers + 1)

    @property
    def longest_chunk(self) -> float:
        """Seconds that go through the model in one piece, unless a setting says otherwise."""
        return self.span / self.sample_rate if self.span else 40.0

    def steps(self, num_samples: int) -> int:
        return (num_samples - self.field) // self.stride + 1


def geometry_of(checkpoint: Checkpoint) -> Geometry:
    config, rate = checkpoint.config, checkpoint.sample_rate
    if checkpoint.family not in FRAME_ENCODERS or config.get("add_adapter"):
        raise SettingsError(
            f"The model {checkpoint.name} is of type {checkpoint.family}"
            f"{' with an adapter' if config.get('add_adapter') else ''}, which this stage cannot run. "
            f"Use one of: {', '.join(FRAME_ENCODERS)}."
        )
    try:
        if checkpoint.family == "whisper":
            stride = 2 * checkpoint.preprocessor.get("hop_length", 160)
            span = stride * config["max_source_positions"]
            return Geometry(rate, stride, 1, 0, config["d_model"], config["encoder_layers"], span=span)
        stride, field = stride_and_field(config["conv_stride"], config["conv_kernel"])
        tokens = config["vocab_size"] if checkpoint.has_head("ForCTC") else None
        return Geometry(rate, stride, field, field / 2, config["hidden_size"], config["num_hidden_layers"], tokens)
    except KeyError as error:
        raise SettingsError(f"config.json of {checkpoint.name} lacks {error}. Save the model again.") from None


def stride_and_field(strides: Sequence[int], kernels: Sequence[int]) -> tuple[int, int]:
    """Of a stack of convolutions without padding."""
    return math.prod(strides), 1 + sum((kernel - 1) * math.prod(strides[:i]) for i, kernel in enumerate(kernels))
