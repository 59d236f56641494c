"""Alignments from a user's folder of TextGrids, as MFA writes them or as they were corrected in Praat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from preprocess.alignment.textgrid import Alignment, from_textgrid, to_textgrid
from preprocess.alignment.textgrid_folder import find_textgrid
from preprocess.corpus.files.text import read_small_file
from preprocess.corpus.item import VARIANT_MARK
from preprocess.dsp.types import Array
from preprocess.errors import ClipError, CorpusError
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Output, setting
from preprocess.text.symbols import is_pause
from preprocess.util.hashing import hash_file

TEXTGRIDS = Output("textgrids", (), "str", ignores=GRID_SETTINGS, suffix=".TextGrid")
_SLACK = 0.1  # seconds by which a TextGrid's length may differ from its clip's, as two MP3 decoders do


@dataclass(frozen=True, kw_only=True)
class GivenTextGrids(ClipStage):
    """A part of ``Align``. ``run`` differs from run to run, so that the folder is listed once in each.

    A variant that has no file of its own takes its original's, with the times scaled by its ``speed``.
    """

    has_own_phones: ClassVar[bool] = True

    # The results depend on each clip's own file alone.
    folder: str = setting(affects=False)
    run: int = setting(affects=False)
    has_variants: bool = setting(False, affects=False)
    has_speeds: bool = setting(False, affects=False)

    @property
    def fields(self) -> Sequence[str]:
        return ("speed",) if self.has_speeds else ()

    @property
    def outputs(self) -> Sequence[Output]:
        return (TEXTGRIDS,)

    def side_input(self, clip_id: str, source: str) -> str | None:
        path = self._find(clip_id, source)
        return hash_file(path) if path else None

    def _find(self, clip_id: str, source: str) -> str | None:
        path = find_textgrid(self.folder, self.run, clip_id, source)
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
            raise ClipError(
                "bad_textgrid", f"{path} cannot be used: {error}. Mend it in Praat, and save it as text."
            ) from None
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
