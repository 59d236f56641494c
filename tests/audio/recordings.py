"""Containers whose timestamps are not simply their samples end to end, as recorders and editors write them."""

import av
import numpy as np

RATE = 48000


def recording(path, codec, *tracks, default=0, picture=False):
    """Each track is a list of (start in seconds, mono samples at RATE). A picture lasts so many seconds from 0."""
    with av.open(
        str(path), "w", options={"page_duration": "200000"} if path.suffix in (".ogg", ".opus") else {}
    ) as file:
        video = file.add_stream("mpeg4", rate=1, width=16, height=16) if picture else None
        streams = [file.add_stream(codec, rate=RATE, layout="mono", bit_rate=96_000) for _ in tracks]
        for number, stream in enumerate(streams):
            stream.disposition = av.stream.Disposition.default.value if number == default else 0
        if video:
            still = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            for second in range(picture):
                still.pts = second
                file.mux(video.encode(still))
            file.mux(video.encode(None))
        for stream, parts in zip(streams, tracks, strict=True):
            file.mux(_packets(stream, parts))
    return path


def _packets(stream, parts):
    """The parts are encoded end to end, and each packet is then moved to its part's time."""
    frame = av.AudioFrame.from_ndarray(np.concatenate([x for _, x in parts])[None], format="fltp", layout="mono")
    frame.sample_rate, frame.pts = RATE, 0
    firsts = np.cumsum([0, *(len(samples) for _, samples in parts[:-1])])
    packets = [*stream.encode(frame), *stream.encode(None)]
    for packet in packets:
        part = max(np.searchsorted(firsts, float(packet.pts * packet.time_base * RATE), "right") - 1, 0)
        packet.pts = packet.dts = packet.pts + round((parts[part][0] - firsts[part] / RATE) / packet.time_base)
    return packets


def chained(path, codec, *links):
    """Ogg files end to end, as a recorded radio stream is."""
    path.write_bytes(b"".join(recording(path, codec, [(0, samples)]).read_bytes() for samples in links))
    return path
