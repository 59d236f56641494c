"""NeMo's tarred datasets: audio_0.tar and so on, beside a manifest whose rows name a member and a ``shard_id``."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from pathlib import Path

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
    tars, members, split = _tars(path), lru_cache(maxsize=256)(members_by_stem), split_of(path, settings)
    by_number = {tar.stem.removeprefix("audio_"): tar for tar in tars}
    name_of = cache(partial(name_in_corpus, settings=settings))
    last, reading.listed = tars[0], ListingState()
    for item in json_rows.read(path, settings, reading, lambda _: 1.0, nemo=True):
        if not item.problem:
            listed, shard = without_extension(item.source), item.fields.pop("shard_id", None)
            stems = listed, _FURTHER_ROW.sub("", listed)
            # Older manifests name no shard, and list the members in the files' order.
            candidates = [last, *tars] if shard is None else [x for x in [by_number.get(str(shard))] if x]
            found = ((tar, stem) for tar in candidates for stem in stems if stem in members(tar))
            tar, stem = next(found, (last if shard is None else last.with_name(f"audio_{shard}.tar"), listed))
            member = members(tar).get(stem, item.source) if tar in candidates else item.source
            last = tar if shard is None else last
            item.source, item.id, item.recording = f"{tar}{SEPARATOR}{member}", item.id or listed, stem
            item.container, item.split = name_of(tar), item.split or split
        yield item


NEMO_TARRED = Format("nemo_tarred", 2, find, read, listed=False)
