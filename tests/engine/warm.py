"""Imported once by the fork server, so that each process to be killed starts at once."""

import hydra  # noqa: F401
import scipy.fft  # noqa: F401

import preprocess.api
from tests.support import tone

preprocess.pyin(tone(), fmin=65, fmax=500)
