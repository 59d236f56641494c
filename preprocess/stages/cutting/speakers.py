"""The ``speakers`` stage: who speaks when, within each recording."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from preprocess.audio.resample import resample, resampled_pieces
from preprocess.curation import moments, speech
from preprocess.curation.diarization import View, diarize
from preprocess.curation.turns import find_turns
from preprocess.dsp.types import Array, Samples
from preprocess.errors import ClipError
from preprocess.models.encoders.geometry import geometry_of
from preprocess.models.encoders.speaker import Constants, find_constants
from preprocess.stages.api import (
    GRID_SETTINGS,
    Clip,
    ClipStage,
    Condition,
    Context,
    Output,
    Stage,
    require,
    require_positive,
    setting,
)
from preprocess.stages.cutting.linked_speakers import VOICES, LinkedSpeakers
from preprocess.stages.cutting.speech import LEVEL, SPEECH
from preprocess.stages.encoders.embedding import USES_MODEL, USES_NETWORK, Embedding
from preprocess.stages.encoders.model import ModelStage
from preprocess.store.format.rows import NO_SPEECH

VECTORS, TURNS = "voice_vectors", "speaker_turns"
_FRAME_LAYER, _FRAME_HOP, _WINDOW, _WINDOW_HOP = 2, 0.16, 1.5, 0.48  # a layer, and seconds
_SPECTRUM_WEIGHT = 0.6

_LINKS = Condition("link=true", lambda x: x.link)


@dataclass(frozen=True, kw_only=True)
class Speakers(ModelStage):
    """Any model that ``Embedding`` takes can serve. This part makes a vector for each moment of speech."""

    progress_label: ClassVar[str] = "telling speakers apart"
    streams: ClassVar[bool] = True
    only_for_cutting: ClassVar[bool] = True

    model: str = setting("facebook/wav2vec2-base-960h", needs=USES_MODEL)
    network: dict[str, Any] = field(default_factory=dict)
    network_sample_rate: int = setting(16000, needs=USES_NETWORK)
    layer: int | None = None
    count: int | None = None
    distance: float = 0.75
    link: bool = False
    link_distance: float = setting(0.35, needs=_LINKS)
    refit: bool = setting(False, needs=_LINKS)
    fitted_from: str | None = None
    speaker_constants: str | None = setting(None, needs=_LINKS)
    _constants: Constants | None = field(default=None, repr=False)
    _embedding: Embedding | None = field(default=None, repr=False)

    def resolve(self, context: Context) -> Self:
        require_positive(self, "count", "distance", "link_distance")
        require(self.link or not self.fitted_from, "fitted_from gives the voices to link to, so set link=true too")
        names = "model", "revision", "allow_pickle", "precision", "batch_seconds", "network", "network_sample_rate"
        embedding = Embedding(**{name: getattr(self, name) for name in names}).resolve(context)
        if embedding.kind != "frames":
            require(self.layer is None, "this model gives one vector for each window, so leave layer out")
            return replace(self, _embedding=embedding)
        geometry = geometry_of(embedding.checkpoint)
        layer = min(_FRAME_LAYER, geometry.layers) if self.layer is None else geometry.layer("layer", self.layer)
        constants = None
        if self.link:
            constants = find_constants(self.speaker_constants, embedding.checkpoint, layer, geometry.width, warn=False)
            require(
                constants is not None,
                f"link=true needs speaker constants for layer {layer} of {self.model}, without which all voices look "
                "alike. Fit some with scripts/fit_speaker_constants.py and set speaker_constants, or use another model",
            )
        return replace(self, layer=layer, _embedding=replace(embedding, layer=layer), _constants=constants)

    @property
    def embedding(self) -> Embedding:
        assert self._embedding is not None, "the stage is not resolved"
        return self._embedding

    @property
    def _hop_and_window(self) -> tuple[float, float]:
        return (_FRAME_HOP, _FRAME_HOP) if self.embedding.kind == "frames" else (_WINDOW_HOP, _WINDOW)

    @property
    def inputs(self) -> Sequence[str]:
        return (SPEECH,)

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(VECTORS, ("moments", "channels"), "float16", ignores=GRID_SETTINGS),)

    def fingerprint(self) -> dict[str, Any]:
        return self.embedding.fingerprint() | {"output": self.embedding.output}

    def parts(self) -> Sequence[Stage]:
        hop, window = self._hop_and_window
        turns = SpeakerTurns(count=self.count, distance=self.distance, hop=hop, window=window)
        if not self.link:
            return self, turns
        fitting: dict[str, Any] = {"refit": self.refit, "fitted_from": self.fitted_from}
        return self, turns, LinkedSpeakers(distance=self.link_distance, constants=self._constants, **fitting)

    def load(self, device: str) -> Any:
        from preprocess.models.encoders.content import ContentModel

        if self.embedding.kind != "frames":
            return self.embedding.load(device)
        checkpoint = self.embedding.checkpoint
        layers = min(self.embedding.layer + 1, geometry_of(checkpoint).layers)  # the last may have a norm of its own
        return ContentModel(replace(checkpoint, loaded_layers=layers), device, self.precision)

    def seconds_per_batch(self, device: str) -> float:
        """On the CPU each new shape of a batch costs memory for good, and single stretches have few shapes."""
        is_alone = device == "cpu" and self.embedding.kind == "frames" and not self.batch_seconds
        return _FRAME_HOP if is_alone else super().seconds_per_batch(device)

    def is_thread_safe(self, model: Any) -> bool:
        return self.embedding.kind == "frames" and bool(model.encoder.is_thread_safe)

    def compute_batch(self, model: Any, batch: Sequence[Clip], wanted: Set[str]) -> list[dict[str, Array]]:
        return [{VECTORS: self._vectors(model, clip)} for clip in batch]

    def _vectors(self, model: Any, clip: Clip) -> Array:
        size = round(self._hop_and_window[0] * speech.RATE)
        is_spoken, each = moments.spoken(clip[SPEECH], self._hop_and_window[0]), moments.PIECE // size
        if not is_spoken.any():
            raise ClipError(NO_SPEECH, f"{clip.source} has under half a second of speech. Leave it out.")
        found = []
        for number, piece in enumerate(resampled_pieces(clip.blocks(), speech.RATE, moments.PIECE)):
            if (own := is_spoken[number * each :][:each]).any():
                found.append(clip.resumable(number, partial(self._of_piece, model, piece, own)))
        return np.concatenate(found)

    def _of_piece(self, model: Any, samples: Samples, is_spoken: Array) -> Array:
        (hop, window), rate, seconds = self._hop_and_window, self.embedding.rate, self.seconds_per_batch(model.device)
        heard = resample(samples, speech.RATE, rate)
        if self.embedding.kind == "frames":
            from preprocess.models.encoders.content import step_means

            stretches = moments.stretches(is_spoken, hop)
            vectors = step_means(model, heard, stretches, round(hop * rate), self.embedding.layer, seconds)
        else:
            windows = [heard[span] for span in moments.windows(is_spoken, hop, window, rate, len(heard))]
            vectors = model.run(windows, [[slice(0, len(x))] for x in windows], normalize=True, batch_seconds=seconds)
        joined = np.hstack([vectors, moments.spectra(samples, is_spoken, hop)])
        return joined.clip(-6e4, 6e4).astype(np.float16)


@dataclass(frozen=True, kw_only=True)
class SpeakerTurns(ClipStage):
    """A part of its own, so that another count of speakers does not run the model again.

    ``speaker_turns`` has each turn's start and end in seconds and its speaker's number, in the order in which they
    first speak. ``speaker_voices`` has each speaker's mean vector.
    """

    streams: ClassVar[bool] = True

    count: int | None
    distance: float
    hop: float
    window: float

    @property
    def inputs(self) -> Sequence[str]:
        return SPEECH, LEVEL, VECTORS

    @property
    def outputs(self) -> Sequence[Output]:
        return (
            Output(TURNS, ("bounds", "turns"), "float64", ignores=GRID_SETTINGS),
            Output(VOICES, ("speakers", "channels"), ignores=GRID_SETTINGS, full_precision=True),
        )

    def compute(self, clip: Clip) -> dict[str, Array]:
        times = (np.flatnonzero(moments.spoken(clip[SPEECH], self.hop)) + 0.5) * self.hop
        vectors, spectra = np.hsplit(clip[VECTORS], [-moments.BANDS])
        views = View(vectors, 1.0, self.window), View(spectra, _SPECTRUM_WEIGHT, self.hop)
        labels = diarize(views, times, self.hop, self.distance, self.count)
        turns = find_turns(speech.phrases(clip[SPEECH], clip[LEVEL]), clip[LEVEL], times, labels)
        order = list(dict.fromkeys(turn.speaker for turn in turns))
        rows = [
            (x.start / speech.STEPS_PER_SECOND, x.stop / speech.STEPS_PER_SECOND, order.index(x.speaker)) for x in turns
        ]
        means = [vectors.mean(0, dtype=np.float32, where=(labels.speakers == x)[:, None]) for x in order]
        return {TURNS: np.array(rows).reshape(-1, 3).T, VOICES: np.array(means).reshape(-1, vectors.shape[1])}
