"""A user's folder of noises or impulse responses, from which augmentation draws."""

import os
from dataclasses import dataclass
from typing import Self

import numpy as np

from preprocess.corpus.files.walk import is_audio_name, walk
from preprocess.stages.api import require
from preprocess.util.hashing import hash_value
from preprocess.util.paths import absolute


@dataclass(frozen=True)
class SoundFolder:
    """``digest`` goes by the files' names, sizes and times, since reading gigabytes of noise would slow every run."""

    root: str
    names: tuple[str, ...]
    digest: str

    @classmethod
    def at(cls, setting: str, given: str) -> Self:
        """``given`` may also be one file. Raises ``ValueError``."""
        path = absolute(given)
        require(os.path.exists(path), f"{setting}={given} does not exist. Give a folder of audio files")
        if os.path.isdir(path):
            root, names = path, ["/".join((*parts, x)) for _, parts, files in walk(path) for x in files]
        else:
            root, names = os.path.dirname(path), [os.path.basename(path)]
        names = [name for name in names if is_audio_name(name)]
        require(bool(names), f"{setting}={given} holds no audio file. Correct the path")
        try:
            statuses = [os.stat(os.path.join(root, name)) for name in names]
            digest = hash_value(
                [[name.encode().hex(), x.st_size, x.st_mtime_ns] for name, x in zip(names, statuses, strict=True)]
            )
        except OSError as error:
            raise ValueError(f"{error.filename} cannot be read: {error.strerror}. Mend or remove it") from None
        except UnicodeEncodeError as error:
            raise ValueError(f"{error.object!a} in {given} has a name that is not UTF-8. Rename it") from None
        return cls(root, tuple(names), digest)

    def draw(self, random: np.random.Generator) -> str:
        return self.names[random.integers(len(self.names))]

    def path_of(self, name: str) -> str:
        return os.path.join(self.root, name)
