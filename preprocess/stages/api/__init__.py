"""What a stage is made from. The engine knows stages only by this."""

from preprocess.audio.waveform import Waveform as Waveform
from preprocess.dsp.grid import Grid as Grid
from preprocess.stages.api.base import AudioStage as AudioStage
from preprocess.stages.api.base import ClipStage as ClipStage
from preprocess.stages.api.base import Context as Context
from preprocess.stages.api.base import DeviceStage as DeviceStage
from preprocess.stages.api.base import LeftOut as LeftOut
from preprocess.stages.api.base import Segment as Segment
from preprocess.stages.api.base import SegmentStage as SegmentStage
from preprocess.stages.api.base import Stage as Stage
from preprocess.stages.api.base import SummaryStage as SummaryStage
from preprocess.stages.api.base import VariantStage as VariantStage
from preprocess.stages.api.clip import Clip as Clip
from preprocess.stages.api.fields import Field as Field
from preprocess.stages.api.fitted import FittedStage as FittedStage
from preprocess.stages.api.fitted import TableStage as TableStage
from preprocess.stages.api.settings import FRAMING as FRAMING
from preprocess.stages.api.settings import GRID_SETTINGS as GRID_SETTINGS
from preprocess.stages.api.settings import Condition as Condition
from preprocess.stages.api.settings import require as require
from preprocess.stages.api.settings import require_positive as require_positive
from preprocess.stages.api.settings import setting as setting
from preprocess.stages.api.settings import settings_of as settings_of
from preprocess.store.format.output import Output as Output
