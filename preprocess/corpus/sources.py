"""The one or several corpora that the settings name."""

import dataclasses
from pathlib import Path
from typing import Any

from preprocess.corpus.settings import CorpusSettings, SourceSettings
from preprocess.errors import CorpusError
from preprocess.io import addresses
from preprocess.util import resources


def allow_addresses_in(settings: CorpusSettings) -> None:
    for source in sources_of(settings):
        addresses.allow(source.path)
        addresses.allow(source.root)


def require_on_a_disk(settings: CorpusSettings) -> None:
    """For the datasets that decode on demand, whose every item would be a download."""
    for place in (x for source in sources_of(settings) for x in (source.path, source.root)):
        if place and addresses.is_address(place):
            raise CorpusError(
                f"{place} is in a bucket, and this dataset reads only from a disk. Copy the corpus there."
            )


def sources_of(settings: CorpusSettings) -> list[SourceSettings]:
    """Each corpus with its path and name filled in."""
    shared = {field.name: getattr(settings, field.name) for field in dataclasses.fields(SourceSettings)}
    if not settings.sources:
        shared["path"] = settings.path or str(resources.SAMPLE)
        shared["name"] = settings.name or _name(shared["path"])
        return [SourceSettings(**shared)]
    sources = []
    for source in settings.sources:
        given: dict[str, Any] = {"path": source} if isinstance(source, str) else vars(source)
        own = {name: value for name, value in given.items() if value not in (None, {})}
        if "path" not in own:
            raise CorpusError("An entry of corpus.sources has no path. Give each one a path.")
        own.setdefault("name", _name(own["path"]))
        sources.append(SourceSettings(**shared | own))
    names = [source.name for source in sources]
    if twice := [name for name in names if names.count(name) > 1]:
        raise CorpusError(
            f"Two of corpus.sources are called {twice[0]}. Give each its own, as in {{name: a, path: ...}}."
        )
    return sources


def corpus_name(settings: CorpusSettings) -> str:
    return settings.name or "+".join(str(source.name) for source in sources_of(settings))[:200]


def _name(path: str) -> str:
    where = Path(path).expanduser().absolute()
    where = where.resolve() if where.name == ".." else where
    if not where.is_file():
        return where.name or "corpus"
    stem = where.name.partition(".")[0]
    # A name like this says nothing, and two corpora would share one default output directory.
    return where.parent.name if stem.lower() in ("metadata", "manifest", "segments", "wav", "") else stem
