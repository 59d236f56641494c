"""Lhotse's cuts: one for each clip, with its recording and one supervision."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from preprocess.export.format import IndexFiles, IndexRow, LooseAudio, Sounds
from preprocess.io.addresses import is_address
from preprocess.store.format.info import to_json_line

_OWN = ("text", "speaker", "language", "gender")  # a supervision has these, and any others go in its ``custom``
_GZIP = 31  # zlib's name for that container


class Lhotse(LooseAudio):
    takes_channels = True
    misread_in_a_path = r"\.tar(/|$)"  # it would be opened as an archive

    def index_files(self, sounds: Sounds) -> IndexFiles:
        for split in sounds:
            lines = (to_json_line(_cut(clip)) for clip in self.listed(split, sounds[split]))
            yield f"cuts_{split}.jsonl.gz", _compressed(lines)

    def how_to_read(self, parts: Mapping[str, int]) -> str:
        path = f"{self.root}/cuts_{next(iter(self.clips.splits))}.jsonl.gz"
        return f"Read it with lhotse.CutSet.from_file({path!r})."


def _cut(clip: IndexRow) -> dict[str, Any]:
    channels = list(range(clip.channels))
    kind, channel = ("MonoCut", 0) if clip.channels == 1 else ("MultiCut", channels)
    span = {"id": clip.name, "start": 0.0, "duration": clip.fields["duration"], "channel": channel}
    own = {name: clip.fields[name] for name in _OWN if isinstance(clip.fields.get(name), str)}
    custom = {}
    for name, value in clip.fields.items():
        if isinstance(value, dict):  # Lhotse would take it for one of its own manifests
            value = to_json_line(value).decode().strip()
        if name not in (*own, "text", "duration"):
            custom["original_id" if name == "id" else name] = value
    recording = {
        "id": clip.name,
        "sources": [{"type": "url" if is_address(clip.path) else "file", "channels": channels, "source": clip.path}],
        "sampling_rate": clip.sample_rate,
        "num_samples": clip.num_samples,
        "duration": clip.fields["duration"],
        "channel_ids": channels,
    }
    supervision = span | {"recording_id": clip.name, **own, "custom": custom}
    return span | {"supervisions": [supervision], "recording": recording, "type": kind}


def _compressed(lines: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(wbits=_GZIP)
    yield from map(compressor.compress, lines)
    yield compressor.flush()


FORMAT = Lhotse
