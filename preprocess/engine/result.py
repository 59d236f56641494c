"""What an action reports."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Summary:
    """``done``, ``reused`` and ``rejected`` count this process's clips; ``splits`` and ``reasons`` the directory's."""

    action: str
    output_dir: Path
    finished: bool = False  # the directory can be read
    done: int = 0
    reused: int = 0
    rejected: int = 0
    splits: dict[str, int] = field(default_factory=dict)
    reasons: dict[str, int] = field(default_factory=dict)
    hours: float = 0.0  # of audio in the directory
    hours_done: float = 0.0
    stage_seconds: dict[str, float] = field(default_factory=dict)
    elapsed: float = 0.0
    details: list[str] = field(default_factory=list)  # lines for people, such as what is stale or damaged
    problem: str | None = None  # why the exit status is 1
    left: dict[str, int] = field(default_factory=dict)  # why clips have left the manifest -> how many
    cautions: list[str] = field(default_factory=list)  # about clips or files that are not as one might expect
    # From all that was found to what is kept. Each has "step", "clips", "hours", and how many clips are "unmeasured".
    funnel: list[dict[str, Any]] = field(default_factory=list)
    lacks_text: bool = False  # the recipe is meant for text, and no clip has any
