"""How doubtful each clip is, and why."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from preprocess.corrections.preview import Clip
from preprocess.dsp.types import Array
from preprocess.store.directory import Directory
from preprocess.store.format.info import AUDIT

Findings = Mapping[str, Sequence[dict[str, Any]]]  # by clip id, as rows of audit.jsonl


class _Sign(NamedTuple):
    meaning: str
    worst: str  # "lowest" or "highest"
    weight: float  # less for what no correction can mend


_SIGNS = {
    "text_error": _Sign("The text differs from what Whisper heard", "highest", 1.0),
    "alignment_score": _Sign("The text may not fit the audio", "lowest", 1.0),
    "heard_confidence": _Sign("Whisper was unsure", "lowest", 1.0),
    "dnsmos": _Sign("It may sound poor", "lowest", 0.8),
    "dnsmos_background": _Sign("It may be noisy", "lowest", 0.8),
}
_NOTABLE = 0.75  # of the other clips must have a better score for it to be given as a reason


def score_of(clip: Clip, name: str) -> float:
    """NaN where it has none."""
    return clip[name] if type(clip.get(name)) in (int, float) else math.nan


class Doubt:
    """A finding counts 1. To that comes the share of clips that do better, by the score on which a clip does worst."""

    def __init__(self, clips: Collection[Clip], scores: Collection[str]) -> None:
        self.findings: Findings = {}  # until the checks have run
        self._sorted = {}
        for name in _SIGNS.keys() & scores:
            values = np.array([score_of(clip, name) for clip in clips])
            self._sorted[name] = np.sort(values[~np.isnan(values)])

    def ranked(self, clips: Sequence[Clip]) -> list[Clip]:
        """The most doubtful first."""
        worst = np.zeros(len(clips))
        for name in self._sorted:
            shares = self._share_better(name, np.array([score_of(clip, name) for clip in clips]))
            worst = np.maximum(worst, _SIGNS[name].weight * shares)
        doubts = worst + [len(self.findings.get(clip["id"], ())) for clip in clips]
        return [clips[number] for number in np.argsort(-doubts, kind="stable").tolist()]

    def reasons(self, clip: Clip) -> list[str]:
        """The weightiest first."""
        scored = []
        for name in self._sorted:
            sign, score = _SIGNS[name], score_of(clip, name)
            share = float(self._share_better(name, np.array(score)))
            if share >= _NOTABLE:
                rank = f"among the {sign.worst} {max(1 - share, 0.01):.0%}"
                scored.append((sign.weight * share, f"{sign.meaning}: {name} is {score:.2f}, {rank}."))
        found = [f"{row['check']}: {row['message']}" for row in self.findings.get(clip["id"], ())]
        return found + [reason for _, reason in sorted(scored, reverse=True)]

    def _share_better(self, name: str, values: Array) -> Array:
        known = self._sorted[name]
        if _SIGNS[name].worst == "highest":
            better = np.searchsorted(known, values, "left")
        else:
            better = len(known) - np.searchsorted(known, values, "right")
        return np.where(np.isnan(values), 0, better / max(len(known), 1))


def findings_of(data: Directory) -> Findings:
    """The report's quick checks are run now. The others' findings come from the last report, if there is one."""
    from preprocess.report.audit import quick_audit  # the page need not wait for what it imports

    results = quick_audit(data)
    rows = [finding.row() for result in results for finding in result.findings]
    checked = {result.check for result in results}
    rows += [row for row in _reported(data) if row["check"] not in checked]
    findings = defaultdict(list)
    for row in rows:
        if "id" in row and not row.get("keep"):
            findings[row["id"]].append(row)
    return dict(findings)


def _reported(data: Directory) -> list[dict[str, Any]]:
    try:
        rows = map(orjson.loads, (data.root / AUDIT).read_bytes().splitlines())
        return [row for row in rows if isinstance(row, dict) and row.keys() >= {"check", "message"}]
    except (OSError, ValueError):  # there is no report, or its file has been made into something else
        return []
