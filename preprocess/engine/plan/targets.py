"""Before any work: making sure that nothing of the user's is where the planned features will go."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from preprocess.corpus.corpus import Corpus
from preprocess.engine.job import Job
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.errors import NotOursError
from preprocess.io.location import file_of
from preprocess.store import packs
from preprocess.store.ownership.owner import require_replaceable
from preprocess.store.ownership.records import Kind
from preprocess.store.ownership.rule import Judge, identity, is_linked


class Targets:
    def __init__(self, corpus: Corpus, pipeline: Pipeline, root: Path) -> None:
        self._corpus, self._pipeline, self._root = corpus, pipeline, root
        self._deepest: dict[str, str] = {}  # for each folder that is written in, how much of it exists
        self._audio_folders: set[str] = set()
        self._audio = {name for name, placement in pipeline.placements.items() if placement.container == "wav"}
        self._judges: dict[bool, Judge] = {}

    def check(self, jobs: list[Job]) -> None:
        """Refuse the run if a file is in the way, and else tell each job which files it may replace."""
        root, pipeline = self._root, self._pipeline
        if not jobs:
            return
        if pipeline.layout.packed:  # packs get new names, and replace nothing
            _deepest_folder(root, packs.FOLDER)
            return
        checked = set(self._audio_folders)
        judge = self._judge(writes_audio=any(self._audio & job.missing for job in jobs))
        require_replaceable(root, verdicts := judge.verdicts(self._in_existing_folders(jobs)))
        _require_apart([root / x for x in self._audio_folders - checked if is_linked(root, x)], self._corpus)
        if not verdicts:
            return
        for job in jobs:
            found = (verdicts[path] for path in _targets(job, pipeline) if path in verdicts)
            job.replaces = {verdict.stamp: verdict.standing for verdict in found}

    def _judge(self, *, writes_audio: bool) -> Judge:
        if writes_audio not in self._judges:
            sources = self._corpus.sources(beyond_limit=writes_audio)  # only audio can be a recording
            inputs = chain(map(str, self._corpus.listings), map(file_of, sources))
            self._judges[writes_audio] = Judge(self._root, [Kind.FEATURE], inputs)
        return self._judges[writes_audio]

    def _in_existing_folders(self, jobs: list[Job]) -> Iterator[str]:
        for path in (path for job in jobs for path in _targets(job, self._pipeline)):
            if (folder := os.path.dirname(path)) not in self._deepest:
                self._deepest[folder] = _deepest_folder(self._root, folder)
            if path.endswith(".wav"):
                self._audio_folders.add(self._deepest[folder])
            if self._deepest[folder] == folder:
                yield path


def _targets(job: Job, pipeline: Pipeline) -> list[str]:
    return [pipeline.placements[name].file(job.entry.stem) for name in job.missing if name in pipeline.placements]


def _deepest_folder(root: Path, folder: str) -> str:
    """``folder``, or the nearest one above it that exists."""
    while folder and not os.path.lexists(root / folder):
        folder = os.path.dirname(folder)
    if not folder or os.path.isdir(root / folder):
        return folder
    if not os.path.exists(root / folder):
        raise NotOursError(
            f"{root / folder} is a link to {os.readlink(root / folder)}, which is not there. Connect its disk, or "
            "remove the link to have the features made anew."
        )
    raise NotOursError(
        f"{root / folder} is a file, where this run needs a folder. Move it, or choose another output_dir."
    )


def _require_apart(linked: list[Path], corpus: Corpus) -> None:
    """Audio that is written among the recordings would be taken for recordings by the next run."""
    if not linked:
        return
    folders = {os.path.dirname(file_of(item.source)) for item in corpus}
    folders.update(os.path.expanduser(path) for path, _ in corpus.places if path)
    theirs = set(map(identity, folders))
    if shared := next((folder for folder in linked if identity(folder) in theirs), None):
        raise NotOursError(
            f"{shared} leads to {shared.resolve()}, a folder of the corpus, where recordings could be overwritten. "
            "Remove the link. To store no copy of the audio, set stages.audio.write=false."
        )
