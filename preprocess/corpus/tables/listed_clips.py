"""From a listing's rows to clips: their files, their times in seconds, and what the listing leaves to the files."""

from collections.abc import Iterator
from itertools import chain, islice

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import without_extension
from preprocess.corpus.format import Format
from preprocess.corpus.item import Item
from preprocess.corpus.locating.folder_names import split_and_speaker
from preprocess.corpus.locating.locate import locate
from preprocess.corpus.reading import ListingState, Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.side_files.own_file import PLAIN_SUFFIXES, add_text
from preprocess.corpus.splits import split_in, split_named
from preprocess.corpus.tables.times import in_seconds

_SAMPLE = 32


def listed_clips(form: Format, listing: Path, top: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    """``top`` is the corpus's folder."""
    reading.listed = listed = ListingState()
    located = locate(form.read(listing, settings, reading), listing, top, settings, reading)
    timed = in_seconds(located, listing, settings, reading)
    sample = list(islice(timed, _SAMPLE))
    items: Iterator[Item] = chain(sample, timed)
    lacking: set[str] = set()
    if listed.roles:
        lacking = {"text", "speaker", "offset"} - listed.roles - settings.columns.keys()
    listed.speakers_from_folders = listed.speakers_from_folders and "speaker" in lacking
    if listed.speakers_from_folders:
        reading.note("speakers", "The speaker is the folder whose name is part of the file's.")
        items = map(_with_speaker_from_folder, items)
    suffix = _suffix_of_side_files(sample, listing) if {"text", "offset"} <= lacking else None
    if suffix:
        items = (_with_side_file(item, listing, suffix, settings, reading) for item in items)
    split = split_in(listing.name)
    if not split and (listing.stem.lower() == "metadata" or listed.speakers_from_folders):
        split = split_named(listing.parent.name)
    return (_in_split(item, split) for item in items) if split else items


def _in_split(item: Item, split: str) -> Item:
    item.split = item.split or split
    return item


def _with_speaker_from_folder(item: Item) -> Item:
    *folders, name = item.recording.split("/")
    item.speaker = item.speaker or split_and_speaker([folder for folder in folders if folder in name])[1]
    return item


def _suffix_of_side_files(sample: list[Item], listing: Path) -> str | None:
    stems = [without_extension(item.source) for item in sample if not item.problem and item.text is None]
    return next((x for x in PLAIN_SUFFIXES if any(listing.named(stem + x).is_file() for stem in stems)), None)


def _with_side_file(item: Item, listing: Path, suffix: str, settings: SourceSettings, reading: Reading) -> Item:
    is_whole = not item.offset and (item.duration is None or item.rounded)
    path = listing.named(without_extension(item.source) + suffix)
    if is_whole and item.text is None and not item.problem and path.lexists():
        add_text(item, path, settings, reading)
    return item
