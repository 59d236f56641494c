"""Finding a clip's file in a folder of TextGrids."""

import os
from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path

from preprocess.corpus.files.walk import is_audio_name, walk, without_extension
from preprocess.corpus.side_files.own_file import composed
from preprocess.errors import ClipError
from preprocess.store.format.names import file_stem

_SUFFIX = ".textgrid"


@lru_cache(maxsize=2)
def files_in(folder: str, run: int) -> dict[str, list[list[str]]]:
    """For each name without its suffix, the paths below ``folder`` as their parts. It is read once in each ``run``."""
    found = defaultdict(list)
    for _, parts, names in walk(folder):
        for name in (name for name in names if name.lower().endswith(_SUFFIX)):
            found[composed(name[: -len(_SUFFIX)])].append([*parts, name])
    return dict(found)


def find_textgrid(folder: str, run: int, clip_id: str, source: str) -> str | None:
    """The file that is named after the clip or its recording, and lies in no folder that would be another clip's."""
    files = files_in(folder, run)
    stems = [clip_id, *(file_stem(clip_id, clashes=False, flat=flat) for flat in (False, True))]
    own_paths = [composed(path).split("/") for path in (*stems, without_extension(source))]
    own_folders = {part for path in own_paths for part in path[:-1]}
    for *folders, name in own_paths:
        fitting = []
        for parts in files.get(name, ()):
            theirs = list(map(composed, parts[:-1]))
            ends_alike = theirs[len(theirs) - len(folders) :] == folders
            if ends_alike or own_folders.issuperset(theirs):
                fitting.append((len(own_folders.intersection(theirs)), os.path.join(folder, *parts)))
        fitting.sort(reverse=True)
        if len(fitting) > 1 and fitting[0][0] == fitting[1][0]:
            message = f"Both {fitting[1][1]} and {fitting[0][1]} could be the TextGrid of {clip_id}. Remove one."
            raise ClipError("bad_textgrid", message)
        is_by_name_alone = fitting and not fitting[0][0] and name == own_paths[-1][-1]
        if is_by_name_alone and "/" in clip_id and _has_namesake(source, run):
            message = f"{fitting[0][1]} could be the TextGrid of {clip_id}, or of a recording of that name in another"
            raise ClipError("bad_textgrid", f"{message} folder. Move it to {os.path.join(folder, clip_id)}.TextGrid.")
        if fitting:
            return fitting[0][1]
    return None


def _has_namesake(source: str, run: int) -> bool:
    """Whether a folder beside the recording's has a recording of the same name."""
    return _recordings_below(os.path.dirname(os.path.dirname(source)), run)[Path(source).stem] > 1


@lru_cache(maxsize=64)
def _recordings_below(folder: str, run: int) -> Counter[str]:
    found = {(path.parent, path.stem) for path in Path(folder).glob("*/*") if is_audio_name(path.name)}
    return Counter(stem for _, stem in found)
