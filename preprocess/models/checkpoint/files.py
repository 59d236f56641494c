"""The files that transformers saves a model as."""

import json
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


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise SettingsError(f"{path} cannot be read ({error}). Download or save the model again.") from None
