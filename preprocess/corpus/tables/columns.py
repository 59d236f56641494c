"""The clips that a table's rows give."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from preprocess.corpus.files.path import Path
from preprocess.corpus.item import SPLITS, Item, bad_row
from preprocess.corpus.locating.locate import ShareFound, share_on_disk
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.splits import split_in
from preprocess.corpus.tables.headers import is_caption, settle
from preprocess.corpus.tables.roles import VIDEO_IDS, normal, roles_of, unit_in
from preprocess.corpus.tables.times import parse_time
from preprocess.errors import CorpusError
from preprocess.util.wording import some_of

_SAMPLE = 200


class _Layout(NamedTuple):
    """What rows with one set of keys hold."""

    roles: dict[str, str]
    others: list[str]
    captions: list[str]
    video_start: str  # where a video's id names the file: the column of the start time, or " "
    is_plain: bool  # there is the audio, the text and perhaps the speaker, and nothing else


class Columns:
    """Turns the rows of one listing into items, with times as listed. Rows of JSON may each have other keys.

    ``also`` are the columns that have a role and stay fields too.
    """

    def __init__(
        self,
        listing: Path,
        settings: SourceSettings,
        reading: Reading,
        also: Mapping[str, str] | None = None,
        *,
        decimal_comma: bool = True,
        nemo: bool = False,
    ):
        self._listing, self._settings, self._reading = listing, settings, reading
        self._decimal_comma, self._nemo = decimal_comma, nemo
        self._listed = reading.listed
        self._also = also or {}
        reading.used.add("columns")
        self._lengths_cut = nemo or "duration" in settings.columns  # else a duration alone only describes the file
        self._known: dict[tuple[str, ...], _Layout] = {}

    def require(self, names: Iterable[str]) -> None:
        """Refuse a mapped column that the listing does not have. ``names`` may be those of many rows."""
        names = list(dict.fromkeys(names))
        for role, name in self._settings.columns.items():
            if name and names and normal(name) not in map(normal, names):
                raise CorpusError(
                    f"corpus.columns.{role}={name} is not a column of {self._listing}. It has: {', '.join(names)}."
                )

    def items(self, line: int | str, row: Any) -> list[Item]:
        if not isinstance(row, dict):
            return [bad_row(self._listing, line, "it is not a JSON object")]
        names = tuple(row)
        layout = self._known.get(names) or self._layout(names)
        if layout.is_plain:  # most long listings are, and need none of the other steps
            roles = layout.roles
            source, text = row[roles["audio"]], row[roles["text"]]
            speaker = row[roles["speaker"]] if "speaker" in roles else ""
            if type(source) is str and type(text) is str and type(speaker) is str and source.strip():
                item = Item(source.strip())
                item.speaker, item.text = speaker.strip(), text
                return [item]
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
        if len(self._known) > 256:
            self._known.clear()
        roles = roles_of(names, self._settings)
        captions = [] if "text" in roles else list(filter(is_caption, names))
        # AudioCaps and MusicCaps give times in the video, and the file is already that excerpt.
        video = next((x for x in names if normal(x) in VIDEO_IDS), "")
        start = roles.get("offset", "") if video else ""
        if video and "offset" not in self._settings.columns:
            roles = {role: name for role, name in roles.items() if role not in ("offset", "end")}
        others = [x for x in names if x and (x == video or x not in (*roles.values(), *captions))]
        roles = {role: name for role, name in self._also.items() if name in names} | roles
        is_plain = roles.keys() - {"speaker"} == {"audio", "text"} and not others and not self._lengths_cut
        video_start = (start or " ") if video == roles.get("audio") else ""
        self._known[names] = _Layout(roles, others, captions, video_start, is_plain)
        self._note(self._known[names])
        return self._known[names]

    def _note(self, layout: _Layout) -> None:
        roles = dict(layout.roles)
        if layout.captions:
            roles["text"] = ", ".join(layout.captions)
        if "offset" not in roles and not self._lengths_cut:
            roles.pop("duration", None)
        times = ("offset", "end") if "end" in roles else ("offset", "duration")
        units = {unit_in(roles[role]) for role in times if role in roles} - {None}
        if len(units) > 1:
            raise CorpusError(f"The times in {self._listing} are in different units. Give them all in one.")
        self._listed.roles = (self._listed.roles or set()) | roles.keys()
        if units:
            self._listed.time_unit = units.pop()
        elif self._nemo:
            self._listed.time_unit = "seconds"
        uses = ", ".join(f"{name} is the {role}" for role, name in roles.items())
        fields = [name for name in layout.others if name not in roles.values()]
        kept = f"; kept as fields: {some_of(fields, 8)}" if fields else ""
        self._reading.note("columns", f"Columns: {uses}{kept}.")

    def _item(self, row: Mapping[str, Any], layout: _Layout) -> Item:
        """It runs for every row of every run, so it looks only at the columns that are there."""
        roles = layout.roles
        source = row[roles["audio"]] if "audio" in roles else None
        if isinstance(source, dict):
            source = source.get("path")
        source = _label(source, "audio path")
        if not source:
            raise ValueError("it names no audio file")
        item = Item(source)
        if "id" in roles:
            item.id = _label(row[roles["id"]], "id")
        if "speaker" in roles:
            item.speaker = _label(row[roles["speaker"]], "speaker")
        split = _label(row[roles["split"]], "split") if "split" in roles else ""
        if split:
            item.split = split_in(split)
            if not item.split:
                raise ValueError(
                    f"the split {split!r} is none of {', '.join(SPLITS)} (corpus.columns.split=null ignores the column)"
                )
        if self._lengths_cut or "offset" in roles or "end" in roles:
            self._set_span(item, row, roles)
        if "channel" in roles:
            channel = self._number(row, roles, "channel")
            item.channel = None if channel is None else int(channel)
        if layout.video_start:
            start = _label(row.get(layout.video_start), "start")
            excerpt = f"{source}_{start}"
            item.aliases = f"Y{source}", excerpt, f"Y{excerpt}", f"{excerpt}000", item.id or source
        for name in layout.others:
            item.fields[name] = row[name]
        return item

    def _set_span(self, item: Item, row: Mapping[str, Any], roles: dict[str, str]) -> None:
        offset = self._number(row, roles, "offset")
        end = self._number(row, roles, "end")
        item.offset = offset or 0.0
        if end is not None:
            item.duration = end - item.offset
            if self._listed.per_second is None and "duration" in roles:
                with contextlib.suppress(ValueError, ZeroDivisionError):
                    self._listed.per_second = item.duration / (self._number(row, roles, "duration") or 0)
        elif "offset" in roles or self._lengths_cut:
            item.duration = self._number(row, roles, "duration")
            item.rounded = offset is None
            if self._nemo and item.duration == 0:  # NeMo's way to say "to the end"
                item.duration = None
        if item.duration is not None and item.duration <= 0:
            raise ValueError("the clip ends where it starts, or before")

    def _number(self, row: Mapping[str, Any], roles: dict[str, str], role: str) -> float | None:
        cell = row[roles[role]] if role in roles else None
        if cell is None or (isinstance(cell, str) and not cell.strip()):
            return None
        try:
            value = parse_time(cell, self._decimal_comma) if isinstance(cell, str) else float(cell)
        except (TypeError, ValueError):
            value = math.nan
        if not 0 <= value < 1e12 or isinstance(cell, bool):
            raise ValueError(f"the {role} {str(cell)[:40]!r} is not a plain number of 0 or more, such as 12.5")
        return value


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


def clips_of_rows(
    path: Path,
    rows: Iterator[tuple[int | str, Any]],
    settings: SourceSettings,
    reading: Reading,
    found: ShareFound | None = None,
    *,
    nemo: bool = False,
) -> Iterator[Item]:
    """For rows of JSON or of a container. Each comes with its place in the file, and is an object or a reject."""
    first = list(islice(rows, _SAMPLE))
    sample = [row for _, row in first if isinstance(row, dict)]
    settings, also = settle(path, sample, settings, found or partial(share_on_disk, path, settings), reading)
    columns = Columns(path, settings, reading, also, decimal_comma=False, nemo=nemo)
    columns.require(chain.from_iterable(sample))
    for where, row in chain(first, rows):
        yield from [row] if isinstance(row, Item) else columns.items(where, row)
