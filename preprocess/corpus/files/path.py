"""The paths through which every format lists and opens a corpus's files, wherever those lie."""

import io
import os
import pathlib
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from preprocess.corpus.files.tree import Tree
from preprocess.util.paths import slashed


@dataclass(slots=True, unsafe_hash=True)
class Path:
    """As much of ``pathlib.Path`` as the formats need, on the disk or in the ``tree`` of a bucket or an archive.

    ``str`` gives the name that sources and messages have, such as s3://bucket/corpus/1.wav or /data/a.zip::1.wav.
    """

    inner: str  # on the disk, or within its tree
    tree: Tree | None = None
    corpus: "Places | None" = field(default=None, compare=False)

    def __str__(self) -> str:
        return self.tree.name_of(self.inner) if self.tree else self.inner

    def __fspath__(self) -> str:
        if self.tree:
            raise TypeError(f"{self} is not on a disk")
        return self.inner

    def __truediv__(self, name: str) -> "Path":
        return self.at(os.path.join(self.inner, name))

    def at(self, inner: str) -> "Path":
        return Path(slashed(inner), self.tree, self.corpus)

    def as_corpus(self, root: "Path | None") -> Self:
        """With itself as the ``top`` of every path that is derived from it, and that as their ``root``."""
        return replace(self, corpus=Places(self, root))

    @property
    def top(self) -> "Path":
        return replace(self.corpus.top, corpus=self.corpus) if self.corpus else self

    @property
    def root(self) -> "Path | None":
        return replace(self.corpus.root, corpus=self.corpus) if self.corpus and self.corpus.root else None

    def named(self, name: str) -> "Path":
        """The reverse of ``str``, for any file of the same corpus or of the disk."""
        places = (self.corpus.root, self.corpus.top) if self.corpus else ()
        for place in places:
            if place and place.tree and name.startswith(place.tree.prefix):
                return Path(place.tree.path_of(name), place.tree, self.corpus)
        return Path(name, None, self.corpus)

    def holds(self, name: str) -> bool:
        """Whether that is the name of a file within this folder."""
        return self in self.named(name).parents

    @property
    def prefix(self) -> str:
        """How the names of this folder's files begin."""
        return self.tree.prefix if self.tree and self.inner == self.tree.top else str(self).removesuffix("/") + "/"

    @property
    def name(self) -> str:
        return self.inner.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return os.path.splitext(self.name)[0]

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.inner)[1]

    @property
    def parent(self) -> "Path":
        return self.at(os.path.dirname(self.inner))

    @property
    def parents(self) -> list["Path"]:
        return [self.at(str(folder)) for folder in pathlib.PurePath(self.inner).parents]

    def with_name(self, name: str) -> "Path":
        return self.parent / name

    def relative_to(self, folder: "Path") -> str:
        """It may lead upwards."""
        return slashed(os.path.relpath(self.inner, folder.inner))

    def resolve(self) -> "Path":
        return self if self.tree else self.at(os.path.realpath(self.inner))

    def is_file(self) -> bool:
        return self.tree.is_file(self.inner) if self.tree else os.path.isfile(self.inner)

    def is_dir(self) -> bool:
        return self.tree.is_dir(self.inner) if self.tree else os.path.isdir(self.inner)

    def exists(self) -> bool:
        return self.is_file() or self.is_dir() if self.tree else os.path.exists(self.inner)

    def lexists(self) -> bool:
        """Also for a link that leads nowhere, and for a damaged member."""
        return self.tree.lists(self.inner) if self.tree else os.path.lexists(self.inner)

    def is_readable(self) -> bool:
        return self.exists() if self.tree else os.access(self.inner, os.R_OK)

    def open(self, mode: Literal["rb"]) -> io.BufferedReader:
        return self.tree.open(self.inner) if self.tree else open(self.inner, mode)

    def entries(self) -> tuple[list[str], list[str]]:
        """The names of its sub-folders, and of all else."""
        if self.tree:
            return self.tree.entries(self.inner)
        _, folders, files = next(os.walk(self.inner, onerror=_raise))
        return folders, files


@dataclass(frozen=True)
class Places:
    """``corpus.path`` and ``corpus.root``. A corpus's paths carry them, since a listing may name files in both."""

    top: Path
    root: Path | None


AnyPath = Path | pathlib.Path


def _raise(error: OSError) -> None:
    raise error
