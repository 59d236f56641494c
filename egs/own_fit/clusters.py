"""A stage of one's own that fits a file: k-means on mel frames, and then each frame's nearest centre."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from preprocess.stages import ClipStage, FittedStage, Output


@dataclass(frozen=True)
class Clusters(FittedStage, ClipStage):
    count: int = 16
    inputs = ("mel",)
    outputs = (Output("cluster", dtype="int64"),)

    def fit(self, clips):
        frames = np.concatenate([clip["mel"].T[::4] for clip in clips])
        centres, _ = kmeans2(frames, self.count, minit="++", seed=self.sample_seed)
        return {"centres": centres}

    def compute(self, clip):
        return {"cluster": vq(clip["mel"].T, self.fitted["centres"])[0]}
