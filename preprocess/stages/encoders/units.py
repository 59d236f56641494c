"""The ``units`` stage: for each step of a speech encoder's layer, the number of the nearest k-means centre."""

import logging
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from preprocess.dsp.types import Array, Samples
from preprocess.errors import RunError, SettingsError
from preprocess.stages.api import GRID_SETTINGS, Clip, Context, FittedStage, Output, Stage, require, setting
from preprocess.stages.encoders.model import Durations, FrameEncoderStage
from preprocess.store.format.fitted import encode_fitted, read_fitted
from preprocess.util.pace import with_time_left

if TYPE_CHECKING:
    from preprocess.models.encoders.content import UnitModel

log = logging.getLogger(__name__)
CENTRES = "centres"
_FITTED_TOGETHER = 120  # seconds of the sample that are held at once
_MOST_STEPS, _STEPS_FOR_EACH = 100_000, 200  # that k-means is given: the larger of these, in all and for each cluster
_SEEDING_VECTORS, _SEEDING_FOR_EACH = 10_000, 20  # k-means++ on all vectors would take longer than the rounds after it
_MOST_ROUNDS = 100
_SMALL = 2_000_000  # vectors times clusters, under which several starts are quick, and differ enough to matter


@dataclass(frozen=True, kw_only=True)
class Units(FittedStage, FrameEncoderStage):
    """``fitted_from`` may also name an .npy file of your own centres, as (clusters, width)."""

    progress_label: ClassVar[str] = "finding units"
    fit_ignores: ClassVar[tuple[str, ...]] = ("merge_repeats",)
    fit_needs_same: ClassVar[tuple[str, ...]] = ("weights", "layer")

    layer: int = 6
    clusters: int = 100
    merge_repeats: bool = False
    sample_hours: float = 1.0
    output: str = setting("units", affects=False)

    def resolve(self, context: Context) -> Self:
        require(2 <= self.clusters <= 65536, f"clusters={self.clusters} must be from 2 to 65,536; 100 or 500 is usual")
        stage = self.located()
        return replace(stage, layer=stage.geometry.layer("layer", self.layer))

    @property
    def outputs(self) -> Sequence[Output]:
        if not self.merge_repeats:
            return (Output(self.output, ("steps",), "int64", rate=self.geometry.rate, ignores=GRID_SETTINGS),)
        runs = Output(f"{self.output}_runs", ("steps",), "int64", ignores=GRID_SETTINGS, coupled=True)
        return replace(runs, name=self.output, durations=f"{self.output}_durations"), runs

    def parts(self) -> Sequence[Stage]:
        if not self.merge_repeats:
            return (self,)
        return self, Durations(content=self.output, merged=True, geometry=self.geometry)

    def is_enough(self, seconds: Sequence[float]) -> bool:
        return self.geometry.rate * sum(seconds) >= _STEPS_FOR_EACH * self.clusters

    def fit(self, clips: Sequence[Clip]) -> Mapping[str, Any]:
        expected = self.geometry.rate * sum(clip.seconds for clip in clips)
        share = min(max(_MOST_STEPS, _STEPS_FOR_EACH * self.clusters) / expected, 1.0)
        room = math.ceil(share * expected) + 3 * len(clips)
        vectors = np.empty((room, self.geometry.width), np.float32)
        count = 0
        for steps in self._steps_of(clips):
            kept = steps[np.arange(0, len(steps), 1 / share).astype(int).clip(max=len(steps) - 1)]
            vectors[count : count + len(kept)] = kept
            count += len(kept)
        if count < self.clusters:
            raise RunError(
                f"The training clips give {count:,} steps, which is too few for clusters={self.clusters}. Add clips, "
                "lower clusters, or take another directory's centres with fitted_from=DIR."
            )
        log.info("Finding %s centres among %s steps.", f"{self.clusters:,}", f"{count:,}")
        return {CENTRES: centres_of(vectors[:count], self.clusters, self.sample_seed)}

    def _steps_of(self, clips: Sequence[Clip]) -> Iterator[Array]:
        model = self._model(self.fit_device)
        batch, seconds = list[Samples](), 0.0
        for number, clip in enumerate(with_time_left(clips, "fitting the units", "clips"), 1):
            batch.append(self.prepare(clip))
            seconds += clip.seconds
            if seconds >= _FITTED_TOGETHER or number == len(clips):
                yield from model.steps(batch)
                batch, seconds = [], 0.0

    def adopt(self, path: Path) -> bytes:
        """Others' centres are often in a pickle of scikit-learn's, which is not loaded, since it can run code."""
        if path.suffix == ".npz":
            centres = read_fitted(path, "Correct fitted_from.").values.get(CENTRES)
        else:
            try:
                centres = np.load(path, allow_pickle=False)
            except (OSError, ValueError, EOFError):
                centres = None
        if not isinstance(centres, np.ndarray) or centres.dtype.kind != "f" or not np.isfinite(centres).all():
            raise SettingsError(
                f"{path} holds no centres. Give an .npy file of finite floats, or an .npz file with an array called "
                f"{CENTRES}. To convert a model of scikit-learn's that you trust, run: "
                "numpy.save('centres.npy', joblib.load(FILE).cluster_centers_)"
            )
        if centres.ndim != 2 or len(centres) < 2 or centres.shape[1] != self.geometry.width:
            raise SettingsError(
                f"The centres in {path} have the shape {centres.shape}, and {self.model} needs (clusters, "
                f"{self.geometry.width}). Use the model and layer that they were fitted on."
            )
        if len(centres) != self.clusters:
            log.warning(
                "%s holds %d centres, and so there are that many units. Set clusters=%d, which dataset.json records.",
                path,
                len(centres),
                len(centres),
            )
        return encode_fitted(".npz", {CENTRES: centres})

    def _model(self, device: str) -> "UnitModel":
        from preprocess.models.encoders.content import UnitModel

        return UnitModel(self.checkpoint, self.layer, device, self.precision, self.seconds_per_batch(device))

    def load(self, device: str) -> Any:
        from preprocess.models.encoders.content import NearestCentre

        return self._model(device), NearestCentre(self.fitted[CENTRES], device)

    def is_thread_safe(self, loaded: Any) -> bool:
        return type(self) is Units and bool(loaded[0].content.encoder.is_thread_safe)

    def compute_batch(self, loaded: Any, batch: Sequence[Samples], wanted: Set[str]) -> list[dict[str, Array]]:
        model, nearest = loaded
        return [self._merged(x) if self.merge_repeats else {self.output: x} for x in model.steps(batch, nearest)]

    def _merged(self, units: Array) -> dict[str, Array]:
        starts = np.flatnonzero(np.diff(units, prepend=-1))
        return {self.output: units[starts], f"{self.output}_runs": np.diff(starts, append=len(units))}


def centres_of(vectors: Samples, clusters: int, seed: int) -> Samples:
    """k-means, alike on any number of cores: (clusters, width) for (n, width). ``vectors`` is used as scratch space."""
    from sklearn.cluster import KMeans, kmeans_plusplus
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    def seeded(points: Samples, count: int, random_state: np.random.RandomState) -> Samples:
        chosen = random_state.permutation(len(points))[: max(_SEEDING_VECTORS, _SEEDING_FOR_EACH * count)]
        return np.asarray(kmeans_plusplus(points[chosen], count, random_state=random_state)[0])

    starts = 3 if len(vectors) * clusters < _SMALL else 1
    search = KMeans(clusters, init=seeded, n_init=starts, max_iter=_MOST_ROUNDS, random_state=seed, copy_x=False)
    with threadpool_limits(1), warnings.catch_warnings():  # threads add up their shares in any order
        warnings.simplefilter("ignore", ConvergenceWarning)  # of equal vectors, as digital silence gives
        return np.asarray(search.fit(vectors).cluster_centers_, np.float32)
