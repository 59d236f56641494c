"""``action=plan``: what a run would do, and why. Nothing is written."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from preprocess.audio.file import AudioFile
from preprocess.engine.finish.leaks import coming_moves
from preprocess.engine.job import Job
from preprocess.engine.plan.assess import DAMAGED
from preprocess.engine.plan.causes import causes_of
from preprocess.engine.plan.jobs import Jobs
from preprocess.engine.plan.plan import make_plan
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.result import Summary
from preprocess.engine.run import Run
from preprocess.engine.settings import KeepSettings
from preprocess.errors import ClipError, DirectoryError
from preprocess.store.compact import HashSet
from preprocess.store.directory import Directory
from preprocess.store.format import codec
from preprocess.store.format.info import MANIFEST, PUBLISHED, TIMINGS, read_info, read_state
from preprocess.util.hashing import hash_number, holds
from preprocess.util.wording import counted

_PROBED = 100  # files opened to learn how many seconds a byte of this corpus holds


def dry_run(run: Run) -> Summary:
    summary = Summary("plan", run.root, bool(read_info(run.root).get("finished")))
    with contextlib.closing(run.unchanged):
        if unfitted := run.use_fitted_files():
            summary.details.append(unfitted)
        pending: list[str] = []
        lines = []
        for pipeline in run.recipe.pipelines:
            is_unchanged = run.unchanged.result(run.corpus, pipeline) if pipeline is run.recipe.final else None
            items, few = run.own_clips(pipeline, pending), run.shard.count > 1
            plan = make_plan(items, pipeline, run.corpus, run.root, None, is_unchanged=is_unchanged, few=few)
            if plan.rechecks:
                summary.details.append(
                    f"A run first decodes {counted(len(plan.rechecks), 'clip')} once more, and redoes those that now "
                    "give other samples too. The figures below leave that out."
                )
            summary.details += [f"{x.output}: {x.why}, {x.how_many}" for x in causes_of(run.root, pipeline, plan)]
            reused = plan.reused + len(plan.rechecks) - plan.stale_rechecks
            summary.reused, summary.rejected = reused, summary.rejected + plan.rejected
            to_do = counted(len(plan.jobs) + plan.stale_rechecks, pipeline.noun.removesuffix("s"))
            lines.append(f"{to_do} to do, {reused:,} up to date, {plan.rejected:,} rejected.")
            if plan.jobs:
                lines.append(_estimate(run, pipeline, plan.jobs, pending if pipeline.cuts else None))
            if plan.jobs and pipeline.cuts:
                lines.append("Their segments are not known yet, so all these figures leave them out.")
    summary.details += [*_index_changes(run, pending), *lines]
    return summary


def _index_changes(run: Run, pending: list[str]) -> list[str]:
    """What changes without any clip being processed."""
    info, lines = read_info(run.root), []
    if not info.get("finished"):
        return ["The directory is unfinished."] if info else []
    if gone := [name for name in info["features"] if name not in run.recipe.final.features]:
        lines.append(f"{', '.join(gone)}: no longer made; action=prune deletes the files after the run")
    with contextlib.suppress(DirectoryError):
        clips = run.clips.of(run.recipe.final, run.corpus)
        staying = HashSet(hash_number(item.id) for item in clips if not item.problem)
        leaving = sum(hash_number(row["id"]) not in staying for row in Directory(run.root, on_disk=True).rows())
        if leaving and not pending:
            lines.append(f"{MANIFEST}: clips that are no longer listed or are left out: {leaving:,}")
        if not pending and (moves := coming_moves(run.clips, run.recipe.final, run.root)):
            lines.append(f"{MANIFEST}: {moves}")
    if asdict(KeepSettings()) | info["recipe"].get("keep", {}) != asdict(run.settings.keep):
        lines.append(f"{MANIFEST}: the keep rules changed, which computes nothing")
    if run.corrections.have_changed:
        lines.append(f"{MANIFEST}: the corrections changed")
    now, before = run.recipe.stage_settings(), info["recipe"]["stages"]
    lines += [f"{x.name}: new or changed" for x in run.recipe.summaries if now[x.name] != before.get(x.name)]
    checksums = read_state(run.root / PUBLISHED).get("checksums", {})
    return lines + [f"{name}: {DAMAGED}" for name, x in checksums.items() if not holds(run.root / name, x)]


def _estimate(run: Run, pipeline: Pipeline, jobs: Jobs, pending: list[str] | None) -> str:
    """It uses the jobs up, and adds their ids to any ``pending``."""
    timings = read_state(run.root / TIMINGS)
    files, size = 0, 0.0
    stage_audio = Counter[str]()
    sizes = {name: _bytes_of(name, pipeline) for name in pipeline.placements}
    total = 0.0
    for job, seconds in _with_durations(jobs):
        total += seconds
        if pending is not None:
            pending.append(job.entry.id)
        features = job.missing & pipeline.placements.keys()
        files += len(features)
        size += sum(per_second * seconds + besides for name, (per_second, besides) in sizes.items() if name in features)
        stage_audio.update(dict.fromkeys(job.stages, seconds))
    workers = max(run.resolved.workers, 1)
    serial = {step.name for step in pipeline.steps if step.is_batched}
    line = f"About {total / 3600:,.2f} h of audio; about {size / 1e6:,.1f} MB to write in "
    line += counted(files, "tar member" if pipeline.layout.packed else "file") + "."
    if unmeasured := sorted(stage_audio.keys() - timings.keys()):
        return f"{line} No time estimate, since no earlier run here measured {', '.join(unmeasured)}."
    spent = (
        audio * timings[x][0] / timings[x][1] / (1 if x in serial else workers) for x, audio in stage_audio.items()
    )
    return f"{line} About {sum(spent):,.0f} s of work with {counted(workers, 'worker')}, going by earlier runs."


def _bytes_of(name: str, pipeline: Pipeline) -> tuple[float, float]:
    """About how many a file takes for each second of audio, and besides."""
    output = pipeline.products[name].output
    header, value = codec.sizes(pipeline.placements[name])
    step = output.width * value
    if rate := pipeline.describe(name)["rate"]:
        return step * rate, header
    if output.encoding:
        return step * pipeline.grid.sample_rate, header
    if output.coupled:  # merged steps have no rate of their own; half the frame rate is about right for speech
        return step * pipeline.grid.frame_rate / 2, header
    return 0, header + step


def _with_durations(jobs: Jobs) -> Iterator[tuple[Job, float]]:
    """Known from the journal or the listing, else from the file's size."""
    seconds_per_byte = 0.0
    for batch in jobs.take_batches():
        known = [job.entry.facts.duration if job.entry.facts else job.item.duration for job in batch]
        unknown = [job for job, seconds in zip(batch, known, strict=True) if seconds is None]
        seconds_per_byte = seconds_per_byte or _seconds_per_byte(unknown)
        for job, seconds in zip(batch, known, strict=True):
            yield job, job.source_bytes * seconds_per_byte if seconds is None else seconds


def _seconds_per_byte(jobs: list[Job]) -> float:
    seconds = size = 0.0
    for job in jobs[:: len(jobs) // _PROBED + 1]:
        with contextlib.suppress(ClipError), AudioFile(job.item.source) as file:
            seconds += (file.stated_length or file.length()) / file.sample_rate
            size += job.source_bytes
    return seconds / (size or 1)
