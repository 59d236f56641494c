"""Opening a file safely, what its container states of the track, start and length, and its frames as samples."""

import contextlib
import os
from typing import Any

import av
import numpy as np

from preprocess.audio.encoded import Encoded
from preprocess.dsp.types import Array, Samples
from preprocess.io.errors import truncated, unreadable

# FFmpeg follows URLs and playlists, whatever a file is called, unless both lists are given.
_ONLY_LOCAL_AUDIO = {
    "protocol_whitelist": "file",
    "format_whitelist": "wav,w64,flac,mp3,ogg,mov,matroska,nistsphere,aiff,au,aac,caf,wv,asf,amr,ape",
}
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise. From 19 on it takes any
# tags, and no longer has the argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


def open_container(encoded: Encoded, head: bytes, known_format: str | None, options: dict[str, str]) -> Any:
    """``head`` is the file's first bytes, which help to say what is wrong with it."""
    options = options | _ONLY_LOCAL_AUDIO
    file: Any
    if encoded.path is None:
        # Where the content leaves FFmpeg in doubt, the extension decides, as it does for a plain file.
        file = encoded.cursor("audio" + os.path.splitext(encoded.name)[1])
        options["protocol_whitelist"] = "none"  # it has the bytes, and needs to open nothing
    else:
        file = "file:" + os.path.abspath(encoded.path)
    try:
        return av.open(file, "r", format=known_format, container_options=options, **_ANY_TAGS)
    except av.FFmpegError as error:
        if head[4:8] == b"ftyp":
            raise truncated(encoded.name, "it starts as an MP4 file but its index is missing") from None
        raise unreadable(encoded.name, f"it is not audio in a known format ({error.strerror})") from None


def default_track(container: Any) -> int | None:
    """The number, among the audio streams, of the one that a player takes. None if there is none to decode."""
    streams = container.streams.audio
    usable = [number for number, stream in enumerate(streams) if stream.codec_context is not None]
    marked = [number for number in usable if streams[number].disposition & av.stream.Disposition.default]
    return next(iter(marked or usable), None)


def shared_start(container: Any) -> float | None:
    """The timestamp, in seconds, that a player shows as 0, where more than one stream is played. Cover art is none."""
    pictures = [x for x in container.streams.video if not x.disposition & av.stream.Disposition.attached_pic]
    if container.start_time is None or len(pictures) + len(container.streams.audio) < 2:
        return None
    return float(container.start_time / av.time_base)


def stated_seconds(container: Any, stream: Any) -> float | None:
    name = container.format.name.partition(",")[0]
    if stream.duration and name == "ogg":  # for Opus it is the time of the end, and too little does no harm
        return max(float((stream.duration - max(stream.start_time or 0, 0)) * stream.time_base), 0.0)
    if stream.duration and name != "matroska":  # there it can only be the whole file's, filled in by FFmpeg
        return float(stream.duration * stream.time_base)
    with contextlib.suppress(KeyError, ValueError):
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        return 3600 * hours + 60 * minutes + seconds - float((stream.start_time or 0) * stream.time_base)
    if container.duration and len(container.streams) == 1:
        return float((container.duration - (container.start_time or 0)) / av.time_base)
    return None


def to_samples(frame: Any) -> Samples:
    """(channels, n), scaled by the sample type and never by the values."""
    raw = _raw(frame)
    samples = raw.astype(np.float32, copy=False)
    if raw.dtype.kind == "u":
        samples -= 128
    if raw.dtype.kind != "f":
        samples *= np.float32(0.5 ** (8 * raw.itemsize - 1))
    return samples


def _raw(frame: Any) -> Array:
    form = frame.format
    dtype = _SAMPLE_TYPES[form.name.removesuffix("p")]
    channels = frame.layout.nb_channels
    if form.is_planar:
        # Not frame.planes, which looks for a null pointer after the last plane and overruns with eight channels.
        planes: list[Any] = [av.audio.plane.AudioPlane(frame, i) for i in range(channels)]
        return np.array([np.frombuffer(plane, dtype, frame.samples) for plane in planes])
    return np.frombuffer(frame.planes[0], dtype, frame.samples * channels).reshape(-1, channels).T
