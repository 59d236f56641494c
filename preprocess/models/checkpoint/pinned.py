"""Models that are published only as pickles. Each loads without ``allow_pickle`` as one exact file."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from preprocess.errors import SettingsError

FILE = "pytorch_model.bin"


@dataclass(frozen=True)
class Pin:
    commit: str
    sha256: str


PINS = {
    "microsoft/wavlm-base-plus-sv": Pin(
        commit="feb593a6c23c1cc3d9510425c29b0a14d2b07b1e",
        sha256="e906bce2fa42fb497a1d1a9ecf81548adb7e03b12a5644e32d2f42f0d6500fad",
    ),
}


def find(name: str, revision: str | None) -> Pin | None:
    pin = PINS.get(name)
    return pin if pin and revision in (None, pin.commit) else None


def verify(name: str, folder: Path, pin: Pin) -> None:
    """The commit alone would not do, since a mirror or a shared cache can hold anything under it."""
    with open(folder / FILE, "rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if found != pin.sha256:
        raise SettingsError(
            f"{folder / FILE} is not the published file of {name}: its SHA-256 is {found}, and not {pin.sha256}. "
            "A pickle can run code, so it is not loaded. Remove the model from the cache to download it again; or if "
            "you trust the file, set this stage's allow_pickle=true."
        )
