"""The ``stats`` stage: ``stats.json``, with each feature's statistics over the corpus and for each speaker."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from preprocess.dsp.moments import Moments
from preprocess.stages.base import SummaryStage
from preprocess.store.directory import Directory
from preprocess.store.publisher import Publisher
from preprocess.store.statistics import STATS, speaker_groups


@dataclass(frozen=True, kw_only=True)
class Stats(SummaryStage):
    """In the features named by ``nonzero``, 0 means unvoiced and is left out."""

    features: list[str] = field(default_factory=lambda: ["pitch", "energy"])
    nonzero: list[str] = field(default_factory=lambda: ["pitch"])

    @property
    def inputs(self) -> Sequence[str]:
        return self.features

    def summarize(self, data: Directory, out: Publisher) -> None:
        names = [name for name in self.features if name in data.features]
        groups = speaker_groups(data)
        has_training = any(group.training for group in groups)
        overall, speakers = {name: Moments() for name in names}, {}
        for group in groups:  # one speaker at a time, so memory does not grow with their number
            own = {name: Moments() for name in names}
            for index in group.rows:
                row = data.row(index)
                for name in names:
                    values = data.load(index, name, row)
                    values = values[values != 0] if name in self.nonzero else values
                    own[name].add(values)
                    if group.training or not has_training:
                        overall[name].add(values)
            speakers[group.speaker] = _figures(own, group.training)
        out.json(STATS, {"global": _figures(overall, has_training), "speakers": speakers})


def _figures(moments: dict[str, Moments], training: bool) -> dict[str, Any]:
    return {name: x.result() for name, x in moments.items()} | ({} if training else {"from_training_split": False})
