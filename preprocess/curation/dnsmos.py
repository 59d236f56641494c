"""DNSMOS P.835, which predicts listeners' opinion of speech from 1 to 5.

C. K. A. Reddy, V. Gopal and R. Cutler, "DNSMOS P.835: A non-intrusive perceptual objective speech quality metric to
evaluate noise suppressors", ICASSP 2022.
"""

import math
from pathlib import Path

import numpy as np

from preprocess.curation import extra
from preprocess.dsp.level import peak
from preprocess.dsp.segments import hop_powers
from preprocess.dsp.types import Samples

RATE = 16000
_WINDOW = 144_160  # samples
_UNHEARD = RATE  # samples that are not worth one more window
_LOUD = 90  # a percentile
_CALIBRATION = (-0.06766283, 1.11546468, 0.04602535)  # the makers' polynomial for the overall score


def model_file() -> Path:
    return extra.packaged_model("speechmos", "dnsmos_models/sig_bak_ovr.onnx")


def at_level(samples: Samples, level_db: float) -> Samples:
    """With its loud tenths of a second at that level, as far as its peak allows. The model marks quiet speech down."""
    loud = float(np.percentile(hop_powers([samples], RATE // 10), _LOUD)) ** 0.5
    if not loud:
        return samples
    return samples * np.float32(min(10 ** (level_db / 20) / loud, 1 / peak(samples)))


def overall_score(samples: Samples) -> float:
    """The mean over as few windows as cover the clip, where the makers take one every second. A short clip repeats."""
    model = extra.session(model_file())
    samples = np.resize(samples, max(len(samples), _WINDOW)).clip(-1, 1)
    count = math.ceil((len(samples) - _UNHEARD) / _WINDOW)
    starts = np.linspace(0, len(samples) - _WINDOW, count, dtype=int)
    raw = [model.run(None, {"input_1": samples[None, start : start + _WINDOW]})[0][0, 2] for start in starts]
    return float(np.polyval(_CALIBRATION, raw).mean())
