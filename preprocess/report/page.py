"""``action=report``: ``audit.jsonl``, and ``report.html``, one page that needs no network and runs no script."""

import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import orjson
import yaml

from preprocess.corpus.item import SPLITS, VARIANT_MARK
from preprocess.engine.result import Summary
from preprocess.errors import DirectoryError
from preprocess.report import alignment, codes, media, recordings, scores
from preprocess.report.audit import Result, audit, examine
from preprocess.report.findings import Examined
from preprocess.store.directory import Directory
from preprocess.store.format.info import (
    AUDIT,
    PAGE,
    PUBLISHED,
    REJECTED,
    TIMINGS,
    allow_recorded_buckets,
    read_state,
    to_json_line,
)
from preprocess.store.ownership.ledger import Ledger
from preprocess.store.ownership.owner import Owner, Publisher, files_set_aside, say_set_aside
from preprocess.store.ownership.records import Kind
from preprocess.store.provenance.command import command_with
from preprocess.store.statistics import measure, nonzero, read_stats, speaker_groups
from preprocess.store.upgrade.described import needs_text
from preprocess.util.paths import STATE_FOLDER

# These bound the page's size, whatever the corpus's. audit.jsonl has every finding.
_MOST_FINDINGS, _MOST_SPEAKERS, _SUSPECTS, _TYPICAL = 100, 2000, 4, 6
_NO_TEXT = "No clip has text, and this recipe is meant for text. Add transcripts to the corpus, and run it again."


def report(root: Path) -> Summary:
    data = Directory(root)
    allow_recorded_buckets(data.info)
    clips = examine(data)
    results = audit(data, clips)
    with_text = sum(bool(clip.text) for clip in clips)
    lacks_text = not with_text and needs_text(data.info)
    exclude = shlex.quote(f"corpus.exclude={root / 'exclude.jsonl'}")
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    typical = _typical(clips, results)
    page = environment.get_template("page.html").render(
        name=data.info["recipe"]["name"],
        root=str(root),
        results=results,
        with_text=with_text,
        no_text=_NO_TEXT if lacks_text else None,
        most=_MOST_FINDINGS,
        exclude=exclude,
        flagged=len({x.clip.id for result in results for x in result.findings if x.clip}),
        suspects={result.check: _suspects(data, clips, result) for result in results},
        worst_aligned=[
            media.preview(data, clip) | {"note": f"alignment_score {score:.1f}"}
            for score, clip in alignment.scored(data, clips)[:_SUSPECTS]
        ],
        funnel=read_state(root / PUBLISHED).get("totals", {}).get("funnel", []),
        scores=scores.scores(data),
        timelines=recordings.timelines(data),
        most_recordings=recordings.MOST_RECORDINGS,
        unmatched=recordings.unmatched(data),
        typical=[media.preview(data, clip) for clip in typical],
        variants=[media.preview(data, clip) for clip in _some_variants(data, clips)],
        codes=codes.comparisons(data, typical or clips),
        preview_seconds=media.SECONDS,
        recipe=yaml.safe_dump(data.info["recipe"], sort_keys=False, allow_unicode=True),
        **_overview(data, clips),
    )
    set_aside = files_set_aside(root)
    out = Publisher(Owner(root), root / STATE_FOLDER, Kind.REPORT)
    try:
        Ledger(root).catch_up()
        with out.open(AUDIT) as file:
            file.writelines(to_json_line(finding.row()) for result in results for finding in result.findings)
        with out.open(PAGE) as file:
            file.write(page.encode())
    except OSError as error:
        raise DirectoryError(
            f"Cannot write the report in {root}: {error.strerror}. Make the folder writable."
        ) from None
    cautions = [*say_set_aside(root, set_aside), *([_NO_TEXT] if lacks_text else [])]
    return Summary("report", root, True, details=_lines(results, root, exclude), cautions=cautions)


def _lines(results: Sequence[Result], root: Path, exclude: str) -> list[str]:
    lines = []
    for result in results:
        count = f"not checked, since {result.not_checked}" if result.not_checked else f"{len(result.findings):,} found"
        lines.append(f"{result.check}: {count}")
        lines += [f"  {x.clip.id if x.clip else x.speaker}: {x.message}" for x in result.findings[:3]]
    if any(finding.clip for result in results for finding in result.findings):
        lines.append(f"To listen and correct: {command_with(root, 'action=review')}")
        lines.append(
            f"To leave clips out, copy their rows of {AUDIT} to exclude.jsonl, and run the recipe with {exclude}"
        )
    return [*lines, f"Open {root / PAGE}"]


def _suspects(data: Directory, clips: Sequence[Examined], result: Result) -> list[dict[str, Any]]:
    previews = []
    for finding in result.findings[:_SUSPECTS]:
        clip = finding.clip or next(clip for clip in clips if clip.speaker == finding.speaker)
        previews.append(media.preview(data, clip) | {"note": finding.message})
    return previews


def _typical(clips: Sequence[Examined], results: Sequence[Result]) -> list[Examined]:
    """Unflagged clips of middling length, from as many speakers as there are."""
    flagged = {finding.clip.index for result in results for finding in result.findings if finding.clip}
    middle = np.median([clip.duration for clip in clips]) if clips else 0
    turns, ranked = Counter[str](), list[tuple[int, int, Examined]]()
    sound = [clip for clip in clips if clip.index not in flagged and not clip.is_variant]
    for clip in sorted(sound, key=lambda clip: abs(clip.duration - middle)):
        turns[clip.speaker] += 1
        ranked.append((turns[clip.speaker], len(ranked), clip))
    return [clip for *_, clip in sorted(ranked)[:_TYPICAL]]


def _some_variants(data: Directory, clips: Sequence[Examined]) -> list[Examined]:
    """The first of each kind. Only stored audio can play them."""
    if "audio" not in data.features:
        return []
    kinds: dict[str, Examined] = {}
    for clip in clips:
        if clip.is_variant:
            kinds.setdefault(clip.id.rpartition(VARIANT_MARK)[2], clip)
    return list(kinds.values())[:_TYPICAL]


def _overview(data: Directory, clips: Sequence[Examined]) -> dict[str, Any]:
    seconds = sum(clip.duration for clip in clips)
    splits = {name: list[float]() for name in SPLITS}
    speakers = defaultdict(list)
    for clip in clips:
        splits[clip.split].append(clip.duration)
        speakers[clip.speaker].append(clip.duration)
    counts, edges = np.histogram([clip.duration for clip in clips], 24)
    rejects: dict[str, list[Any]] = {}
    for row in map(orjson.loads, data.read(REJECTED).splitlines()):
        rejects.setdefault(row["reason"], [0, row["message"]])[0] += row.get("clips", 1)
    used = {"decode", "write", *data.info["recipe"]["stages"]}
    timings = {
        name: spent / audio * seconds
        for name, (spent, audio) in read_state(data.root / TIMINGS).items()
        if name in used
    }
    pitch = _pitch(data)
    return {
        "clips": len(clips),
        "seconds": seconds,
        "splits": [(name, len(x), sum(x)) for name, x in splits.items()],
        "speaker_count": len(speakers),
        "speakers": [
            (name, len(x), sum(x), pitch.get(name))
            for name, x in sorted(speakers.items(), key=lambda x: -sum(x[1]))[:_MOST_SPEAKERS]
        ],
        "histogram": list(zip(edges.tolist(), edges[1:].tolist(), counts.tolist(), strict=False)),
        "rejects": sorted(rejects.items(), key=lambda x: -x[1][0]),
        "timings": sorted(timings.items(), key=lambda x: -x[1]),
    }


def _pitch(data: Directory) -> dict[Any, dict[str, float]]:
    """Each speaker's figures, with the place of mean +- deviation on a log axis from 50 to 1100 Hz, in per cent."""
    if "pitch" not in data.features:
        return {}
    stats = read_stats(data)
    figures: Any = None
    if stats and "pitch" in stats["global"]:
        figures = {name: x["pitch"] for name, x in stats["speakers"].items()}
    figures = figures or measure(data, speaker_groups(data), "pitch", nonzero)

    def place(hertz: float) -> float:
        return 100 * min(math.log(max(hertz, 50) / 50) / math.log(22), 1)

    return {
        name: x | {"left": place(x["mean"] - x["std"]), "right": place(x["mean"] + x["std"])}
        for name, x in figures.items()
        if x
    }
