"""How a feature lies in time where ``dataset.json`` does not say, and only its name or its axis implies it."""

from preprocess.store.format.description import Info
from preprocess.store.format.output import FRAMES, NOT_TIME, SAMPLES, holds_counts


def rate_of(name: str, info: Info) -> float | None:
    """The axis "samples" is at the recipe's rate."""
    entry = info["features"][name]
    is_audio = entry["rate"] is None and SAMPLES in entry["axes"][-1:]
    rate: float | None = info["grid"]["sample_rate"] if is_audio else entry["rate"]
    return rate


def durations_of(name: str, info: Info) -> str | None:
    """The first release named none, and its readers took ``<name>_durations``."""
    entry, implied = info["features"][name], info["features"].get(f"{name}_durations")
    if entry.get("durations"):
        return str(entry["durations"])
    has_own_steps = entry["axes"] and entry["axes"][-1] not in (FRAMES, *NOT_TIME)
    if has_own_steps and implied and holds_counts(implied["axes"], implied["dtype"]):
        return f"{name}_durations"
    return None
