"""What a stage is made from. The engine knows stages only by this."""

from preprocess.dsp.grid import Grid
from preprocess.stages.api.base import ClipStage, Context, DeviceStage, SummaryStage
from preprocess.stages.api.clip import Clip
from preprocess.stages.api.fields import Field
from preprocess.stages.api.fitted import FittedStage
from preprocess.stages.api.new_clips import Segment, SegmentStage, VariantStage
from preprocess.store.format.output import Output

__all__ = [
    "Clip",
    "ClipStage",
    "Context",
    "DeviceStage",
    "Field",
    "FittedStage",
    "Grid",
    "Output",
    "Segment",
    "SegmentStage",
    "SummaryStage",
    "VariantStage",
]
