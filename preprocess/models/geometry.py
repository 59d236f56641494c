"""The shape and timing of a frame encoder's output, from its configuration alone."""

import math
from dataclasses import dataclass

from preprocess.errors import SettingsError
from preprocess.models.checkpoint import Checkpoint

WAV2VEC2_FAMILIES = ("wav2vec2", "hubert", "wavlm")


@dataclass(frozen=True)
class Geometry:
    """Step k of the output sees ``field`` samples and is centred on sample ``k * stride + centre``."""

    sample_rate: int
    stride: int
    field: int
    centre: float
    width: int
    layers: int
    tokens: int | None = None  # classes of the CTC head, if there is one

    @property
    def rate(self) -> float:
        return self.sample_rate / self.stride

    def steps(self, num_samples: int) -> int:
        return (num_samples - self.field) // self.stride + 1


def geometry_of(checkpoint: Checkpoint) -> Geometry:
    config = checkpoint.config
    rate = int(checkpoint.preprocessor.get("sampling_rate", 16000))
    if checkpoint.family not in WAV2VEC2_FAMILIES or config.get("add_adapter"):
        raise SettingsError(
            f"The model {checkpoint.name} is of type {checkpoint.family}"
            f"{' with an adapter' if config.get('add_adapter') else ''}, which this stage cannot run. "
            f"Use one of: {', '.join(WAV2VEC2_FAMILIES)}."
        )
    try:
        strides, kernels = config["conv_stride"], config["conv_kernel"]
        field = 1 + sum((kernel - 1) * math.prod(strides[:i]) for i, kernel in enumerate(kernels))
        tokens = config["vocab_size"] if checkpoint.has_head("ForCTC") else None
        width, layers = config["hidden_size"], config["num_hidden_layers"]
    except KeyError as error:
        raise SettingsError(f"config.json of {checkpoint.name} lacks {error}. Save the model again.") from None
    return Geometry(rate, math.prod(strides), field, field / 2, width, layers, tokens)
