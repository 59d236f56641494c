"""WebDataset: tar files in which each clip's members follow each other, as <key>.flac, <key>.json and <key>.mel.npy."""

import io
import shlex
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from preprocess.export.card import dataset_card
from preprocess.export.clips import ExportedClip
from preprocess.export.columns import TypedColumns
from preprocess.export.format import IndexFiles, Sounds

_OVERHEAD = 4 * tarfile.BLOCKSIZE + 256  # of a member at most: its headers, its padding, and an array's own header


class WebDataset(TypedColumns):
    misread_in_a_path = r"::|[*?\[{}#\\]"  # its readers take the folder for a pattern, and then for a URL

    def size_of(self, clip: ExportedClip) -> int:
        content = sum(x.nbytes for x in clip.features.values()) + 2 * len(orjson.dumps(self.typed(clip.fields)))
        return super().size_of(clip) + content + _OVERHEAD * (3 + len(clip.features))

    def write_part(self, part: str, clips: Iterable[ExportedClip], scratch: Path) -> dict[str, Path]:
        path = scratch / "part.tar"
        with tarfile.open(path, "w", format=tarfile.PAX_FORMAT) as archive:
            for clip in clips:
                for ending, content in self._members(clip):
                    member = tarfile.TarInfo(f"{clip.name}.{ending}")
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
        return {f"data/{part}.tar": path}

    def _members(self, clip: ExportedClip) -> Iterator[tuple[str, bytes]]:
        """Every clip has the same endings and fields, which ``datasets`` requires."""
        if clip.sound:
            yield self.clips.audio, clip.sound.data
        yield "json", orjson.dumps(self.typed(clip.fields))
        yield "txt", (clip.fields["text"] or "").encode()
        for name, array in clip.features.items():
            if array.dtype.kind == "U" and not array.ndim:
                yield f"{name}.txt", str(array).encode()
            else:
                file = io.BytesIO()
                np.save(file, array, allow_pickle=False)
                yield f"{name}.npy", file.getvalue()

    def index_files(self, sounds: Sounds) -> IndexFiles:
        yield "README.md", [dataset_card(self.clips, ".tar", self._columns())]

    def _columns(self) -> list[dict[str, Any]]:
        """Left to itself, ``datasets`` takes the types from five clips, in which a field may well be null."""
        fields = [{"name": name, "dtype": kind.replace("json", "string")} for name, kind in self.types.items()]
        columns: list[dict[str, Any]] = []
        if self.clips.audio != "none":
            columns.append({"name": self.clips.audio, "dtype": "audio"})
        columns += [{"name": "json", "struct": fields}, {"name": "txt", "dtype": "string"}]
        for name in self.clips.features:
            feature = self.clips.data.features[name]
            dtype = "string" if feature.dtype == "str" else feature.dtype
            column: dict[str, Any] = {"dtype": dtype}
            for _ in feature.axes:
                column = {"list": column}
            ending = "txt" if dtype == "string" and not feature.axes else "npy"
            columns.append({"name": f"{name}.{ending}", **column})
        return [*columns, {"name": "__key__", "dtype": "string"}, {"name": "__url__", "dtype": "string"}]

    def how_to_read(self, parts: Mapping[str, int]) -> str:
        split, count = next(iter(parts.items()))
        numbers = f"{{00000..{count - 1:05d}}}" if count > 1 else "00000"
        shards = f"{self.root}/data/{split}-{numbers}.tar"
        if self.root.startswith(("s3://", "s3a://")):  # it opens these only through a program
            shards = f"pipe:aws s3 cp {shlex.quote(shards.replace('s3a://', 's3://', 1))} -"
        return f"Read it with webdataset.WebDataset({shards!r}, shardshuffle=False)."


FORMAT = WebDataset
