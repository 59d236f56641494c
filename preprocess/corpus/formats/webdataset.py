"""Tar and zip files in which members that share a name are one clip, as in 1.flac, 1.json and 1.txt."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.text import MAX_SMALL_FILE, decoded
from preprocess.corpus.files.walk import is_audio_name, is_hidden, is_text_name, without_extension
from preprocess.corpus.format import Format
from preprocess.corpus.item import Item
from preprocess.corpus.locating.folder_names import split_and_speaker
from preprocess.corpus.packed.container_rows import ContainerRow, clips_in_container, lost, rows_of
from preprocess.corpus.packed.member_groups import Sample, ambiguity, key_of, samples_of_reused_keys
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.tables.json_text import parse_json
from preprocess.errors import ClipError, CorpusError
from preprocess.io.containers import SEPARATOR
from preprocess.io.containers.tar import KINDS as TAR_KINDS
from preprocess.io.location import Location
from preprocess.io.member import Contents, without_number

log = logging.getLogger(__name__)

# A member's ending, and the field that it gives. Those of a .json member come first.
_TEXTS = {".normalized.txt": "text", ".txt": "text", ".text": "text", ".lab": "text", ".cls": "label"}


def _rows(settings: SourceSettings, container: Location) -> Iterator[ContainerRow]:
    ending = f".{settings.columns.get('audio') or ''}".lower().rstrip(".")
    with Contents(container.source) as contents:
        names = [name for name in contents.in_order() if not is_hidden(without_number(name))]
        audio = [name for name in names if is_audio_name(name) and name.lower().endswith(ending)]
        keys = set(map(key_of, audio))
        samples = samples_of_reused_keys(names)
        unrepeated = {name: name for name in names}
        most_fields = 0
        for name in audio:
            row = _row(name, samples.get(name, unrepeated), contents, settings)
            if contents.problem and name == audio[-1] and not row.problem and len(row.fields) < most_fields:
                row = row._replace(fields={}, problem=contents.problem.problem)  # its text is lost
            most_fields = max(most_fields, len(row.fields))
            yield row
        if contents.problem:
            yield lost("", contents.problem)
        elif not audio:
            log.warning("%s holds no audio file.", container.source, extra={"once": "container without audio"})
        elif other := next((x for x in names if key_of(x) not in keys and is_text_name(x.rpartition("/")[2])), None):
            log.warning(
                "%s%s%s belongs to no clip, and is not used. If it lists the clips, give corpus.path this one file, or "
                "name several in corpus.sources.",
                *(container.source, SEPARATOR, other),
                extra={"once": "unused member"},
            )


def _row(name: str, sample: Sample | None, contents: Contents, settings: SourceSettings) -> ContainerRow:
    stem = without_extension(without_number(name))
    key = "/".join(part for part in stem.split("/") if part != "..")
    if sample is None:
        return ContainerRow(key, name, {}, ambiguity(contents.source, name))
    try:
        contents.require(name)
        fields = _fields(stem, sample, contents, settings) or _fields(key_of(name), sample, contents, settings)
    except ClipError as error:
        return ContainerRow(key, name, {}, error.problem)
    except CorpusError as error:
        return ContainerRow(key, name, {}, ("bad_text", str(error)))
    return ContainerRow(key, name, fields)


def _fields(key: str, sample: Sample, contents: Contents, settings: SourceSettings) -> dict[str, Any]:
    def text_of(ending: str) -> str:
        source = f"{contents.source}{SEPARATOR}{key}{ending}"
        return decoded(contents.read(sample[key + ending], MAX_SMALL_FILE), source, settings.encoding)

    fields: dict[str, Any] = {}
    if f"{key}.json" in sample:
        try:
            fields = dict(parse_json(text_of(".json")).items())
        except CorpusError:
            raise
        except (ValueError, AttributeError):
            message = f"{contents.source}{SEPARATOR}{key}.json is not a JSON object. Correct or remove it."
            raise ClipError("bad_row", message) from None
    for ending, field in _TEXTS.items():
        if field not in fields and key + ending in sample:
            fields[field] = " ".join(text_of(ending).split())
    return fields


def read(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    rows = rows_of(path, settings, reading, partial(_rows, settings))
    for item in clips_in_container(path, rows, settings, reading):
        if not item.problem and not item.speaker and "speaker" not in settings.columns:
            *folders, _ = without_number(item.source.removeprefix(f"{path}{SEPARATOR}")).split("/")
            split, item.speaker = split_and_speaker([folder for folder in folders if folder != ".."])
            item.split = item.split or split
            if item.speaker:
                reading.note("speakers", "The speaker is the name of the member's folder.")
        yield item


def _packed_format(name: str, rank: int, suffixes: tuple[str, ...]) -> Format:
    def find(path: Path, settings: SourceSettings) -> list[Path]:
        return [path] if path.name.lower().endswith(suffixes) and path.is_file() else []

    return Format(name, rank, find, read, listed=False, suffixes=suffixes)


WEBDATASET = _packed_format("webdataset", 25, tuple(TAR_KINDS))
ZIP = _packed_format("zip", 26, (".zip",))
