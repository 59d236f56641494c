"""Parquet files as Hugging Face's ``datasets`` writes them, with a card."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from preprocess.dsp.types import Array
from preprocess.export.card import dataset_card
from preprocess.export.clips import ExportedClip
from preprocess.export.columns import TypedColumns
from preprocess.export.format import IndexFiles, Sounds
from preprocess.util.extras import require_extra

_GROUP_ROWS, _GROUP_BYTES = 100, 32 << 20  # of a row group, which readers hold whole


class Parquet(TypedColumns):
    misread_in_a_path = r"::|[*?\[]"  # datasets takes the folder for a pattern

    @classmethod
    def require_installed(cls) -> None:
        require_extra("data", "pyarrow", needed_by="export.format=parquet")

    def size_of(self, clip: ExportedClip) -> int:
        return super().size_of(clip) + sum(x.nbytes for x in clip.features.values()) + len(orjson.dumps(clip.fields))

    def write_part(self, part: str, clips: Iterable[ExportedClip], scratch: Path) -> dict[str, Path]:
        from pyarrow import parquet

        groups = map(self._table, self._row_groups(clips))
        first, path = next(groups), scratch / "part.parquet"
        # Dictionaries and statistics serve the fields. For audio and features they only cost time.
        options = {"use_dictionary": list(self.types), "write_statistics": [*self.types, "audio.bytes"]}
        with parquet.ParquetWriter(path, first.schema, **options) as writer:
            writer.write_table(first)
            del first
            for group in groups:
                writer.write_table(group)
        return {f"data/{part}.parquet": path}

    def _row_groups(self, clips: Iterable[ExportedClip]) -> Iterator[list[ExportedClip]]:
        group, size = list[ExportedClip](), 0
        for clip in clips:
            group.append(clip)
            size += self.size_of(clip)
            if len(group) == _GROUP_ROWS or size >= _GROUP_BYTES:
                yield group
                group, size = [], 0
        if group:
            yield group

    def _table(self, clips: list[ExportedClip]) -> Any:
        import pyarrow as pa

        columns, metadata = {}, {}
        if sounds := [{"bytes": x.sound.data, "path": f"{x.name}.{self.clips.audio}"} for x in clips if x.sound]:
            columns["audio"] = pa.array(sounds, pa.struct({"bytes": pa.binary(), "path": pa.string()}))
            metadata["huggingface"] = orjson.dumps({"info": {"features": {"audio": {"_type": "Audio"}}}})
        rows = [self.typed(clip.fields) for clip in clips]
        for name, kind in self.types.items():
            columns[name] = pa.array([row[name] for row in rows], pa.type_for_alias(kind.replace("json", "string")))
        for name in self.clips.features:
            columns[name] = _nested([clip.features[name] for clip in clips])
        return pa.table(columns, metadata=metadata)

    def index_files(self, sounds: Sounds) -> IndexFiles:
        yield "README.md", [dataset_card(self.clips, ".parquet")]

    def how_to_read(self, parts: Mapping[str, int]) -> str:
        return f"Read it with datasets.load_dataset({self.root!r})."


def _nested(arrays: list[Array]) -> Any:
    """A list within a list for each axis, made from the arrays' memory and not from Python's numbers."""
    import pyarrow as pa

    if arrays[0].dtype.kind == "U":
        return pa.array([array.tolist() for array in arrays])
    column = pa.array(np.concatenate([array.ravel() for array in arrays]))
    for axis in reversed(range(arrays[0].ndim)):
        lengths = [np.full(int(np.prod(x.shape[:axis])), x.shape[axis]) for x in arrays]
        column = pa.ListArray.from_arrays(np.cumsum(np.concatenate([[0], *lengths])).astype(np.int32), column)
    return column


FORMAT = Parquet
