"""``action=plan``: what a run would do, and why. Nothing is written."""

import contextlib
from collections import Counter

from preprocess.audio.file import AudioFile
from preprocess.engine.plan.assess import DAMAGED, Job
from preprocess.engine.recipe.difference import difference
from preprocess.engine.run import Run
from preprocess.engine.result import Summary
from preprocess.errors import ClipError, DirectoryError
from preprocess.hashing import holds
from preprocess.stages.base import DeviceStage
from preprocess.store import codec
from preprocess.store.directory import Directory
from preprocess.store.info import MANIFEST, PUBLISHED, TIMINGS, read_info
from preprocess.store.journal import known_features
from preprocess.store.serialization import read_state
from preprocess.wording import counted

_PROBED = 100  # files opened to learn how many seconds a byte of this corpus holds


def preview(run: Run) -> Summary:
    plan, pipeline = run.plan(), run.pipeline
    summary = Summary("plan", run.root, bool(read_info(run.root).get("finished")), 0, plan.reused, plan.rejected)
    if plan.rechecks:
        summary.reused += len(plan.rechecks)
        summary.details.append(
            f"A run first decodes {counted(len(plan.rechecks), 'clip')} of an earlier release once more, and redoes "
            "those that now give other samples. The figures below leave that out."
        )
    known = known_features(run.root)
    stale: Counter[tuple[str, str]] = Counter()
    for (name, cause), clips in plan.causes.items():
        stale[name, difference(known[cause], pipeline.describe(name)) if cause in known else cause] += clips
    order = list(pipeline.features)
    for (name, cause), clips in sorted(stale.items(), key=lambda x: (order.index(x[0][0]), -x[1])):
        summary.details.append(f"{name}: {cause}, {counted(clips, 'clip')}")
    summary.details += _index_changes(run)
    summary.details.append(
        f"{counted(len(plan.jobs), 'clip')} to do, {plan.reused:,} up to date, {plan.rejected:,} rejected."
    )
    if plan.jobs:
        summary.details.append(_estimate(run, plan.jobs))
    return summary


def _index_changes(run: Run) -> list[str]:
    """What changes without any clip being processed."""
    info, lines = read_info(run.root), []
    if not info.get("finished"):
        return ["The directory is unfinished."] if info else []
    if gone := [name for name in info["features"] if name not in run.pipeline.features]:
        lines.append(f"{', '.join(gone)}: no longer made; action=prune deletes the files after the run")
    with contextlib.suppress(DirectoryError):
        leaving = {row["id"] for row in Directory(run.root).rows()}
        leaving.difference_update(item.id for item in run.corpus if not item.problem)
        lines += [f"{MANIFEST}: clips that are no longer listed or are left out: {len(leaving):,}"] * bool(leaving)
    now, before = run.pipeline.stage_settings(), info["recipe"]["stages"]
    lines += [f"{x.name}: new or changed" for x in run.pipeline.summaries if now[x.name] != before.get(x.name)]
    checksums = read_state(run.root / PUBLISHED).get("checksums", {})
    return lines + [f"{name}: {DAMAGED}" for name, x in checksums.items() if not holds(run.root / name, x)]


def _estimate(run: Run, jobs: list[Job]) -> str:
    pipeline, timings = run.pipeline, read_state(run.root / TIMINGS)
    files, stage_audio, size = 0, Counter[str](), 0.0
    per_second, per_clip = {}, {}
    for name, feature in pipeline.features.items():
        output, (header, value) = feature.output, codec.sizes(feature.placement)
        step = output.width * value
        # Merged steps have no rate of their own; half the frame rate is about right for speech.
        rate = pipeline.describe(name)["rate"] or output.coupled * pipeline.grid.frame_rate / 2
        per_second[name], per_clip[name] = step * rate, header + step * (not rate)
    durations = _durations(jobs)
    for job, seconds in zip(jobs, durations, strict=True):
        files += len(job.missing)
        size += sum(per_second[name] * seconds + per_clip[name] for name in job.missing)
        stage_audio.update(dict.fromkeys(job.stages, seconds))
    workers = max(run.workers, 1)
    serial = {step.name for step in pipeline.steps if isinstance(step.stage, DeviceStage)}
    line = f"About {sum(durations) / 3600:,.2f} h of audio; about {size / 1e6:,.1f} MB to write in "
    line += counted(files, "tar member" if pipeline.layout.packed else "file") + "."
    if unmeasured := sorted(stage_audio.keys() - timings.keys()):
        return f"{line} No time estimate, since no earlier run here measured {', '.join(unmeasured)}."
    spent = (
        audio * timings[x][0] / timings[x][1] / (1 if x in serial else workers) for x, audio in stage_audio.items()
    )
    return f"{line} About {sum(spent):,.0f} s of work with {counted(workers, 'worker')}, going by earlier runs."


def _durations(jobs: list[Job]) -> list[float]:
    """Known from the journal or the listing, else from the file's size."""
    known = [job.entry.facts["duration"] if job.entry.facts else job.item.duration for job in jobs]
    unknown = [job for job, seconds in zip(jobs, known, strict=True) if seconds is None]
    seconds = size = 0.0
    for job in unknown[:: len(unknown) // _PROBED + 1]:
        try:
            with AudioFile(job.item.source) as file:
                seconds += (file.stated_length or file.length()) / file.sample_rate
                size += job.source_bytes
        except ClipError:
            continue
    return [job.source_bytes * seconds / (size or 1) if x is None else x for job, x in zip(jobs, known, strict=True)]
