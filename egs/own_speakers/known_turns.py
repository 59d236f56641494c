"""A stage of one's own in the place of Speakers: it reads who speaks when from an RTTM file beside each recording."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from preprocess.stages import ClipStage, Output


@dataclass(frozen=True)
class KnownTurns(ClipStage):
    streams = True  # it reads no audio
    only_for_cutting = True
    outputs = (Output("speaker_turns", ("bounds", "turns"), "float64"),)  # start, end and the speaker's number

    def side_input(self, clip_id, source):
        return Path(source).with_suffix(".rttm").read_text()

    def compute(self, clip):
        rows = [line.split() for line in self.side_input(clip.id, clip.source).splitlines()]
        names = list(dict.fromkeys(row[7] for row in rows))
        turns = [(float(row[3]), float(row[3]) + float(row[4]), names.index(row[7])) for row in rows]
        return {"speaker_turns": np.array(turns).T}
