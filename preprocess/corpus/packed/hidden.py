"""The clips that a damaged container hides. They cannot be read for now, but they are not gone.

A format tells of damage with one reject, whose ``hides`` is set. Here that becomes a reject for each clip that the
output directory knows from the container, and one that stands for all the others.
"""

import contextlib
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from statistics import median_high
from typing import NamedTuple, cast

from preprocess.corpus.ids import path_id
from preprocess.corpus.item import UNKNOWN, Item
from preprocess.corpus.settings import CorpusSettings
from preprocess.corpus.sources import sources_of
from preprocess.errors import ClipError
from preprocess.io import lfs
from preprocess.io.containers import SEPARATOR, is_table, suffix_of
from preprocess.io.location import container_of, location_of
from preprocess.util.wording import counted

log = logging.getLogger(__name__)
_COPY = re.compile(r"~\d+$")  # ends the id of each but the first of the clips that are listed with one id
_MOST_MEASURED = 20  # intact containers whose size is asked for


class Known(NamedTuple):
    """A clip that was listed at an earlier run."""

    id: str
    source: str
    needs_text: bool = False  # it had a text, or was already waiting for its container
    excluded: str | None = None  # the message, if the user had left it out


@dataclass
class Memory:
    """What an output directory knows of its corpus."""

    clips: Iterable[Known] = ()
    is_complete: bool = False  # a run has finished with the whole corpus
    uncounted: set[str] = field(default_factory=set)  # the containers that no run has seen whole


@dataclass
class _Damaged:
    """One container."""

    gaps: list[Item] = field(default_factory=list)
    hidden: list[Known] = field(default_factory=list)
    is_known: bool = False
    has_text: bool = False
    readable: int = 0  # clips that it still lists
    cut_member: str = ""  # the source of the last of those that the damage has reached
    rest: int = 0  # how many further clips it hides
    how: str = ""  # that is known

    @property
    def problem(self) -> tuple[str, str]:
        return cast(tuple[str, str], self.gaps[0].problem)

    def standing_for_the_rest(self, reject: Item, clips: int) -> Item:
        assert reject.problem
        return replace(reject, problem=(reject.problem[0], f"{reject.problem[1]} {self.how}"), hides=clips)

    def say(self) -> None:
        sentences = [self.problem[1]]
        if self.hidden:
            count = counted(len(self.hidden), "clip")
            sentences.append(f"It hides {count} that this directory knows, whose features are kept.")
        if self.rest:
            sentences.append(self.how)
        log.warning("%s", " ".join(sentences), extra={"once": "damaged container"})


class HiddenClips:
    """``listed`` has the clips as the formats read them, and ``sizes`` has the number of rows in each container."""

    def __init__(
        self, listed: Iterable[Item], memory: Memory, sizes: Mapping[str, int], settings: CorpusSettings
    ) -> None:
        self._listed, self._memory, self._sizes = listed, memory, sizes
        self._prefixes = [f"{source.name}/" for source in sources_of(settings) if settings.sources]
        self._chooses_speakers = settings.speakers is not None or bool(settings.exclude_speakers)
        self._damaged: dict[str, _Damaged] = {}
        for item in listed:
            if item.hides is not None:
                self._damaged.setdefault(item.source, _Damaged()).gaps.append(item)
        # These may have named files. A trial cannot tell a row that they hide from one beyond its limit.
        self._tables = list(filter(is_table, self._damaged)) if settings.limit is None else []
        self._known: dict[str, list[Known]] = defaultdict(list)  # by source
        self._long_ids: set[tuple[str, str]] = set()  # with their sources
        self._recall()
        self._find_hidden()

    def _recall(self) -> None:
        for clip in self._memory.clips:
            file = container_of(clip.source)
            if _extension(clip.source) in clip.id:
                self._long_ids.add((clip.id, clip.source))
            is_elsewhere = file != clip.source and file not in self._sizes and file not in self._damaged
            if is_elsewhere and (moved := self._namesake(file, clip)):
                clip, file = clip._replace(source=moved + clip.source.removeprefix(file)), moved
            if file in self._damaged or (self._tables and not is_table(file)):
                self._known[clip.source].append(clip)

    def _namesake(self, file: str, clip: Known) -> str | None:
        """The damaged container that ``file`` has become, as when a corpus is copied and one copy is cut short."""
        same = [x for x in self._of_its_corpus(self._damaged, clip) if os.path.basename(x) == os.path.basename(file)]
        return max(same, key=lambda x: len(set(x.split("/")) & set(file.split("/"))), default=None)

    def _of_its_corpus(self, containers: Iterable[str], clip: Known) -> list[str]:
        prefix = max(filter(clip.id.startswith, self._prefixes), key=len, default="")
        return [x for x in containers if self._damaged[x].gaps[0].id.startswith(prefix)]

    def _find_hidden(self) -> None:
        found, new_ids = set[Known](), set[str]()
        for item in (x for x in self._listed if x.hides is None):
            same = self._recognised(item)
            found.update(same)
            if self._known and not same:
                new_ids.add(item.id)
            if damaged := self._damaged.get(container_of(item.source)):
                damaged.readable += 1
                damaged.has_text |= bool(item.text)
                if item.problem and item.problem[1].endswith(damaged.problem[1]):
                    damaged.cut_member = item.source
        for source, clips in self._known.items():
            for clip in clips:
                if damaged := self._damaged.get(container_of(source)):
                    damaged.is_known = True
                elif _COPY.sub("", clip.id) not in new_ids:  # a table may have named its file
                    damaged = next((self._damaged[x] for x in self._of_its_corpus(self._tables, clip)), None)
                if damaged and clip not in found:
                    damaged.hidden.append(clip)
                    damaged.is_known = True

    def _recognised(self, item: Item) -> list[Known]:
        ids = item.id, _long_id(item)
        return [x for x in self._known.get(item.source, ()) if x.id in ids or _COPY.sub("", x.id) in ids]

    def __iter__(self) -> Iterator[Item]:
        """The whole corpus. Hidden clips come first, so that no other clip gets one of their ids."""
        ids, sources = set[str](), set[str]()
        for container, damaged in self._damaged.items():
            self._count_the_rest(container, damaged)
            for clip in sorted(damaged.hidden):
                problem = ("excluded", clip.excluded) if clip.excluded and self._chooses_speakers else damaged.problem
                yield Item(clip.source, clip.id, recording=clip.id, problem=problem)
                ids.add(clip.id)
                sources.add(clip.source)
            damaged.say()
        for item in self._listed:
            if (_long_id(item), item.source) in self._long_ids:  # the namesake that it needed that for may be hidden
                item.id = _long_id(item)
            container = container_of(item.source)
            if container not in self._damaged:
                yield item
                continue
            damaged = self._damaged[container]
            if item.hides is not None:
                if damaged.rest and item.id == damaged.gaps[0].id and not damaged.cut_member:
                    yield damaged.standing_for_the_rest(replace(item, problem=damaged.problem), damaged.rest)
            elif self._recognised(item) or (item.id not in ids and item.source not in sources):
                yield self._within_damage(item, damaged)
            # Any other is a hidden clip under a wrong name, since what named it is lost.

    def _count_the_rest(self, container: str, damaged: _Damaged) -> None:
        if damaged.is_known and self._memory.is_complete and container not in self._memory.uncounted:
            return
        stated = [gap.hides for gap in damaged.gaps if gap.hides]
        if UNKNOWN not in stated:
            hidden, how = sum(stated), "by its own account"
        else:
            readable = self._sizes.get(container, damaged.readable)
            intact = {x: size for x, size in self._sizes.items() if x not in self._damaged}
            in_all, how = _estimate(container, readable, intact)
            hidden = max(in_all - readable, 1)
        damaged.rest = max(hidden - len(damaged.hidden), 0)
        damaged.how = f"It is counted as {counted(damaged.rest, 'more clip')}, {how}."

    def _within_damage(self, item: Item, damaged: _Damaged) -> Item:
        if damaged.rest and item.problem and item.source == damaged.cut_member:
            return damaged.standing_for_the_rest(item, damaged.rest + 1)
        if item.problem or item.text or is_table(container_of(item.source)):
            return item
        known = self._recognised(item)
        needs_text = any(clip.needs_text for clip in known) if known else damaged.has_text
        if needs_text:
            reason, message = damaged.problem
            item.problem = reason, f"The text of {item.source} cannot be read. {message}"
        return item


def _extension(source: str) -> str:
    return os.path.splitext(source.rpartition(SEPARATOR)[2])[1] or SEPARATOR


def _long_id(item: Item) -> str:
    """The id that a clip gets where another differs from it only in its extension."""
    return path_id(item, _extension(item.source)) if item.id == path_id(item) else item.id


def _estimate(container: str, readable: int, intact: Mapping[str, int]) -> tuple[int, str]:
    """How many clips it held, and what that rests on. ``intact`` has the clips of each whole container."""
    alike = [x for x in intact if suffix_of(x) == suffix_of(container) and intact[x]]
    alike = [x for x in alike if os.path.dirname(x) == os.path.dirname(container)] or alike
    if not alike:
        return 2 * readable, "which is a guess, since there is no intact file to compare it with"
    usual = median_high(intact[x] for x in alike)
    how = "which is an estimate from the intact files"
    with contextlib.suppress(OSError, ClipError):
        measured = alike[:_MOST_MEASURED]
        per_byte = sum(intact[x] for x in measured) / sum(location_of(x).signature()[1] for x in measured)
        location = location_of(container)
        with location.open() as file:
            stated = lfs.stated_size(file.read(lfs.LONGEST))
        if stated is not None:
            return round(stated * per_byte), how
        usual = max(usual, round(location.signature()[1] * per_byte))
    return usual, how
