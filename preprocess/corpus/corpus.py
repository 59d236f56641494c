"""A corpus, read once and then iterated as often as needed."""

import contextlib
import logging
import math
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from itertools import compress, islice
from types import MappingProxyType
from typing import Any

from preprocess.corpus.filters import Filters
from preprocess.corpus.ids import Ids, path_id
from preprocess.corpus.item import DEFAULT_SPEAKER, VARIANT_MARK, VARIANT_OF, Item
from preprocess.corpus.labels import Labels, apply_pattern
from preprocess.corpus.locating.roots import Roots, Survey
from preprocess.corpus.opening.opened import OpenedCorpus
from preprocess.corpus.opening.ours import recorded_splits
from preprocess.corpus.overlap.repeats import Repeats
from preprocess.corpus.packed.hidden import HiddenClips, Memory
from preprocess.corpus.reading import FOR_SOME_FORMATS, Reading
from preprocess.corpus.settings import CorpusSettings, SplitSettings
from preprocess.corpus.side_files.own_file import composed
from preprocess.corpus.small_splits import SmallCorpus
from preprocess.corpus.sources import allow_addresses_in, sources_of
from preprocess.corpus.splits import HELD_OUT_BY_TIME, draw_split
from preprocess.corpus.spool import Spool
from preprocess.errors import CorpusError
from preprocess.util.hashing import hash_value
from preprocess.util.wording import counted, some_of

log = logging.getLogger(__name__)
# Fields of our manifest that each run works out for itself.
_OF_ONE_RUN = ("speaker_id", "num_samples", "num_frames", "file_stem", "removed_offset", "applied_gain")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Corpus:
    """A snapshot of every listed clip, with unique ids and splits. A large one spills to a temporary file."""

    def __init__(
        self,
        settings: CorpusSettings,
        split: SplitSettings,
        recall: Callable[[], Memory] = Memory,
        roots: Mapping[str, Any] | None = MappingProxyType({}),
        language: str = "auto",
    ) -> None:
        """``recall`` and ``roots`` come from the output directory. ``roots`` has what each source's ``Roots`` knew."""
        self._language = language
        self._known_roots = roots
        self.roots = dict(roots or {})
        self.filters = Filters(settings)
        self._excluded = hash_value(sorted(self.filters.ids))
        self.filters_key = hash_value([self._excluded, settings.speakers, settings.exclude_speakers])
        self.places = [(source.path, source.root) for source in sources_of(settings)]
        allow_addresses_in(settings)
        self._opened = [OpenedCorpus(source) for source in sources_of(settings)]
        self.listings = [listing for opened in self._opened for listing in opened.listings]
        self.is_in_bucket = any(opened.is_in_bucket for opened in self._opened)
        self.read_from = {path: seen for opened in self._opened for path, seen in opened.signatures().items()}
        self.limited = settings.limit is not None
        # "corpus" if it chose any clip's split itself, else "inherited" if an earlier run drew any, else "drawn", or
        # "by_time" if the recordings are so few that the end of each is held out when they are cut.
        self.splits = "drawn"
        self._draws = False
        self._readings: list[Reading] = []
        self._repeats = Repeats()
        self._split = split
        self._names_speakers = self._has_damage = False
        labels = Labels(settings.labels)
        items = self._read(settings, labels)
        if settings.limit is not None:
            items = self._first(items, settings.limit)
        ids, speakers, with_text = self._hold(self._with_splits(items, split))
        is_kept = self._repeats.find(self._spool)
        if is_kept is not None:
            ids, speakers, with_text = self._hold(compress(self._spool, is_kept))
        if self._has_damage:
            sizes = {container: rows for reading in self._readings for container, rows in reading.rows_in.items()}
            ids, _, _ = self._hold(iter(HiddenClips(self._spool, recall(), sizes, settings)))
        found = "; ".join(opened.found.description for opened in self._opened[: len(self._readings)])
        if not self._count:
            raise CorpusError(f"No clip is listed in {found}. Check corpus.path.")
        # A name that is spelt in one way only stays as it is, and so keeps its number and its split.
        forms = Counter(map(composed, speakers))
        self._respelt = {name: composed(name) for name in speakers if forms[composed(name)] > 1}
        _check_named_speakers(settings, set(forms))
        for name in sorted(labels.unused):
            log.warning("corpus.labels.%s has no effect, since no clip has that field.", name)
        self._renamed = ids.settle(self._spool)
        self._small = self._settle_splits()
        self.unused_settings = set(FOR_SOME_FORMATS).difference(*(reading.used for reading in self._readings))
        self.has_text = bool(with_text)
        who = counted(len(forms), "speaker") if self._names_speakers else "no speakers named"
        counts = counted(self._count, "clip"), who, f"{with_text:,} with text"
        self.description = f"{found}: {', '.join(counts)}"

    def say_what_was_read(self) -> None:
        log.info("Found %s.", self.description)
        for reading in self._readings:
            reading.say()
        if self._repeats.warning:
            log.warning("%s", self._repeats.warning)
        if self._small and any(blocks.valid < math.inf for blocks in self._small.blocks.values()):
            log.info("%s", HELD_OUT_BY_TIME)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Item]:
        return map(self._small.apply, self._named()) if self._small else self._named()

    def _settle_splits(self) -> SmallCorpus | None:
        """None if every draw stands."""
        if not self._draws or self._split.by == "segment":
            return None
        small = SmallCorpus(self._named(), self._split)
        if small.is_divided_when_cut and self.splits == "drawn":
            self.splits = "by_time"
        if not small.moved and not small.blocks:
            return None
        self.content: str = hash_value([self.content, sorted(small.moved.items())])
        return small

    def _named(self) -> Iterator[Item]:
        if not self._renamed and not self._respelt and not self.filters.any:
            yield from self._spool
            return
        for row, item in enumerate(self._spool):
            if row in self._renamed:
                item.id, item.clashes = self._renamed[row]
            if item.speaker in self._respelt:
                item.speaker = self._respelt[item.speaker]
                if item.drawn and self._split.by == "speaker":
                    item.split = draw_split(item, self._split)
            self.filters.apply(item)
            yield item

    @cached_property
    def digest(self) -> str:
        """Of the clips' names, by which shards know that they divide one corpus."""
        digest, items = "", iter(self._spool)
        while batch := list(islice(items, 1000)):
            digest = hash_value([digest, [(item.id, item.recording, item.container) for item in batch]])
        return digest

    def sources(self, *, beyond_limit: bool) -> Iterator[str]:
        """Every clip's file. Those ``beyond_limit`` cost reading the rest of the corpus, as far as it can be read."""
        if not (beyond_limit and self.limited):
            yield from (item.source for item in self._spool)
            return
        with contextlib.suppress(CorpusError):
            for opened in self._opened:
                yield from (item.source for item in opened.items(Reading(self._language)))

    def _hold(self, items: Iterator[Item]) -> tuple[Ids, set[str], int]:
        """Makes these the corpus's clips. Returns their ids, their speakers and how many have text."""
        self._spool, self._count = Spool(), 0
        self.content = self._excluded  # of all that is listed, and what a file excludes
        self.fields: set[str] = set()
        self.container_sizes = Counter[str]()  # in clips
        self.marked_ids: set[str] = set()  # in lower case, those that a variant's id could equal
        ids, speakers, with_text = Ids(), set[str](), 0
        while batch := list(islice(items, 1000)):
            ids.note(batch)
            self.container_sizes.update(item.container for item in batch if item.container)
            self.marked_ids.update(item.id.lower() for item in batch if VARIANT_MARK in item.id)
            self.fields.update(*(item.fields for item in batch if item.fields))
            speakers |= {item.speaker for item in batch if not item.problem}
            with_text += len([item for item in batch if item.text and not item.problem])
            self._count += len(batch)
            # Equal values need not pickle alike, and then the manifest is merely derived once more.
            self.content = hash_value([self.content, self._spool.add(batch)])
        return ids, speakers, with_text

    def _with_splits(self, items: Iterator[Item], split: SplitSettings) -> Iterator[Item]:
        for item in items:
            if not item.split or not split.keep_own or (item.drawn and split.by == "segment"):
                item.split, item.drawn = draw_split(item, split), True
                self._draws = True
            else:
                self.splits = "inherited" if item.drawn and self.splits != "corpus" else "corpus"
                item.drawn = False
            yield item
        if self.splits != "drawn" and split != SplitSettings():
            log.info("The corpus has splits of its own, which are kept. To split it anew, set split.keep_own=false.")

    def _first(self, items: Iterator[Item], limit: int) -> Iterator[Item]:
        """The listing up to its ``limit``-th clip by a wanted speaker."""
        count = 0
        for item in items:
            yield item
            if self.filters.wants(item.speaker):
                count += 1
            if count == limit:
                return

    def _read(self, settings: CorpusSettings, labels: Labels) -> Iterator[Item]:
        for opened in self._opened:
            source, found = opened.settings, opened.found
            prefix = f"{source.name}/" if settings.sources else ""
            splits = recorded_splits(found.parts[0][1])
            ours = splits is not None
            drawn = splits in ("drawn", "by_time", "inherited")
            known = None if self._known_roots is None else self._known_roots.get(prefix, {})
            roots = Roots(known, partial(_survey, opened, self._language))
            # Our own listings give each clip its id, and corpus.root is the root that the user wants.
            name_of = None if ours or source.root else roots.name
            reading = Reading(self._language, name_of=name_of)
            self._readings.append(reading)
            for item in opened.items(reading):
                if ours and VARIANT_OF in item.fields:
                    log.info("The variants in %s are left out, since their audio is not that of a source.", found.path)
                    continue
                if ours:
                    item.fields = {name: x for name, x in item.fields.items() if name not in _OF_ONE_RUN}
                if roots.known:
                    self.roots[prefix] = roots.known
                item.drawn = drawn
                if source.pattern:
                    apply_pattern(item, source.pattern)
                if settings.labels:
                    labels.apply(item)
                if not item.problem and not (item.text and reading.example and reading.example.text):
                    reading.count(item)
                item.id = prefix + (item.id or path_id(item))
                self._names_speakers |= bool(item.speaker)
                item.speaker = prefix + (item.speaker or DEFAULT_SPEAKER)
                item.recording = prefix + (item.recording or item.id)
                item.container = item.container and prefix + item.container
                item.channel = source.channel if item.channel is None else item.channel
                if item.hides is not None:
                    self._has_damage = True
                    self._repeats.note_damage(item)
                self._repeats.note(reading.part, "" if drawn else item.split)
                is_utf8 = item.source.isascii() or not _SURROGATE.search(item.source)
                yield item if is_utf8 else _badly_named(item)


def _survey(opened: OpenedCorpus, language: str) -> Survey:
    """Of all the rows that can be read, so that corpus.limit changes no id."""
    survey = Survey()
    with contextlib.suppress(CorpusError):
        deque(opened.items(Reading(language, name_of=survey.name)), maxlen=0)
    return survey


def _check_named_speakers(settings: CorpusSettings, speakers: set[str]) -> None:
    wanted = sorted(set(map(composed, settings.speakers or ())))
    unknown = [name for name in wanted if name not in speakers]
    if unknown and (settings.limit is None or unknown == wanted):
        raise CorpusError(
            f"corpus.speakers names {unknown[0]!r}, who is not in the corpus. It has: {some_of(sorted(speakers), 8)}."
        )
    for name in sorted(set(map(composed, settings.exclude_speakers)) - speakers):
        log.warning("corpus.exclude_speakers names %r, who is not in the corpus.", name)


def _badly_named(item: Item) -> Item:
    source, name = (x.encode("utf-8", "backslashreplace").decode() for x in (item.source, item.id))
    return Item(source, name, recording=name, problem=("bad_name", f"The path {source} is not valid UTF-8. Rename it."))
