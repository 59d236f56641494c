"""Bringing a clip's entry from an earlier release up to date.

A renewed entry is one more line in the journal, written by the shard that owns the clip. A kill loses nothing, since
the line before it is renewed in the same way by the next run.
"""

import os
import tarfile
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from preprocess.corpus.item import Item
from preprocess.store.format.description import Info
from preprocess.store.journal.journal import REVISION, Entry, Facts, Journal
from preprocess.store.journal.writer import Writer
from preprocess.store.provenance.absence import Absences


def renew_keys(entry: Entry, renewals: Mapping[str, str], outdated: Container[str]) -> bool:
    """``renewals`` has today's key for each former one of an output or of the facts. Returns whether any was renewed.

    The ``outdated`` outputs keep a former key, and so are redone.
    """
    changed = False
    for name, stored in entry.outputs.items():
        if stored.key in renewals and name not in outdated:
            entry.outputs[name] = stored._replace(key=renewals[stored.key])
            changed = True
    if entry.facts and entry.facts.key in renewals:
        entry.facts.key = renewals[entry.facts.key]
        changed = True
    return changed


def renew_reject(entry: Entry, former_keys: Sequence[str], key: str, reject_key: Callable[[str], str]) -> bool:
    """The same for its reject. The keys are the pipeline's, and ``reject_key`` gives the clip's for one of them."""
    for former in former_keys:
        if entry.reject and former != key and entry.reject.key == reject_key(former):
            entry.reject = replace(entry.reject, key=reject_key(key))
            return True
    return False


def as_segments_listed_it(item: Item) -> Item | None:
    """``segments.jsonl`` gave the same samples by rounded times, where the manifest of ``slice`` has exact ones."""
    if item.duration is None or (round(item.offset, 7), round(item.duration, 7)) == (item.offset, item.duration):
        return None
    return replace(item, offset=round(item.offset, 7), duration=round(item.duration, 7))


def renew_origins(entry: Entry, renewals: Mapping[str, str]) -> None:
    """``renewals`` has today's origins by the former ones, both without any repair."""

    def renewed(origin: str) -> str:
        audio, mark, repair = origin.partition("+")
        return renewals.get(audio, audio) + mark + repair

    entry.outputs = {name: x._replace(origin=renewed(x.origin)) for name, x in entry.outputs.items()}
    if entry.facts:
        entry.facts.origin = renewed(entry.facts.origin)


def needs_decoding(entry: Entry) -> bool:
    """Decoding and trimming have been corrected for some files since this was made, and no record says which."""
    return entry.revision < REVISION and bool(entry.outputs)


def give_up_changed(entry: Entry, facts: Facts, *, may_have_changed: bool) -> None:
    """``facts`` are those of decoding the clip just now. What was made from other samples is taken out."""
    old = (entry.facts and entry.facts.measures) or {}
    new = facts.measures or {}
    is_same_span = entry.facts is not None and entry.facts.origin == facts.origin
    is_same = is_same_span and bool(old) and old["samples_hash"] == new.get("samples_hash")
    if entry.revision < REVISION and may_have_changed and not is_same:
        entry.outputs = {}
    bandwidth = entry.outputs.get("bandwidth")  # the field is a copy of a measure that has been corrected
    if bandwidth and bandwidth.value == old.get("bandwidth") and bandwidth.value != new.get("bandwidth"):
        del entry.outputs["bandwidth"]


def give_up_uncheckable(entry: Entry, known: Mapping[str, Any], shaping: Mapping[str, Any]) -> None:
    """What an earlier recipe made from audio that it shaped otherwise is not decoded again."""
    if entry.revision == REVISION:
        return
    for name, stored in list(entry.outputs.items()):
        its_shaping = dict(known.get(stored.key, {}).get("made", {}).get("audio", {}))
        its_shaping.pop("decoder", None)
        if its_shaping and its_shaping != shaping:
            del entry.outputs[name]


def record_sources(writer: Writer, sources: Mapping[str, str]) -> None:
    """Prune must know where a clip that has left came from, which the first release did not record."""
    with Journal(writer.root, set(map(Journal.key, sources))) as journal:
        writer.record(replace(entry, source=sources[entry.id]) for entry in journal if not entry.source)


def why_any_folder_away(info: Info, rows: Iterable[Mapping[str, Any]], absences: Absences) -> str | None:
    """Why a clip without a source may come back. Any folder of the corpus may have held it, and be away now."""
    corpus_name = Path(info["recipe"]["corpus"]["path"] or "").name
    if not corpus_name:
        return "an earlier release did not record where they came from"
    folders = {Path(row["source"]).parent for row in rows}
    above = {parent for folder in folders for parent in (folder, *folder.parents)}
    inside = sorted(folder for folder in above if corpus_name in folder.parts and folder.is_dir())
    beside = (path for folder in inside for path in folder.iterdir() if not path.is_file())
    return absences.why_any_away(path / "a recording" for path in beside if not path.name.startswith("."))


def with_time(handle: Sequence[Any]) -> Sequence[Any]:
    """The oldest packs' handles get no time, which is that of no sealed pack, so checksums decide for those once."""
    return handle if len(handle) == 3 else (*handle, None)


def time_begun(member: tarfile.TarInfo, pack: os.stat_result) -> int:
    """In seconds. The oldest packs have none in their headers, so their last write stands in."""
    return int(member.mtime or pack.st_mtime)
