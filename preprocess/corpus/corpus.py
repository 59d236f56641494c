"""A corpus, read once and then iterated as often as needed."""

import contextlib
import dataclasses
import io
import logging
import operator
import pickle
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice, starmap

from preprocess.corpus.filters import Filters
from preprocess.corpus.hidden import HiddenClips, Memory
from preprocess.corpus.ids import Ids, path_id
from preprocess.corpus.item import DEFAULT_SPEAKER, VARIANT_MARK, VARIANT_OF, Item
from preprocess.corpus.labels import Labels, apply_pattern
from preprocess.corpus.mirror import naming_real_places
from preprocess.corpus.opened import OpenedCorpus
from preprocess.corpus.ours import has_drawn_splits, may_list_variants
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import CorpusSettings, SplitSettings
from preprocess.corpus.side_files import composed
from preprocess.corpus.sources import allow_addresses_in, sources_of
from preprocess.corpus.splits import draw_split
from preprocess.errors import CorpusError
from preprocess.hashing import hash_bytes, hash_value
from preprocess.wording import counted, some_of

log = logging.getLogger(__name__)
_LISTED = [field.name for field in dataclasses.fields(Item) if field.name not in ("variant", "side_inputs")]
listed_values = operator.attrgetter(*_LISTED)
_SURROGATE = re.compile("[\ud800-\udfff]")


class Corpus:
    """A snapshot of every listed clip, with unique ids and splits. A large one spills to a temporary file."""

    @naming_real_places()
    def __init__(self, settings: CorpusSettings, split: SplitSettings, recall: Callable[[], Memory] = Memory) -> None:
        self.filters = Filters(settings)
        self._spool = tempfile.SpooledTemporaryFile(max_size=1 << 26)  # noqa: SIM115 - it lives as long as the corpus
        self._batches: list[int] = []
        self._count = 0
        self.content = hash_value(sorted(self.filters.ids))  # of all that is listed, and what a file excludes
        self.filters_key = hash_value([self.content, settings.speakers, settings.exclude_speakers])
        self.fields: set[str] = set()
        self.places = [(source.path, source.root) for source in sources_of(settings)]
        allow_addresses_in(settings)
        self._opened = [OpenedCorpus(source) for source in sources_of(settings)]
        self.listings = [listing for opened in self._opened for listing in opened.listings]
        self.is_in_bucket = any(opened.is_in_bucket for opened in self._opened)
        self.read_from = {path: seen for opened in self._opened for path, seen in opened.signatures().items()}
        self.container_sizes = Counter[str]()  # in clips
        self.marked_ids: set[str] = set()  # in lower case, those that a variant's id could equal
        self.limited = settings.limit is not None
        # "corpus" if it chose any clip's split itself, else "inherited" if an earlier run drew any, else "drawn".
        self.splits = "drawn"
        self._found: list[str] = []
        self._readings: list[Reading] = []
        self._split = split
        self._names_speakers = False
        ids, labels, speakers, with_text = Ids(), Labels(settings.labels), set(), 0
        items, has_damage = self._read(settings, labels), False
        if settings.limit is not None:
            items = self._first(items, settings.limit)
        while batch := list(islice(items, 1000)):
            self._choose_splits(batch, split)
            ids.note(batch)
            self.container_sizes.update(item.container for item in batch if item.container)
            self.marked_ids.update(item.id.lower() for item in batch if VARIANT_MARK in item.id)
            self.fields.update(*(item.fields for item in batch if item.fields))
            speakers |= {item.speaker for item in batch if not item.problem}
            with_text += len([item for item in batch if item.text and not item.problem])
            has_damage = has_damage or any(item.hides is not None for item in batch)
            self._count += len(batch)
            pickled = pickle.dumps(list(map(listed_values, batch)))
            # Equal values need not pickle alike, and then the manifest is merely derived once more.
            self.content = hash_value([self.content, hash_bytes(pickled)])
            self._batches.append(self._spool.write(pickled))
        if has_damage:
            ids = self._add_hidden_clips(settings, recall())
        if not self._count:
            raise CorpusError(f"No clip is listed in {'; '.join(self._found)}. Check corpus.path.")
        # A name that is spelt in one way only stays as it is, and so keeps its number and its split.
        forms = Counter(map(composed, speakers))
        self._respelt = {name: composed(name) for name in speakers if forms[composed(name)] > 1}
        _check_named_speakers(settings, set(forms))
        for name in sorted(labels.unused):
            log.warning("corpus.labels.%s has no effect, since no clip has that field.", name)
        self._renamed = ids.settle(self._unspool())
        self.has_text = bool(with_text)
        who = counted(len(forms), "speaker") if self._names_speakers else "no speakers named"
        counts = counted(self._count, "clip"), who, f"{with_text:,} with text"
        self.description = f"{'; '.join(self._found)}: {', '.join(counts)}"

    @naming_real_places()
    def say_what_was_read(self) -> None:
        log.info("Found %s.", self.description)
        for reading in self._readings:
            reading.say()

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Item]:
        if not self._renamed and not self._respelt and not self.filters.any:
            yield from self._unspool()
            return
        for row, item in enumerate(self._unspool()):
            if row in self._renamed:
                item.id, item.clashes = self._renamed[row]
            if item.speaker in self._respelt:
                item.speaker = self._respelt[item.speaker]
                item.split = draw_split(item, self._split) if item.drawn and self._split.by == "speaker" else item.split
            self.filters.apply(item)
            yield item

    @cached_property
    def digest(self) -> str:
        """Of the clips' names, by which shards know that they divide one corpus."""
        digest, items = "", self._unspool()
        while batch := list(islice(items, 1000)):
            digest = hash_value([digest, [(item.id, item.recording, item.container) for item in batch]])
        return digest

    def sources(self, *, beyond_limit: bool) -> Iterator[str]:
        """Every clip's file. Those ``beyond_limit`` cost reading the rest of the corpus, as far as it can be read."""
        if not (beyond_limit and self.limited):
            yield from (item.source for item in self._unspool())
            return
        with contextlib.suppress(CorpusError):
            for opened in self._opened:
                yield from (item.source for item in opened.items())

    def _add_hidden_clips(self, settings: CorpusSettings, memory: Memory) -> Ids:
        """Take the snapshot again, with the clips that damaged containers hide."""
        sizes = {container: rows for reading in self._readings for container, rows in reading.rows_in.items()}
        items = iter(HiddenClips(self._unspool, memory, sizes, settings))
        spool = tempfile.SpooledTemporaryFile(max_size=1 << 26)  # noqa: SIM115 - it lives as long as the corpus
        ids, batches, self._count = Ids(), [], 0
        while batch := list(islice(items, 1000)):
            ids.note(batch)
            self._count += len(batch)
            batches.append(spool.write(pickled := pickle.dumps(list(map(listed_values, batch)))))
            self.content = hash_value([self.content, hash_bytes(pickled)])
        self._spool.close()
        self._spool, self._batches = spool, batches
        return ids

    def _choose_splits(self, batch: list[Item], split: SplitSettings) -> None:
        kept = False
        for item in batch:
            if not item.split or not split.keep_own or (item.drawn and split.by == "segment"):
                item.split, item.drawn = draw_split(item, split), True
            else:
                kept = True
                self.splits = "inherited" if item.drawn and self.splits != "corpus" else "corpus"
                item.drawn = False
        if kept and split != SplitSettings():
            log.info("The corpus has splits of its own, which are kept. To split it anew, set split.keep_own=false.")

    def _first(self, items: Iterator[Item], limit: int) -> Iterator[Item]:
        """The listing up to its ``limit``-th clip by a wanted speaker."""
        count = 0
        for item in items:
            yield item
            count += self.filters.wants(item.speaker)
            if count == limit:
                return

    def _unspool(self) -> Iterator[Item]:
        position = 0
        for size in self._batches:
            self._spool.seek(position, io.SEEK_SET)
            position += size
            # The spool is this process's own, nameless file.
            yield from starmap(Item, pickle.loads(self._spool.read(size)))

    def _read(self, settings: CorpusSettings, labels: Labels) -> Iterator[Item]:
        for opened in self._opened:
            source, found = opened.settings, opened.found
            self._found.append(opened.description)
            prefix = f"{source.name}/" if settings.sources else ""
            ours = may_list_variants(found.parts[0][1])
            drawn = ours and has_drawn_splits(found.parts[0][1].parent)
            self._readings.append(reading := Reading())
            for item in opened.items(reading):
                if ours and VARIANT_OF in item.fields:
                    log.info("The variants in %s are left out, since their audio is not that of a source.", found.path)
                    continue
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
                yield item if item.source.isascii() or not _SURROGATE.search(item.source) else _badly_named(item)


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
