"""The clips that a damaged container hides. They cannot be read for now, but they are not gone.

A format tells of damage with one reject, whose ``hides`` is set. Here that becomes a reject for each clip that the
output directory knows from the container, and one that stands for all the others.
"""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from preprocess.corpus.ids import path_id
from preprocess.corpus.item import UNKNOWN, Item
from preprocess.corpus.packed.estimate import estimate
from preprocess.corpus.settings import CorpusSettings
from preprocess.corpus.sources import sources_of
from preprocess.io.containers import SEPARATOR, is_table
from preprocess.io.location import container_of
from preprocess.util.wording import counted

log = logging.getLogger(__name__)
_COPY = re.compile(r"~\d+$")  # ends the id of each but the first of the clips that are listed with one id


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
        for item in self._clips():
            same = self._recognised(item)
            found.update(same)
            if self._known and not same:
                new_ids.add(item.id)
            if damaged := self._damaged.get(container_of(item.source)):
                damaged.readable += 1
                damaged.has_text |= bool(item.text)
                if item.problem and item.problem[1].endswith(_problem(damaged)[1]):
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

    def _clips(self) -> Iterator[Item]:
        return (item for item in self._listed if item.hides is None)

    def _recognised(self, item: Item) -> list[Known]:
        ids = item.id, _long_id(item)
        return [x for x in self._known.get(item.source, ()) if x.id in ids or _COPY.sub("", x.id) in ids]

    def __iter__(self) -> Iterator[Item]:
        """The whole corpus. Hidden clips come first, so that no other clip gets one of their ids."""
        rests = {container: self._rest(container, damaged) for container, damaged in self._damaged.items()}
        ids, sources = set[str](), set[str]()
        for container, damaged in self._damaged.items():
            for clip in sorted(damaged.hidden):
                problem = ("excluded", clip.excluded) if clip.excluded and self._chooses_speakers else _problem(damaged)
                yield Item(clip.source, clip.id, recording=clip.id, problem=problem)
                ids.add(clip.id)
                sources.add(clip.source)
            _say(damaged, *rests[container])
        for item in self._listed:
            container = container_of(item.source)
            if (_long_id(item), item.source) in self._long_ids:  # the namesake that it needed that for may be hidden
                item.id = _long_id(item)
            if container not in self._damaged:
                yield item
            elif item.hides is not None:
                yield from self._for_the_rest(item, self._damaged[container], *rests[container])
            elif self._recognised(item) or (item.id not in ids and item.source not in sources):
                yield self._within_damage(item, self._damaged[container], *rests[container])
            # Any other is a hidden clip under a wrong name, since what named it is lost.

    def _rest(self, container: str, damaged: _Damaged) -> tuple[int, str]:
        """How many further clips the container hides, and how that is known."""
        if damaged.is_known and self._memory.is_complete and container not in self._memory.uncounted:
            return 0, ""
        stated = [gap.hides for gap in damaged.gaps if gap.hides]
        if UNKNOWN not in stated:
            hidden, how = sum(stated), "by its own account"
        else:
            readable = self._sizes.get(container, damaged.readable)
            intact = {x: size for x, size in self._sizes.items() if x not in self._damaged}
            in_all, how = estimate(container, readable, intact)
            hidden = max(in_all - readable, 1)
        rest = max(hidden - len(damaged.hidden), 0)
        return rest, f"It is counted as {counted(rest, 'more clip')}, {how}."

    def _for_the_rest(self, gap: Item, damaged: _Damaged, rest: int, how: str) -> Iterator[Item]:
        if rest and gap.id == damaged.gaps[0].id and not damaged.cut_member:
            reason, message = _problem(damaged)
            yield replace(gap, problem=(reason, f"{message} {how}"), hides=rest)

    def _within_damage(self, item: Item, damaged: _Damaged, rest: int, how: str) -> Item:
        if rest and item.problem and item.source == damaged.cut_member:
            return replace(item, problem=(item.problem[0], f"{item.problem[1]} {how}"), hides=rest + 1)
        if item.problem or item.text or is_table(container_of(item.source)):
            return item
        known = self._recognised(item)
        needs_text = any(clip.needs_text for clip in known) if known else damaged.has_text
        if needs_text:
            reason, message = _problem(damaged)
            item.problem = reason, f"The text of {item.source} cannot be read. {message}"
        return item


def _say(damaged: _Damaged, rest: int, how: str) -> None:
    sentences = [_problem(damaged)[1]]
    if damaged.hidden:
        count = counted(len(damaged.hidden), "clip")
        sentences.append(f"It hides {count} that this directory knows, whose features are kept.")
    if rest:
        sentences.append(how)
    log.warning("%s", " ".join(sentences), extra={"once": "damaged container"})


def _problem(damaged: _Damaged) -> tuple[str, str]:
    problem = damaged.gaps[0].problem
    assert problem is not None
    return problem


def _extension(source: str) -> str:
    return os.path.splitext(source.rpartition(SEPARATOR)[2])[1] or SEPARATOR


def _long_id(item: Item) -> str:
    """The id that a clip gets where another differs from it only in its extension."""
    return path_id(item, _extension(item.source)) if item.id == path_id(item) else item.id
