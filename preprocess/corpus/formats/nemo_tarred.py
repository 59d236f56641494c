"""NeMo's tarred datasets: audio_0.tar and so on, beside a manifest whose rows name a member and a ``shard_id``."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import entries, without_extension
from preprocess.corpus.format import Format
from preprocess.corpus.formats import json_rows
from preprocess.corpus.item import Item
from preprocess.corpus.packed.container_rows import members_by_stem, name_in_corpus, split_of
from preprocess.corpus.reading import ListingState, Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.io.containers import SEPARATOR

_MANIFEST = re.compile(r"tarred_audio_manifest(?:_version_(\d+))?\.jsonl?")
_FURTHER_ROW = re.compile(r"-sub\d+$")  # ends the name in each row but the first that one member has


def find(path: Path, settings: SourceSettings) -> list[Path]:
    """The latest version's manifest, at the top or in each bucket's folder."""
    if not path.is_dir():
        is_tarred = _MANIFEST.fullmatch(path.name) or "shard_id" in json_rows.json_keys(path, settings)
        return [path] if is_tarred and _tars(path) else []
    inner = [path / name for name in entries(path)[0] if re.fullmatch(r"bucket\d+", name)]
    found = []
    for folder in inner or [path]:
        versions = {int(match[1] or 0): match[0] for match in map(_MANIFEST.fullmatch, entries(folder)[1]) if match}
        if versions and _tars(manifest := folder / versions[max(versions)]):
            found.append(manifest)
    return found


def _tars(manifest: Path) -> list[Path]:
    folder = manifest.parent.parent if manifest.parent.name == "sharded_manifests" else manifest.parent
    return [folder / name for name in entries(folder)[1] if re.fullmatch(r"audio_\d+\.tar", name)]


def read(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    """A member is found without its extension, which differs from the listed one where NeMo has converted it."""
    tars = _tars(path)
    numbers = {tar.stem.removeprefix("audio_") for tar in tars}
    members = lru_cache(maxsize=256)(members_by_stem)
    name_of = cache(name_in_corpus)
    split = split_of(path)
    last = tars[0]
    reading.listed = ListingState()
    for item in json_rows.read(path, settings, reading, lambda _: 1.0, nemo=True):
        if item.problem:
            yield item
            continue
        listed = without_extension(item.source)
        shard = item.fields.pop("shard_id", None)
        if shard is None:  # older manifests name none, and list the members in the files' order
            expected, candidates = last, [last, *tars]
        else:
            expected = last.with_name(f"audio_{shard}.tar")
            candidates = [expected] if str(shard) in numbers else []
        stems = listed, _FURTHER_ROW.sub("", listed)
        found = ((tar, stem, members(tar)[stem]) for tar in candidates for stem in stems if stem in members(tar))
        last, item.recording, member = next(found, (expected, listed, item.source))
        item.source = f"{last}{SEPARATOR}{member}"
        item.id = item.id or listed
        item.container = name_of(last)
        item.split = item.split or split
        yield item


NEMO_TARRED = Format("nemo_tarred", 2, find, read, listed=False)
