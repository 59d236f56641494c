"""Notes and warnings on standard error, and the summary on standard output."""

import contextlib
import logging
import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from preprocess.engine.result import Summary
from preprocess.store.format.info import REJECTED, read_info
from preprocess.util.wording import counted

_MOST_REASONS = 6


def printable(text: str) -> str:
    """File names and transcripts may hold a terminal's control codes."""
    text = text.encode("utf-8", "backslashreplace").decode()
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


class _Handler(logging.Handler):
    """Each message once. Those that share a ``once`` mark count as one."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (mark := getattr(record, "once", record.getMessage())) not in self._said:
            self._said.add(mark)
            prefix = "warning: " if record.levelno >= logging.WARNING else ""
            print(printable(prefix + record.getMessage()), file=sys.stderr, flush=True)


@contextlib.contextmanager
def showing_messages() -> Iterator[None]:
    logger, handler = logging.getLogger("preprocess"), _Handler()
    before = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(before[0])
        logger.propagate = before[1]


def _funnel(steps: list[dict[str, Any]]) -> list[str]:
    if not steps:
        return []
    width = max(len(x["step"]) for x in steps)
    lines = [f"  {'':{width}} {'clips':>10} {'hours':>10}"]
    for x in steps:
        unmeasured = f"  ({x['unmeasured']:,} of unknown length)" if x["unmeasured"] else ""
        lines.append(f"  {x['step']:{width}} {x['clips']:>10,} {x['hours']:>10,.3f}{unmeasured}")
    return lines


def _what_was_made(root: Path) -> list[str]:
    info = read_info(root)
    made = {"Features": info.get("features"), "Fields added to the manifest": info.get("fields")}
    return [f"{kind}: {', '.join(names)}." for kind, names in made.items() if names]


def print_summary(summary: Summary) -> None:
    lines = []
    if summary.action == "run":
        counts = f"{summary.done:,} done, {summary.reused:,} reused"
        if not summary.reasons or summary.rejected == sum(summary.reasons.values()):  # else rules left out more
            counts += f", {summary.rejected:,} rejected"
        lines.append(f"Clips: {counts}, in {summary.elapsed:,.1f} s.")
        if summary.done:
            spent = ", ".join(f"{name} {seconds:,.1f} s" for name, seconds in summary.stage_seconds.items())
            lines.append(f"Time per stage, summed over workers: {spent}.")
    lines += _funnel(summary.funnel)
    if summary.reasons:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(summary.reasons.items()))
        lines.append(f"Rejected: {reasons}. See {summary.output_dir / REJECTED}")
    if summary.left:
        reasons = "; ".join(f"{count:,} {why}" for why, count in Counter(summary.left).most_common(_MOST_REASONS))
        more = "; ..." if len(summary.left) > _MOST_REASONS else ""
        clips = counted(sum(summary.left.values()), "clip")
        lines.append(f"{clips} left the manifest: {reasons}{more}. No feature was deleted.")
    lines += summary.details
    if summary.splits:
        splits = ", ".join(f"{summary.splits.get(name, 0):,} {name}" for name in ("train", "valid", "test"))
        ready = "Ready, but with NO TEXT" if summary.lacks_text else "Ready"
        holds = f"{summary.output_dir} holds {summary.hours:,.3f} h ({splits})."
        lines += _what_was_made(summary.output_dir)
        lines.append(f"Failed: {holds}" if summary.problem else f"{ready}: {holds}")
        where = shlex.quote(f"output_dir={summary.output_dir}")
        lines.append(f"Look before you train: python -m preprocess action=report {where}")
        lines.append(f"Listen and correct: python -m preprocess action=review {where}")
    print(printable("\n".join(lines)), flush=True)
