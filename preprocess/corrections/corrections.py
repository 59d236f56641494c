"""A run's corrections: applying them to its clips, and telling what became of each."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import CORRECTED, LANGUAGE, LANGUAGE_ORIGIN, TEXT_ORIGIN, Corrected, Item
from preprocess.corpus.settings import SplitSettings
from preprocess.corpus.side_files.own_file import composed
from preprocess.corpus.splits import draw_split
from preprocess.corrections.file import files_of
from preprocess.corrections.items import Cut, is_at, pinned, shared, span_of
from preprocess.corrections.matching import Matching
from preprocess.corrections.pins import Pin
from preprocess.corrections.preview import DROPPED
from preprocess.corrections.record import Record
from preprocess.corrections.speakers import Cuts, Speakers, speakers_at_moments
from preprocess.store.provenance.lineage import Lineage
from preprocess.util.hashing import hash_value
from preprocess.util.wording import counted

_MOST_NAMED = 5


class Corrections:
    """``column`` is the corpus's for a clip's language. What became of the rows is known once all clips have passed."""

    def __init__(self, root: Path, named: str | None, corpus: Corpus, split: SplitSettings, column: str | None) -> None:
        self._root, self._corpus, self._split, self._column = root, corpus, split, column
        self._record = Record.of(root)
        files = files_of(root, named)
        self._matching = Matching(root, files, self._record, corpus)
        self.rows = self._matching.rows
        self._forgotten = self._forgotten_file(files)
        self.digest = hash_value([row.digest for row in self.rows])
        self.speakers = Speakers(self.rows, (item.speaker for item in corpus), None)
        self._applied: set[str] = set()  # the keys of rows
        self._held: set[str] = set()  # the ids of the pins that the cut or the listing no longer has
        self._heard_speakers: set[str] = set()
        self._joined_speakers: dict[str, str] = {}  # as the record has them

    def _forgotten_file(self, files: list[Path]) -> str | None:
        """One that the last run followed and this one is not given, unless its rows have moved to another."""
        if self._record.applied.keys() <= {row.key for row in self.rows}:
            return None
        former = Lineage(self._root).corrections
        return former if former and Path(former).resolve() not in map(Path.resolve, files) else None

    @property
    def content(self) -> str:
        """A hash of the rows, and of the audio by which they fit or not."""
        contents = {source: content for source, (_, content) in self._matching.contents.items()}
        return hash_value([self.digest, contents])

    @property
    def have_changed(self) -> bool:
        """Since the last run that finished."""
        return {x.key: x.digest for x in self.rows if x.key not in self._record.unfit} != self._record.applied

    @property
    def fields(self) -> list[str]:
        """Those that the rows add to the manifest, in any recipe."""
        fields = [TEXT_ORIGIN] if any(row.text for row in self.rows) else []
        return [*fields, LANGUAGE] if any(row.language for row in self.rows) else fields

    def of_listed(self, items: Iterable[Item], *, are_cut: bool) -> Iterator[Item]:
        """Renaming leaves recordings that ``are_cut`` alone, since stages have named their segments' speakers."""
        for item in items:
            if pins := self._matching.of_listed(item):
                yield from self._in_place_of(item, pins, renames=not are_cut)
            else:
                yield self._corrected(item, None, renames=not are_cut)

    def _in_place_of(self, item: Item, pins: list[Pin], *, renames: bool) -> Iterator[Item]:
        origin = pins[0].origins[0]
        if composed(origin.id) != composed(item.id):
            yield replace(item, problem=("excluded", f"{item.id} is joined to {pins[0].id} by a correction."))
            return
        is_as_heard = is_at(item, origin)
        if not is_as_heard and 2 * shared(span_of(item), (origin.start, origin.end)) < origin.end - origin.start:
            why = f"the corpus now lists another part of its recording as {item.id}"
            self._matching.unfit |= {key: why for pin in pins for key in pin.rows}
            yield self._corrected(item, None, renames=renames)
            return
        listed = {*item.fields, "text"} if item.text else item.fields.keys()
        for pin in sorted(pins, key=lambda x: x.start):
            near = [] if pin.is_joined else [item]
            clip = pinned(pin, item, near, listed, is_as_heard=is_as_heard)
            clip.id = item.id if pin.id == origin.id else pin.id
            if not is_as_heard:
                self._held.add(pin.id)
            yield self._corrected(clip, pin, renames=renames, part_of=None if clip.id == item.id else item.id)

    def of_segments(
        self, recording: Item, content: str, segments: list[Item], gives: Collection[str], shortest: float
    ) -> list[Item]:
        """The stage that cut them ``gives`` these fields, and no segment under ``shortest`` seconds."""
        pins = self._matching.of_segments(recording, content, segments)
        cut = Cut(recording.id, segments, gives, shortest)
        self._held.update(pin.id for pin in pins if not cut.is_as_heard(pin))
        for pin in (x for x in pins if x.is_joined):
            self._joined_speakers |= {origin.id: cut.most_like(origin).speaker for origin in pin.origins}
        return [self._corrected(segment, pin, renames=True) for segment, pin in cut.with_pins(pins)]

    @property
    def has_voices(self) -> bool:
        return any(row.voices for row in self.rows)

    def follow_voices(self, cuts: Cuts) -> None:
        """For a recipe whose stages name the speakers."""
        listed = (item.speaker for item in self._corpus)
        self.speakers = Speakers(self.rows, listed, speakers_at_moments(self.rows, cuts).get)

    def _corrected(self, item: Item, pin: Pin | None, *, renames: bool, part_of: str | None = None) -> Item:
        """A segment comes with its recording's corrections."""
        given = self.speakers.given.get(pin.speaker_row or "") if pin else None
        name = given or item.speaker
        if renames and self.speakers.renamed:
            name = given or self.name_of(item.speaker)
        is_merged_into = renames and self.speakers.uncorrected(name) != name
        is_regrouped = name != item.speaker or is_merged_into
        if not pin and not item.corrected and not is_regrouped:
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
        if is_regrouped:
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
            elif row.key in self.speakers.renames and reached.isdisjoint(self.speakers.renames[row.key]):
                found[row.key] = f"no clip has the speaker {row.rename}"
            elif row.id and row.key not in self._applied:
                found[row.key] = self._matching.unfit.get(row.key, f"no clip has the id {row.id}")
        return found

    def save_anchors(self, scratch: Path) -> None:
        self._matching.save_anchors(scratch)

    def save_outcome(self, scratch: Path) -> None:
        unfit = self._why_unfit()
        applied = {row.key: row.digest for row in self.rows if row.key not in unfit}
        self._record = Record(self._record.anchors, self._matching.contents, applied, unfit, self._joined_speakers)
        self._record.save(self._root, scratch)

    def hints(self) -> list[str]:
        if not self._record.applied:
            return []
        hint = f"The clips follow {counted(len(self._record.applied), 'correction')}."
        if self._held:
            hint += f" The cut has changed around {counted(len(self._held), 'corrected clip')}, whose bounds stay."
        return [hint]

    def warnings(self) -> list[str]:
        found = self._unfit_warnings()
        if self._forgotten:
            found.append(f"Corrections are taken back, since this command lacks corpus.corrections={self._forgotten}")
        return found

    def _unfit_warnings(self) -> list[str]:
        unfit = [row for row in self.rows if row.key in self._record.unfit]
        if not unfit or self._corpus.limited:
            return []
        lines = [f"\n  {row.place}: {self._record.unfit[row.key]}." for row in unfit[:_MOST_NAMED]]
        more = f"\n  And {len(unfit) - _MOST_NAMED:,} more." if len(unfit) > _MOST_NAMED else ""
        return [f"{counted(len(unfit), 'correction')} cannot be applied. Nothing is deleted:{''.join(lines)}{more}"]
