"""The check of alignment scores, and phone boundaries for the page."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from preprocess.alignment.textgrid import from_textgrid
from preprocess.report.findings import Examined, Finding, NotChecked
from preprocess.stages.phones.align import SCORE
from preprocess.stages.phones.given_textgrids import TEXTGRIDS
from preprocess.store.directory import Directory

_TIMES_THE_MEDIAN = 2.5  # scores are negative, and their scale depends on the corpus


def scored(data: Directory, clips: Sequence[Examined]) -> list[tuple[float, Examined]]:
    """The worst first."""
    if SCORE not in data.info.get("fields", ()):
        return []
    scores: list[Any] = [row.get(SCORE) for row in data.rows()]
    found = [(scores[clip.index], clip) for clip in clips if scores[clip.index] is not None]
    return sorted(found, key=lambda pair: pair[0])


def alignment(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    if not (found := scored(data, clips)):
        raise NotChecked("no aligner has scored the clips")
    median = float(np.median([score for score, _ in found]))
    for score, clip in found:
        if score < _TIMES_THE_MEDIAN * min(median, -1.0):
            message = (
                f"Its {SCORE} is {score:.1f}, and the median {median:.1f}. Some of its text does not fit its audio."
            )
            yield Finding("alignment", message, -score, clip)


def boundaries(data: Directory, clip: Examined, seconds: float) -> dict[str, Any]:
    """The words and phones in the clip's first ``seconds``, each with its place and width in per cent."""
    if TEXTGRIDS.name not in data.features:
        return {}
    tiers, length = from_textgrid(data.load(clip.index, TEXTGRIDS.name).item())
    shown = min(seconds, length)
    return {
        name: [
            (100 * x.start / shown, 100 * (min(x.end, shown) - x.start) / shown, x.label)
            for x in tier
            if x.start < shown
        ]
        for name, tier in tiers._asdict().items()
    }
