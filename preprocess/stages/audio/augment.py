"""The ``augment`` stage: copies of each clip at other speeds and pitches, in rooms, with noise and at other levels."""

import contextlib
import importlib.util
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Self

import numpy as np

from preprocess.audio.file import AudioFile
from preprocess.audio.load import load_audio, read_window
from preprocess.audio.resample import resample, resampled_length
from preprocess.dsp import effects
from preprocess.dsp.level import peak
from preprocess.dsp.types import Samples
from preprocess.errors import ClipError
from preprocess.stages.api import Context, Field, Output, VariantStage, require
from preprocess.stages.audio.sound_folder import SoundFolder
from preprocess.store.format.rows import PASSING
from preprocess.util.hashing import hash_number

log = logging.getLogger(__name__)
_MOST_VARIANTS = 100  # of one clip
_LONGEST_RESPONSE = 10.0  # seconds that are read of an impulse response
_NOISE_TRIES, _SILENT = 10, 1e-12  # windows that are tried of a noise with silence in it; a power of -120 dB
_CEILING = 0.99
_USUAL_SNR_DB = (5.0, 20.0)


@dataclass(frozen=True, kw_only=True)
class Augment(VariantStage):
    """There is a variant for each pair of ``speeds`` and ``semitones``, ``copies`` times over, and each has all the
    other effects that are set. ``snr_db`` and ``gain_db`` are ranges, from which each variant draws its own."""

    speeds: list[float] = field(default_factory=list)
    semitones: list[float] = field(default_factory=list)
    reverb: str | None = None
    noise: str | None = None
    snr_db: list[float] = field(default_factory=lambda: list(_USUAL_SNR_DB))
    gain_db: list[float] = field(default_factory=list)
    copies: int = 1
    seed: int = 0
    splits: list[str] = field(default_factory=lambda: ["train"])
    originals_only: bool = False
    _responses: SoundFolder | None = field(default=None, repr=False)
    _noises: SoundFolder | None = field(default=None, repr=False)
    _rate: int = field(default=0, repr=False)

    def resolve(self, context: Context) -> Self:
        self._check()
        normalizes = any(getattr(x, "normalize", None) in ("peak", "loudness") for x in context.stages.values())
        if self.gain_db and normalizes:
            log.warning("stages.audio.normalize comes after gain_db, and undoes it. Leave one of them out.")
        return replace(
            self,
            _responses=SoundFolder.at("reverb", self.reverb) if self.reverb else None,
            _noises=SoundFolder.at("noise", self.noise) if self.noise else None,
            _rate=context.grid.sample_rate,
        )

    def _check(self) -> None:
        require(all(0.5 <= x <= 2 for x in self.speeds), f"speeds={self.speeds} must be from 0.5 to 2, as in [0.9,1.1]")
        require(all(abs(x) <= 24 for x in self.semitones), f"semitones={self.semitones} must be from -24 to 24")
        for name, limits in (("snr_db", self.snr_db), ("gain_db", self.gain_db or [0])):
            require(
                len(limits) in (1, 2) and -100 <= limits[0] <= limits[-1] <= 100,
                f"{name}={limits} must be one value, or the lowest and the highest, from -100 to 100 dB",
            )
        if not self.noise and tuple(self.snr_db) != _USUAL_SNR_DB:
            raise ValueError("snr_db has no effect without noise. Set noise to a folder of noises")
        require(self.seed >= 0, f"seed={self.seed} must not be negative")
        count = self.copies * max(len(self.speeds), 1) * max(len(self.semitones), 1)
        if not 1 <= count <= _MOST_VARIANTS:
            raise ValueError(f"{count} variants of each clip are asked for; make it 1 to {_MOST_VARIANTS}")
        require(
            any(self._plain_variants()),
            "no effect is set. Set any of speeds=[0.9,1.1], semitones=[-2,2], reverb=FOLDER, noise=FOLDER and "
            "gain_db=[-6,6]",
        )
        require(
            self.copies == 1 or bool(self.reverb or self.noise or len(set(self.gain_db)) > 1),
            f"copies={self.copies} would all be the same. Set reverb, noise or a range in gain_db, or use copies=1",
        )
        require(
            not any(self.semitones) or importlib.util.find_spec("python_stretch") is not None,
            "semitones needs python-stretch, which on ARM Linux takes a compiler. Run: pip install python-stretch",
        )

    @property
    def outputs(self) -> Sequence[Output]:
        used = {
            ("speed",): self.speeds,
            ("semitones",): self.semitones,
            ("reverb",): self.reverb,
            ("noise", "noise_offset", "snr_db"): self.noise,
            ("gain_db",): self.gain_db,
            ("attenuation_db",): True,
        }
        return [Field(name) for names, setting in used.items() if setting for name in names]

    def fingerprint(self) -> dict[str, Any]:
        """A variant's fields say the rest, so adding a speed or a copy redoes no other variant."""
        return {
            "reverb": self._responses and self._responses.digest,
            "noise": self._noises and [self._noises.digest, self._rate],
            "seed": self.seed,
        }

    def _plain_variants(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each name, with the fields that are not drawn."""
        drawn = [name for name, x in (("reverb", self.reverb), ("noise", self.noise), ("gain", self.gain_db)) if x]
        for speed, semitones, copy in product(self.speeds or [1], self.semitones or [0], range(1, self.copies + 1)):
            words, fields = [], {}
            if self.speeds:
                fields["speed"] = float(speed)
            if self.semitones:
                fields["semitones"] = float(semitones)
            if speed != 1:
                words.append(f"speed{speed:g}")
            if semitones:
                words.append(f"pitch{semitones:+g}")
            words += drawn
            if words:
                yield "_".join(words) + (f"_{copy}" if copy > 1 else ""), fields

    def variants(self, fields: Mapping[str, Any], random: np.random.Generator) -> dict[str, dict[str, Any]]:
        clip_seed = int(random.integers(2**63))
        variants = {}
        for name, given in self._plain_variants():
            if self._responses or self._noises or self.gain_db:
                given |= self._drawn(np.random.default_rng([clip_seed, hash_number(name), self.seed]))
            variants[name] = given
        return variants

    def _drawn(self, random: np.random.Generator) -> dict[str, Any]:
        drawn: dict[str, Any] = {}
        if self._responses:
            drawn["reverb"] = self._responses.draw(random)
        if self._noises:
            drawn["noise"] = self._noises.draw(random)
            drawn["snr_db"] = round(random.uniform(self.snr_db[0], self.snr_db[-1]), 2)
        if self.gain_db:
            drawn["gain_db"] = round(random.uniform(self.gain_db[0], self.gain_db[-1]), 2)
        return drawn

    def vary(
        self, samples: Samples, sample_rate: int, fields: Mapping[str, Any], random: np.random.Generator
    ) -> tuple[Samples, dict[str, Any]]:
        """In the order of a real recording: the voice, the room, the noise in it, and the level."""
        ceiling = max(_CEILING, peak(samples))
        found = {"attenuation_db": fields["attenuation_db"] or 0.0}  # by an earlier stage
        if self.speeds and fields["speed"] != 1:
            samples = effects.at_speed(samples, sample_rate, fields["speed"])
        if self.semitones and fields["semitones"]:
            samples = effects.pitch_shifted(samples, sample_rate, fields["semitones"])
        if self._responses:
            samples = effects.reverberated(samples, _response(self._responses.path_of(fields["reverb"]), sample_rate))
        if self._noises:
            position = np.random.default_rng([int(random.integers(2**63)), self.seed])
            samples, found["noise_offset"] = self._with_noise(samples, sample_rate, fields, position)
        if self.gain_db:
            samples = samples * np.float32(10 ** (fields["gain_db"] / 20))
        if (highest := peak(samples)) > ceiling:
            samples = samples * np.float32(ceiling / highest)
            found["attenuation_db"] = round(found["attenuation_db"] + 20 * math.log10(highest / ceiling), 3)
        return samples, found

    def _with_noise(
        self, samples: Samples, rate: int, fields: Mapping[str, Any], random: np.random.Generator
    ) -> tuple[Samples, float]:
        """Also gives where in its file the noise starts, in seconds. A noise that is shorter than the clip is looped.

        The ratio holds at the recipe's rate, since the noise may lose more than the clip by being resampled to that.
        """
        assert self._noises is not None
        path = self._noises.path_of(fields["noise"])
        # An exact seek would decode a lossy file from its start, for every variant.
        with _as_bad_effect(), AudioFile(path, approximate=True) as file:
            length = resampled_length(file.stated_length or file.length(), file.sample_rate, rate)
            for _ in range(_NOISE_TRIES if length else 0):
                if length >= len(samples):
                    start = int(random.integers(length - len(samples) + 1))
                    noise = np.resize(read_window(file, rate, start, len(samples), 1, 0), len(samples))
                else:
                    start = int(random.integers(length))
                    noise = np.resize(np.roll(read_window(file, rate, 0, None, 1, 0), -start), len(samples))
                noise = noise - noise.mean()
                if (noise_power := effects.power(resample(noise, rate, self._rate))) > _SILENT:
                    wanted = effects.power(resample(samples, rate, self._rate)) / 10 ** (fields["snr_db"] / 10)
                    return samples + noise * np.float32(math.sqrt(wanted / noise_power)), round(start / rate, 6)
        raise ClipError("bad_effect", f"The noise {path} is silent wherever it was tried. Remove it, or trim it.")


@contextlib.contextmanager
def _as_bad_effect() -> Iterator[None]:
    """The reason must not blame the clip's own recording. A fault that may pass keeps its reason, and is retried."""
    try:
        yield
    except ClipError as error:
        raise ClipError(error.reason if error.reason in PASSING else "bad_effect", error.message) from None


def _response(path: str, rate: int) -> Samples:
    """Of the first microphone, since the mean of several would be a comb filter."""
    with _as_bad_effect():
        response = load_audio(path, sample_rate=rate, duration=_LONGEST_RESPONSE, channel=0)
    if not response.any():
        raise ClipError("bad_effect", f"The impulse response {path} is silent. Remove it.")
    return response
