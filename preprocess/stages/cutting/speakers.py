"""The ``speakers`` stage: who speaks when, within each recording."""

import itertools
import math
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from preprocess.audio.resample import resample
from preprocess.curation import speech
from preprocess.curation.utterances import Utterance, voice_of
from preprocess.dsp.types import Array, Samples
from preprocess.errors import ClipError
from preprocess.models.speakers.files import GE2E
from preprocess.stages.api import (
    GRID_SETTINGS,
    Clip,
    Condition,
    Context,
    Output,
    Stage,
    require,
    require_positive,
    setting,
)
from preprocess.stages.cutting.linked_speakers import LinkedSpeakers, SpeakerNames
from preprocess.stages.cutting.speaker_turns import VECTORS, SpeakerTurns
from preprocess.stages.cutting.voice_tracks import HEARD_FROM, VoiceTracks, heard_in, pieces_of
from preprocess.stages.encoders.embedding import USES_MODEL, USES_NETWORK, Embedding
from preprocess.stages.encoders.model import ModelStage
from preprocess.store.format.rows import NO_SPEECH
from preprocess.util.hashing import hash_file

_PYANNOTE = "onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx", "733a93b6473d019a773298e08cefa686894b1854"
_PIECE_STEPS = speech.steps(96)  # that are worked on at once, and kept if the run is killed
_GE2E_WINDOW = 25_600  # samples
# Cosine distances under which two voices are one: within a recording, and between recordings.
_GE2E_DISTANCES, _USUAL_DISTANCES = (0.27, 0.1), (0.6, 0.4)

_LINKS = Condition("link=true", lambda x: x.link)


@dataclass(frozen=True, kw_only=True)
class Speakers(ModelStage):
    """Any speaker model that ``Embedding`` takes can serve. This part makes a vector for each utterance and probe."""

    version: ClassVar[int] = 2
    progress_label: ClassVar[str] = "telling speakers apart"
    streams: ClassVar[bool] = True
    only_for_cutting: ClassVar[bool] = True

    model: str = setting(GE2E, needs=USES_MODEL)
    network: dict[str, Any] = field(default_factory=dict)
    network_sample_rate: int = setting(16000, needs=USES_NETWORK)
    segmentation_model: str | None = None
    by_channel: bool = True
    count: int | None = None
    distance: float | None = None
    link: bool = True
    link_distance: float | None = setting(None, needs=_LINKS)
    refit: bool = setting(False, needs=_LINKS)
    fitted_from: str | None = None
    _tracks: VoiceTracks | None = field(default=None, repr=False)
    _embedding: Embedding | None = field(default=None, repr=False)

    def resolve(self, context: Context) -> Self:
        require_positive(self, "count", "distance", "link_distance")
        require(self.link or not self.fitted_from, "fitted_from gives the voices to link to, so set link=true too")
        names = "model", "revision", "allow_pickle", "precision", "batch_seconds", "network", "network_sample_rate"
        embedding = Embedding(equalize=0.0, **{name: getattr(self, name) for name in names}).resolve(context)
        require(
            embedding.kind not in ("frames", "clap"),
            f"{self.model} was not trained to tell speakers apart. Leave model out, or give a speaker model",
        )
        file = self._segmentation_file()
        tracks = VoiceTracks(file=str(file), weights=hash_file(file), by_channel=self.by_channel)
        within, between = _GE2E_DISTANCES if embedding.kind == GE2E else _USUAL_DISTANCES
        stage = replace(self, distance=self.distance or within, link_distance=self.link_distance or between)
        return replace(stage, _tracks=tracks, _embedding=embedding)

    def _segmentation_file(self) -> Path:
        if not self.segmentation_model:
            from preprocess.models.checkpoint import hub

            return hub.one_file(*_PYANNOTE, setting="segmentation_model")
        path = Path(self.segmentation_model).expanduser().absolute()
        file = path / _PYANNOTE[1] if path.is_dir() else path
        require(file.is_file(), f"{file} does not exist. Give pyannote's model in ONNX as segmentation_model")
        return file

    @property
    def embedding(self) -> Embedding:
        assert self._embedding is not None, "the stage is not resolved"
        return self._embedding

    @property
    def inputs(self) -> Sequence[str]:
        return HEARD_FROM

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(VECTORS, ("utterances", "channels"), "float16", ignores=GRID_SETTINGS),)

    def fingerprint(self) -> dict[str, Any]:
        return self.embedding.fingerprint()

    def parts(self) -> Sequence[Stage]:
        assert self._tracks and self.distance and self.link_distance, "the stage is not resolved"
        names = SpeakerNames()
        if self.link:
            names = LinkedSpeakers(distance=self.link_distance, refit=self.refit, fitted_from=self.fitted_from)
        return self._tracks, self, SpeakerTurns(count=self.count, distance=self.distance), names

    def load(self, device: str) -> Any:
        return self.embedding.load(device)

    def is_thread_safe(self, model: Any) -> bool:
        return self.embedding.is_thread_safe(model)

    def compute_batch(self, model: Any, batch: Sequence[Clip], wanted: Set[str]) -> list[dict[str, Array]]:
        return [{VECTORS: self._vectors(model, clip)} for clip in batch]

    def _vectors(self, model: Any, clip: Clip) -> Array:
        """For each channel that is heard, those of its utterances and then those of its probes."""
        numbers = itertools.count()
        found: list[Array] = []
        for heard in heard_in(clip):
            spans = [*heard.utterances, *heard.probes]
            vectors: dict[Utterance, Array] = {}
            pieces = pieces_of(clip, heard.channel, _PIECE_STEPS * speech.HOP)
            for position, pair in enumerate(itertools.pairwise(itertools.chain(pieces, [np.zeros(0, np.float32)]))):
                # An utterance may reach into the next piece.
                if own := [x for x in spans if x.start // _PIECE_STEPS == position]:
                    samples, first = np.concatenate(pair), position * _PIECE_STEPS
                    compute = partial(self._of_piece, model, samples, first, own, heard.tracks)
                    vectors.update(zip(own, clip.resumable(next(numbers), compute), strict=True))
            found += [vectors[x] for x in spans]
        if not found:
            raise ClipError(NO_SPEECH, f"{clip.source} has no voice that can be told from its other sounds.")
        return np.array(found)

    def _of_piece(self, model: Any, samples: Samples, first: int, own: Sequence[Utterance], tracks: Array) -> Array:
        """``samples`` begin at the step ``first``."""
        heard = [voice_of(x, tracks, samples[(x.start - first) * speech.HOP :]) for x in own]
        heard = [resample(x, speech.RATE, self.embedding.rate) for x in heard]
        spans = [self._windows(len(x)) for x in heard]
        vectors = model.run(heard, spans, normalize=True, batch_seconds=self.embedding.seconds_per_batch(model.device))
        return np.array(vectors, np.float16)

    def _windows(self, length: int) -> list[slice]:
        """GE2E remembers little more than the 1.6 s that it was trained on, so it hears an utterance in such parts."""
        if self.embedding.kind != GE2E or length < 1.125 * _GE2E_WINDOW:
            return [slice(0, length)]
        count = 1 + math.ceil(2 * (length - 1.125 * _GE2E_WINDOW) / _GE2E_WINDOW)
        return [slice(x, x + _GE2E_WINDOW) for x in np.linspace(0, length - _GE2E_WINDOW, count, dtype=int).tolist()]
