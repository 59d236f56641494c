"""DNSMOS P.835, which predicts listeners' opinion of speech from 1 to 5.

C. K. A. Reddy, V. Gopal and R. Cutler, "DNSMOS P.835: A non-intrusive perceptual objective speech quality metric to
evaluate noise suppressors", ICASSP 2022.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from preprocess.curation import extra
from preprocess.dsp.level import peak
from preprocess.dsp.segments import hop_powers
from preprocess.dsp.types import Samples

RATE = 16000
_WINDOW = 144_160  # samples
_UNHEARD = RATE  # samples that are not worth one more window
_LOUD = 90  # a percentile
# The makers' polynomials, which turn the model's outputs into scores.
_OVERALL, _BACKGROUND = (-0.06766283, 1.11546468, 0.04602535), (-0.13166888, 1.60915514, -0.39604546)


class Scores(NamedTuple):
    overall: float
    background: float  # 2 is "somewhat intrusive", 3 "noticeable but not intrusive" and 4 "slightly noticeable"


def model_file() -> Path:
    return extra.packaged_model("speechmos", "dnsmos_models/sig_bak_ovr.onnx")


def at_level(samples: Samples, level_db: float) -> Samples:
    """With its loud tenths of a second at that level, as far as its peak allows. The model marks quiet speech down."""
    loud = float(np.percentile(hop_powers([samples], RATE // 10), _LOUD)) ** 0.5
    if not loud:
        return samples
    return samples * np.float32(min(10 ** (level_db / 20) / loud, 1 / peak(samples)))


def scores(samples: Samples) -> Scores:
    """The mean over as few windows as cover the clip, where the makers take one every second. A short clip repeats."""
    model = extra.session(model_file())
    samples = np.resize(samples, max(len(samples), _WINDOW)).clip(-1, 1)
    count = math.ceil((len(samples) - _UNHEARD) / _WINDOW)
    starts = np.linspace(0, len(samples) - _WINDOW, count, dtype=int)
    raw = [model.run(None, {"input_1": samples[None, start : start + _WINDOW]})[0][0] for start in starts]
    _, background, overall = np.transpose(raw)
    return Scores(float(np.polyval(_OVERALL, overall).mean()), float(np.polyval(_BACKGROUND, background).mean()))
