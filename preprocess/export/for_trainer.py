"""The settings that a run takes from the trainer that it exports for."""

from preprocess.engine.settings import Settings
from preprocess.export.choice import format_of
from preprocess.export.format import ExportFormat
from preprocess.stages.api import SegmentStage
from preprocess.stages.audio.audio import Audio


def settings_for_trainer(settings: Settings) -> dict[str, float]:
    """Those that differ from the recipe's, by their dotted keys."""
    kind = format_of(settings.export)
    if not issubclass(kind, ExportFormat):
        return {}
    changes: dict[str, float] = {}
    rate = kind.sample_rate and (settings.export.sample_rate or kind.sample_rate)
    stores_audio = any(isinstance(stage, Audio) and stage.write for stage in settings.stages.values())
    # A layout with an index is made for another trainer, which expects the recipe's own rate.
    if rate and rate != settings.sample_rate and stores_audio and not settings.layout.has_index:
        changes["sample_rate"] = rate
    longest = kind.seconds_to_cut(settings.export.max_seconds)
    for name, stage in settings.stages.items():
        if isinstance(stage, SegmentStage) and getattr(stage, "max_seconds", 0) > longest:
            changes[f"stages.{name}.max_seconds"] = longest
    return changes
