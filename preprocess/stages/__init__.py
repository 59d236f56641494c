"""The built-in stages, and what a stage of your own is made from."""

from preprocess.dsp.grid import Grid
from preprocess.stages.audio import Audio
from preprocess.stages.base import ClipStage, Context, DeviceStage, SummaryStage
from preprocess.stages.clip import Clip
from preprocess.stages.energy import Energy
from preprocess.stages.mel import Mel
from preprocess.stages.pitch import Pitch
from preprocess.stages.slice import Slice
from preprocess.stages.ssl import Ssl
from preprocess.stages.stats import Stats
from preprocess.store.output import Output

__all__ = [
    "Audio",
    "Clip",
    "ClipStage",
    "Context",
    "DeviceStage",
    "Energy",
    "Grid",
    "Mel",
    "Output",
    "Pitch",
    "Slice",
    "Ssl",
    "Stats",
    "SummaryStage",
]
