"""Alignments from a user's folder of TextGrids, as MFA writes them or as they were corrected in Praat."""

import logging
import os
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from preprocess.alignment.textgrid import Alignment, from_textgrid, to_textgrid
from preprocess.corpus.files.text import read_small_file
from preprocess.corpus.files.walk import is_audio_name, walk, without_extension
from preprocess.corpus.item import VARIANT_MARK
from preprocess.corpus.side_files.own_file import composed
from preprocess.dsp.types import Array
from preprocess.errors import ClipError, CorpusError
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Context, Output, VariantStage, require, setting
from preprocess.store.format.names import file_stem
from preprocess.text.symbols import is_pause
from preprocess.util.hashing import hash_file
from preprocess.util.paths import absolute

log = logging.getLogger(__name__)
TEXTGRIDS = Output("textgrids", (), "str", ignores=GRID_SETTINGS, suffix=".TextGrid")
_SUFFIX = ".textgrid"
_SLACK = 0.1  # seconds by which a TextGrid's length may differ from its clip's, as two MP3 decoders do


@dataclass(frozen=True, kw_only=True)
class GivenTextGrids(ClipStage):
    """A part of ``Align``. ``run`` differs from run to run, so that the folder is listed once in each.

    A variant that has no file of its own takes its original's, with the times scaled by its ``speed``.
    """

    has_own_phones: ClassVar[bool] = True
    outputs = (TEXTGRIDS,)

    # The results depend on each clip's own file alone.
    folder: str = setting(affects=False)
    run: int = setting(affects=False)
    has_variants: bool = setting(False, affects=False)
    has_speeds: bool = setting(False, affects=False)

    @classmethod
    def at(cls, name: str, folder: str, context: Context) -> Self:
        """``name`` is the setting that gives the folder."""
        given = cls(
            folder=absolute(folder),
            run=time.time_ns(),
            has_variants=any(isinstance(stage, VariantStage) for stage in context.stages.values()),
            has_speeds=isinstance(context.maker_of("speed"), VariantStage),
        )
        if context.fields is None:  # an Extractor may be far from the folder
            return given
        require(os.path.isdir(given.folder), f"{name}={folder} is not a folder. Correct the path")
        if context.output_dir:
            root = context.output_dir.resolve()
            path = Path(given.folder).resolve()
            require(
                path != root and not path.is_relative_to(root / TEXTGRIDS.name),
                f"{name}={folder} holds this run's own TextGrids, which would then never follow a new text. Move the "
                "files that you have corrected to a folder of their own, and give that",
            )
        count = sum(map(len, _files_in(given.folder, given.run).values()))
        require(count > 0 or name == "corrections", f"{name}={folder} holds no .TextGrid file. Correct the path")
        log.info("%s holds %s TextGrids, which are used as they are.", given.folder, f"{count:,}")
        return given

    @property
    def fields(self) -> Sequence[str]:
        return ("speed",) if self.has_speeds else ()

    def side_input(self, clip_id: str, source: str) -> str | None:
        path = self._find(clip_id, source)
        return hash_file(path) if path else None

    def _find(self, clip_id: str, source: str) -> str | None:
        path = _find_textgrid(self.folder, self.run, clip_id, source)
        original = clip_id.rpartition(VARIANT_MARK)[0]
        if not path and self.has_variants and original:
            return self._find(original, source)
        return path

    def compute(self, clip: Clip) -> dict[str, Array]:
        alignment = self.read(clip)
        if not alignment:
            raise ClipError("no_textgrid", f"{self.folder} has no TextGrid for {clip.id}. Add {clip.id}.TextGrid.")
        return {TEXTGRIDS.name: np.array(to_textgrid(alignment, round(clip.seconds, 4)))}

    def read(self, clip: Clip) -> Alignment | None:
        """None if the clip has no file."""
        path = self._find(clip.id, clip.source)
        if not path:
            return None
        try:
            alignment, seconds = from_textgrid(read_small_file(path, None))
        except CorpusError as error:
            raise ClipError("bad_textgrid", str(error)) from None
        except ValueError as error:
            message = f"{path} cannot be used: {error}. Mend it in Praat, and save it as text."
            raise ClipError("bad_textgrid", message) from None
        speed = clip.field("speed") if self.has_speeds and VARIANT_MARK in clip.id else None
        if isinstance(speed, float) and speed > 0 and abs(seconds / speed - clip.seconds) < abs(seconds - clip.seconds):
            tiers = ([x._replace(start=x.start / speed, end=x.end / speed) for x in tier] for tier in alignment)
            alignment, seconds = Alignment(*tiers), seconds / speed
        if not abs(seconds - clip.seconds) <= _SLACK:
            raise ClipError(
                "bad_textgrid",
                f"{path} lasts {seconds:.2f} s, and the clip {clip.id} {clip.seconds:.2f} s. It must be made for the "
                "same span of the same audio, so check its name, and turn off stages.audio.trim.",
            )
        words, phones = ([x for x in tier if not is_pause(x.label) and x.start < clip.seconds] for tier in alignment)
        if spaced := next((x for x in phones if len(x.label.split()) > 1), None):
            message = f"{path} has {spaced.label!r} as one phone, at {spaced.start:.2f} s. Give each its own interval."
            raise ClipError("bad_textgrid", message)
        if not phones:
            raise ClipError("bad_textgrid", f"{path} has nothing but pauses in its tier of phones. Add the phones.")
        return Alignment(words, phones)


@lru_cache(maxsize=2)
def _files_in(folder: str, run: int) -> dict[str, list[list[str]]]:
    """For each name without its suffix, the paths below ``folder`` as their parts. It is read once in each ``run``."""
    found = defaultdict(list)
    for _, parts, names in walk(folder):
        for name in (name for name in names if name.lower().endswith(_SUFFIX)):
            found[composed(name[: -len(_SUFFIX)])].append([*parts, name])
    return dict(found)


def _find_textgrid(folder: str, run: int, clip_id: str, source: str) -> str | None:
    """The file that is named after the clip or its recording, and lies in no folder that would be another clip's."""
    files = _files_in(folder, run)
    stems = [clip_id, *(file_stem(clip_id, clashes=False, flat=flat) for flat in (False, True))]
    own_paths = [composed(path).split("/") for path in (*stems, without_extension(source))]
    own_folders = {part for path in own_paths for part in path[:-1]}
    above = os.path.dirname(os.path.dirname(source))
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
        if is_by_name_alone and "/" in clip_id and _recordings_below(above, run)[Path(source).stem] > 1:
            message = f"{fitting[0][1]} could be the TextGrid of {clip_id}, or of a recording of that name in another"
            raise ClipError("bad_textgrid", f"{message} folder. Move it to {os.path.join(folder, clip_id)}.TextGrid.")
        if fitting:
            return fitting[0][1]
    return None


@lru_cache(maxsize=64)
def _recordings_below(folder: str, run: int) -> Counter[str]:
    """For each name without its suffix, how many of the folders in ``folder`` have such a recording."""
    found = {(path.parent, path.stem) for path in Path(folder).glob("*/*") if is_audio_name(path.name)}
    return Counter(stem for _, stem in found)
