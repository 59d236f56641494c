"""A run's corrections: applying them to its clips, and telling what became of each."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import CORRECTED, LANGUAGE_ORIGIN, TEXT_ORIGIN, Corrected, Item
from preprocess.corpus.segments import segment_id
from preprocess.corpus.settings import SplitSettings
from preprocess.corpus.side_files.own_file import composed
from preprocess.corpus.splits import draw_split
from preprocess.corrections.file import files_of, read_corrections
from preprocess.corrections.items import Cut, as_row, is_at, pinned, shared, span_of
from preprocess.corrections.pins import Pin, Pins
from preprocess.corrections.preview import DROPPED, Preview
from preprocess.corrections.record import Record
from preprocess.corrections.row import LANGUAGE, Anchor, Correction, Moment, in_force
from preprocess.corrections.speakers import Speakers
from preprocess.errors import ClipError
from preprocess.io.location import location_of
from preprocess.store.format.info import MANIFEST
from preprocess.util.hashing import hash_value
from preprocess.util.wording import counted

_MOST_NAMED = 5
_CHANGED = "the audio of {} has changed. If each word still lies where it did, give this row same_speech: true"


class Corrections:
    """``column`` is the corpus's for a clip's language. What became of the rows is known once all clips have passed."""

    def __init__(self, root: Path, named: str | None, corpus: Corpus, split: SplitSettings, column: str | None) -> None:
        self._root, self._corpus, self._split, self._column = root, corpus, split, column
        self._record, self._has_new_anchors = Record.of(root), False
        self.rows = [row for row in in_force(self._read(files_of(root, named))) if row.has_effect]
        self.digest = hash_value([row.digest for row in self.rows])
        self._contents: dict[str, list[str]] = {}  # as the record has them
        self._applied, self._held, self._heard_speakers = set[str](), set[str](), set[str]()
        self._unfit: dict[str, str] = {}
        self.speakers = Speakers(self.rows, None)
        self._index()
        if self._unanchored:
            self._anchor((item, item.id, self._content_of(item)) for item in corpus if self._is_wanted(item))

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
        self._by_content: dict[str, list[Correction]] = defaultdict(list)
        self._by_recording: dict[str, list[Correction]] = defaultdict(list)
        self._unanchored: dict[str, list[int]] = defaultdict(list)  # the rows' numbers, by the ids that they name
        self._pins: dict[tuple[str, ...], tuple[Pins, dict[str, list[Pin]]]] = {}
        self._numbers = {id(row): number for number, row in enumerate(self.rows)}
        parts: dict[str, Anchor] = {}  # the second parts of splits, which no corpus lists
        for number, row in enumerate(self.rows):
            if anchor := row.clip or parts.get(row.id or ""):
                self._by_content[anchor.content].append(row)
                for recording in {x.recording for x in (anchor, row.joined) if x} | {anchor.id}:
                    self._by_recording[composed(recording)].append(row)
            if anchor and row.split_at is not None:
                parts[segment_id(anchor.recording, row.split_at)] = anchor
            for clip_id, known in (row.id, anchor), (row.join, row.joined):
                if clip_id and not known and clip_id not in parts:
                    self._unanchored[composed(clip_id)].append(number)

    def _is_wanted(self, item: Item) -> bool:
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

    def _content_of(self, item: Item) -> str:
        """The hash of its source, or "" if that cannot be read."""
        if item.source not in self._contents:
            self._contents[item.source] = ["", ""]
            with contextlib.suppress(OSError, ClipError):
                location = location_of(item.source)
                seen, (seen_before, content) = location.signature()[0], self._record.contents.get(item.source, ["", ""])
                self._contents[item.source] = [seen, content if seen == seen_before else location.content_hash()]
        return self._contents[item.source][1]

    @property
    def content(self) -> str:
        """A hash of the rows, and of the audio by which they fit or not."""
        return hash_value([self.digest, {source: content for source, (_, content) in self._contents.items()}])

    @property
    def have_changed(self) -> bool:
        """Since the last run that finished."""
        return {x.key: x.digest for x in self.rows if x.key not in self._record.unfit} != self._record.applied

    @property
    def fields(self) -> list[str]:
        """Those that the rows add to the manifest, in any recipe."""
        fields = [TEXT_ORIGIN] if any(row.text for row in self.rows) else []
        return [*fields, LANGUAGE] if any(row.language for row in self.rows) else fields

    def _rows_for(self, recording: str, content: str) -> list[Correction]:
        """Those that were made for this audio, under any id. Where it cannot be read, the id must do."""
        own = self._by_recording.get(composed(recording), [])
        same = {content, *(row.clip.content for row in own if row.clip and (row.same_speech or not content))}
        for row in (x for x in own if x.clip and x.clip.content not in same):
            self._unfit[row.key] = _CHANGED.format(recording)
        rows = (row for x in same for row in self._by_content.get(x, ()))
        return sorted(rows, key=lambda row: self._numbers[id(row)])

    def _pins_of(self, recording: str, content: str) -> list[Pin]:
        """Those that take the place of a listed clip. A file may hold thousands, so its rows are followed once."""
        own = self._by_recording[composed(recording)]
        key = content, *sorted({row.clip.content for row in own if row.clip and (row.same_speech or not content)})
        if key not in self._pins or any(row.clip and row.clip.content not in key for row in own):
            pins, by_origin = Pins(self._rows_for(recording, content)), defaultdict(list)
            for pin in pins.by_id.values():
                for origin in pin.origins:
                    by_origin[composed(origin.id)].append(pin)
            self._pins[key] = pins, by_origin
            self._unfit |= pins.unfit
        return self._pins[key][1].get(composed(recording), [])

    def of_listed(self, items: Iterable[Item], *, are_cut: bool) -> Iterator[Item]:
        """Renaming leaves recordings that ``are_cut`` alone, since stages have named their segments' speakers."""
        for item in items:
            is_named = composed(item.id) in self._by_recording and item.hides is None
            pins = self._pins_of(item.id, self._content_of(item)) if is_named and self._has_own_rows(item) else []
            if pins:
                yield from self._in_place_of(item, pins, renames=not are_cut)
            else:
                yield self._corrected(item, None, renames=not are_cut)

    def _has_own_rows(self, item: Item) -> bool:
        """Besides those of its segments."""
        anchors = (x for row in self._by_recording[composed(item.id)] for x in (row.clip, row.joined) if x)
        return any(composed(x.id) == composed(item.id) for x in anchors)

    def _in_place_of(self, item: Item, pins: list[Pin], *, renames: bool) -> Iterator[Item]:
        origin = pins[0].origins[0]
        if composed(origin.id) != composed(item.id):
            yield replace(item, problem=("excluded", f"{item.id} is joined to {pins[0].id} by a correction."))
            return
        is_as_heard = is_at(item, origin)
        if not is_as_heard and 2 * shared(span_of(item), (origin.start, origin.end)) < origin.end - origin.start:
            why = f"the corpus now lists another part of its recording as {item.id}"
            self._unfit |= {key: why for pin in pins for key in pin.rows}
            yield self._corrected(item, None, renames=renames)
            return
        listed = {*item.fields, "text"} if item.text else item.fields.keys()
        for pin in sorted(pins, key=lambda x: x.start):
            near = [item] if len(pin.origins) == 1 else []
            clip = pinned(pin, item, near, listed, is_as_heard=is_as_heard)
            clip.id = item.id if pin.id == origin.id else pin.id
            if not is_as_heard:
                self._held.add(pin.id)
            yield self._corrected(clip, pin, renames=renames, part_of=None if clip.id == item.id else item.id)

    def of_segments(
        self, recording: Item, content: str, segments: list[Item], gives: Collection[str], shortest: float
    ) -> list[Item]:
        """The stage that cut them ``gives`` these fields, and no segment under ``shortest`` seconds."""
        self._anchor((x, recording.id, content) for x in segments if self._is_wanted(x))
        rows = [row for row in self._rows_for(recording.id, content) if _is_of_a_segment(row, recording)]
        pins = Pins(rows, recording.id)
        self._unfit |= pins.unfit
        cut = Cut(recording.id, segments, gives, shortest)
        self._held.update(pin.id for pin in pins.by_id.values() if not cut.is_as_heard(pin))
        return [self._corrected(segment, pin, renames=True) for segment, pin in cut.with_pins(pins.by_id.values())]

    @property
    def has_voices(self) -> bool:
        return any(row.voices for row in self.rows)

    def follow_voices(self, cuts: Iterable[tuple[str, str, Callable[[], Iterable[Item]]]]) -> None:
        """For a recipe whose stages name the speakers. ``cuts`` are each recording's id, content and segments."""
        moments = {moment for row in self.rows for own in (row.voices or {}).values() for moment in own}
        same = {row.clip.content for row in self.rows if row.clip and row.same_speech}
        same |= {x.content for row in self.rows if row.same_speech for own in (row.voices or {}).values() for x in own}
        by_sound = defaultdict(list)
        for moment in moments:
            by_sound[moment.recording if moment.content in same else moment.content].append(moment)
        names: dict[Moment, str] = {}
        for recording, content, segments in cuts:
            own = [*by_sound.get(content, ()), *by_sound.get(recording, ())]
            for segment in segments() if own else ():
                start, end = span_of(segment)
                on_channel = (x for x in own if None in (x.channel, segment.channel) or x.channel == segment.channel)
                names |= {x: segment.speaker for x in on_channel if start <= x.second < end}
        self.speakers = Speakers(self.rows, names.get)

    def _corrected(self, item: Item, pin: Pin | None, *, renames: bool, part_of: str | None = None) -> Item:
        """A segment comes with its recording's corrections."""
        given = self.speakers.given.get(pin.speaker_row or "") if pin else None
        name = given or item.speaker
        if renames and self.speakers.renamed:
            name = given or self.name_of(item.speaker)
        if not pin and not item.corrected and name == item.speaker:
            return item

        inherited = item.corrected or Corrected({}, False, item.speaker, item.speaker)
        fields = {LANGUAGE: inherited.fields.get(LANGUAGE), "speaker": given}
        if pin:
            self._applied.update(pin.rows)
            fields |= {"text": pin.text, TEXT_ORIGIN: pin.text and CORRECTED}
            fields[LANGUAGE] = pin.language or fields[LANGUAGE]
        corrected = Corrected(
            fields={name: value for name, value in fields.items() if value},
            keep=inherited.keep or bool(pin and pin.keep),
            listed_speaker=item.speaker,
            counts_as=self.speakers.uncorrected(given) if given else item.speaker,
            part_of=part_of,
        )
        item = replace(item, fields=item.fields | self._listed_fields(item, corrected), corrected=corrected)
        if name != item.speaker:
            self._give_to(item, name)
        self._corpus.filters.apply(item)
        if pin and pin.drop:
            item.problem = "excluded", f"{item.id} {DROPPED}"
        return item

    def _listed_fields(self, item: Item, corrected: Corrected) -> dict[str, str]:
        fields = {TEXT_ORIGIN: CORRECTED} if "text" in corrected.fields else {}
        if language := corrected.fields.get(LANGUAGE):
            columns = {self._column or LANGUAGE, *(item.fields.keys() & {LANGUAGE})}
            fields |= dict.fromkeys(sorted(columns), language) | {LANGUAGE_ORIGIN: CORRECTED}
        return fields

    def _give_to(self, item: Item, name: str) -> None:
        """The clip goes where that person's other clips are, who are split by the name that the corpus gives them."""
        is_by_speaker = item.drawn and self._split.by == "speaker" and self._corpus.splits != "by_time"
        listed = self.speakers.uncorrected(name)
        if is_by_speaker and listed != item.speaker:
            item.split = self._splits.get(listed) or draw_split(replace(item, speaker=listed), self._split)
        item.speaker = name

    @cached_property
    def _splits(self) -> dict[str, str]:
        return {item.speaker: item.split for item in self._corpus if item.drawn}

    def name_of(self, speaker: str) -> str:
        self._heard_speakers.add(speaker)
        return self.speakers.name_of(speaker)

    def _why_unfit(self) -> dict[str, str]:
        reached = {*map(composed, self._heard_speakers), *self._applied}
        found = {}
        for row in self.rows:
            if row.key in self.speakers.unfit:
                found[row.key] = self.speakers.unfit[row.key]
            elif row.rename and reached.isdisjoint(self.speakers.renames.get(row.key, reached)):
                found[row.key] = f"no clip has the speaker {row.rename}"
            elif row.id and row.key not in self._applied:
                found[row.key] = self._unfit.get(row.key, f"no clip has the id {row.id}")
        return found

    def save_anchors(self, scratch: Path) -> None:
        """Before the run changes the clips that the rows were typed for."""
        if self._has_new_anchors:
            self._record.save(self._root, scratch)
        self._has_new_anchors = False

    def save_outcome(self, scratch: Path) -> None:
        unfit = self._why_unfit()
        applied = {row.key: row.digest for row in self.rows if row.key not in unfit}
        self._record = Record(self._record.anchors, self._contents, applied, unfit)
        self._record.save(self._root, scratch)

    def hints(self) -> list[str]:
        if not self._record.applied:
            return []
        hint = f"The clips follow {counted(len(self._record.applied), 'correction')}."
        if self._held:
            hint += f" The cut has changed around {counted(len(self._held), 'corrected clip')}, whose bounds stay."
        return [hint]

    def warnings(self) -> list[str]:
        unfit = [row for row in self.rows if row.key in self._record.unfit]
        if not unfit or self._corpus.limited:
            return []
        lines = [f"\n  {row.place}: {self._record.unfit[row.key]}." for row in unfit[:_MOST_NAMED]]
        more = f"\n  And {len(unfit) - _MOST_NAMED:,} more." if len(unfit) > _MOST_NAMED else ""
        return [f"{counted(len(unfit), 'correction')} cannot be applied. Nothing is deleted:{''.join(lines)}{more}"]


def _is_of_a_segment(row: Correction, recording: Item) -> bool:
    """Of the rows for one file, which may be listed as several recordings."""
    if not row.clip:
        return True
    is_within = shared(span_of(recording), (row.clip.start, row.clip.end)) > (row.clip.end - row.clip.start) / 2
    return row.clip.id != row.clip.recording and is_within and row.clip.may_be_on(recording.channel)
