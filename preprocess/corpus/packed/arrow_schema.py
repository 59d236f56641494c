"""Which column of a Parquet or Arrow table is the audio, which are fields, and a batch's rows as plain values."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator
from typing import Any

import orjson

from preprocess.corpus.files.text import MAX_LINE
from preprocess.corpus.files.walk import AUDIO_EXTENSIONS, without_extension
from preprocess.corpus.packed.container_rows import ContainerRow
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.tables.roles import NAMES, normal
from preprocess.errors import ClipError, CorpusError
from preprocess.io.cell import RATE_NAMES, element_of, is_samples
from preprocess.util.wording import some_of

log = logging.getLogger(__name__)

_AUDIO_NAMES = (*NAMES["audio"].split(), "speech", "bytes", "audio_bytes", *(x[1:] for x in AUDIO_EXTENSIONS))
_SAMPLES_NAMES = (*_AUDIO_NAMES, "array", "audio_array", "samples", "waveform")
_FROM_ANOTHER_MACHINE = re.compile(r"^(/|[A-Za-z]:\\|\w+://).*[/\\]")  # the folders of such a path
# What pyarrow and orjson raise, as for text that is not UTF-8 or a date beyond the year 9999.
_ODD = ValueError, OverflowError, TypeError, LookupError


class TableSchema:
    """``audio`` is None in a table that only names files."""

    def __init__(self, schema: Any, source: str, settings: SourceSettings) -> None:
        self._source = source
        declared = _declared_features(schema)
        self.audio = _audio_column(schema, declared, source, settings)
        if self.audio and is_samples(schema.field(self.audio).type) and set(RATE_NAMES).isdisjoint(schema.names):
            raise CorpusError(
                f"The column {self.audio} of {source} holds samples, and no column gives their rate. Add one that is "
                "called sampling_rate."
            )
        self._parts = _parts_of(schema.field(self.audio).type) if self.audio else []
        self._fields = [x.name for x in schema if x.name != self.audio and not _is_bulky(x.type)]
        self._labels = {name: x["names"] for name, x in declared.items() if isinstance(x.get("names"), list)}
        if bulky := [name for name in schema.names if name not in (self.audio, *self._fields)]:
            log.info("These columns hold arrays or bytes, and are left out: %s.", some_of(bulky, 8))

    def columns_to_read(self, *, with_audio: bool) -> list[str]:
        if self.audio and with_audio:
            return [*self._fields, self.audio]
        return [*self._fields, f"{self.audio}.path"] if "path" in self._parts else self._fields

    def rows(self, batch: Any, first_row: int) -> Iterator[ContainerRow]:
        paths = None
        is_absent = [not self.audio] * len(batch)
        if self.audio in batch.schema.names:
            column = batch.column(self.audio)
            parts = dict(zip(_parts_of(column.type), column.flatten(), strict=True)) if self._parts else {}
            paths = parts.get("path")
            if "bytes" in parts and "array" not in self._parts:
                is_absent = parts["bytes"].is_null().to_pylist()
        columns = {name: batch.column(name) for name in self._fields}
        if self.audio and paths is not None:
            columns[self.audio] = paths
        for number, (fields, fault) in enumerate(_plain_rows(columns, len(batch)), first_row):
            path = fields.pop(self.audio, None) if self.audio else None
            fields = self._plain(fields)
            if not is_absent[number - first_row] or (self.audio and not path):
                name = without_extension(_FROM_ANOTHER_MACHINE.sub("", str(path or "")))
                row = ContainerRow(name, f"{self.audio}/{number}", fields)
            else:
                row = ContainerRow(f"row {number}", "", {self.audio: path} | fields if self.audio else fields)
            yield self._failed(row, number, fault) if fault else row

    def _failed(self, row: ContainerRow, number: int, fault: ClipError) -> ContainerRow:
        message = f"{self._source}, row {number}: {fault.message}. Correct or remove the row."
        if row.member:
            return row._replace(problem=(fault.reason, message))
        return ContainerRow(f"{os.path.basename(self._source)}:{row.key}", "", {}, ("bad_row", message))

    def _plain(self, fields: dict[str, Any]) -> dict[str, Any]:
        for name, labels in self._labels.items():
            if type(fields.get(name)) is int:
                fields[name] = labels[fields[name]] if 0 <= fields[name] < len(labels) else None
        if isinstance(fields.get("json"), dict):  # as in a table that was made from WebDataset files
            fields |= fields.pop("json")
        return fields


def _declared_features(schema: Any) -> dict[str, dict[str, Any]]:
    """What ``datasets`` has noted of each column, such as that it is an image or a class's number."""
    with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError):
        features = orjson.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {name: feature for name, feature in features.items() if isinstance(feature, dict)}
    return {}


def _audio_column(schema: Any, declared: dict[str, Any], source: str, settings: SourceSettings) -> str | None:
    if twice := next((name for name in schema.names if schema.names.count(name) > 1), None):
        raise CorpusError(f"{source} has the column {twice} twice. Rename one of them.")
    fitting: list[str] = [
        column.name
        for column in schema
        if _may_be_audio(column.type) and not _is_picture(declared.get(column.name, {}))
    ]
    bare = [column.name for column in schema if is_samples(column.type)]
    if given := settings.columns.get("audio"):
        return next((name for name in (*fitting, *bare) if normal(name) == normal(given)), None)
    # Lists are taken only where nothing else is the audio, since they may be features or further recordings.
    lists = [name for name in fitting if element_of(schema.field(name).type) is not None]
    single = [name for name in fitting if name not in lists]
    likely = [name for name in single if _parts_of(schema.field(name).type) or normal(name) in _AUDIO_NAMES]
    has_paths = any(normal(x.name) in NAMES["audio"].split() and not _is_bulky(x.type) for x in schema)
    has_rate = not set(RATE_NAMES).isdisjoint(schema.names)
    samples = [name for name in bare if normal(name) in _SAMPLES_NAMES and (has_rate or not has_paths)]
    likely = likely or samples
    if not likely and not has_paths:
        likely = single or lists
    if len(likely) > 1 and "audio" not in likely:
        choices = " or ".join(f"corpus.columns.audio={name}" for name in likely)
        raise CorpusError(f"Several columns of {source} may hold the audio. Choose with {choices}.")
    return "audio" if "audio" in likely else next(iter(likely), None)


def _parts_of(kind: Any) -> list[str]:
    from pyarrow import types

    return [part.name for part in kind] if types.is_struct(kind) else []


def _is_bytes(kind: Any) -> bool:
    from pyarrow import types

    return bool(types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind))


def _is_picture(feature: dict[str, Any]) -> bool:
    inner = feature.get("feature")  # of a list
    return (inner if isinstance(inner, dict) else feature).get("_type") in ("Image", "Pdf")


def _may_be_audio(kind: Any) -> bool:
    if (element := element_of(kind)) is not None:
        return _may_be_audio(element)
    parts = set(_parts_of(kind))
    return _is_bytes(kind) or "bytes" in parts or parts >= {"array", "sampling_rate"}


def _is_bulky(kind: Any) -> bool:
    """Whether it holds bytes or a list of numbers, at any depth."""
    from pyarrow import types

    kind = getattr(kind, "storage_type", kind)
    inner = [kind.field(number).type for number in range(kind.num_fields)]
    is_numbers = not types.is_struct(kind) and any(types.is_integer(x) or types.is_floating(x) for x in inner)
    return _is_bytes(kind) or is_numbers or any(map(_is_bulky, inner))


def _plain_rows(columns: dict[str, Any], count: int) -> Iterator[tuple[dict[str, Any], ClipError | None]]:
    """Each row's values as the manifest would hold them, and the fault of any cell that is None for that reason."""
    with contextlib.suppress(*_ODD):
        texts = [_as_json(column.to_pylist()) for column in columns.values()]
        if all(len(text) <= MAX_LINE for text in texts):
            values = list(map(orjson.loads, texts))
            return ((dict(zip(columns, (x[row] for x in values), strict=True)), None) for row in range(count))
    return (_cell_by_cell(columns, row) for row in range(count))


def _cell_by_cell(columns: dict[str, Any], row: int) -> tuple[dict[str, Any], ClipError | None]:
    values: dict[str, Any] = dict.fromkeys(columns)
    fault = None
    for name, column in columns.items():
        try:
            text = _as_json(column[row].as_py())
        except _ODD as error:
            cause = "is not valid UTF-8" if isinstance(error, UnicodeError) else f"cannot be read ({error})"
            fault = ClipError("bad_row", f"its {name} {cause}")
            continue
        value = orjson.loads(text)
        if len(value if isinstance(value, str) else text.decode()) > MAX_LINE:
            fault = ClipError("bad_text", f"its {name} is over {MAX_LINE:,} characters, the limit")
        else:
            values[name] = value
    return values, fault


def _as_json(value: Any) -> bytes:
    """Dates and decimals become text, and NaN null."""
    return orjson.dumps(value, default=str)
