"""Before any work: making sure that nothing of the user's is where the planned features will go."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from preprocess.audio.location import file_of
from preprocess.corpus.corpus import Corpus
from preprocess.engine.job import Job
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.errors import NotOursError
from preprocess.store import packs
from preprocess.store.ownership.owner import require_replaceable
from preprocess.store.ownership.records import Kind
from preprocess.store.ownership.rule import identity, is_linked, judge


def check_targets(jobs: list[Job], corpus: Corpus, pipeline: Pipeline, root: Path) -> None:
    """Refuse the run if a file is in the way, and else tell each job which files it may replace."""
    if not jobs:
        return
    if pipeline.layout.packed:  # packs get new names, and replace nothing
        _deepest_folder(root, packs.FOLDER)
        return
    deepest: dict[str, str] = {}  # for each folder that is written in, how much of it exists
    audio_folders = set[str]()

    def in_existing_folders() -> Iterator[str]:
        for path in (path for job in jobs for path in _targets(job, pipeline)):
            if (folder := os.path.dirname(path)) not in deepest:
                deepest[folder] = _deepest_folder(root, folder)
            if path.endswith(".wav"):
                audio_folders.add(deepest[folder])
            if deepest[folder] == folder:
                yield path

    audio = {name for name, placement in pipeline.placements.items() if placement.container == "wav"}
    sources = corpus.sources(beyond_limit=any(audio & job.missing for job in jobs))  # only audio can be a recording
    inputs = chain(map(str, corpus.listings), map(file_of, sources))
    verdicts = judge(root, in_existing_folders(), [Kind.FEATURE], inputs)
    require_replaceable(root, verdicts)
    _require_apart([root / x for x in audio_folders if is_linked(root, x)], corpus)
    for job in jobs if verdicts else ():
        found = (verdicts[path] for path in _targets(job, pipeline) if path in verdicts)
        job.replaces = {verdict.stamp: verdict.standing for verdict in found}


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
