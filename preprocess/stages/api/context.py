"""The rest of the recipe, as a stage sees it while it fills in its settings."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from preprocess.dsp.grid import Grid
from preprocess.stages.api.languages import Languages

if TYPE_CHECKING:
    from preprocess.stages.api.base import Stage


@dataclass(frozen=True)
class Context:
    grid: Grid
    stages: Mapping[str, "Stage"]  # as the recipe gives them
    fields: Set[str] | None = None  # the corpus's own columns; None where there is no corpus, as in an Extractor
    language: str = "en"  # a code, or "auto" where the corpus has several and none is chosen
    output_dir: Path | None = None
    languages: Languages = field(default_factory=Languages)
    # Gives the other stage, or the part of one, that makes the feature or field of this name. It is resolved.
    maker_of: Callable[[str], "Stage | None"] = field(default=lambda name: None)
