"""What a stage is made from. The engine knows stages only by this."""

from preprocess.audio.waveform import Waveform
from preprocess.dsp.grid import Grid
from preprocess.stages.api.base import AudioStage, ClipStage, DeviceStage, Stage, SummaryStage
from preprocess.stages.api.clip import Clip
from preprocess.stages.api.context import Context
from preprocess.stages.api.fields import Field
from preprocess.stages.api.fitted import FittedStage, TableStage
from preprocess.stages.api.new_clips import LeftOut, Segment, SegmentStage, VariantStage
from preprocess.stages.api.settings import (
    FRAMING,
    GRID_SETTINGS,
    Condition,
    require,
    require_positive,
    setting,
    settings_of,
)
from preprocess.store.format.output import Output

__all__ = [
    "FRAMING",
    "GRID_SETTINGS",
    "AudioStage",
    "Clip",
    "ClipStage",
    "Condition",
    "Context",
    "DeviceStage",
    "Field",
    "FittedStage",
    "Grid",
    "LeftOut",
    "Output",
    "Segment",
    "SegmentStage",
    "Stage",
    "SummaryStage",
    "TableStage",
    "VariantStage",
    "Waveform",
    "require",
    "require_positive",
    "setting",
    "settings_of",
]
