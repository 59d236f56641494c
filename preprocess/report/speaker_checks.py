"""The check for clips that do not sound like their speaker's others."""

from collections.abc import Iterator, Sequence

import numpy as np

from preprocess.dsp.types import Array
from preprocess.dsp.vectors import unit_length
from preprocess.report.findings import Examined, Finding, NotChecked, by_speaker
from preprocess.store.directory import Directory

_FEWEST_CLIPS = 3
_MARGIN = 0.15  # in cosine, by which a clip is closer to another speaker
# Models differ in their scale, so a clip is far if it lies below its speaker's median by twice that median's own
# distance from 1, within these limits.
_FAR = 0.18, 0.45


def speaker_outlier(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    if "speaker_embedding" not in data.features:
        raise NotChecked("the recipe makes no speaker_embedding")
    groups = by_speaker(clips)

    def vectors(group: list[Examined]) -> Array:
        return unit_length(np.array([data.load(clip.index, "speaker_embedding") for clip in group]))

    sums = np.array([vectors(group).sum(0) for group in groups.values()])
    centres, names = unit_length(sums), list(groups)
    for number, group in enumerate(groups.values()):
        if len(group) < _FEWEST_CLIPS:
            continue
        own = vectors(group)
        near = (own * unit_length(sums[number] - own)).sum(1)  # to the speaker's other clips
        others = own @ centres.T
        others[:, number] = -1
        usual = float(np.median(near))
        for clip, closeness, rivals in zip(group, near.tolist(), others, strict=True):
            if rivals.max() > closeness + _MARGIN and closeness < usual - _MARGIN:
                rival = f"{names[rivals.argmax()]} ({rivals.max():.2f})"
                message = f"It sounds more like {rival} than {clip.speaker} ({closeness:.2f})."
                yield Finding("speaker_outlier", message, usual - closeness, clip)
            elif closeness < usual - np.clip(2 * (1 - usual), *_FAR):
                message = f"It is unlike {clip.speaker}'s other clips: {closeness:.2f}, where {usual:.2f} is usual."
                yield Finding("speaker_outlier", message, usual - closeness, clip)
