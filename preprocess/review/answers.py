"""What the page is told of clips and speakers."""

import math
import posixpath
from typing import Any

from preprocess.corrections.preview import Clip
from preprocess.review.catalogue import Catalogue, is_dropped
from preprocess.review.differences import differences
from preprocess.review.doubt import score_of
from preprocess.util.hashing import hash_value
from preprocess.util.wording import shortened

_SAMPLES = 3  # of each speaker


def _editable(clip: Clip) -> dict[str, Any]:
    end = None if clip["duration"] is None else round(clip["offset"] + clip["duration"], 7)
    span = {"start": clip["offset"], "end": end}
    labels = {name: clip.get(name) for name in ("id", "text", "speaker", "language")}
    return labels | span | {"dropped": is_dropped(clip)}


def version_of(clip: Clip) -> str:
    """An edit states it, so that none is made to a clip that has changed since it was shown."""
    return hash_value(_editable(clip))


def _reasons(catalogue: Catalogue, clip: Clip) -> list[str]:
    is_rejected = "reject" in clip and not is_dropped(clip)
    rejected = [clip["reject"]["message"].removeprefix(f"{clip['id']} has ")] if is_rejected else []
    return rejected + catalogue.doubt.reasons(clip)


def brief(catalogue: Catalogue, clip: Clip) -> dict[str, Any]:
    return _editable(clip) | {
        "text": shortened(str(clip["text"] or ""), 200),
        "recording": posixpath.basename(clip["source"]),
        "state": catalogue.state_of(clip),
        "correctable": catalogue.is_correctable(clip),
        "rejected": clip["reject"]["reason"] if "reject" in clip else None,
        "doubt": next(iter(_reasons(catalogue, clip)), None),
    }


def detail(catalogue: Catalogue, clip: Clip) -> dict[str, Any]:
    before, after = catalogue.neighbours(clip)
    scores = {name: score_of(clip, name) for name in catalogue.scores}
    shown = brief(catalogue, clip) | {
        "text": clip["text"],
        "version": version_of(clip),
        "reviewed": catalogue.is_reviewed(clip),
        "reasons": _reasons(catalogue, clip),
        "scores": {name: round(score, 3) for name, score in scores.items() if math.isfinite(score)},
        "before": before and brief(catalogue, before),
        "after": after and brief(catalogue, after),
    }
    if isinstance(heard := clip.get("heard"), str):
        in_text, in_heard = differences(clip["text"] or "", heard)
        shown |= {"heard": heard, "differences": {"text": in_text, "heard": in_heard}}
    return shown


def speakers(catalogue: Catalogue) -> list[dict[str, Any]]:
    """Those with most speech first. The samples are from all over a speaker's clips, to show up a second voice."""
    found: list[dict[str, Any]] = []
    for name, clips in catalogue.by_speaker().items():
        kept = [clip for clip in clips if "reject" not in clip]
        heard = kept or clips
        places = sorted({(2 * n + 1) * len(heard) // (2 * _SAMPLES) for n in range(_SAMPLES)})
        samples = [_editable(heard[n]) | {"text": shortened(str(heard[n]["text"] or ""), 80)} for n in places]
        seconds = sum(clip["duration"] for clip in kept)
        found.append({"name": name, "clips": len(kept), "seconds": seconds, "samples": samples})
    return sorted(found, key=lambda speaker: -speaker["seconds"])
