"""Running every check over a directory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from preprocess.corpus.item import VARIANT_OF
from preprocess.report import alignment, duplicates, model_checks, pitch_checks, signal_checks, speaker_checks
from preprocess.report.findings import Examined, Finding, NotChecked
from preprocess.store.directory import Directory
from preprocess.store.format.rows import seconds_of
from preprocess.store.journal.journal import Journal

Check = Callable[[Directory, Sequence[Examined]], Iterator[Finding]]
_DUPLICATE_ADVICE = "Keep one copy. A copy in another split makes evaluation look better than it is."
# After duplicates, the worst for training first, each with what to do.
_CHECKS: dict[Check, str] = {
    pitch_checks.accompaniment: "Separate the voice from the mix first, or exclude the clip. Of a large corpus, only "
    "500 clips are checked.",
    pitch_checks.pitch_range: "Run the recipe again with the range given. Only pitch is redone.",
    pitch_checks.false_voicing: "Noise is stored as pitch. Run the recipe again with the gate, or with the neural "
    "tracker, which is method=swiftf0. Only pitch is redone.",
    model_checks.wrong_text: "Listen, then correct the transcript, or leave such clips out with keep.max.text_error.",
    model_checks.noise: "Listen, then exclude the clip, or leave such clips out with keep.min.dnsmos.",
    alignment.alignment: "Listen, then correct the transcript, or leave such clips out with keep.min.alignment_score.",
    signal_checks.speaking_rate: "Listen, then correct the transcript or exclude the clip.",
    speaker_checks.speaker_outlier: "Listen, then correct the speaker or exclude the clip.",
    signal_checks.silence: "Trim with stages.audio.trim=true, cut with +recipe=slice, or exclude the clip.",
    signal_checks.clipping: "Find an unclipped source or exclude the clip. Lowering the level does not mend it.",
    signal_checks.bandwidth: "Exclude the clips, or if they are the rule, lower sample_rate or stages.mel.fmax.",
    signal_checks.offset: "Run the recipe again with repair=true. There is no need to exclude it.",
    signal_checks.loudness: "Normalise the loudness. If a click keeps a clip quiet even so, remove it, or lower "
    "stages.audio.lufs for all clips.",
}
# They decode audio, which takes minutes in a large directory. The others read only what the run has recorded.
_LISTENING = pitch_checks.accompaniment, pitch_checks.pitch_range, pitch_checks.false_voicing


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
            measures = entry.facts.measures if entry and entry.facts else None
            span = row["source"], row["offset"], row["duration"], row.get("channel")
            listed = row["id"], row["speaker"], row["split"], row["text"]
            clips.append(Examined(index, *listed, seconds_of(row), span, measures, VARIANT_OF in row))
    return clips


def audit(data: Directory, clips: Sequence[Examined]) -> list[Result]:
    # A variant is changed on purpose, and is near to its original by design.
    clips = [clip for clip in clips if not clip.is_variant]
    results = [_result(check.__name__, advice, check, data, clips) for check, advice in _CHECKS.items()]
    duplicate = partial(duplicates.duplicate, others=[finding for result in results for finding in result.findings])
    copies = _result("duplicate", _DUPLICATE_ADVICE, duplicate, data, clips)
    _spare_best_copies(copies, results)
    return [copies, *results]


def quick_audit(data: Directory) -> list[Result]:
    """Only the checks that decode no audio."""
    clips = [clip for clip in examine(data) if not clip.is_variant]
    checks = {check: advice for check, advice in _CHECKS.items() if check not in _LISTENING}
    return [_result(check.__name__, advice, check, data, clips) for check, advice in checks.items()]


def _spare_best_copies(copies: Result, results: list[Result]) -> None:
    """Where a copy is good enough to draw no other finding, excluding all that is flagged must not lose the best."""
    flagged = {x.clip.index for result in results for x in result.findings if x.clip and not x.keep}
    spared = {x.clip.index for x in copies.findings if x.clip and any(y.index not in flagged for y in x.copies)}
    for result in results:
        result.findings = [replace(x, keep=True) if x.clip and x.clip.index in spared else x for x in result.findings]


def _result(name: str, advice: str, check: Check, data: Directory, clips: Sequence[Examined]) -> Result:
    try:
        return Result(name, advice, sorted(check(data, clips), key=lambda finding: -finding.severity) if clips else [])
    except NotChecked as why:
        return Result(name, advice, not_checked=str(why))
