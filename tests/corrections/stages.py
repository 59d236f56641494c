"""Stand-ins for the models of curate, whose every answer is known."""

from dataclasses import dataclass

import numpy as np

from preprocess.stages import Field, Segment, SegmentStage
from preprocess.stages.api import LeftOut
from tests.support import tone, write

TURN = 6  # seconds, after which the other person speaks


def record(path, seconds=24, hertz=200):
    return write(path, tone(hertz, seconds, 8000) * np.linspace(0.5, 1, seconds * 8000, dtype=np.float32), 8000)


def said(start, end):
    """The word w3 is spoken in the fourth second."""
    return " ".join(f"w{second}" for second in range(start, end))


@dataclass(frozen=True)
class Talk(SegmentStage):
    """Cuts each turn into segments of ``longest`` seconds, and names the two people in turn."""

    longest: int = 6
    min_seconds: float = 1.0
    names: tuple[str, ...] = ("speaker1", "speaker2")
    skips: int | None = None  # the start of a segment that it leaves out
    outputs = (Field("speaker"), Field("text"), Field("text_origin"), Field("word_times"))

    def segments(self, clip):
        for number, turn in enumerate(range(0, round(clip.seconds), TURN)):
            for start in range(turn, turn + TURN, self.longest):
                end = min(start + self.longest, turn + TURN)
                words = [{"word": x, "start": n + 0.1, "end": n + 0.9} for n, x in enumerate(said(start, end).split())]
                fields = {"speaker": self.names[number % 2], "text": said(start, end), "word_times": words}
                if start == self.skips:
                    yield LeftOut(start, end, "overlap")
                else:
                    yield Segment(start, end, fields | {"text_origin": "model"})
