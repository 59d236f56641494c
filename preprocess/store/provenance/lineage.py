"""What a directory was made from: its corpus, its stages' files, and the directories before it."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from preprocess.io import addresses
from preprocess.io.location import file_of
from preprocess.store.format.info import INFO, MANIFEST, PUBLISHED, REJECTED, read_info, read_state
from preprocess.store.journal.journal import Journal
from preprocess.store.journal.memory import rows_in
from preprocess.store.provenance.command import Command
from preprocess.util import resources
from preprocess.util.paths import STATE_FOLDER, slashed

# The settings of a stage that name a file or a folder even without a slash in them.
_PATH_SETTINGS = (
    "noise",
    "reverb",
    "lexicon",
    "textgrids",
    "corrections",
    "fitted_from",
    "model",
    "speaker_constants",
    "speaker_model",
    "segmentation_model",
)


def is_output_directory(folder: Path) -> bool:
    """It may have been copied without its state folder, or stopped before it had a dataset.json."""
    return os.path.isdir(folder / STATE_FOLDER) or (os.access(folder / INFO, os.R_OK) and bool(read_info(folder)))


def directory_holding(path: Path) -> Path | None:
    """The real path of the output directory that ``path`` is or lies in."""
    real = path.resolve()
    return next(filter(is_output_directory, (real, *real.parents)), None)


def given_paths(corpus: dict[str, Any]) -> list[str]:
    """Of a recorded recipe's corpus, as they were typed."""
    sources = [source if isinstance(source, str) else source["path"] for source in corpus.get("sources", ())]
    return sources or [corpus.get("path") or str(resources.SAMPLE)]


class Lineage:
    """Paths are absolute, or addresses. The directory may be unfinished, or lack any of its records."""

    def __init__(self, root: Path) -> None:
        self.root, self.info = root, read_info(root)
        self._recipe: dict[str, Any] = self.info.get("recipe", {})
        self.listings = [str(root / path) for path in read_state(root / PUBLISHED).get("listings", ())]

    @classmethod
    def planned(cls, root: Path, recipe: dict[str, Any], listings: Iterable[object]) -> "Lineage":
        """As it will be once this process has run that recipe."""
        lineage = cls(root)
        lineage._recipe, lineage._started_in = recipe, Path.cwd()
        lineage.listings += map(str, listings)
        return lineage

    def with_earlier(self) -> list["Lineage"]:
        """This directory and all that led to it, each after those that it read."""
        seen, ordered = set[Path](), list[Lineage]()

        def visit(directory: Lineage) -> None:
            seen.add(directory.root.resolve())
            for path in filter(os.path.exists, (*directory.corpus_paths, *directory.listings)):
                root = directory_holding(Path(path))
                if root and root not in seen:
                    visit(Lineage(root))
            ordered.append(directory)

        visit(self)
        return ordered

    @cached_property
    def corpus_paths(self) -> list[str]:
        corpus = self._recipe.get("corpus")
        return list(map(self._located, given_paths(corpus))) if corpus else []

    @property
    def corrections(self) -> str | None:
        """The file that ``corpus.corrections`` names."""
        named = self._recipe.get("corpus", {}).get("corrections")
        return self._located(named) if named else None

    @property
    def other_paths(self) -> list[str]:
        """The files and folders that the other settings name, such as a folder of noises."""
        corpus = self._recipe.get("corpus", {})
        named = [corpus[name] for name in ("exclude", "corrections") if corpus.get(name)]
        for stage in self._recipe.get("stages", {}).values():
            texts = {name: value for name, value in stage.items() if isinstance(value, str) and value}
            named += [
                value for name, value in texts.items() if name in _PATH_SETTINGS or "/" in slashed(value).strip("/")
            ]
        return list(filter(os.path.exists, map(self._located, named)))

    def recordings(self) -> Iterator[str]:
        """The file of every clip that the directory has known, whether it is kept, rejected or no longer listed."""
        yield from self._listed_recordings()
        with Journal(self.root) as journal:
            yield from (file_of(entry.source) for entry in journal if entry.source)

    def _listed_recordings(self) -> Iterator[str]:
        return (file_of(row["source"]) for name in (MANIFEST, REJECTED) for row in rows_in(self.root / name))

    def _located(self, given: str) -> str:
        path = addresses.local_path(given)
        return given if path is None else os.path.normpath(self._started_in / os.path.expanduser(path))

    @cached_property
    def _started_in(self) -> Path:
        """Where no command is recorded, it is the folder from which the corpus's path leads to what was read."""
        command = Command.of(self.root)
        if command and os.path.isdir(command.folder):
            return Path(command.folder)
        paths = given_paths(self._recipe.get("corpus", {}))
        read = Path(next(iter(self.listings), None) or next(self._listed_recordings(), ""))
        for folder in Path.cwd(), *self.root.parents, *read.parents:
            places = (Path(os.path.normpath(folder / path)) for path in paths)
            if any(read.is_relative_to(place) and place.exists() for place in places):
                return folder
        return Path.cwd()
