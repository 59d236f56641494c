"""Several audio-language datasets, mixed by how many passes each gets per epoch."""

import logging
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

import numpy as np

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.files.text import read_lines
from preprocess.corpus.item import VARIANT_OF, Item
from preprocess.corpus.settings import CorpusSettings, SplitSettings
from preprocess.corpus.sources import require_on_a_disk
from preprocess.corpus.tables.json_text import parse_json
from preprocess.datasets.splits import drawn_anew
from preprocess.dsp.types import Array
from preprocess.errors import CorpusError, SettingsError
from preprocess.store.compact import SharedRows
from preprocess.store.directory import Directory
from preprocess.store.format.info import read_info, to_json
from preprocess.store.format.rows import FAILED
from preprocess.store.provenance.upstream import Upstream, Upstreams
from preprocess.util.hashing import hash_number
from preprocess.util.paths import STATE_FOLDER, written_whole
from preprocess.util.schema import build
from preprocess.util.wording import counted

log = logging.getLogger(__name__)
_OF_THE_FILE = FAILED - {"bad_span", "bad_channel"}  # any other reason says nothing against the file's other clips
_SPAN = "id", "source", "offset", "duration", "channel"
_Listed = tuple[dict[str, Any], tuple[str, str] | None]  # a row, and any problem with it


@dataclass(frozen=True, kw_only=True)
class Part:
    """``path`` is an output directory, Audio Flamingo JSON or any other corpus. ``prompt`` is for items with none."""

    path: Path
    weight: float = 1.0
    split: Literal["train", "valid", "test"] | None = None
    prompt: str = ""
    root: Path | None = None

    def __post_init__(self) -> None:
        if self.weight <= 0:
            raise ValueError(f"weight={self.weight:g} must be above 0. It is passes per epoch.")


@dataclass(frozen=True, kw_only=True)
class SharedPart(Part):
    """A path from which several ``splits`` are taken, so that it is divided even if it has no splits of its own."""

    splits: list[str]


class Blend:
    """``datasets`` maps a name to a path, or to ``{path, weight, split, prompt, root}``.

    Each dataset is an endless stream of passes, each in its own seeded order, and epoch e takes positions
    floor(e*n*w) up to floor((e+1)*n*w), for n items and w = ``global_weight`` * weight. ``exclude`` names files of
    known-broken audio: rows as in ``rejected.jsonl``, or one path per line. ``split`` is taken from a dataset that
    names none, if it is an output directory or has several splits of its own. Clips that a blend in ``apart_from``
    holds are left out.
    """

    def __init__(
        self,
        datasets: Mapping[str, Any],
        *,
        global_weight: float = 1.0,
        seed: int = 0,
        data_root: str | os.PathLike[str] | None = None,
        exclude: Sequence[str | os.PathLike[str]] = (),
        split: str = "train",
        apart_from: Sequence["Blend"] = (),
    ) -> None:
        if not datasets or not global_weight > 0:
            raise SettingsError("A blend needs at least one dataset, and a global_weight above 0.")
        self.seed = seed
        self._parts: list[tuple[str, int, int, Fraction]] = []
        if isinstance(exclude, str | os.PathLike):
            exclude = [exclude]
        broken = {x for path in exclude for x in _broken(Path(path))}
        held_out = {_clip_of(blend[index]) for blend in apart_from for index in range(len(blend))}

        def all_rows() -> Iterator[dict[str, Any]]:
            first = 0
            for name, given in datasets.items():
                part, size, left_out = _part(name, given), 0, 0
                for row in _rows(part, part.root or data_root, split, broken):
                    if _clip_of(row) in held_out:
                        left_out += 1
                    else:
                        size += 1
                        yield row | {"dataset": name}
                if left_out:
                    log.warning("%s leaves out %s whose audio is used for evaluation.", name, counted(left_out, "item"))
                if not size:
                    raise CorpusError(
                        f"The dataset {name} at {part.path} has no items left for the split {part.split or split}. "
                        "Check its split and exclude, and give evaluation other recordings than training."
                    )
                self._parts.append((name, first, size, _exact(global_weight) * _exact(part.weight)))
                first += size

        self._rows = SharedRows(all_rows())

    def __len__(self) -> int:
        """The number of different items."""
        return len(self._rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        """``dataset``, ``id``, ``source``, ``offset``, ``duration``, ``channel``, ``prompt`` and ``output``."""
        return self._rows[index]

    def epoch(self, epoch: int) -> Array:
        """The indices of one epoch's items, dataset after dataset."""
        if epoch < 0:
            raise ValueError(f"epoch must be 0 or more, not {epoch}")
        chosen = [np.empty(0, np.int64)]
        for name, first, size, weight in self._parts:
            start, stop = (math.floor(e * size * weight) for e in (epoch, epoch + 1))
            for number in range(start // size, math.ceil(stop / size)):
                order = np.random.default_rng([self.seed, hash_number(name), number]).permutation(size)
                chosen.append(first + order[max(start - number * size, 0) : stop - number * size])
        return np.concatenate(chosen)

    def epoch_sizes(self) -> tuple[int, int]:
        """No epoch has fewer items than the first number, or more than the second."""
        shares = [size * weight for _, _, size, weight in self._parts]
        return sum(map(math.floor, shares)), sum(map(math.ceil, shares))

    def write(self, path: str | os.PathLike[str], epoch: int = 0) -> None:
        """One epoch as Audio Flamingo JSON with absolute paths, which is itself a corpus."""
        data = {}
        for number, row in enumerate(map(self.__getitem__, self.epoch(epoch).tolist())):
            span = {"audio_start": row["offset"]} | {x: row[x] for x in ("duration", "channel") if row[x] is not None}
            texts = {"prompt": row["prompt"], "output": row["output"]}
            data[str(number)] = {"name": row["source"], **texts, "task": row["dataset"], **span}
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        document = {"split": "train", "split_path": "", "flamingo_task": "blend", "total_num": len(data), "data": data}
        with written_whole(Path(path)) as file:
            file.write(to_json(document))


def _part(name: str, given: Any) -> Part:
    if isinstance(given, Part):
        return build(type(given), vars(given), name)
    return build(Part, dict(given) if isinstance(given, Mapping) else {"path": given}, name)


def _clip_of(row: Mapping[str, Any]) -> tuple[str, float]:
    return row["source"], row["offset"]


def _exact(weight: float) -> Fraction:
    """0.005 * 200 must be 1, and three epochs of 1/3 one pass."""
    return Fraction(weight).limit_denominator(10**9)


def _rows(part: Part, root: str | os.PathLike[str] | None, split: str, broken: set[Any]) -> Iterator[dict[str, Any]]:
    path = part.path.expanduser()
    if path.is_dir() and (read_info(path) or (path / STATE_FOLDER).exists()):
        listed = _rows_of_directory(path, part.split or split)
    else:
        listed = _rows_of_corpus(path, part, root, split)
    for row, problem in listed:
        if row["source"] in broken or (row["source"], row["id"]) in broken:
            continue
        if problem:
            raise CorpusError(problem[1])
        texts = {"prompt": row.get("prompt") or part.prompt, "output": row.get("output", row["text"])}
        span = {name: row.get(name) for name in _SPAN}
        yield span | {name: "" if text is None else str(text) for name, text in texts.items()}


def _rows_of_directory(path: Path, split: str) -> Iterator[_Listed]:
    upstream, data = Upstream(path), Directory(path)
    upstream.require_same_recordings((row["id"], row["source"]) for row in data.rows())
    for row in data.rows():
        if row["split"] == split and VARIANT_OF not in row:  # the sources hold no variant
            yield row, None


def _rows_of_corpus(path: Path, part: Part, root: str | os.PathLike[str] | None, split: str) -> Iterator[_Listed]:
    settings = CorpusSettings(path=str(path), root=os.fspath(root) if root else None, speaker_folder=0)
    require_on_a_disk(settings)
    upstreams = Upstreams(settings)
    is_drawn = part.split and not isinstance(part, SharedPart)
    corpus = Corpus(settings, SplitSettings() if is_drawn else SplitSettings(valid=0, test=0))
    upstreams.require_unchanged(corpus)
    has_splits = len({x.split for x in corpus if not x.problem}) > 1
    items: Iterable[Item] = corpus
    if isinstance(part, SharedPart) and not has_splits:
        items, has_splits = drawn_anew(settings, part.splits), True
    takes_all = not part.split and not has_splits
    for item in items:
        if takes_all or item.split == (part.split or split):
            yield item.fields | {name: getattr(item, name) for name in (*_SPAN, "text")}, item.problem


def _broken(path: Path) -> Iterator[Any]:
    """Paths, or (path, id) where only one clip of a file is at fault."""
    for number, line in read_lines(path.expanduser(), None):
        try:
            row = parse_json(line) if line.lstrip().startswith("{") else {"source": line.strip()}
            source = os.path.abspath(path.parent / row["source"])
        except (ValueError, KeyError, TypeError):
            raise CorpusError(
                f'{path}, line {number} is neither a path nor JSON with a "source". Correct it.'
            ) from None
        of_one_clip = row.get("reason") and row.get("id") and row["reason"] not in _OF_THE_FILE
        yield (source, row["id"]) if of_one_clip else source
