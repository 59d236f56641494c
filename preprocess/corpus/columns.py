"""What the columns of a table mean, and the item that a row gives."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from preprocess.corpus.item import SPLITS, Item, bad_row
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.splits import split_in
from preprocess.errors import CorpusError

# For each role, the names that are recognised, the most telling first.
_NAMES = {
    "audio": "audio_filepath audio_path audio_file audio_filename wav_filename wav_path wav_file file_path filepath "
    "path file_name filename wav_name audio_name audio wav file fname source youtube_id ytid",
    "id": "id uid utt_id utterance_id clip_id segment_id audiocap_id",
    "text": "text transcript transcription sentence caption normalized_text lyrics",
    "speaker": "speaker speaker_name speaker_id spk spk_id singer client_id",
    "split": "split",
    "offset": "offset audio_start start start_time start_s start_sec start_seconds begin",
    "end": "end end_time end_s end_sec end_seconds stop",
    "duration": "duration duration_s duration_sec duration_seconds",
}
# Elsewhere "channel" may be a microphone's name or a broadcaster. In rows with all of these, it is the one we chose.
_OUR_ROWS = {"id", "source", "offset", "duration", "speaker", "split", "channel"}
_VIDEO_IDS = ("youtube_id", "ytid")
_CAPTION = re.compile(r"caption_?\d+")


def normal(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()).strip("_")


def roles_of(names: Iterable[str], settings: SourceSettings) -> dict[str, str]:
    """Role -> column. ``corpus.columns`` wins, and a role that it sets to null has no column."""
    spelt = {normal(name): name for name in reversed(list(names))}
    roles = {role: spelt[normal(x)] for role, x in settings.columns.items() if x and normal(x) in spelt}
    if "onset" in spelt and "offset" not in settings.columns:  # in sound event lists, the offset is the end
        roles = {"offset": spelt["onset"]} | ({"end": spelt["offset"]} if "offset" in spelt else {}) | roles
    for role, known in _NAMES.items():
        free = (spelt[x] for x in known.split() if x in spelt and spelt[x] not in roles.values())
        if role not in settings.columns and role not in roles and (name := next(free, None)):
            roles[role] = name
    ours = spelt.keys() >= _OUR_ROWS and roles.get("audio") == "source"
    if ours and "channel" not in settings.columns and settings.channel is None:
        roles["channel"] = spelt["channel"]
    return roles


class _Layout(NamedTuple):
    """What rows with one set of keys hold."""

    roles: dict[str, str]
    others: list[str]
    captions: list[str]
    video_start: str  # where a video's id names the file: the column of the start time, or " "


class Columns:
    """Turns the rows of one listing into items. Rows of JSON may each have other keys."""

    def __init__(self, listing: Path, settings: SourceSettings, *, decimal_comma: bool = True, nemo: bool = False):
        self._listing, self._settings, self._decimal_comma, self._nemo = listing, settings, decimal_comma, nemo
        self._lengths_cut = nemo or "duration" in settings.columns  # else a duration alone only describes the file
        self._known: dict[tuple[str, ...], _Layout] = {}

    def require(self, names: Iterable[str]) -> None:
        """Refuse a mapped column that the listing does not have."""
        names = list(names)
        for role, name in self._settings.columns.items():
            if name and normal(name) not in map(normal, names):
                raise CorpusError(
                    f"corpus.columns.{role}={name} is not a column of {self._listing}. It has: {', '.join(names)}."
                )

    def items(self, line: int | str, row: Any) -> list[Item]:
        if not isinstance(row, dict):
            return [bad_row(self._listing, line, "it is not a JSON object")]
        layout = self._known.get(names := tuple(row)) or self._layout(names)
        try:
            item = self._item(row, layout)
        except ValueError as error:
            return [bad_row(self._listing, line, str(error))]
        texts = [row[name] for name in layout.captions] if layout.captions else row.get(layout.roles.get("text", ""))
        if isinstance(texts, list):  # several captions: a clip for each
            texts = [x for x in texts if x not in (None, "")] or [None]
            return [replace(item, text=_text(text), fields={**item.fields}) for text in texts]
        item.text = _text(texts)
        return [item]

    def _layout(self, names: tuple[str, ...]) -> _Layout:
        if not self._known:
            self.require(names)
        elif len(self._known) > 256:
            self._known.clear()
        roles = roles_of(names, self._settings)
        captions = [] if "text" in roles else [x for x in names if _CAPTION.fullmatch(normal(x))]
        # AudioCaps and MusicCaps give times in the video, and the file is already that excerpt.
        video = next((x for x in names if normal(x) in _VIDEO_IDS), "")
        start = roles.get("offset", "") if video else ""
        if video and "offset" not in self._settings.columns:
            roles = {role: name for role, name in roles.items() if role not in ("offset", "end")}
        others = [x for x in names if x and (x == video or x not in (*roles.values(), *captions))]
        self._known[names] = _Layout(roles, others, captions, (start or " ") if video == roles.get("audio") else "")
        return self._known[names]

    def _item(self, row: Mapping[str, Any], layout: _Layout) -> Item:
        """It runs for every row of every run, so it looks only at the columns that are there."""
        roles = layout.roles
        source = row[roles["audio"]] if "audio" in roles else None
        source = source.get("path") if isinstance(source, dict) else source
        if not (source := _label(source, "audio path")):
            raise ValueError("it names no audio file")
        item = Item(source)
        if "id" in roles:
            item.id = _label(row[roles["id"]], "id")
        if "speaker" in roles:
            item.speaker = _label(row[roles["speaker"]], "speaker")
        if "split" in roles and (split := _label(row[roles["split"]], "split")):
            item.split = split_in(split)
            if not item.split:
                raise ValueError(
                    f"the split {split!r} is none of {', '.join(SPLITS)} (corpus.columns.split=null ignores the column)"
                )
        self._set_span(item, row, roles)
        if "channel" in roles and (channel := self._seconds(row[roles["channel"]], "channel")) is not None:
            item.channel = int(channel)
        if layout.video_start:
            start = _label(row.get(layout.video_start), "start")
            item.aliases = (
                f"Y{source}",
                f"{source}_{start}",
                f"Y{source}_{start}",
                f"{source}_{start}000",
                item.id or source,
            )
        for name in layout.others:
            item.fields[name] = row[name]
        return item

    def _set_span(self, item: Item, row: Mapping[str, Any], roles: dict[str, str]) -> None:
        offset = self._seconds(row[roles["offset"]], "offset") if "offset" in roles else None
        end = self._seconds(row[roles["end"]], "end") if "end" in roles else None
        item.offset = offset or 0.0
        if end is not None:
            item.duration = end - item.offset
        elif "offset" in roles or self._lengths_cut:
            item.duration = self._seconds(row[roles["duration"]], "duration") if "duration" in roles else None
            item.rounded = offset is None
            if self._nemo and item.duration == 0:  # NeMo's way to say "to the end"
                item.duration = None
        if item.duration is not None and item.duration <= 0:
            raise ValueError("the clip ends where it starts, or before")

    def _seconds(self, cell: Any, role: str) -> float | None:
        if cell is None or (isinstance(cell, str) and not cell.strip()):
            return None
        try:
            value = _parse_seconds(cell, self._decimal_comma) if isinstance(cell, str) else float(cell)
        except (TypeError, ValueError):
            value = math.nan
        if not 0 <= value < 1e9 or isinstance(cell, bool):
            raise ValueError(f"the {role} {str(cell)[:40]!r} is not a plain number of 0 or more, such as 12.5")
        return value


def _parse_seconds(text: str, decimal_comma: bool) -> float:
    """Seconds, or [hh:]mm:ss. Where commas also separate cells, "1,234" could be either number and is refused."""
    text = text.strip()
    if "," in text and "." not in text and (decimal_comma or not re.fullmatch(r"[1-9]\d{0,2},\d{3}", text)):
        text = text.replace(",", ".")
    parts = text.split(":")
    if len(parts) > 3 or "_" in text or "-" in text[:1]:
        raise ValueError(text)
    return sum(float(part) * 60.0**i for i, part in enumerate(reversed(parts)))


def _label(cell: Any, what: str) -> str:
    if cell is None or type(cell) is str:
        return cell.strip() if cell else ""
    if isinstance(cell, dict | list):
        raise ValueError(f"its {what} is a list or object, not text")
    if isinstance(cell, float) and cell.is_integer():  # pandas writes 7.0 where a column of numbers has a gap
        cell = int(cell)
    return str(cell)


def _text(cell: Any) -> str | None:
    return None if cell is None else str(cell)
