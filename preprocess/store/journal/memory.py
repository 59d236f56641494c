"""What a directory knows of the clips that were listed, for the time when their container is damaged."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from preprocess.corpus.item import BY_MODEL, TEXT_ORIGIN, VARIANT_MARK
from preprocess.corpus.packed.hidden import Known, Memory
from preprocess.io.containers import suffix_of
from preprocess.io.location import container_of
from preprocess.store.format.info import MANIFEST, PUBLISHED, REJECTED, read_state
from preprocess.store.format.rows import tells_of_damage
from preprocess.store.journal.journal import UNCUT, Journal

_DERIVED = re.compile(rf"(.+)(?:(_\d{{8,}}(?:~\d+)?)|{VARIANT_MARK}[^{VARIANT_MARK}/]+)", re.DOTALL)


def memory_of(root: Path) -> Memory:
    """It rests on what only finishing changes, and on clips that stay in the journal, so all shards get one answer."""
    published = read_state(root / PUBLISHED)
    dropped, memory = set(published.get("dropped", ())), Memory()
    memory.is_complete = bool(published) and not published.get("trial")
    sources, recordings = dict[str, str](), dict[str, str]()
    with Journal(root) as journal:
        for entry in journal:
            if entry.id.startswith(UNCUT):
                recordings[listed_id(entry.id)] = entry.source
            if entry.id not in dropped:
                sources[listed_id(entry.id)] = entry.source
    with_text, excluded = set[str](), dict[str, str]()
    for row in rows_in(root / MANIFEST):
        sources[row["id"]] = row["source"]
        if _has_own_text(row):
            with_text.add(row["id"])
    for row in rows_in(root / REJECTED):
        is_clip = not suffix_of(row["source"])
        if "clips" in row or (tells_of_damage(row) and not is_clip):
            memory.uncounted.add(container_of(row["source"]))
        if is_clip:
            sources[row["id"]] = row["source"]
        if tells_of_damage(row) or _has_own_text(row.get("row", {})):
            with_text.add(row["id"])
        if row.get("reason") == "excluded":
            excluded[row["id"]] = str(row.get("message"))
    with_text |= {origin for clip_id in with_text for origin in origins_of(clip_id) if origin in recordings}
    memory.clips = (
        Known(clip_id, source, clip_id in with_text, excluded.get(clip_id))
        for clip_id, source in sources.items()
        if not _is_derived(clip_id, sources, recordings)
    )
    return memory


def listed_id(entry_id: str) -> str:
    """A clip's or a recording's id, from that of its entry in the journal."""
    return entry_id.partition("/")[2] if entry_id.startswith(UNCUT) else entry_id


def origins_of(clip_id: str) -> Iterator[str]:
    """The ids of the clips that this one would have come from, if it is a variant or a segment."""
    while match := _DERIVED.fullmatch(clip_id):
        yield (clip_id := match[1])


def _is_derived(clip_id: str, sources: dict[str, str], recordings: dict[str, str]) -> bool:
    match = _DERIVED.fullmatch(clip_id)
    if match is None:
        return False
    origin, is_segment = match[1], bool(match[2])
    return origin in (recordings if is_segment else sources)


def _has_own_text(row: dict[str, Any]) -> bool:
    return bool(row.get("text")) and row.get(TEXT_ORIGIN) != BY_MODEL


def rows_in(path: Path) -> Iterator[dict[str, Any]]:
    """Of the manifest or the rejects as the last run left them, without those that are damaged."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        for line in file:
            try:
                row = orjson.loads(line)
            except orjson.JSONDecodeError:
                continue
            if isinstance(row, dict) and isinstance(row.get("id"), str) and isinstance(row.get("source"), str):
                yield row
