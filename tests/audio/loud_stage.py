"""A filter whose verdict depends on a clip's level."""

from dataclasses import dataclass

from preprocess import ClipError
from preprocess.stages import ClipStage


@dataclass(frozen=True)
class Loud(ClipStage):
    def compute(self, clip):
        if abs(clip.audio()).max() < 0.3:
            raise ClipError("soft", f"{clip.id} is too soft.")
