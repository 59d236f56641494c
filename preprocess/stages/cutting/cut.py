"""The ``Cut`` stage: long recordings, cut at their silences."""

import math
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar, Self

import numpy as np

from preprocess.dsp.segments import find_segments, hop_powers
from preprocess.dsp.types import Array
from preprocess.errors import ClipError
from preprocess.stages.api import GRID_SETTINGS, Clip, Context, Segment, SegmentStage, require, require_positive

_HOP_SECONDS = 0.01


def require_limits(min_seconds: float, max_seconds: float, margin: float, *, least: float) -> None:
    require(margin >= 0, f"margin={margin:g} must be 0 or more seconds")
    require(
        max_seconds >= max(min_seconds, least),
        f"max_seconds={max_seconds:g} must be at least min_seconds={min_seconds:g}, and {least:g}",
    )


@dataclass(frozen=True, kw_only=True)
class Cut(SegmentStage):
    progress_label: ClassVar[str] = "finding silences"
    streams: ClassVar[bool] = True
    ignores: ClassVar[tuple[str, ...]] = GRID_SETTINGS

    min_seconds: float = 2.0
    max_seconds: float = 15.0
    silence_db: float = 35.0
    min_pause: float = 0.5
    margin: float = 0.1

    def resolve(self, context: Context) -> Self:
        require_positive(self, "min_seconds", "silence_db", "min_pause")
        require_limits(self.min_seconds, self.max_seconds, self.margin, least=0.1)
        return self

    def segments(self, clip: Clip) -> list[Segment]:
        blocks = clip.blocks()
        first, rate = next(blocks)
        hop = round(_HOP_SECONDS * rate)
        sizes: list[int] = []

        def noting_size(block: Array) -> Array:
            sizes.append(len(block))
            return block

        power = hop_powers(map(noting_size, chain([first], (block for block, _ in blocks))), hop)
        length = sum(sizes)
        per_second = rate / hop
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
        bounds = np.minimum(np.array(spans) * hop, length) / rate
        return [Segment(start, end) for start, end in bounds.tolist()]
