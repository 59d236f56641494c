"""The checks of what the Transcript and Quality stages have found."""

from collections.abc import Iterator, Sequence
from typing import Any

from preprocess.report.findings import Examined, Finding, NotChecked
from preprocess.stages.api.fields import how_to_get
from preprocess.store.directory import Directory
from preprocess.util.wording import shortened

_MOST_TEXT_ERROR = 0.4
_LEAST_DNSMOS = 2.5  # short clean clips can have less than 2.8


def wrong_text(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    for clip, error, row in _values(data, clips, "text_error"):
        if error > _MOST_TEXT_ERROR:
            heard = f" Whisper heard: {shortened(row['heard'], 300)}" if row.get("heard") else ""
            yield Finding("wrong_text", f"Its text_error is {error:.2f}.{heard}", error, clip)


def noise(data: Directory, clips: Sequence[Examined]) -> Iterator[Finding]:
    for clip, score, _ in _values(data, clips, "dnsmos"):
        if score < _LEAST_DNSMOS:
            yield Finding("noise", f"Its dnsmos is {score:.2f}, where clean speech has about 3 or more.", -score, clip)


def _values(data: Directory, clips: Sequence[Examined], field: str) -> Iterator[tuple[Examined, float, dict[str, Any]]]:
    if field not in data.info.get("fields", ()):
        raise NotChecked(f"no stage writes {field} ({how_to_get(field)})")
    for clip in clips:
        row = data.row(clip.index)
        if type(row.get(field)) in (int, float):
            yield clip, row[field], row
