from dataclasses import dataclass

import numpy as np

from preprocess.stages import ClipStage, Output


@dataclass(frozen=True)
class Centroid(ClipStage):
    power: float = 1.0
    inputs = ("mel",)
    outputs = (Output("centroid"),)

    def compute(self, clip):
        weights = np.exp(self.power * clip["mel"])
        return {"centroid": np.arange(len(weights)) @ weights / weights.sum(0)}
