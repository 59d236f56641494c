"""The files that transformers saves a model as."""

import json
import os
from pathlib import Path
from typing import Any

from preprocess.errors import SettingsError

CONFIG = "config.json"
PROCESSOR, PREPROCESSOR = "processor_config.json", "preprocessor_config.json"
SAFE = ("model.safetensors", "model.safetensors.index.json")
PICKLED = ("pytorch_model.bin", "pytorch_model.bin.index.json")


def weight_files(folder: Path, kinds: tuple[str, ...]) -> list[Path]:
    """The first of ``kinds`` that is in ``folder``, or if that is an index, the files that it lists."""
    for path in (folder / kind for kind in kinds):
        if path.exists() and path.suffix == ".json":
            return [folder / part for part in sorted(set(read_json(path).get("weight_map", {}).values()))]
        if path.exists():
            return [path]
    return []


def extractor_settings(folder: Path) -> dict[str, Any]:
    """As in transformers, a section of processor_config.json takes the place of all of preprocessor_config.json."""
    section = processor_section(folder)
    return read_if_present(folder / PREPROCESSOR) if section is None else section


def processor_section(folder: Path) -> dict[str, Any] | None:
    processor = read_if_present(folder / PROCESSOR)
    section = processor.get("feature_extractor", processor.get("audio_processor"))
    if section is not None and not isinstance(section, dict):
        raise SettingsError(
            f"{folder / PROCESSOR} has {section!r} in place of the feature extractor's settings. Save the model again."
        )
    return section


def read_if_present(path: Path) -> dict[str, Any]:
    """A link that leads nowhere, as in a careless copy of the hub's cache, is a damaged file and not an absent one."""
    return read_json(path) if os.path.lexists(path) else {}


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise SettingsError(f"{path} cannot be read ({error}). Download or save the model again.") from None
