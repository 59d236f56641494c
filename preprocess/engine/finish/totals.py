"""What a finished directory holds and lacks, in figures."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from preprocess.engine.finish import cautions
from preprocess.engine.finish.losses import loss_in
from preprocess.engine.result import Summary
from preprocess.engine.settings import Settings
from preprocess.store.format.info import REJECTED
from preprocess.store.format.rows import FAILED, FILTERED


@dataclass
class Totals:
    """Plain values, since they are kept as JSON for the runs that find nothing to do."""

    splits: dict[str, int] = field(default_factory=dict)
    hours: float = 0.0
    reasons: dict[str, int] = field(default_factory=dict)
    # For "clips", and for "recordings" that are cut: how many came through their stages, and how many failed.
    passed: dict[str, int] = field(default_factory=dict)
    failed: dict[str, int] = field(default_factory=dict)
    first_failure: str | None = None
    first_messages: dict[str, str] = field(default_factory=dict)  # by reason
    cautions: dict[str, list[Any]] = field(default_factory=dict)  # name -> [clips, the first one's id]
    warnings: list[str] = field(default_factory=list)
    funnel: list[dict[str, Any]] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    needs_text: bool = False
    needs_train: bool = False  # an earlier run drew the splits, so an empty train is no choice of the corpus
    textless: int = 0  # of the clips that are kept

    def count_reject(self, noun: str, reason: str, message: str, clips: int) -> None:
        self.reasons[reason] = self.reasons.get(reason, 0) + clips
        self.first_messages.setdefault(reason, message)
        if reason in FAILED:
            self.failed[noun] = self.failed.get(noun, 0) + clips
            self.first_failure = self.first_failure or message

    def count_caution(self, name: str, clip_id: str) -> None:
        self.cautions.setdefault(name, [0, clip_id])[0] += 1

    def report_in(self, summary: Summary, settings: Settings) -> None:
        summary.finished, summary.hours, summary.funnel = True, self.hours, self.funnel
        summary.splits, summary.reasons = self.splits, self.reasons
        summary.cautions += [cautions.sentence(name, *found) for name, found in self.cautions.items()]
        summary.cautions += self.warnings
        summary.details += self.hints
        if self.needs_text and self.textless:
            summary.lacks_text = self.textless == sum(self.splits.values())
            summary.cautions.append(cautions.about_missing_text(self.textless, in_all=summary.lacks_text))
        summary.problem = self._problem(settings, summary.output_dir / REJECTED)

    def _problem(self, settings: Settings, rejected: Path) -> str | None:
        max_failed = settings.max_failed
        if not self.splits:
            return f"No clip is usable; {rejected} says why. {self._commonest_reject()}"
        for noun, failed in self.failed.items():
            if failed > max_failed * (tried := failed + self.passed.get(noun, 0)):
                return (
                    f"{failed:,} of {tried:,} {noun} failed, more than max_failed={max_failed:g} allows. The rest can "
                    f"be used; {rejected} says why these failed. The first: {self.first_failure}"
                )
        if loss := loss_in(self.funnel, settings):
            sentence, reason = loss
            return (
                f"{sentence} {rejected} lists them. To use the rest all the same, set max_failed=1. The first: "
                f"{self.first_messages.get(reason)}"
            )
        if self.needs_train and settings.split.train > 0 and "train" not in self.splits:
            return (
                f"No clip of {rejected.parent} is in train. To train on those that are held out, set split.valid=0 "
                "split.test=0 split.keep_own=false."
            )
        return None

    def _commonest_reject(self) -> str:
        """A clip that the user has excluded is the last to explain anything."""
        reason = max(self.reasons, key=lambda x: (x != "excluded", self.reasons[x], x in FAILED), default="")
        remedy = " Change that rule, or lift it with null, which computes nothing." if reason == FILTERED else ""
        return f"The first of the commonest kind: {self.first_messages.get(reason)}{remedy}"


def add_one(counts: dict[str, int], name: str) -> None:
    counts[name] = counts.get(name, 0) + 1
