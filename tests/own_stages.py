"""Stages as a user would write them, some with faults."""

import ctypes
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from preprocess.stages import ClipStage, DeviceStage, Output, SummaryStage


@dataclass(frozen=True)
class Loudest(ClipStage):
    scale: float = 1.0
    inputs = ("mel",)
    outputs = (Output("loudest"),)

    def compute(self, clip):
        return {"loudest": self.scale * clip["mel"].max(0)}


@dataclass(frozen=True)
class Letters(ClipStage):
    fields = ("text",)
    outputs = (Output("letters", ("characters",), "uint8"),)

    def compute(self, clip):
        return {"letters": np.frombuffer((clip.field("text") or "").encode(), np.uint8)}


@dataclass(frozen=True)
class Total(SummaryStage):
    field: str = "duration"

    @property
    def fields(self):
        return (self.field,)

    def summarize(self, data, out):
        out.json("total.json", [row[self.field] for row in data.rows()])


@dataclass(frozen=True)
class Length(ClipStage):
    fields = ("duration",)
    outputs = (Output("length", ()),)

    def compute(self, clip):
        return {"length": np.array(clip.field("duration") or 0)}


@dataclass(frozen=True)
class Faulty(ClipStage):
    """Goes wrong on the clips whose id holds ``clip``; if ``flag`` is given, only while that file exists."""

    fault: str
    clip: str = ""
    flag: str | None = None
    once: bool = False
    outputs = (Output("faulty"),)

    def compute(self, clip):
        result = np.zeros(clip.num_frames)
        if self.clip not in clip.id or (self.flag and not os.path.exists(self.flag)):
            return {"faulty": result}
        if self.once:
            os.unlink(self.flag)
        match self.fault:
            case "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            case "segfault":
                ctypes.string_at(0)
            case "hang":
                if self.flag:
                    Path(self.flag + ".pid").write_text(str(os.getpid()))
                ctypes.PyDLL(None).sleep(600)  # native code that holds the interpreter
            case "stop":
                os.kill(os.getpid(), signal.SIGSTOP)
            case "wait":
                Path(f"{self.flag}.{os.getpid()}").touch()
                while os.path.exists(self.flag):
                    time.sleep(0.05)
            case "raise":
                raise ZeroDivisionError("no luck")
            case "import":
                raise ModuleNotFoundError("No module named 'absent'")
            case "undeclared":
                clip["mel"]
            case "nan":
                result[0] = np.nan
            case "short":
                result = result[1:]
        return {"faulty": result}


@dataclass(frozen=True)
class Spread(DeviceStage):
    """A stand-in for a model: it runs out of memory above ``memory`` samples, gives NaN for silence, and hangs
    if ``scale`` is negative."""

    scale: float = 1.0
    memory: int = 1 << 40
    log: str | None = None
    outputs = (Output("spread", ("channels",), ignores=("hop_length", "memory", "log")),)

    def load(self, device):
        self._note("load")
        return self.scale

    def _note(self, text):
        if self.log:
            with open(self.log, "a") as file:
                print(text, file=file)

    def compute_batch(self, model, batch, wanted):
        self._note([len(samples) for samples in batch])
        if model < 0:
            time.sleep(600)
        if sum(map(len, batch)) > self.memory:
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return [{"spread": np.array([model * x.std() if x.any() else np.nan])} for x in batch]


@dataclass(frozen=True)
class AfterSpread(ClipStage):
    inputs = ("spread", "mel")
    outputs = (Output("scaled"),)

    def compute(self, clip):
        return {"scaled": clip["mel"][0] * clip["spread"][0] + clip.audio().max()}


def add(name, cls, **settings):
    """The overrides that add one of these stages."""
    return [f"stages.{name}._target_={__name__}.{cls}", *(f"stages.{name}.{k}={v}" for k, v in settings.items())]
