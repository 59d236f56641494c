"""Stages in which Ctrl-C arrives where Python cannot simply raise it."""

import contextlib
import ctypes
import os
import signal
import time
from dataclasses import dataclass

import numpy as np

from preprocess.stages import ClipStage, FittedStage, Output


def press(where):
    if where == "callback":  # as when a C library asks for bytes
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
    elif where == "kernel":  # as numba reports it
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt as error:
            raise SystemError("CPUDispatcher returned a result with an exception set") from error
    elif where == "exec":  # as when a dataclass is being made
        exec("signal.raise_signal(signal.SIGINT)")
    elif where == "caught":  # and the work goes on
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        time.sleep(30)
        raise SystemExit("the press was lost")
    elif where == "endless":
        import numba

        @numba.njit("void(int64[:])", nogil=True)
        def spin(count):
            while count[0] >= 0:
                count[0] = (count[0] + 1) % 1000

        os.system(f"(sleep 0.5; kill -INT {os.getpid()}) &")
        spin(np.zeros(1, np.int64))


@dataclass(frozen=True, kw_only=True)
class Pressed(FittedStage, ClipStage):
    """PRESS_IN_FIT or PRESS_IN_COMPUTE says where. What is made after the press is wrong, as after a short read."""

    outputs = (Output("mark", ()),)

    def fit(self, clips):
        press(where := os.environ.get("PRESS_IN_FIT"))
        return {"right": np.float32(not where)}

    def compute(self, clip):
        press(where := os.environ.get("PRESS_IN_COMPUTE"))
        return {"mark": self.fitted["right"] * np.float32(not where)}
