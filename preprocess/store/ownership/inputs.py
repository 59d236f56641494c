"""All that a directory and those before it read, which an export must neither replace nor join."""

import contextlib
import os
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path

from preprocess.corpus.files.walk import entries, walk
from preprocess.errors import CorpusError, NotOursError
from preprocess.io import addresses
from preprocess.store.ownership.rule import identity
from preprocess.store.provenance.lineage import Lineage, is_output_directory


class Inputs:
    def __init__(self, root: Path, planned: Lineage | None = None) -> None:
        self._directories = (planned or Lineage(root)).with_earlier()

    def files(self) -> Iterator[str]:
        """Paths or addresses, in any spelling and with repeats."""
        for directory in self._directories:
            yield from chain(directory.corpus_paths, directory.listings, directory.other_paths, directory.recordings())
        yield from self._links

    def addresses_below(self, folder: str) -> set[str]:
        """By their names from there."""
        prefix = f"{_canonical(folder)}/"
        return {x.removeprefix(prefix) for x in map(_canonical, self.files()) if x.startswith(prefix)}

    def require_apart(self, target: str) -> None:
        """Refuse a folder, which need not exist, where a later run would find what is written."""
        for directory in self._directories:
            if _lies_in(target, str(directory.root)):
                raise NotOursError(
                    f"{target} lies in the output directory {directory.root}. Give export.path a folder beside it."
                )
        for folder, directory in self._searched.items():
            if _lies_in(target, folder):
                raise NotOursError(
                    f"{directory.root} is made from {folder}, and an export to {target} would replace its files or be "
                    "taken for more of them. Give export.path a folder outside it."
                )
        if os.path.isdir(target) and identity(target) in self._folders_of_recordings:
            raise NotOursError(
                f"The corpus itself could be lost: {target} holds recordings that this directory, or one before it, "
                "is made from. Give export.path another folder."
            )
        for link, directory in self._links.items():
            if _lies_in(target, link) or _lies_in(link, target):
                raise NotOursError(
                    f"{directory.root} is made from {link}, a link to {os.path.realpath(link)}, so an export to "
                    f"{target} would replace its files or be taken for more of them. Give export.path another folder."
                )

    @cached_property
    def _folders_of_recordings(self) -> set[tuple[int, int] | None]:
        return set(map(identity, {os.path.dirname(x) for each in self._directories for x in each.recordings()}))

    @cached_property
    def _searched(self) -> dict[str, Lineage]:
        """The folders in which every file counts, at any depth."""
        found = {}
        for directory in self._directories:
            # Where a listing at its top says which files count, its other folders are not searched.
            listed = {identity(os.path.dirname(x)) for x in directory.listings if os.path.isfile(x)}
            for path in (*directory.corpus_paths, *directory.other_paths):
                is_listed = identity(path) in listed or os.path.isfile(path)
                if addresses.is_address(path) or not (is_listed or is_output_directory(Path(path))):
                    found[path] = directory
        return found

    @cached_property
    def _links(self) -> dict[str, Lineage]:
        """Those that lead out of a searched folder, also if they lead nowhere yet, or no run has seen them."""
        return {link: x for top, x in self._searched.items() if os.path.isdir(top) for link in _links_below(top)}


def _links_below(top: str) -> Iterator[str]:
    with contextlib.suppress(CorpusError):  # a run cannot read such a corpus either
        for folder, _, _ in walk(top):
            for path in (os.path.join(folder, name) for name in chain(*entries(folder))):
                # The corpus passes over a link to a folder above it.
                if os.path.islink(path) and not (os.path.isdir(path) and _lies_in(top, path)):
                    yield path


def _lies_in(path: str, folder: str) -> bool:
    """Or is it. Links are followed, and identities tell of a second mount or another letter case."""
    if addresses.is_address(path) or addresses.is_address(folder):
        return f"{_canonical(path)}/".startswith(f"{_canonical(folder)}/")
    real = Path(os.path.realpath(path))
    wanted = identity(folder)
    if wanted is None:
        return real.is_relative_to(os.path.realpath(folder))
    return wanted in map(identity, (real, *real.parents))


def _canonical(address: str) -> str:
    return address.rstrip("/").replace("s3a://", "s3://", 1).replace("gcs://", "gs://", 1)
