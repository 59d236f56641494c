"""The checks that judge one clip's measures: clipping, silence, offset, loudness, bandwidth and speaking rate."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from preprocess.dsp.measures import NOTABLE_OFFSET, NOTABLE_SHORTFALL_LU
from preprocess.report.findings import Examined, Finding, NotChecked
from preprocess.store.directory import Directory

_CLIPPED_SHARE = 0.001
_QUIET_DB, _LONG_SILENCE, _SILENT_SHARE = -50.0, 3.0, 0.75
_INAUDIBLE_DB, _ABOVE_FLOOR_DB = -70.0, 12.0  # a quiet clip holds a sound only if it passes both
_NEEDED_BANDWIDTH = 0.7  # of the mel's highest frequency, or of 16 kHz if that is less
_OF_SPEECH = {"pitch", "linear", "content", "units", "phones", "words", "heard"}  # what recipes make of speech
_SPEECH = 5.0, 30.0  # letters per second of sound
_RATE_FACTOR, _RATE_SECONDS = 1.7, 1.5  # a transcript is off only if it is off by both


def measured(clips: Sequence[Examined]) -> list[tuple[Examined, dict[str, Any]]]:
    if not (found := [(clip, clip.measures) for clip in clips if clip.measures]):
        raise NotChecked("the run took no measures of the audio, or its journal is gone")
    return found


def _is_mute(measures: dict[str, Any]) -> bool:
    """As against a sound that was only recorded at a low level."""
    level: float = measures["level_db"]
    return level < _INAUDIBLE_DB or (level < _QUIET_DB and level - measures["floor_db"] < _ABOVE_FLOOR_DB)


def clipping(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    for clip, measures in measured(clips):
        if (share := measures["clipped"]) >= _CLIPPED_SHARE:
            yield Finding("clipping", f"{share:.1%} of its samples are clipped.", share, clip)


def silence(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    for clip, measures in measured(clips):
        level, longest = measures["level_db"], measures["longest_silence"]
        share = 1 - measures["sounding_seconds"] / clip.duration
        if _is_mute(measures):
            yield Finding("silence", f"Even its loud parts are at {level:.0f} dB of full scale.", 2 - level / 100, clip)
        elif longest >= _LONG_SILENCE or (share > _SILENT_SHARE and share * clip.duration > 1):
            yield Finding("silence", f"It is {share:.0%} silence, with {longest:.1f} s in one stretch.", share, clip)


def offset(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    if not (found := [(clip, measures["offset"]) for clip, measures in measured(clips) if "offset" in measures]):
        raise NotChecked("an earlier release made the directory; a run of its recipe measures this and redoes nothing")
    for clip, value in found:
        if abs(value) >= NOTABLE_OFFSET:
            message = f"It has a constant offset of {value:.1%} of full scale."
            yield Finding("offset", message, abs(value), clip, keep=True)


def loudness(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    stages = data.info["recipe"]["stages"]
    is_normalized = any(stage.get("normalize") in ("peak", "loudness") for stage in stages.values())
    remedy = "Set stages.audio.normalize=loudness." if "audio" in stages else "Amplify the recording."
    for clip, measures in measured(clips):
        if (shortfall := measures.get("loudness_shortfall", 0)) > NOTABLE_SHORTFALL_LU:
            message = f"A peak or click keeps it {shortfall:.0f} LU below the loudness asked for."
            yield Finding("loudness", message, shortfall, clip, keep=True)
        elif (level := measures["level_db"]) < _QUIET_DB and not _is_mute(measures) and not is_normalized:
            message = f"Even its loud parts are at {level:.0f} dB of full scale. {remedy}"
            yield Finding("loudness", message, -level, clip, keep=True)


def bandwidth(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    mel = data.info["features"].get("mel")
    wanted = mel["made"]["settings"].get("fmax") if mel else None
    wanted = wanted or data.info["grid"]["sample_rate"] / 2
    for clip, measures in measured(clips):
        hertz = measures["bandwidth"]
        if hertz < _NEEDED_BANDWIDTH * min(wanted, 16000) and not _is_mute(measures):
            message = f"It has nothing above {hertz / 1000:.1f} kHz, and the features go up to {wanted / 1000:.1f} kHz."
            yield Finding("bandwidth", message, -hertz, clip)


def speaking_rate(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    """Against the corpus's own median, so that language and style need no setting."""
    spoken = [(x, _letters(x.text), m) for x, m in measured(clips) if x.text is not None and not _is_mute(m)]
    if not spoken:
        raise NotChecked("the corpus has no transcripts")
    letters = np.array([count for _, count, _ in spoken])
    # Room noise can pass for sound and soft speech for none, so a clip must be off by both measures of its speech.
    seconds = np.array([(m["sounding_seconds"], m["loud_seconds"]) for _, _, m in spoken]).clip(0.01)
    usual = np.median(letters[:, None] / seconds, axis=0)
    if usual[0] < _SPEECH[0] or _OF_SPEECH.isdisjoint([*data.features, *data.info.get("fields", ())]):
        raise NotChecked("the texts are captions, labels or lyrics rather than transcripts of speech")
    usual *= min(_SPEECH[1] / usual[0], 1)
    ratios = np.log(np.maximum(letters[:, None], 0.1) / usual / seconds)
    for (clip, count, _), (sounding, _), (a, b) in zip(spoken, seconds.tolist(), ratios.tolist(), strict=True):
        needs = count / usual[0]
        if a * b > 0 and min(abs(a), abs(b)) > math.log(_RATE_FACTOR) and abs(needs - sounding) > _RATE_SECONDS:
            message = f"Its transcript would take about {needs:.1f} s to say, and it has {sounding:.1f} s of sound."
            yield Finding("speaking_rate", message, abs(a), clip)


def _letters(text: str) -> int:
    """A digit or a wide character is about a syllable, or three letters."""
    if text.isascii():
        return sum(map(str.isalpha, text)) + 3 * sum(map(str.isdigit, text))
    wide = (x for x in text if x.isalnum() and (x.isdigit() or unicodedata.east_asian_width(x) == "W"))
    return sum(unicodedata.category(x)[0] in "LMN" for x in unicodedata.normalize("NFC", text)) + 2 * len(list(wide))
