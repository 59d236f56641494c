"""Runs that would spoil their output directory or their corpus, refused before they write anything."""

import logging
import os
import shlex
from pathlib import Path

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.settings import CorpusSettings
from preprocess.corpus.sources import sources_of
from preprocess.engine.settings import Settings
from preprocess.errors import CorpusError, SettingsError
from preprocess.store.format.info import MANIFEST, REJECTED, SPEAKERS, read_info, read_speakers, require_ours
from preprocess.store.ownership.rule import identity
from preprocess.store.provenance.lineage import given_paths
from preprocess.util import resources

log = logging.getLogger(__name__)


def require_usable(root: Path, settings: Settings) -> None:
    require_ours(root)
    read_speakers(root / SPEAKERS)
    if settings.corpus.path is None and not settings.corpus.sources:
        _require_no_other_corpus(root)
        log.info("No corpus.path was given, so this is the bundled sample corpus.")
    elif settings._has_default_dir:
        _require_same_corpus(root, settings.corpus)


def _require_same_corpus(root: Path, corpus: CorpusSettings) -> None:
    """Corpora of one name, such as a/wavs and b/wavs, have one default directory."""
    if not (made_from := read_info(root).get("recipe", {}).get("corpus")):
        return
    given = [str(source.path) for source in sources_of(corpus)]
    for path in given_paths(made_from):
        if _place(path) not in map(_place, given):
            raise SettingsError(
                f"{root} was made from {path}, and this run would replace that with {', '.join(given)}. Choose "
                f"another output_dir. If it is the same corpus, add {shlex.quote(f'output_dir={root}')}"
            )


def _place(path: str) -> object:
    return identity(os.path.expanduser(path)) or path.rstrip("/")


def _require_no_other_corpus(root: Path) -> None:
    """A forgotten corpus.path would turn a real directory into the bundled sample's."""
    corpus = read_info(root).get("recipe", {}).get("corpus", {})
    if corpus.get("sources"):
        raise SettingsError(f"{root} was made from corpus.sources, and none are given. Give them again.")
    if (path := corpus.get("path")) and identity(os.path.expanduser(path)) != identity(resources.SAMPLE):
        raise SettingsError(
            f"{root} was made from {path}, and no corpus.path is given. Add {shlex.quote(f'corpus.path={path}')}, or "
            "choose another output_dir to try the bundled sample."
        )


def require_other_listing(root: Path, corpus: Corpus) -> None:
    rewritten = {identity(root / name) for name in (MANIFEST, REJECTED)}
    if listing := next((path for path in corpus.listings if identity(path) in rewritten), None):
        raise CorpusError(f"{listing} lists the corpus, and this run would overwrite it. Choose another output_dir.")
