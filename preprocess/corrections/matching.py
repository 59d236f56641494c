"""Finding the rows that were made for a clip's audio, whatever has become of its name."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from preprocess.corpus.item import Item
from preprocess.corpus.segments import segment_id
from preprocess.corpus.side_files.own_file import composed
from preprocess.corrections.file import read_corrections
from preprocess.corrections.items import as_row, shared, span_of
from preprocess.corrections.pins import Pin, Pins
from preprocess.corrections.preview import Preview
from preprocess.corrections.record import Record
from preprocess.corrections.row import Anchor, Correction, in_force
from preprocess.errors import ClipError
from preprocess.io.location import location_of
from preprocess.store.format.info import MANIFEST

_CHANGED = "the audio of {} has changed. If each word still lies where it did, give this row same_speech: true"


class Matching:
    """``rows`` are those that have an effect. Typed ones get their anchors here, and ``record`` remembers those."""

    def __init__(self, root: Path, files: list[Path], record: Record, listed: Iterable[Item]) -> None:
        self._root, self._record = root, record
        self._has_new_anchors = False
        self.rows = [row for row in in_force(self._read(files)) if row.has_effect]
        self.contents: dict[str, list[str]] = {}  # as the record has them
        self.unfit: dict[str, str] = {}  # why, by the row's key
        self._index()
        if self._unanchored:
            self._anchor((item, item.id, self._content_of(item)) for item in listed if self._lacks_anchor(item))

    def _read(self, files: list[Path]) -> list[Correction]:
        rows = [self._record.anchored(row) for path in files for row in read_corrections(path)]
        typed = {x.key for x in rows if x.has_effect and not (x.clip or x.voices or x.key in self._record.anchors)}
        if not typed or not (self._root / MANIFEST).exists():
            return rows
        with contextlib.closing(Preview(self._root, files)) as last_run:
            for row in (x for x in last_run.rows if x.key in typed):
                self._remember(row)
            return last_run.rows

    def _remember(self, row: Correction) -> None:
        self._record.remember(row)
        self._has_new_anchors = True

    def _index(self) -> None:
        self._by_content: dict[str, list[int]] = defaultdict(list)  # the rows' numbers
        self._by_recording: dict[str, list[Correction]] = defaultdict(list)
        self._unanchored: dict[str, list[int]] = defaultdict(list)  # their numbers, by the ids that they name
        self._pins: dict[frozenset[str], dict[str, list[Pin]]] = {}  # by the contents, and then by their origins' ids
        parts: dict[str, Anchor] = {}  # the second parts of splits, which no corpus lists
        for number, row in enumerate(self.rows):
            if anchor := row.clip or parts.get(row.id or ""):
                self._by_content[anchor.content].append(number)
                for recording in {x.recording for x in (anchor, row.joined) if x} | {anchor.id}:
                    self._by_recording[composed(recording)].append(row)
            if anchor and row.split_at is not None:
                parts[segment_id(anchor.recording, row.split_at)] = anchor
            for clip_id, known in (row.id, anchor), (row.join, row.joined):
                if clip_id and not known and clip_id not in parts:
                    self._unanchored[composed(clip_id)].append(number)

    def _lacks_anchor(self, item: Item) -> bool:
        return composed(item.id) in self._unanchored

    def _anchor(self, clips: Iterable[tuple[Item, str, str]]) -> None:
        """For typed rows whose clips no run has listed before. Each clip comes with its recording and content."""
        found = [x for x in clips if x[2]]
        for item, recording, content in found:
            for number in self._unanchored[composed(item.id)]:
                row = self.rows[number]
                anchor = Anchor.of(as_row(item, recording), content, with_words=row.split_at is not None)
                if composed(str(row.id)) == composed(item.id):
                    self.rows[number] = replace(row, id=item.id, clip=anchor)
                else:
                    self.rows[number] = replace(row, join=item.id, joined=anchor)
                self._remember(self.rows[number])
        if found:
            self._index()

    def save_anchors(self, scratch: Path) -> None:
        """Before the run changes the clips that the rows were typed for."""
        if self._has_new_anchors:
            self._record.save(self._root, scratch)
        self._has_new_anchors = False

    def _content_of(self, item: Item) -> str:
        """The hash of its source, or "" if that cannot be read."""
        if item.source not in self.contents:
            self.contents[item.source] = ["", ""]
            seen_before, content = self._record.contents.get(item.source, ["", ""])
            with contextlib.suppress(OSError, ClipError):
                location = location_of(item.source)
                seen = location.signature()[0]
                self.contents[item.source] = [seen, content if seen == seen_before else location.content_hash()]
        return self.contents[item.source][1]

    def _same_speech(self, recording: str, content: str) -> frozenset[str]:
        """The contents whose rows fit a recording that has this one now. Where it cannot be read, the id must do."""
        own = [(row, row.clip.content) for row in self._by_recording.get(composed(recording), ()) if row.clip]
        same = frozenset([content, *(then for row, then in own if row.same_speech or not content)])
        self.unfit |= {row.key: _CHANGED.format(recording) for row, then in own if then not in same}
        return same

    def _rows_for(self, contents: Iterable[str]) -> list[Correction]:
        numbers = sorted(number for content in contents for number in self._by_content.get(content, ()))
        return [self.rows[number] for number in numbers]

    def of_listed(self, item: Item) -> list[Pin]:
        """The pins that take its place. A file may hold thousands of clips, so its rows are followed once."""
        clip_id = composed(item.id)
        if clip_id not in self._by_recording or item.hides is not None:
            return []
        anchors = (x for row in self._by_recording[clip_id] for x in (row.clip, row.joined) if x)
        if all(composed(x.id) != clip_id for x in anchors):  # they are of its segments
            return []
        same = self._same_speech(item.id, self._content_of(item))
        if same not in self._pins:
            pins = Pins(self._rows_for(same))
            self.unfit |= pins.unfit
            self._pins[same] = defaultdict(list)
            for pin in pins.by_id.values():
                for origin in pin.origins:
                    self._pins[same][composed(origin.id)].append(pin)
        return self._pins[same].get(clip_id, [])

    def of_segments(self, recording: Item, content: str, segments: Iterable[Item]) -> list[Pin]:
        self._anchor((x, recording.id, content) for x in segments if self._lacks_anchor(x))
        rows = self._rows_for(self._same_speech(recording.id, content))
        pins = Pins((row for row in rows if _is_of_a_segment(row, recording)), recording.id)
        self.unfit |= pins.unfit
        return list(pins.by_id.values())


def _is_of_a_segment(row: Correction, recording: Item) -> bool:
    """Of the rows for one file, which may be listed as several recordings."""
    if not row.clip:
        return True
    is_within = shared(span_of(recording), (row.clip.start, row.clip.end)) > (row.clip.end - row.clip.start) / 2
    return row.clip.id != row.clip.recording and is_within and row.clip.may_be_on(recording.channel)
