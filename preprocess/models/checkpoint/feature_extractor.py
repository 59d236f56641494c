"""The settings of a model's feature extractor, such as its sample rate."""

import os
from pathlib import Path
from typing import Any

from preprocess.errors import SettingsError
from preprocess.models.checkpoint.files import PREPROCESSOR, PROCESSOR, read_json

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


def read(folder: Path) -> dict[str, Any]:
    """As in transformers, a section of processor_config.json takes the place of all of preprocessor_config.json."""
    section = processor_section(folder)
    return _read_if_present(folder / PREPROCESSOR) if section is None else section


def processor_section(folder: Path) -> dict[str, Any] | None:
    processor = _read_if_present(folder / PROCESSOR)
    section = processor.get("feature_extractor", processor.get("audio_processor"))
    if section is not None and not isinstance(section, dict):
        raise SettingsError(
            f"{folder / PROCESSOR} has {section!r} in place of the feature extractor's settings. Save the model again."
        )
    return section


def to_hash(folder: Path, config: dict[str, Any]) -> dict[str, Any]:
    """Output directories record a hash of preprocessor_config.json alone, or of nothing where that file is absent.
    They stay up to date unless processor_config.json gives other results."""
    settings = read(folder)
    try:
        recorded = _read_if_present(folder / PREPROCESSOR)
    except SettingsError:  # a damaged file that is overridden does no harm
        return settings
    return recorded if _effect(recorded, config) == _effect(settings, config) else settings


def defaults(config: dict[str, Any]) -> dict[str, Any]:
    """What holds for a model with this config.json where its files do not say."""
    family = str(config.get("model_type"))
    if family.startswith("clap"):
        return _CLAP
    if family == "whisper":
        return _WHISPER | {"feature_size": config.get("num_mel_bins")}
    return _WAV2VEC2


def _effect(settings: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    return defaults(config) | {name: value for name, value in settings.items() if name not in _NO_EFFECT}


def _read_if_present(path: Path) -> dict[str, Any]:
    """A link that leads nowhere, as in a careless copy of the hub's cache, is a damaged file and not an absent one."""
    return read_json(path) if os.path.lexists(path) else {}
