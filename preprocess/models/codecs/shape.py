"""The rate and size of a neural codec's codes, from its configuration alone."""

import math
from dataclasses import dataclass

from preprocess.errors import SettingsError
from preprocess.models.checkpoint import Checkpoint

CODECS = ("mimi", "encodec", "dac", "xcodec", "wavtokenizer")
_USUAL_CODEBOOKS = 8  # of Mimi and EnCodec, which have many more than models are trained on


@dataclass(frozen=True)
class CodecShape:
    """Step k of the codes stands for the ``stride`` samples from ``k * stride``."""

    sample_rate: int
    stride: int
    codebooks: int
    usual_codebooks: int

    @property
    def rate(self) -> float:
        return self.sample_rate / self.stride


def codec_shape(checkpoint: Checkpoint) -> CodecShape:
    config, family = checkpoint.config, checkpoint.family
    if family not in CODECS:
        raise SettingsError(
            f"The model {checkpoint.name} is of type {family}, which this stage cannot run. Use a codec of one of "
            f"these types: {', '.join(CODECS)}."
        )
    scales_chunks = config.get("chunk_length_s") or (family == "encodec" and config.get("normalize"))
    if config.get("audio_channels", 1) != 1 or scales_chunks:
        raise SettingsError(
            f"The model {checkpoint.name} takes stereo or scales each chunk, so its codes alone do not hold a mono "
            "clip. Use another, such as facebook/encodec_24khz or facebook/encodec_32khz."
        )
    try:
        rate = config["sample_rate" if family == "xcodec" else "sampling_rate"]
        acoustic = config["acoustic_model_config"] if family == "xcodec" else config
        stride = math.prod(acoustic["downsampling_ratios" if family in ("dac", "xcodec") else "upsampling_ratios"])
        if family == "mimi":  # it halves the rate once more, after its transformer
            stride = round(rate / config["frame_rate"]) if config.get("frame_rate") else 2 * stride
            count = config.get("num_quantizers", 32)
        elif family in ("encodec", "xcodec"):
            bits = math.ceil(rate / stride) * math.ceil(math.log2(config["codebook_size"]))  # a second, in a codebook
            count = int(1000 * config["target_bandwidths"][-1] // bits)
        else:
            count = config["n_codebooks"] if family == "dac" else 1
    except KeyError as error:
        raise SettingsError(f"config.json of {checkpoint.name} lacks {error}. Save the model again.") from None
    return CodecShape(rate, stride, count, min(count, _USUAL_CODEBOOKS) if family in ("mimi", "encodec") else count)
