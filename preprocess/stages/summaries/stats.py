"""The ``stats`` stage: ``stats.json``, with each feature's statistics over the corpus and for each speaker."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from preprocess.stages.api import SummaryStage
from preprocess.store.directory import Directory
from preprocess.store.ownership.owner import Publisher
from preprocess.store.statistics import STATS, everything, measure, nonzero, speaker_groups


@dataclass(frozen=True, kw_only=True)
class Stats(SummaryStage):
    """In the features named by ``nonzero``, 0 means unvoiced and is left out."""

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
