"""Finding the clips that a corpus lists again in another file or split, as overlapping subsets do."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable
from itertools import compress

import numpy as np

from preprocess.corpus.files.walk import without_extension
from preprocess.corpus.item import DEFAULT_SPEAKER, Item
from preprocess.corpus.overlap.sameness import Namesakes, is_elsewhere_first
from preprocess.dsp.types import Array
from preprocess.errors import CorpusError
from preprocess.util.wording import counted, some_of

_PRECEDENCE = ("test", "valid", "train", "")  # of the splits that list one clip
_SHARD_NUMBER = re.compile(r"[0-9a-f]{16,}|(?<![v\d])\d+")  # a hash or a number, but not a version such as v2


class Repeats:
    """A listing is the rows of one file that are in one split, and a subset is the listings that are its shards.

    Within a listing no row is a repeat, and within a subset another text for the same audio is a further caption.
    """

    def __init__(self) -> None:
        self._listings: dict[tuple[str, str], int] = {}
        self._listing_of_row = array("I")
        self._hidden_held_out = ""  # why
        self.warning = ""

    def note(self, file: str, split: str) -> None:
        """For each row, in order. ``split`` is the corpus's own, or ""."""
        self._listing_of_row.append(self._listings.setdefault((file, split), len(self._listings)))

    def note_damage(self, gap: Item) -> None:
        """``gap`` stands for the clips that a damaged container hides, and has that container's own split."""
        if gap.split in ("test", "valid") and gap.problem:
            self._hidden_held_out = gap.problem[1]

    def find(self, items: Iterable[Item]) -> Array | None:
        """For each row, whether it is kept. None if all are. ``items`` are the rows that were noted."""
        if len(self._listings) < 2:
            return None
        whole_set = next((file for file, split in self._listings if not split), None)
        if self._hidden_held_out and whole_set:
            raise CorpusError(
                f"{self._hidden_held_out} Until then its held-out clips are not known, and {whole_set} may list them "
                "too, so the run stops before they reach training."
            )
        listings = np.frombuffer(self._listing_of_row, np.uint32)
        subset_names = [f"{_SHARD_NUMBER.sub('', file)} {split}" for file, split in self._listings]
        subsets = np.unique(subset_names, return_inverse=True)[1][listings]
        ranks = np.array([_PRECEDENCE.index(split) for _, split in self._listings])[listings]
        # Loose files are compared only for the sake of a folder such as "all" beside those of the splits.
        compares_files = {bool(split) for _, split in self._listings} == {True, False}
        place, text, whole, name, words = _keys(items, compares_files=compares_files)

        def sources_of(rows: Array) -> list[str]:
            wanted = np.zeros(len(listings), bool)
            wanted[rows] = True
            return [item.source for item in compress(items, wanted)]

        kept = np.argsort(ranks, kind="stable")  # so the first row of a clip is the one that wins
        # From the most evidence to the least, so that plain repeats are gone before mere namesakes are looked at.
        for keys, within in (place, listings), (whole, listings), (name, subsets), (words, subsets):
            rows = kept[keys[kept] != 0]
            clips = keys[rows]
            if keys is not place:
                rows, clips = Namesakes(rows, clips, within, subsets, sources_of).told_apart()
            is_repeat = is_elsewhere_first(clips, subsets[rows])
            is_repeat |= is_elsewhere_first(clips ^ text[rows], listings[rows])
            kept = kept[~np.isin(kept, rows[is_repeat])]
        if len(kept) == len(listings):
            return None
        is_kept = np.zeros(len(listings), bool)
        is_kept[kept] = True
        self.warning = self._worded(listings[~is_kept])
        return is_kept

    def _worded(self, left_out: Array) -> str:
        counts = Counter[str]()
        for (file, _), count in zip(self._listings, np.bincount(left_out).tolist(), strict=False):
            counts[file] += count
        places = some_of([f"{count:,} in {file}" for file, count in counts.most_common() if count])
        return (
            f"Left out {counted(len(left_out), 'row')} whose clip is listed in another file or split too: {places}. "
            "Each clip is used once, and in test or valid if either lists it."
        )


def _keys(items: Iterable[Item], *, compares_files: bool) -> Array:
    """(5, rows) hashes, or 0 where a row has none: of its place, its text, all that it says, its name and its words."""
    keys = array("q")
    for item in items:
        if item.problem:
            keys.extend((0, 0, 0, 0, 0))
            continue
        duration = None if item.duration is None or item.rounded else round(item.duration, 2)
        span = round(item.offset, 2), duration, item.channel
        whole_key = name_key = words_key = 0
        if item.container or compares_files:
            name, speaker = _name(item), _speaker(item)
            whole_key = hash((name, speaker, item.text, span))
            name_key = hash((name, span)) if name else 0
            if item.container and (item.text or not name or name.isdecimal()):  # each subset may number its clips anew
                words_key = hash((speaker, item.text, span))
        keys.extend((hash((item.source, span)), hash((item.text,)), whole_key, name_key, words_key))
    return np.frombuffer(keys, np.int64).reshape(-1, 5).T


def _speaker(item: Item) -> str:
    """Without its corpus's name. A folder's name does not count, since that may be the subset's."""
    speaker = item.speaker.rpartition("/")[2]
    return DEFAULT_SPEAKER if f"{speaker}/" in item.source else speaker


def _name(item: Item) -> str:
    """Without its folders, which may name the subset. It is "" if it is only the number of a table's row."""
    name = without_extension((item.id if item.container else item.source).rpartition("/")[2])
    return "" if item.source.endswith(f"/{name}") else name
