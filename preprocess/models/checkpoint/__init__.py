"""Finding a model's files and naming its weights, without loading it."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from preprocess.errors import SettingsError
from preprocess.models.checkpoint import pinned
from preprocess.util.hashing import hash_file, hash_value

CONFIG = "config.json"
PROCESSOR, PREPROCESSOR = "processor_config.json", "preprocessor_config.json"
SAFE = ("model.safetensors", "model.safetensors.index.json")
PICKLED = ("pytorch_model.bin", "pytorch_model.bin.index.json")


@dataclass(frozen=True)
class Checkpoint:
    """A model on the local disk. ``weights`` hashes its weight files.

    ``preprocessor`` holds the settings of its feature extractor, whichever file they are in.
    """

    name: str
    folder: str
    config: dict[str, Any]
    preprocessor: dict[str, Any]
    weights: str
    files: tuple[str, ...]

    @property
    def pickled(self) -> bool:
        return self.files[0].endswith(".bin")

    @property
    def sample_rate(self) -> int:
        return int(self.preprocessor.get("sampling_rate", 48000 if self.family.startswith("clap") else 16000))

    @property
    def family(self) -> str:
        return str(self.config.get("model_type"))

    def has_head(self, suffix: str) -> bool:
        return any(name.endswith(suffix) for name in self.config.get("architectures") or ())


def locate(
    name: str, revision: str | None = None, *, allow_pickle: bool = False, also: Sequence[str] = ()
) -> Checkpoint:
    """Find ``name``, a folder or a model on the Hugging Face hub. A cached model needs no network.

    ``also`` names further files to fetch, if the model has them.
    """
    folder = Path(os.path.expanduser(name))
    pin = None if allow_pickle or folder.is_dir() else pinned.find(name, revision)
    kinds: tuple[str, ...] = SAFE + PICKLED if allow_pickle else SAFE
    if pin:
        revision, kinds = pin.commit, (pinned.FILE,)
    if not folder.is_dir():
        if name.startswith((".", "/", "~")) or name.count("/") > 1 or folder.exists():
            raise SettingsError(f"The model folder {name} does not exist. Give a folder with config.json and weights.")
        from preprocess.models.checkpoint.hub import snapshot  # it loads the hub's client

        folder = snapshot(name, revision, kinds, also)
    weights = weight_files(folder, kinds)
    if not weights and weight_files(folder, PICKLED):
        raise SettingsError(
            f"The model {name} has only pickled weights, and a pickle can run code. "
            "If you trust it, set this stage's allow_pickle=true."
        )
    if not weights:
        raise SettingsError(f"The model folder {folder} has no model.safetensors. Save the model with save_pretrained.")
    config = read_json(folder / CONFIG)
    # transformers loads the file that this key names in place of any other, and accepts a pickle there.
    if str(config.get("transformers_weights")).endswith(".bin") and not allow_pickle:
        raise SettingsError(
            f"{folder / CONFIG} asks for the pickled weights {config['transformers_weights']}, and a pickle can run "
            "code. If you trust the model, set this stage's allow_pickle=true."
        )
    try:
        if pin:
            pinned.verify(name, folder, pin)
        digest = hash_value([hash_file(path) for path in weights])
    except OSError as error:
        raise SettingsError(f"{error.filename} cannot be read: {error.strerror}. Download the model again.") from None
    # As in transformers, a section of processor_config.json takes the place of all of preprocessor_config.json.
    section = processor_section(folder)
    return Checkpoint(
        name=name,
        folder=str(folder.absolute()),
        config=config,
        preprocessor=read_if_present(folder / PREPROCESSOR) if section is None else section,
        weights=digest,
        files=tuple(str(path.absolute()) for path in weights),
    )


def weight_files(folder: Path, kinds: tuple[str, ...]) -> list[Path]:
    """The first of ``kinds`` that is in ``folder``, or if that is an index, the files that it lists."""
    for path in (folder / kind for kind in kinds):
        if path.exists() and path.suffix == ".json":
            return [folder / part for part in sorted(set(read_json(path).get("weight_map", {}).values()))]
        if path.exists():
            return [path]
    return []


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
