"""The hash of a model that output directories record.

The first release hashed preprocessor_config.json alone, or nothing where that file is absent. Its directories stay up
to date unless processor_config.json, which takes that file's place, gives other results.
"""

from pathlib import Path
from typing import Any

from preprocess.errors import SettingsError
from preprocess.models.checkpoint import PREPROCESSOR, Checkpoint, read_if_present
from preprocess.util.hashing import hash_value

# What holds for each family where its files do not say.
_WAV2VEC2 = {"sampling_rate": 16000, "feature_size": 1, "do_normalize": True}
_WHISPER = {"sampling_rate": 16000, "hop_length": 160, "n_fft": 400, "chunk_length": 30, "dither": 0.0}
_CLAP = {
    "sampling_rate": 48000,
    "feature_size": 64,
    "hop_length": 480,
    "max_length_s": 10,
    "fft_window_size": 1024,
    "frequency_min": 0,
    "frequency_max": 14000,
    "top_db": None,
    "truncation": "fusion",
    "padding": "repeatpad",
}
_NO_EFFECT = {
    *("feature_extractor_type", "processor_class"),
    *("padding_side", "padding_value", "return_attention_mask"),  # of padding in batches, which the encoders do alone
    *("n_samples", "nb_max_frames", "nb_max_samples", "nb_frequency_bins"),  # worked out from the others
}


def model_digest(checkpoint: Checkpoint) -> str:
    """Of its configuration, its feature extractor's settings and its weights."""
    settings = checkpoint.preprocessor
    try:
        older = read_if_present(Path(checkpoint.folder, PREPROCESSOR))
    except SettingsError:  # a damaged file that is overridden does no harm
        older = settings
    is_alike = _effect(older, checkpoint) == _effect(settings, checkpoint)
    return hash_value([checkpoint.config, older if is_alike else settings, checkpoint.weights])


def _effect(settings: dict[str, Any], checkpoint: Checkpoint) -> dict[str, Any]:
    stated = {name: value for name, value in settings.items() if name not in _NO_EFFECT}
    if checkpoint.family.startswith("clap"):
        return _CLAP | stated
    if checkpoint.family == "whisper":
        return _WHISPER | {"feature_size": checkpoint.config.get("num_mel_bins")} | stated
    return _WAV2VEC2 | stated
