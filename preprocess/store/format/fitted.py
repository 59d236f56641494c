"""Fitted files: arrays in an .npz file, or a JSON object. Neither holds a pickle."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from preprocess.errors import DirectoryError
from preprocess.store.format.info import to_json
from preprocess.util.hashing import hash_bytes

SUFFIXES = (".npz", ".json")


@dataclass(frozen=True)
class FittedFile:
    checksum: str
    values: Mapping[str, Any]


def encode_fitted(name: str, values: Mapping[str, Any]) -> bytes:
    """Raises ``ValueError`` or ``TypeError`` for what the file cannot hold. Equal values give equal bytes."""
    if not isinstance(values, Mapping):
        raise ValueError("fit must return a dict")
    if name.endswith(".json"):
        return to_json(dict(values))
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for key, value in values.items():
            array = np.asarray(value)
            if array.dtype.hasobject:
                raise ValueError(f"{key} is not an array of numbers or text, and a fitted file holds no pickle")
            if array.dtype.kind in "fc" and np.isnan(array).any():
                raise ValueError(f"{key} holds NaN")
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return file.getvalue()


def read_fitted(path: Path, remedy: str) -> FittedFile:
    try:
        data = path.read_bytes()
        if path.suffix == ".json":
            values = dict(orjson.loads(data.decode("utf-8-sig")))
        else:
            with np.load(io.BytesIO(data), allow_pickle=False) as archive:
                values = dict(archive)
    except Exception as error:  # NumPy and zipfile have many kinds
        raise DirectoryError(f"The fitted file {path} cannot be read ({error}). {remedy}") from None
    return FittedFile(hash_bytes(data), values)
