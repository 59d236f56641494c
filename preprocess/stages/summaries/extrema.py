"""The ``extrema`` stage: each band's least and greatest value over the training split, for min-max scaling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from preprocess.stages.api import SummaryStage
from preprocess.store.directory import Directory
from preprocess.store.ownership.owner import Publisher
from preprocess.store.statistics import counted_groups, speaker_groups


@dataclass(frozen=True, kw_only=True)
class Extrema(SummaryStage):
    feature: str = "mel"

    @property
    def inputs(self) -> Sequence[str]:
        return (self.feature,)

    def summarize(self, data: Directory, out: Publisher) -> None:
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for index in (index for group in counted_groups(speaker_groups(data)) for index in group.rows):
            values = data.load(index, self.feature)
            low, high = np.minimum(low, values.min(-1)), np.maximum(high, values.max(-1))
        for name, extreme in (("min", low), ("max", high)):
            with out.open(f"{self.feature}_min_max_stats/{self.feature}_{name}.npy") as file:
                np.save(file, extreme)
