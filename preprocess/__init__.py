"""Turn audio corpora into training data. Only the names in ``__all__`` are public."""

import importlib
from typing import TYPE_CHECKING, Any

from preprocess._version import __version__ as __version__
from preprocess.errors import ClipError, PreprocessError

if TYPE_CHECKING:
    from preprocess.api import run
    from preprocess.audio.load import load_audio
    from preprocess.audio.location import Location
    from preprocess.audio.member import Member
    from preprocess.dsp.pyin import pyin
    from preprocess.extractor import Extractor

__all__ = ["ClipError", "Extractor", "Location", "Member", "PreprocessError", "load_audio", "pyin", "run"]

# Imported on first use, so that each user of the package pays only for its own part.
_HOMES = {
    "run": "api",
    "load_audio": "audio.load",
    "pyin": "dsp.pyin",
    "Extractor": "extractor",
    "Location": "audio.location",
    "Member": "audio.member",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'preprocess' has no attribute {name!r}")
    return getattr(importlib.import_module(f"preprocess.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
