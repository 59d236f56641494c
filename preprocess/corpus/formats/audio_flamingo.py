"""Audio Flamingo's JSON: one object whose ``data`` holds numbered items with a name, a prompt and an output."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from preprocess.corpus.files.path import Path
from preprocess.corpus.format import Format
from preprocess.corpus.formats.json_rows import json_keys
from preprocess.corpus.item import Item, bad_row
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.splits import split_in
from preprocess.corpus.tables.columns import Columns
from preprocess.corpus.tables.json_text import fault_in, read_json
from preprocess.errors import CorpusError


def find(path: Path, settings: SourceSettings) -> list[Path]:
    keys = set(json_keys(path, settings))
    return [path] if "flamingo_task" in keys or {"data", "0", "name"} <= keys else []


def read(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    reading.note_file(path, settings.encoding)
    document = read_json(path, settings.encoding)
    data = document.get("data") if isinstance(document, dict) else None
    if not isinstance(data, dict):
        raise CorpusError(f'{path} has no "data" object of numbered items, as Audio Flamingo files do. Check the file.')
    if str(document.get("total_num", len(data))).removesuffix(".0") != str(len(data)):
        raise CorpusError(
            f"{path} says total_num={document['total_num']} and holds {len(data)} items. Correct one of them."
        )
    folder = str(document.get("split_path") or "")
    settings = replace(settings, columns={"audio": "name", **settings.columns})
    columns = Columns(path, settings, reading, {"text": "output"}, decimal_comma=False)
    columns.require(name for row in data.values() if isinstance(row, dict) for name in row)
    for key, row in data.items():
        if fault := fault_in(row):
            yield bad_row(path, f"item {key}", fault)
            continue
        for item in columns.items(f"item {key}", row):
            if not item.problem:
                channel = item.fields.get("channel")
                if type(channel) is int and channel >= 0:  # as a written blend has
                    item.channel = item.fields.pop("channel")
                item.source = posixpath.join(folder, item.source)
                item.split = item.split or split_in(str(document.get("split") or ""))
                if item.text is None and row.get("output") is not None:
                    item.text = str(row["output"])
                if "flamingo_task" in document:
                    item.fields.setdefault("task", document["flamingo_task"])
            yield item


AUDIO_FLAMINGO = Format("audio_flamingo", 31, find, read)
