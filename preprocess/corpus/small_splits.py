"""The splits of a corpus that is too small to be left to chance.

They follow from the corpus alone, so every shard and every reader of the same corpus comes to the same ones.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from preprocess.corpus.item import SPLITS, Item
from preprocess.corpus.overlap.sameness import copies_among
from preprocess.corpus.settings import SplitSettings
from preprocess.corpus.splits import FEWEST, Blocks, drawn_by, position_of

MOST = 2000  # recordings or speakers in a small corpus; every run reads a little of each one's file


@dataclass
class _Group:
    """The clips that must share a split: those of a recording and its copies, or of a speaker."""

    names: list[str]
    split: str
    is_drawn: bool
    is_usable: bool = False
    has_text: bool = False
    starts: set[float] = field(default_factory=set)


class SmallCorpus:
    """It changes nothing in a large corpus, and nothing that the corpus or an earlier run has chosen."""

    def __init__(self, items: Iterable[Item], settings: SplitSettings) -> None:
        self._settings = settings
        self.blocks: dict[str, Blocks] = {}  # by recording
        self.is_divided_when_cut = False  # there is nothing to hold out until the recordings are cut
        groups, names_of_files = self._groups(items)
        drawn = {name: group.split for name, group in groups.items()}
        if settings.by == "clip":
            _join_copies(groups, names_of_files)
        usable = [group for name, group in groups.items() if group.is_usable and name == group.names[0]]
        if usable and settings.train > 0:
            self._fill(usable)
        # The split of each name whose draw is overruled.
        self.moved = {name: group.split for name, group in groups.items() if group.split != drawn[name]}

    def apply(self, item: Item) -> Item:
        if item.drawn:
            name = drawn_by(item, self._settings)
            item.split = self.moved.get(name, item.split)
            if name in self.blocks:
                item.split = self.blocks[name].split_at(item.offset)
        return item

    def _groups(self, items: Iterable[Item]) -> tuple[dict[str, _Group], dict[str, str]]:
        """By name, and the name of each file. Both are empty for a large corpus."""
        groups, names_of_files = dict[str, _Group](), dict[str, str]()
        for item in items:
            name = drawn_by(item, self._settings)
            group = groups.setdefault(name, _Group([name], item.split, item.drawn))
            if len(groups) > MOST:
                return {}, {}
            if not item.drawn:
                group.split, group.is_drawn = item.split, False
            if self._settings.by == "clip":
                names_of_files.setdefault(item.source, name)
                group.starts.add(item.offset)
            group.is_usable |= not item.problem
            group.has_text |= bool(item.text)
        return groups, names_of_files

    def _fill(self, groups: list[_Group]) -> None:
        """Gives train and valid a group each, or else divides the few that there are by time."""
        settings = self._settings
        if len(groups) < FEWEST[settings.by] and all(group.is_drawn for group in groups):
            for group in groups:
                group.split = "train"
            if settings.by == "clip":
                self.is_divided_when_cut = all(len(group.starts) == 1 for group in groups)
                self.blocks = {name: Blocks.of(x.starts, settings) for x in groups for name in x.names}
            return
        # A clip without text may be left out. Of the others, the nearest to valid's draws is the least likely to
        # give way to a clip that is added.
        movable = [group for group in groups if group.is_drawn]
        movable.sort(key=lambda group: (not group.has_text, position_of(group.names[0], settings)))
        needed = ["train", "valid"] if settings.valid else ["train"]
        for wanted in needed:
            splits = [group.split for group in groups]
            spare = [x for x in movable if x.split == "test" or splits.count(x.split) > 1]
            if wanted not in splits and spare:
                spare[0].split = wanted


def _join_copies(groups: dict[str, _Group], names_of_files: dict[str, str]) -> None:
    for files in copies_among(names_of_files):
        alike = {id(group): group for group in (groups[names_of_files[file]] for file in files)}
        original, *copies = sorted(alike.values(), key=_precedence)
        for copy in (x for x in copies if x.is_drawn):
            original.names += copy.names
            original.is_usable |= copy.is_usable
            original.has_text |= copy.has_text
            original.starts |= copy.starts
            groups |= dict.fromkeys(copy.names, original)


def _precedence(group: _Group) -> tuple[int, int, str]:
    """The corpus's own choice comes first. A copy's name is mostly the longer one, as in "take (1)"."""
    own = 0 if group.is_drawn else 1 + SPLITS.index(group.split)
    return -own, len(group.names[0]), group.names[0]
