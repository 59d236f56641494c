"""Lhotse's manifests: cuts, also in Shar, or recordings with their supervisions. Each supervision is a clip."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import entries
from preprocess.corpus.format import Format
from preprocess.corpus.formats.json_rows import json_keys, json_rows
from preprocess.corpus.item import Item, bad_row, unsupported
from preprocess.corpus.packed.container_rows import members_by_stem
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.tables.commands import item_for_command
from preprocess.errors import CorpusError
from preprocess.io.containers import SEPARATOR

_TAKEN = ("id", "recording_id", "start", "duration", "channel", "text", "speaker", "custom")
_MARKS = {  # the keys by which each kind of manifest is known
    "cuts": {"supervisions", "duration"},
    "recordings": {"sources", "sampling_rate"},
    "supervisions": {"recording_id", "start", "channel"},
}
_ROUNDING, _LEAST_WORD = 2e-3, 0.1  # seconds
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError)


def _kind(path: Path, settings: SourceSettings) -> str:
    keys = set(json_keys(path, settings))
    return next((kind for kind, marks in _MARKS.items() if marks <= keys), "")


def find(path: Path, settings: SourceSettings) -> list[Path]:
    if path.is_file():
        return [path] if _kind(path, settings) else []
    files = [path / name for name in entries(path)[1] if ".json" in name]
    for kind in ("cuts", "supervisions", "recordings"):
        if found := [x for x in files if kind in x.name and _kind(x, settings) == kind]:
            return found
    return []


def read(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    kind = _kind(path, settings)
    partner = path.with_name(path.name.replace("recordings", "supervisions"))
    if kind == "recordings" and partner != path and partner.exists():
        path, kind = partner, "supervisions"
    recordings = _recordings(path, settings, reading) if kind == "supervisions" else {}
    # In Lhotse's Shar format, cuts.000000.jsonl.gz has its audio in recording.000000.tar.
    shar = path.with_name(re.sub(r"^cuts(\.\d+)?\..*", r"recording\1.tar", path.name))
    in_shar = cache(partial(members_by_stem, shar))
    for where, row in json_rows(path, settings, reading):
        try:
            if isinstance(row, Item):
                yield row
            elif kind == "cuts" and shar != path and _is_in_shar(row):
                name = in_shar().get(str(row["id"]), f"{row['id']}.wav")
                source = row["recording"]["sources"][0] | {"type": "file", "source": f"{shar.name}{SEPARATOR}{name}"}
                for item in _cut(path, row | {"recording": row["recording"] | {"sources": [source]}}, reading):
                    item.recording = str(row["recording"]["id"])
                    yield item
            elif kind == "cuts":
                yield from _cut(path, row, reading)
            elif kind == "recordings":
                yield _clip(path, row, {"id": row["id"]}, 0.0)
            else:
                yield _clip(path, recordings[row["recording_id"]], row, 0.0)
        except _MALFORMED as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else f"it is malformed ({error})"
            yield bad_row(path, where, cause)


def _is_in_shar(cut: dict[str, Any]) -> bool:
    return "recording" in cut and cut["recording"]["sources"][0]["type"] == "shar"


def _recordings(supervisions: Path, settings: SourceSettings, reading: Reading) -> dict[str, Any]:
    path = supervisions.with_name(supervisions.name.replace("supervisions", "recordings"))
    if path == supervisions or not path.exists():
        raise CorpusError(
            f"{supervisions} holds Lhotse supervisions, which name no audio. Put the recordings beside it, in a file "
            "whose name has 'recordings' where this one's has 'supervisions'."
        )
    return {str(row.get("id")): row for _, row in json_rows(path, settings, reading) if isinstance(row, dict)}


def _cut(path: Path, cut: dict[str, Any], reading: Reading) -> list[Item]:
    if "recording" not in cut:
        return [unsupported(path, str(cut["id"]), str(path), f"is a {cut.get('type', 'cut')} with no one recording")]
    start = float(cut["start"])
    whole = {"id": cut["id"], "start": 0, "duration": cut["duration"], "channel": cut.get("channel")}
    parts = [whole | part for part in cut.get("supervisions") or [{}]]
    if len(parts) == 1:
        parts[0]["id"] = cut["id"]
    return [_clip(path, cut["recording"], _within(cut, part, path, reading), start) for part in parts]


def _within(cut: dict[str, Any], part: dict[str, Any], path: Path, reading: Reading) -> dict[str, Any]:
    """A supervision may overhang its cut. Its text then has words that the cut lacks, so it is not the clip's."""
    start, duration = float(part["start"]), float(part["duration"])
    first = max(start, 0.0)
    last = min(start + duration, float(cut["duration"]))
    lost = duration - (last - first)
    if lost <= _ROUNDING:
        return part
    part = part | {"start": first, "duration": last - first}
    if lost > _LEAST_WORD and part.get("text"):
        reading.warn(
            "overhang",
            f"In {path}, supervisions such as that of {cut['id']} reach beyond their cuts. Those clips get no text; "
            "it is kept as supervision_text. To keep it, list cuts that hold whole supervisions.",
        )
        part |= {"text": None, "supervision_text": part["text"]}
    return part


def _clip(path: Path, recording: dict[str, Any], part: dict[str, Any], shift: float) -> Item:
    name = str(part["id"])
    channel = part.get("channel")
    wanted = [x for x in (channel if isinstance(channel, list) else [channel]) if x is not None]
    sources = [x for x in recording["sources"] if not wanted or set(wanted) & set(x["channels"])]
    source = sources[0]
    if recording.get("transforms") and any(x.get("name") != "Resample" for x in recording["transforms"]):
        item = unsupported(path, name, str(source["source"]), "is transformed by Lhotse as it is read")
    elif len(sources) > 1 or 1 < len(wanted) < len(source["channels"]):
        item = unsupported(path, name, str(source["source"]), "mixes chosen channels or several files")
    elif source["type"] == "command":
        item = item_for_command(path, name, source["source"])
    elif source["type"] != "file":
        item = unsupported(path, name, str(source["source"])[:200], f"has a source of type {source['type']}")
    else:
        one_of_many = len(wanted) == 1 and len(source["channels"]) > 1
        item = Item(str(source["source"]), name, channel=source["channels"].index(wanted[0]) if one_of_many else None)
    if "duration" in part:
        item.offset, item.duration = shift + float(part["start"]), float(part["duration"])
        if item.offset < -1e-3 or item.duration <= 0:
            raise ValueError("its span is empty or starts before the recording")
        item.offset = max(item.offset, 0.0)
    item.speaker = "" if part.get("speaker") is None else str(part["speaker"])
    item.text = None if part.get("text") is None else str(part["text"])
    item.fields = {key: value for key, value in part.items() if key not in _TAKEN} | dict(part.get("custom") or {})
    return item


LHOTSE = Format("lhotse", 30, find, read)
