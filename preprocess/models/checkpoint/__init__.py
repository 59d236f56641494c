"""Finding a model's files and naming its weights, without loading it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from preprocess.errors import SettingsError
from preprocess.models.checkpoint import pinned
from preprocess.models.checkpoint.files import CONFIG, PICKLED, SAFE, extractor_settings, read_json, weight_files
from preprocess.util.hashing import hash_file, hash_value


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
    return Checkpoint(
        name=name,
        folder=str(folder.absolute()),
        config=config,
        preprocessor=extractor_settings(folder),
        weights=digest,
        files=tuple(str(path.absolute()) for path in weights),
    )
