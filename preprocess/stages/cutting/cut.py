"""Cutting long recordings at their silences: ``Cut`` for the rest of the recipe, and ``Slice`` for another run."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np

from preprocess.corpus.item import VARIANT_OF, Item
from preprocess.corpus.segments import is_transcript, segments_of
from preprocess.corpus.settings import SplitSettings
from preprocess.dsp.segments import find_segments, hop_powers
from preprocess.dsp.types import Array
from preprocess.errors import ClipError
from preprocess.stages.api.base import GRID_SETTINGS, ClipStage, Context, Stage, SummaryStage, require, require_positive
from preprocess.stages.api.clip import Clip
from preprocess.stages.api.new_clips import Segment, SegmentStage
from preprocess.store.directory import Directory
from preprocess.store.format.info import SEGMENTS
from preprocess.store.format.output import Output
from preprocess.store.format.rows import REPAIR_FIELDS, ROW_FIELDS
from preprocess.store.format.serialization import to_json_line
from preprocess.store.publisher import Publisher
from preprocess.util.wording import counted

log = logging.getLogger(__name__)
_HOP_SECONDS = 0.01
CUT_OVERRIDE = "stages.slice._target_=preprocess.stages.Cut"


@dataclass(frozen=True, kw_only=True)
class _AtSilences(Stage):
    progress_label: ClassVar[str] = "finding silences"

    min_seconds: float = 2.0
    max_seconds: float = 15.0
    silence_db: float = 35.0
    min_pause: float = 0.5
    margin: float = 0.1

    def resolve(self, context: Context) -> Self:
        require_positive(self, "min_seconds", "silence_db", "min_pause")
        require(self.margin >= 0, f"margin={self.margin:g} must be 0 or more seconds")
        require(
            self.max_seconds >= max(self.min_seconds, 0.1),
            f"max_seconds={self.max_seconds:g} must be at least min_seconds={self.min_seconds:g}, and 0.1",
        )
        return self

    def _bounds(self, clip: Clip) -> Array:
        """Start and end in seconds from the clip's start, (2, segments)."""
        blocks = clip.blocks()
        first, rate = next(blocks)
        hop, sizes = round(_HOP_SECONDS * rate), list[int]()

        def noting_size(block: Array) -> Array:
            sizes.append(len(block))
            return block

        power = hop_powers(map(noting_size, chain([first], (block for block, _ in blocks))), hop)
        length, per_second = sum(sizes), rate / hop
        if length < self.min_seconds * rate:
            raise ClipError(
                "too_short", f"{clip.id} is {length / rate:.2f} s long, below min_seconds={self.min_seconds:g}."
            )
        longest = math.floor(self.max_seconds * per_second)
        spans = find_segments(
            power,
            top_db=self.silence_db,
            shortest=min(math.ceil(self.min_seconds * per_second) + 1, longest),  # the last hop may be partial
            longest=longest,
            pause=round(self.min_pause * per_second),
            margin=round(self.margin * per_second),
        )
        if not spans:
            raise ClipError("silent", f"{clip.id} is silent throughout, so it has no segments. Leave it out.")
        bounds: Array = np.minimum(np.array(spans).T * hop, length) / rate
        return bounds


@dataclass(frozen=True, kw_only=True)
class Cut(_AtSilences, SegmentStage):
    """The segments are the clips, and the recipe's other stages run on them."""

    streams: ClassVar[bool] = True
    ignores: ClassVar[tuple[str, ...]] = GRID_SETTINGS

    def segments(self, clip: Clip) -> list[Segment]:
        return [Segment(start, end) for start, end in self._bounds(clip).T.tolist()]


@dataclass(frozen=True, kw_only=True)
class Slice(_AtSilences, ClipStage):
    """The recordings stay the clips, and the same segments are listed in ``segments.jsonl``."""

    streams: ClassVar[bool] = True

    def resolve(self, context: Context) -> Self:
        if context.fields is not None and len(context.stages) > 1:
            log.info("Slice only lists segments. For the other stages to run on them, set %s", CUT_OVERRIDE)
        return super().resolve(context)

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output("segments", ("bounds", "segments"), "float64", width=200, ignores=GRID_SETTINGS),)

    def parts(self) -> Sequence[Stage]:
        return self, SegmentListing()

    def compute(self, clip: Clip) -> dict[str, Array]:
        return {"segments": self._bounds(clip)}


@dataclass(frozen=True)
class SegmentListing(SummaryStage):
    version: ClassVar[int] = 2

    @property
    def inputs(self) -> Sequence[str]:
        return ("segments",)

    @property
    def fields(self) -> Sequence[str]:
        return ("*",)

    def summarize(self, data: Directory, out: Publisher) -> None:
        """A segment keeps its recording's speaker and labels, but not its text, which is of the whole."""
        count, seconds, transcribed = 0, 0.0, 0
        split = SplitSettings(**data.info["recipe"]["split"])
        drawn = split.by == "segment" and data.info["splits"] != "corpus"
        with out.open(SEGMENTS) as file:
            for index, row in enumerate(data.rows()):
                if VARIANT_OF in row:  # its times are not those of the source
                    continue
                transcribed += any(value and is_transcript(name) for name, value in row.items())
                labels = (x for x in row if x not in ROW_FIELDS and not is_transcript(x))
                kept = {x: row[x] for x in ("speaker", "split", *REPAIR_FIELDS, *labels) if x in row}
                recording = Item(row["source"], row["id"], row["offset"], split=row["split"], drawn=drawn)
                spans: list[list[Any]] = [
                    [start, end, {}] for start, end in data.load(index, "segments", row).T.tolist()
                ]
                for x in segments_of(recording, spans, split, by_time=data.info["splits"] == "by_time"):
                    count, seconds = count + 1, seconds + (x.duration or 0)
                    listed = {"id": x.id, "source": x.source, "offset": x.offset, "duration": x.duration}
                    file.write(to_json_line(listed | kept | {"split": x.split}))
        if transcribed:
            out.warnings.append(
                f"{counted(transcribed, 'recording')} with a transcript of the whole, which the segments do not get."
            )
        out.hints.append(f"Cut {count:,} segments, {seconds / 3600:.3f} h. Give any recipe corpus.path={data.root}")
