"""Failing a run that leaves out too much of its corpus for reasons that the user did not give."""

from collections.abc import Iterator, Sequence
from typing import Any

from preprocess.corpus.settings import CorpusSettings
from preprocess.engine.settings import Settings
from preprocess.store.format.rows import FILTERED, LEFT_OUT
from preprocess.util import resources

_MOST_UNFIT = 0.5  # the share that may be of no use to the recipe, as a clip is whose text is missing or wrong
_LIMITS = {"too_long": "corpus.max_duration", "too_short": "corpus.min_duration"}
_FunnelStep = dict[str, Any]


def loss_in(funnel: Sequence[_FunnelStep], settings: Settings) -> tuple[str, str] | None:
    """A sentence on what is lost, and the reason of its rejects."""
    parts = list(_parts(funnel))
    for arrived, steps in parts:
        lost = [(reason, x) for x in steps if (reason := _unasked_reason(x["step"], settings))]
        # Nothing is wrong with a clip that is too long, so its loss counts as a failure does.
        checks = [([x for x in lost if x[0] == "too_long"], settings.max_failed)]
        if len(parts) == 1:  # a recipe that cuts is there to choose among its segments
            checks.append((lost, max(settings.max_failed, _MOST_UNFIT)))
        for counted, most in checks:
            for unit in "clips", "hours":
                whole, part = sum(x[unit] for x in arrived), sum(x[unit] for _, x in counted)
                if part > most * whole and most < 1:
                    reason, step = max(counted, key=lambda x: x[1][unit])
                    return f"{part / whole:.0%} of the {unit} are left out, most of them {step['step']}.", reason
    return None


def _parts(funnel: Sequence[_FunnelStep]) -> Iterator[tuple[list[_FunnelStep], Sequence[_FunnelStep]]]:
    """For the recordings and then for their segments: the steps by which clips arrive, and all the steps."""
    starts = [n for n, x in enumerate(funnel) if x["step"].startswith(("found", "cut by "))]
    for start, stop in zip(starts, [*starts[1:], len(funnel)], strict=False):
        steps = funnel[start:stop]
        yield [steps[0], *(x for x in steps if x["step"].startswith("added by "))], steps


def _unasked_reason(step: str, settings: Settings) -> str | None:
    if step.startswith("dropped by "):
        return None if _is_users(step.removeprefix("dropped by ").partition("=")[0], settings) else FILTERED
    reason = step.removeprefix("rejected as ")
    if reason not in LEFT_OUT or reason == "excluded":
        return None
    return None if reason in _LIMITS and _is_users(_LIMITS[reason], settings) else reason


def _is_users(key: str, settings: Settings) -> bool:
    """Whether the command line, or a recipe of the user's own, has set it."""
    if settings._command and settings._command.sets(key):
        return True
    is_usual = {
        "corpus.max_duration": settings.corpus.max_duration == CorpusSettings.max_duration,
        "corpus.min_duration": settings.corpus.min_duration == CorpusSettings.min_duration,
    }
    return not is_usual.get(key) and not (resources.RECIPES / f"{settings.name}.yaml").exists()
