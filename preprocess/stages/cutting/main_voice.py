"""The ``voice`` stage: which voices of each recording are the one person that is wanted, and which are guests."""

import json
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from preprocess.audio.load import load_audio
from preprocess.audio.resample import resample, resampled_pieces
from preprocess.corpus.item import SPLITS
from preprocess.curation import speech
from preprocess.curation.cutting import covered
from preprocess.curation.person import Person, Voices, main_person, person_like
from preprocess.dsp.types import Array, Samples
from preprocess.errors import ClipError, SettingsError
from preprocess.models.speakers.equalizer import equalized
from preprocess.models.speakers.files import GE2E
from preprocess.stages.api import (
    GRID_SETTINGS,
    Clip,
    ClipStage,
    Context,
    DeviceStage,
    Output,
    Stage,
    require,
    require_positive,
    setting,
)
from preprocess.stages.api.fitted import NamingStage
from preprocess.stages.cutting.speaker_turns import VECTORS
from preprocess.stages.cutting.speakers import Speakers
from preprocess.stages.cutting.speech import LEVEL, SPEECH
from preprocess.stages.cutting.voice_tracks import MIX, pieces_of
from preprocess.stages.cutting.who_speaks import ACTIVITY, CHANNELS, MAIN_VOICE, TURNS, WhoSpeaks
from preprocess.stages.encoders.embedding import Embedding
from preprocess.store.format.rows import GUEST
from preprocess.util.hashing import hash_file

_PRINTS, _SECONDS = "voice_prints", "voice_seconds"
_PART, _MOST_PARTS = speech.steps(3), 16  # what the model hears of one voice
_LONGEST_SAMPLE = 60.0  # seconds
_GE2E_DISTANCE = 0.18


@dataclass(frozen=True, kw_only=True)
class MainVoice(NamingStage, ClipStage):
    """``main_voice`` is a JSON list for a recording's speakers, with the person's name, or null for a guest."""

    streams: ClassVar[bool] = True
    only_for_cutting: ClassVar[bool] = True
    ignores: ClassVar[tuple[str, ...]] = GRID_SETTINGS
    fit_splits: ClassVar[tuple[str, ...]] = SPLITS

    sample: str | None = setting(None, affects=False)
    distance: float | None = None
    _sample_hash: str | None = setting(None)
    _prints: "VoicePrints | None" = field(default=None, repr=False)

    def resolve(self, context: Context) -> Self:
        require_positive(self, "distance")
        if not isinstance(speakers := context.maker_of(VECTORS), Speakers):
            raise ValueError("it chooses among the voices that the stage Speakers finds. Keep that, or drop this too")
        embedding = replace(speakers.embedding, equalize=None, window_seconds=1.6, hop_seconds=1.2).resolve(context)
        usual = _GE2E_DISTANCE if embedding.kind == GE2E else speakers.link_distance
        stage = replace(self, distance=self.distance or usual, _prints=VoicePrints(embedding))
        if not self.sample:
            return stage
        file = Path(self.sample).expanduser().absolute()
        require(file.is_file(), f"sample={self.sample} is no file. Give a recording in which only that person speaks")
        return replace(stage, sample=str(file), _sample_hash=hash_file(file))

    def parts(self) -> Sequence[Stage]:
        assert self._prints, "the stage is not resolved"
        return self._prints, self

    @property
    def inputs(self) -> Sequence[str]:
        return _PRINTS, _SECONDS

    @property
    def fields(self) -> Sequence[str]:
        return ("speaker",)

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(MAIN_VOICE, (), "str", suffix=".json"),)

    def fit(self, clips: Sequence[Clip]) -> dict[str, Any]:
        """It starts anew, since more recordings may show that somebody else is the main voice.

        The person's name is the one that the corpus gives to most of their speech.
        """
        assert self.distance, "the stage is not resolved"
        recordings = [Voices(clip[_PRINTS], clip[_SECONDS]) for clip in clips]
        person = self._person_in_sample(recordings) if self.sample else main_person(recordings, self.distance)
        names = Counter[str]()
        for clip, voices in zip(clips, recordings, strict=True):
            names[clip.field("speaker")] += round(person.speaks_for(voices))
        return {name: np.asarray(x) for name, x in (vars(person) | {"name": names.most_common(1)[0][0]}).items()}

    def _person_in_sample(self, recordings: Sequence[Voices]) -> Person:
        assert self._prints and self.sample and self.distance, "the stage is not resolved"
        samples = load_audio(self.sample, sample_rate=speech.RATE, duration=_LONGEST_SAMPLE)
        probability, _ = speech.listen(resampled_pieces([(samples, speech.RATE)], speech.RATE, speech.PIECE))
        spoken = samples[np.flatnonzero(np.repeat(speech.is_speech(probability, 0.5), speech.HOP))]
        if (seconds := len(spoken) / speech.RATE) < 1:
            raise SettingsError(f"The sample {self.sample} has under a second of speech. Give about ten seconds.")
        (vector,) = self._prints.of_samples(self._prints.load("cpu"), [spoken])
        if not (person := person_like(vector, seconds, recordings, self.distance)):
            raise SettingsError(
                f"No recording has the voice of the sample {self.sample}. Take the sample from one of the recordings, "
                f"or raise the stage's distance={self.distance:g}."
            )
        return person

    def compute(self, clip: Clip) -> dict[str, Array]:
        known = self.fitted
        person = Person(known["centre"], float(known["seconds"]), known["others"], float(known["distance"]))
        is_own = person.owns(Voices(clip[_PRINTS], clip[_SECONDS]))
        if not is_own.any():
            distance = 1 - (clip[_PRINTS] @ person.centre).max()
            raise ClipError(
                GUEST,
                f"{clip.source} has only other people's voices, of which the nearest is at a distance of "
                f"{distance:.2f}. If it is the same person, raise the voice stage's distance={self.distance:g}.",
            )
        return {MAIN_VOICE: np.array(json.dumps([str(known["name"]) if x else None for x in is_own]))}


@dataclass(frozen=True)
class VoicePrints(DeviceStage):
    """A vector for each voice of a recording, and its seconds of speech.

    Those of ``Speakers`` hear the microphone too, which helps within a recording and misleads between two.
    """

    progress_label: ClassVar[str] = "comparing voices"
    streams: ClassVar[bool] = True
    only_for_cutting: ClassVar[bool] = True
    ignores: ClassVar[tuple[str, ...]] = GRID_SETTINGS

    embedding: Embedding

    @property
    def inputs(self) -> Sequence[str]:
        return SPEECH, LEVEL, TURNS, ACTIVITY, CHANNELS

    @property
    def outputs(self) -> Sequence[Output]:
        return Output(_PRINTS, ("speakers", "channels"), full_precision=True), Output(_SECONDS, ("speakers",))

    def fingerprint(self) -> dict[str, Any]:
        return self.embedding.fingerprint()

    def load(self, device: str) -> Any:
        return self.embedding.load(device)

    def is_thread_safe(self, model: Any) -> bool:
        return self.embedding.is_thread_safe(model)

    def compute_batch(self, model: Any, batch: Sequence[Clip], wanted: Set[str]) -> list[dict[str, Array]]:
        return [self._of_recording(model, clip) for clip in batch]

    def _of_recording(self, model: Any, clip: Clip) -> dict[str, Array]:
        who = WhoSpeaks(clip, self.inputs)
        spoken = [_spoken_by(speaker, who, clip[SPEECH]) for speaker in who.speakers]
        heard = _samples_at(clip, list(map(_spread, spoken)), [who.channel(speaker) for speaker in who.speakers])
        seconds = np.array([x.sum() for x in spoken]) / speech.STEPS_PER_SECOND
        return {_PRINTS: self.of_samples(model, heard), _SECONDS: seconds}

    def of_samples(self, model: Any, voices: Sequence[Samples]) -> Array:
        """Each is one voice's speech, at 16 kHz."""
        if share := self.embedding.equalize:
            voices = [equalized(x, share) for x in voices]
        voices = [resample(x, speech.RATE, self.embedding.rate) for x in voices]
        return np.array([x[self.embedding.output] for x in self.embedding.compute_batch(model, voices, set())])


def _spoken_by(speaker: int, who: WhoSpeaks, is_speech: Array) -> Array:
    """For each step. Somebody who is never heard alone is known by all their turns."""
    own = covered(who.all[who.all[:, 2] == speaker].tolist(), len(is_speech))
    beside = [x for x in who.speakers if x != speaker and who.channel(x) == who.channel(speaker)]
    others = covered(who.all[np.isin(who.all[:, 2], beside)].tolist(), len(is_speech))
    alone: Array = own & is_speech & ~others
    return alone if alone.any() else own


def _spread(is_spoken: Array) -> Array:
    """Only some parts of it, from its start to its end."""
    steps = np.flatnonzero(is_spoken)
    parts = np.arange(len(steps)) // _PART
    chosen = np.linspace(0, len(steps) // _PART, _MOST_PARTS, dtype=int)
    return np.isin(np.arange(len(is_spoken)), steps[np.isin(parts, chosen)])


def _samples_at(clip: Clip, masks: Sequence[Array], channels: Sequence[int | None]) -> list[Samples]:
    """For each mask of steps, the samples under it in its channel. Each channel is read once."""
    found: list[list[Samples]] = [[] for _ in masks]
    for channel in dict.fromkeys(channels):
        for number, piece in enumerate(pieces_of(clip, MIX if channel is None else channel, speech.PIECE)):
            steps = slice(number * speech.PIECE // speech.HOP, (number + 1) * speech.PIECE // speech.HOP)
            for parts, mask, own in zip(found, masks, channels, strict=True):
                if own == channel:
                    parts.append(piece[np.flatnonzero(np.repeat(mask[steps], speech.HOP)[: len(piece)])])
    return [np.concatenate(parts) for parts in found]
