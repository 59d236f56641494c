"""What the formats share whose audio lies inside containers: from one container's rows to its clips."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import is_audio_name, without_extension
from preprocess.corpus.item import UNKNOWN, Item
from preprocess.corpus.reading import ListingState, Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.splits import split_in
from preprocess.corpus.tables.columns import clips_of_rows
from preprocess.corpus.tables.roles import normal, roles_of
from preprocess.corpus.tables.times import in_seconds
from preprocess.errors import ClipError, CorpusError
from preprocess.io.containers import SEPARATOR, suffix_of
from preprocess.io.errors import io_error
from preprocess.io.location import Location, location_of
from preprocess.io.member import Contents, without_number
from preprocess.io.remote import remembered

_SAMPLE = 200
_ROWS_OF_ONE_SHARD = 1000  # in a row, so that a few large Parquet files still keep every shard busy
_AUDIO, _KEY = "audio", "its name"  # the columns that are added to a row


class ContainerRow(NamedTuple):
    """One clip of a container, or with a ``problem`` the clips that are lost. It holds only what JSON can."""

    key: str  # the clip's name, unless its fields have an id
    member: str  # or "" where its fields name a file
    fields: dict[str, Any]
    problem: tuple[str, str] | None = None
    hides: int | None = None  # as in ``Item``


def lost(key: str, error: ClipError, clips: int = UNKNOWN) -> ContainerRow:
    return ContainerRow(key, "", {}, error.problem, clips)


def rows_of(
    path: Path, settings: SourceSettings, reading: Reading, read: Callable[[Location], Iterable[ContainerRow]]
) -> Iterator[ContainerRow]:
    """Damage costs the clips that it hides. A fault that may pass stops the run, or they would all seem to be gone."""
    container = location_of(str(path))

    def until_damage() -> Iterator[ContainerRow]:
        try:
            yield from read(container)
        except ClipError as error:
            yield lost("", error)

    what = f"{ContainerRow._fields} {settings.columns} {settings.encoding}"
    reading.rows_in[container.source] = 0
    try:
        for row in map(ContainerRow._make, remembered(container, what, until_damage)):
            if row.hides is None:
                reading.rows_in[container.source] += 1
            yield row
    except OSError as error:
        raise CorpusError(io_error(container.source, error).message) from None


def name_in_corpus(path: Path) -> str:
    return path.name if path == path.top else path.relative_to(path.top)


def split_of(path: Path) -> str:
    """That which the file's name mentions, or else the nearest of its folders within the corpus."""
    return next(filter(None, map(split_in, reversed(name_in_corpus(path).split("/")))), "")


def as_reject(row: ContainerRow, path: Path) -> Item:
    assert row.problem is not None
    problem = row.problem[0], row.problem[1]  # a remembered row has a list
    if row.member:
        return Item(f"{path}{SEPARATOR}{row.member}", row.key, problem=problem, hides=row.hides)
    return Item(str(path), row.key or name_in_corpus(path), problem=problem, hides=row.hides)


def clips_in_container(
    path: Path, rows: Iterator[ContainerRow], settings: SourceSettings, reading: Reading
) -> Iterator[Item]:
    """Each row's audio is already cut out, so its times are only fields, unless ``corpus.columns`` names them."""
    first = list(islice(rows, _SAMPLE))
    keys = [row.key for row in first if row.key and row.member == without_number(row.member) and not row.hides]
    keys_differ = len(set(keys)) == len(keys)  # every row of some tables is called audio.wav
    names = _usual_names(first, settings)
    columns = {"offset": None, "end": None} | settings.columns | {"audio": _AUDIO}
    has_id = "id" in roles_of(names, replace(settings, columns=columns))
    told = replace(settings, columns=columns if has_id else columns | {"id": _KEY})

    start = f"{path}{SEPARATOR}"
    problems: dict[str, tuple[str, str]] = {}

    def as_table() -> Iterator[tuple[str, Any]]:
        for row in chain(first, rows):
            if row.problem and not row.fields:
                yield row.key, as_reject(row if keys_differ or row.hides else row._replace(key=""), path)
                continue
            if row.problem:  # its other cells still say which clip it is
                problems[row.member] = row.problem[0], row.problem[1]
            own = {_AUDIO: start + row.member}
            if not has_id:
                own[_KEY] = row.key if keys_differ else ""
            yield row.member, own | names | row.fields | own
            names.clear()  # the first row stands for the table's header

    reading.listed = ListingState()
    name, split = name_in_corpus(path), split_of(path)
    for item in in_seconds(clips_of_rows(path, as_table(), told, reading, lambda _: 1.0), path, told, reading):
        member = item.source.removeprefix(start)
        item.problem = problems.get(member, item.problem)
        item.recording = item.id or f"{name[: -len(suffix_of(name))]}/{_within(member)}"
        item.split = item.split or split
        item.container = name
        if name.lower().endswith(".parquet") and not item.problem:  # any row group is reached at once
            item.container = f"{name}:{int(_within(member)) // _ROWS_OF_ONE_SHARD}"
        yield item


def _usual_names(rows: list[ContainerRow], settings: SourceSettings) -> dict[str, Any]:
    """The fields that most rows have, and any that ``corpus.columns`` names, each with None."""
    counts = Counter(name for row in rows for name in row.fields)
    given = {normal(name) for name in settings.columns.values() if name}
    half = sum(not row.problem for row in rows) / 2
    return {name: None for name, count in counts.items() if count > half or normal(name) in given}


def members_by_stem(container: Path) -> dict[str, str]:
    """The names of its audio files. A container that is missing or damaged is told of by the clips that name it."""
    try:
        with Contents(str(container)) as contents:
            return {without_extension(name): name for name in contents.names if is_audio_name(name)}
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise CorpusError(io_error(str(container), error).message) from None


def _within(member: str) -> str:
    """A cell's row, or a member's name."""
    return member if is_audio_name(member) else member.rpartition("/")[2]
