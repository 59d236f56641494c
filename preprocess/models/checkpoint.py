"""Finding a model's files and naming its weights, without loading it."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from preprocess.errors import SettingsError
from preprocess.hashing import hash_file, hash_value

_SAFE = ("model.safetensors", "model.safetensors.index.json")
_PICKLED = ("pytorch_model.bin", "pytorch_model.bin.index.json")
_PREPROCESSOR = "preprocessor_config.json"


@dataclass(frozen=True)
class Checkpoint:
    """A model on the local disk. ``weights`` hashes its weight files, and ``digest`` its configuration too."""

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
    def digest(self) -> str:
        return hash_value([self.config, self.preprocessor, self.weights])

    @property
    def family(self) -> str:
        return str(self.config.get("model_type"))

    def has_head(self, suffix: str) -> bool:
        return any(name.endswith(suffix) for name in self.config.get("architectures") or ())


def locate(name: str, revision: str | None = None, *, allow_pickle: bool = False) -> Checkpoint:
    """Find ``name``, a folder or a model on the Hugging Face hub. A cached model needs no network."""
    kinds = _SAFE + _PICKLED if allow_pickle else _SAFE
    folder = Path(os.path.expanduser(name))
    if not folder.is_dir():
        if name.startswith((".", "/", "~")) or name.count("/") > 1 or folder.exists():
            raise SettingsError(f"The model folder {name} does not exist. Give a folder with config.json and weights.")
        folder = _from_hub(name, revision, kinds)
    weights = _weights(folder, kinds)
    if not weights and _weights(folder, _PICKLED):
        raise SettingsError(
            f"The model {name} has only pickled weights, and a pickle can run code. "
            "If you trust it, set this stage's allow_pickle=true."
        )
    if not weights:
        raise SettingsError(f"The model folder {folder} has no model.safetensors. Save the model with save_pretrained.")
    config = _read_json(folder / "config.json")
    preprocessor = _read_json(folder / _PREPROCESSOR) if (folder / _PREPROCESSOR).exists() else {}
    try:
        digest = hash_value([hash_file(path) for path in weights])
    except OSError as error:
        raise SettingsError(f"{error.filename} cannot be read: {error.strerror}. Download the model again.") from None
    return Checkpoint(
        name, str(folder.absolute()), config, preprocessor, digest, tuple(str(x.absolute()) for x in weights)
    )


def _weights(folder: Path, kinds: tuple[str, ...]) -> list[Path]:
    for path in (folder / kind for kind in kinds):
        if path.exists() and path.suffix == ".json":
            return [folder / part for part in sorted(set(_read_json(path).get("weight_map", {}).values()))]
        if path.exists():
            return [path]
    return []


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise SettingsError(f"{path} cannot be read ({error}). Download or save the model again.") from None


def _from_hub(name: str, revision: str | None, kinds: tuple[str, ...]) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    def fetch(file: str) -> bool:
        try:
            hf_hub_download(name, file, revision=commit)
        except EntryNotFoundError:
            return False
        return True

    try:
        cached = try_to_load_from_cache(name, "config.json", revision=revision)
        if isinstance(cached, str):
            weights = _weights(Path(cached).parent, kinds)
            knows_preprocessor = try_to_load_from_cache(name, _PREPROCESSOR, revision=revision) is not None
            if weights and all(path.exists() for path in weights) and knows_preprocessor:
                return Path(cached).parent
        folder = Path(hf_hub_download(name, "config.json", revision=revision)).parent
        commit = folder.name
        fetch(_PREPROCESSOR)
        if not any(fetch(kind) for kind in kinds):
            hint = (
                "" if _PICKLED[0] in kinds else "; if it has only pickled ones and you trust it, set allow_pickle=true"
            )
            raise OSError(f"no weights could be downloaded{hint}")
        for path in _weights(folder, kinds):
            fetch(path.name)
    except Exception as error:  # the hub client raises its own, its HTTP library's and the standard errors
        cause = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
        raise SettingsError(
            f"The model {name} is not a folder here and could not be fetched from the Hugging Face hub ({cause}). "
            "Check its name and the network, or give a folder that holds the model."
        ) from None
    return folder
