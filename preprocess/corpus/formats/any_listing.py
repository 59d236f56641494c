"""A file that no format knows by its looks is still a listing if one of its columns names audio files."""

from collections.abc import Iterator

from preprocess.corpus.files.path import Path
from preprocess.corpus.format import Format
from preprocess.corpus.formats import filelist, json_rows, table
from preprocess.corpus.item import Item
from preprocess.corpus.locating.locate import ShareFound
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings


def format_of(path: Path, settings: SourceSettings, found: ShareFound) -> Format | None:
    if json_rows.json_keys(path, settings):
        return json_rows.JSON if json_rows.may_list_clips(path, settings, found) else None
    if table.has_header(path, settings):
        return table.TABLE
    return filelist.FILELIST if filelist.examine(path, settings, found) else None


def read_any(path: Path, settings: SourceSettings, reading: Reading, found: ShareFound) -> Iterator[Item]:
    """No rows if it is no listing."""
    form = format_of(path, settings, found)
    if form is json_rows.JSON:
        return json_rows.read(path, settings, reading, found)
    return filelist.read(path, settings, reading, found) if form else iter(())
