"""What the names of a recording's folders say of its split and its speaker, and the question where they leave doubt."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import AUDIO_FOLDERS, entries, has_audio, is_audio_name
from preprocess.corpus.splits import split_in, split_named
from preprocess.util.wording import some_of

_OF_A_FORMAT = re.compile(r"waves?|(wavs?|audio|flac)?[-_]?\d+(\.\d+)?k(hz)?(\d+bit)?", re.IGNORECASE)
_OF_A_GROUP = re.compile(r"dr[1-8]|males?|females?|by_book|speakers", re.IGNORECASE)  # dr: a dialect region
_OF_A_PART = re.compile(
    r"(chapter|chap|ch|book|part|section|dis[ck]|cd|vol|volume|episode|ep|session|day|batch|shard|fold)[-_. ]*\d+",
    re.IGNORECASE,
)
_ALSO_NAMES = ("dev", "val")
_DEEPEST = 4  # folders of splits, formats and groups above a speaker's


def telling(folders: Sequence[str]) -> list[str]:
    """Those that say whose the audio is. A group's folder does so only if there is none within it."""
    named = [name for name in folders if name.lower() not in AUDIO_FOLDERS and not _OF_A_FORMAT.fullmatch(name)]
    return [name for name in named[:-1] if not _OF_A_GROUP.fullmatch(name)] + named[-1:]


def are_people(folders: Sequence[str]) -> bool:
    """Whether, among these folders side by side, Dev and Val are speakers like the rest."""
    named = telling([*folders, ""])[:-1]
    return any(not split_named(x) for x in named) and all(x.lower() in _ALSO_NAMES for x in named if split_named(x))


def are_parts(folders: Set[str]) -> bool:
    """Whether they have names such as chapter_3 or disc2."""
    return bool(folders) and all(map(_OF_A_PART.fullmatch, folders))


def are_numbered(folders: Set[str]) -> bool:
    """Whether they count up from 0 or 1, as dialogues, chapters and batches do."""
    numbers = sorted(int(name) for name in folders if name.isdecimal())
    if len(folders) < 2 or len(numbers) < len(folders):
        return False
    return numbers[0] <= 1 and numbers[-1] - numbers[0] < len(numbers)


def split_and_speaker(folders: Sequence[str], *, may_split: bool = True, level: int = 1) -> tuple[str, str]:
    """The speaker is the telling folder of that ``level``, from 1, and the split a folder above it. 0 is no speaker."""
    named = telling(folders)
    above = named[: max(level, 1)] if may_split else []
    split = ""
    for n, name in enumerate(above):
        if split := split_named(name):
            del named[n]
            break
    return split, named[level - 1] if 0 < level <= len(named) else ""


def level_of_speakers(paths: Iterable[str]) -> int | None:
    """The first place at which the paths' folders differ, other than by split or format. None if there is none."""
    folders = {path.replace("\\", "/").rpartition("/")[0] for path in paths if is_audio_name(path)}
    for level, names in enumerate(zip(*(folder.split("/") for folder in folders), strict=False)):
        people = {name for name in telling([*set(names), ""]) if name.strip(".") and not split_in(name)}
        if len(people) > 1:
            return level
    return None


def question(top: Path, *, may_split: bool) -> str:
    """Each reading with the setting that chooses it, or "" if the first folders are plainly the speakers."""
    first = list(_telling_folders(top, (), may_split=may_split))
    names = {folder.name for folder in first}
    if len(names) > 1 and not (are_numbered(names) or are_parts(names)):
        return ""
    inner = {x.name for folder in first for x in _telling_folders(folder, (), may_split=False)}
    if len(names) <= 1 and (len(inner) <= 1 or are_parts(inner)):
        return ""
    lines = [
        f"It is unclear which folders of {top} are the speakers. Add the setting of the right reading to the command.",
        f"With corpus.speaker_folder=1: {some_of(sorted(names))}",
    ]
    if inner:
        lines.append(f"With corpus.speaker_folder=2: the folders within, such as {some_of(sorted(inner))}")
    return "\n".join([*lines, "With corpus.speaker_folder=0: none, and all clips have one speaker"])


def _telling_folders(folder: Path, parts: tuple[str, ...], *, may_split: bool) -> Iterator[Path]:
    """The nearest that hold audio, and are named after no format, group or split. ``parts`` have led to ``folder``."""
    for name in entries(folder)[0]:
        below = (*parts, name)
        if split_and_speaker([*below, ""], may_split=may_split)[1]:
            if has_audio(folder / name):
                yield folder / name
        elif len(below) <= _DEEPEST:
            yield from _telling_folders(folder / name, below, may_split=may_split)
