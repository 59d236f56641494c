"""The stages that keep statistics of features: ``stats`` and ``extrema``."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from preprocess.stages.api import SummaryStage
from preprocess.store.directory import Directory
from preprocess.store.ownership.owner import Publisher
from preprocess.store.statistics import STATS, counted_groups, everything, measure, nonzero, speaker_groups


@dataclass(frozen=True, kw_only=True)
class Stats(SummaryStage):
    """``stats.json``, with each feature's statistics over the corpus and for each speaker.

    In the features named by ``nonzero``, 0 means unvoiced and is left out.
    """

    features: list[str] = field(default_factory=lambda: ["pitch", "energy", "mel"])
    nonzero: list[str] = field(default_factory=lambda: ["pitch"])

    @property
    def inputs(self) -> Sequence[str]:
        return self.features

    def summarize(self, data: Directory, out: Publisher) -> None:
        groups, names = speaker_groups(data), [name for name in self.features if name in data.features]
        found = {name: measure(data, groups, name, nonzero if name in self.nonzero else everything) for name in names}

        def figures(speaker: str | None, training: bool) -> dict[str, Any]:
            return {name: found[name][speaker] for name in names} | ({} if training else {"from_training_split": False})

        speakers = {group.speaker: figures(group.speaker, group.training) for group in groups}
        out.json(STATS, {"global": figures(None, any(group.training for group in groups)), "speakers": speakers})


@dataclass(frozen=True, kw_only=True)
class Extrema(SummaryStage):
    """Each band's least and greatest value over the training split, for min-max scaling."""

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
