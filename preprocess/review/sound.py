"""A clip's sound, with some of its recording on each side, and its spectrogram."""

import base64
import math
import threading
import weakref
from functools import cached_property, lru_cache
from typing import Any

from preprocess.audio.file import AudioFile
from preprocess.audio.repair import Repair
from preprocess.audio.resample import resample
from preprocess.corrections.preview import Clip
from preprocess.dsp.types import Samples
from preprocess.errors import ClipError
from preprocess.io.wav import encode_wav
from preprocess.report import drawing
from preprocess.store.directory import Directory

AROUND = 2.0  # seconds beyond each edge
PART_SECONDS = 60.0  # a longer clip is shown in parts
_HIGHEST_RATE, _COLUMNS, _MOST_OPEN = 48000, 2000, 100
_BRIGHTER = 2.0  # natural-log units by which a quiet clip may be drawn brighter than in the report
_NEAR_THE_START = 10.0  # seconds


class _Recording:
    """It is read by seeking, which in WebM can be a millisecond off. An exact read may decode hours to get there."""

    def __init__(self, source: str) -> None:
        self._file, self._lock = AudioFile(source, approximate=True), threading.Lock()
        self.rate = self._file.sample_rate
        weakref.finalize(self, self._file.close)

    def read(self, start: float, end: float, channel: int | None) -> Samples:
        with self._lock:
            return self._file.read(round(start * self.rate), round(end * self.rate), channel=channel)


class Sounds:
    def __init__(self, data: Directory) -> None:
        self._data = data
        # FFmpeg indexes an open MP3 as it seeks. The first seek through three hours takes 0.36 s, and later ones 0.03.
        self._kept_open = lru_cache(_MOST_OPEN)(_Recording)

    def of(self, clip: Clip, part: int) -> dict[str, Any]:
        """``start`` is the time of its first sample in the recording. Raises ``ClipError``."""
        parts = max(math.ceil((clip["duration"] or 0) / PART_SECONDS), 1)
        skipped = PART_SECONDS * (part % parts)
        start = clip["offset"] + skipped
        end = start + min((clip["duration"] or math.inf) - skipped, PART_SECONDS)
        try:
            samples, rate, start = self._from_source(clip, max(start - AROUND, 0), end + AROUND)
        except ClipError:
            if not (stored := self._stored(clip)):
                raise
            samples, rate = stored
            samples = samples[round(skipped * rate) :][: round(PART_SECONDS * rate)]
        goes_on = start + len(samples) / rate > end + AROUND / 2
        mel = drawing.mel_of(resample(samples, rate, drawing.RATE))
        picture = drawing.picture(mel + _BRIGHTER, _COLUMNS)
        played_rate = min(rate, _HIGHEST_RATE)
        wav = encode_wav(resample(samples, rate, played_rate), played_rate, "pcm16")
        sound = {"start": start, "rate": played_rate, "wav": base64.b64encode(wav).decode()}
        return sound | {"picture": picture, "parts": parts, "goes_on": goes_on}

    def _from_source(self, clip: Clip, start: float, end: float) -> tuple[Samples, int, float]:
        # To read from its start, the decoder opens a file anew, which would lose that index.
        recording = (_Recording if start < _NEAR_THE_START else self._kept_open)(clip["source"])
        samples = recording.read(start, end, clip.get("channel"))
        if len(samples) < recording.rate / 100:
            raise ClipError("bad_span", f"{clip['source']} has no sound at {clip['offset']:.2f} s.")
        return Repair.of(clip).level(samples), recording.rate, start

    def _stored(self, clip: Clip) -> tuple[Samples, int] | None:
        """For a directory that is away from its corpus. It has nothing beyond the clip's edges."""
        if "audio" not in self._data.features or clip["id"] not in self._indices:
            return None
        return self._data.load(self._indices[clip["id"]], "audio"), self._data.info["grid"]["sample_rate"]

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {row["id"]: index for index, row in enumerate(self._data.rows())}
