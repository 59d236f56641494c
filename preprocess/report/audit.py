"""Running every check over a directory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from preprocess.report import duplicates, signal_checks, speaker_checks
from preprocess.report.findings import Examined, Finding, NotChecked
from preprocess.store.directory import Directory
from preprocess.store.journal import Journal

# The worst for training first, each with what to do.
_CHECKS: dict[Callable[[Directory, Sequence[Examined]], Iterator[Finding]], str] = {
    duplicates.duplicate: "Keep one copy. A copy in another split makes evaluation look better than it is.",
    speaker_checks.pitch_range: "Run the recipe again with the range given. Only pitch is redone.",
    signal_checks.speaking_rate: "Listen, then correct the transcript or exclude the clip.",
    speaker_checks.speaker_outlier: "Listen, then correct the speaker or exclude the clip.",
    signal_checks.silence: "Trim with stages.audio.trim=true, cut with +recipe=slice, or exclude the clip.",
    signal_checks.clipping: "Find an unclipped source or exclude the clip. Lowering the level does not mend it.",
    signal_checks.bandwidth: "Exclude the clips, or if they are the rule, lower sample_rate or stages.mel.fmax.",
}


@dataclass
class Result:
    check: str
    advice: str
    findings: list[Finding] = field(default_factory=list)  # worst first
    not_checked: str | None = None


def examine(data: Directory) -> list[Examined]:
    clips = []
    with Journal(data.root) as journal:
        for index, row in enumerate(data.rows()):
            entry = journal.get(row["id"])
            measures = entry.facts.get("measures") if entry and entry.facts else None
            span = row["source"], row["offset"], row["duration"], row.get("channel")
            clips.append(
                Examined(index, row["id"], row["speaker"], row["split"], row["text"], row["duration"], span, measures)
            )
    return clips


def audit(data: Directory, clips: Sequence[Examined]) -> list[Result]:
    results = [Result(check.__name__, advice) for check, advice in _CHECKS.items()]
    for result, check in zip(results, _CHECKS, strict=True):
        try:
            result.findings = sorted(check(data, clips), key=lambda finding: -finding.severity) if clips else []
        except NotChecked as why:
            result.not_checked = str(why)
    return results
