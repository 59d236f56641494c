"""Stages as a user would write them, which give fields, filter, make new clips and fit files."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from preprocess import ClipError
from preprocess.stages import (
    AudioStage,
    ClipStage,
    DeviceStage,
    Field,
    FittedStage,
    Output,
    Segment,
    SegmentStage,
    SummaryStage,
    VariantStage,
    Waveform,
)


def add(name, cls, **settings):
    """The overrides that add one of these stages."""
    return [f"stages.{name}._target_={__name__}.{cls}", *(f"stages.{name}.{k}={v}" for k, v in settings.items())]


def note(text):
    """So that a test can tell what was computed, in any process."""
    if path := os.environ.get("STAGE_LOG"):
        with open(path, "a") as file:
            print(text, file=file)


@dataclass(frozen=True)
class Band(ClipStage):
    """The loudest mel band, which rises with a tone's pitch."""

    plus: int = 0
    inputs = ("mel",)
    outputs = (Field("band"),)

    def compute(self, clip):
        note(f"band {clip.id}")
        return {"band": clip["mel"].mean(1).argmax() + self.plus}


@dataclass(frozen=True)
class Gives(ClipStage):
    value: str = "None"
    name: str = "value"

    @property
    def outputs(self):
        return (Field(self.name),)

    def compute(self, clip):
        return {self.name: eval(os.environ.get("VALUE", self.value))}


@dataclass(frozen=True)
class Hear(DeviceStage):
    """Stands in for a recogniser, and keeps a listed text."""

    word: str = "heard"
    fields = ("text",)
    outputs = (Field("text"), Field("text_origin"))

    def load(self, device):
        return self.word

    def prepare(self, clip):
        note(f"hear {clip.id}")
        return clip.field("text"), clip.num_frames

    def compute_batch(self, model, batch, wanted):
        return [{"text": x or f"{model} {n}", "text_origin": "corpus" if x else "model"} for x, n in batch]


@dataclass(frozen=True)
class TextAsArray(ClipStage):
    outputs = (Output("text", (), "str"),)

    def compute(self, clip):
        return {"text": np.array(f"about {clip.id}")}


@dataclass(frozen=True)
class NotQuiet(ClipStage):
    least: float = 0.1

    def compute(self, clip):
        note(f"filter {clip.id}")
        if clip.audio().max() < self.least:
            raise ClipError("too_quiet", f"{clip.id} is too quiet.")


@dataclass(frozen=True)
class SaysNo(ClipStage):
    outputs = ()

    def compute(self, clip):
        return False


@dataclass(frozen=True)
class Table(SummaryStage):
    outputs = (Output("table"),)

    def summarize(self, data, out):
        out.json("table.json", [])


@dataclass(frozen=True)
class Reads(ClipStage):
    name: str = "table"
    outputs = (Output("read", ()),)

    @property
    def inputs(self):
        return (self.name,)

    def compute(self, clip):
        return {"read": 0}


@dataclass(frozen=True, kw_only=True)
class Slower(AudioStage):
    """Twice as long."""

    stored = False

    def transform(self, clip):
        return Waveform(np.repeat(clip.audio(), 2), clip.grid.sample_rate)


@dataclass(frozen=True)
class Skip(AudioStage):
    """Without its start, softer, and at another rate."""

    seconds: float = 0.05
    rate: int = 16000
    outputs = (Field("skipped"),)

    def transform(self, clip):
        note(f"skip {clip.id}")
        samples = 0.9 * clip.audio(self.rate)[round(self.seconds * self.rate) :]
        return Waveform(samples, self.rate, start=self.seconds, fields={"skipped": self.seconds})


@dataclass(frozen=True)
class Louder(AudioStage, DeviceStage):
    """Stands in for a network that gives audio. A text makes it a little louder still."""

    gain: float = 1.1
    fields = ("text",)

    def load(self, device):
        return self.gain

    def prepare(self, clip):
        return clip.id, clip.audio(), clip.grid.sample_rate, len(clip.field("text") or "")

    def compute_batch(self, model, batch, wanted):
        for clip_id, *_ in batch:
            note(f"louder {clip_id}")
        return [Waveform((model + letters / 1000) * samples, rate) for _, samples, rate, letters in batch]


@dataclass(frozen=True)
class GivesAudio(AudioStage):
    audio: str

    def transform(self, clip):
        return eval(self.audio)


@dataclass(frozen=True)
class Onset(ClipStage):
    """When the sound begins in the source."""

    outputs = (Field("onset"),)

    def compute(self, clip):
        return {"onset": clip.source_time((np.abs(clip.audio()) > 0.05).argmax() / clip.grid.sample_rate)}


@dataclass(frozen=True)
class Peaks(ClipStage):
    """For the stage that cuts."""

    only_for_cutting = True
    outputs = (Output("peaks", ("channels",), ignores=("hop_length",)),)

    def compute(self, clip):
        note(f"peaks {clip.id}")
        return {"peaks": [clip.audio().max(), clip.audio().argmax()]}


@dataclass(frozen=True)
class Ends(SegmentStage):
    """A clip's first and last part, which overlap."""

    share: float = 0.8
    inputs = ("peaks",)
    outputs = (Field("end"), Field("speaker"))

    def segments(self, clip):
        note(f"cut {clip.id}")
        if clip["peaks"][0] > 0:
            speaker = f"voice{int(clip['peaks'][1]) % 2}"
            yield Segment(clip.seconds * (1 - self.share), clip.seconds, {"end": "last", "speaker": speaker})
            yield Segment(0, clip.seconds * self.share, {"end": "first"})


@dataclass(frozen=True)
class Spans(SegmentStage):
    spans: list[list[float]]

    def segments(self, clip):
        return [Segment(*span) for span in self.spans]


@dataclass(frozen=True)
class Noisy(VariantStage):
    """Drops every fifth sample and adds noise of a random level."""

    most: float = 0.02
    name: str = "noisy"
    splits: tuple[str, ...] = ("train",)
    outputs = (Field("noise"),)

    def variants(self, fields, random):
        return {self.name: {"noise": random.uniform(0.5, 1) * self.most}}

    def vary(self, samples, sample_rate, fields, random):
        samples += random.normal(0, fields["noise"], len(samples)).astype(np.float32)
        return np.delete(samples, np.s_[::5])


@dataclass(frozen=True)
class Centred(FittedStage, ClipStage):
    """The mel's first band less its mean over the sample. While the file that FIT_FLAG names exists, fitting does what
    that says."""

    power: int = 1
    scale: float = 1.0
    fit_ignores = ("scale",)
    inputs = ("mel",)
    outputs = (Output("centred"),)

    def fit(self, clips):
        note("fit")
        flag = Path(os.environ.get("FIT_FLAG", "/no/such/flag"))
        if flag.exists() and flag.read_text() == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if flag.exists() and flag.read_text() == "raise":
            raise ZeroDivisionError("no luck")
        while flag.exists():
            time.sleep(0.05)
        mean = np.concatenate([clip["mel"][0] ** self.power for clip in clips]).mean()
        return {"mean": mean, "ids": [clip.id for clip in clips]}

    def compute(self, clip):
        return {"centred": self.scale * (clip["mel"][0] ** self.power - self.fitted["mean"])}


@dataclass(frozen=True)
class Words(FittedStage, DeviceStage):
    """Numbers for words, which never move; 0 for an unknown one."""

    fitted_file = "words.json"
    fit_ignores = ("audio", "hop_length")
    fields = ("text",)
    outputs = (Output("word_ids", ("words",), "int64"),)

    def fit(self, clips):
        words = sorted({word for clip in clips for word in clip.field("text").split()})
        return {word: number for number, word in enumerate(words, 1)}

    def load(self, device):
        return dict(self.fitted)

    def prepare(self, clip):
        return clip.field("text").split()

    def compute_batch(self, model, batch, wanted):
        return [{"word_ids": [model.get(word, 0) for word in words]} for words in batch]


@dataclass(frozen=True)
class Clashing(Words):
    fitted_file = "stats.json"


@dataclass(frozen=True)
class Doubling(Centred):
    def compute(self, clip):
        mean = self.fitted["mean"]
        mean *= 2


@dataclass(frozen=True)
class Flaky(ClipStage):
    """A filter that runs out of memory on the clips that FLAKY names."""

    def compute(self, clip):
        if clip.id in os.environ.get("FLAKY", "").split():
            raise MemoryError


@dataclass(frozen=True)
class Relay(ClipStage):
    reads: str
    writes: str

    @property
    def fields(self):
        return (self.reads,)

    @property
    def outputs(self):
        return (Field(self.writes),)

    def compute(self, clip):
        return {self.writes: clip.field(self.reads)}


@dataclass(frozen=True)
class ByBook(SegmentStage):
    inputs = ("mel",)
    fields = ("book",)
    outputs = (Field("said"),)

    def segments(self, clip):
        return [Segment(0, clip.seconds / 2, {"said": clip.field("book")})]


@dataclass(frozen=True)
class Notes(ClipStage):
    """Reads a file beside each recording."""

    outputs = (Field("note"),)

    def side_input(self, clip_id, source):
        return Path(source).with_suffix(".note").read_text()

    def compute(self, clip):
        note(f"notes {clip.id}")
        path = Path(clip.source).with_suffix(".note")
        if (text := path.read_text()) == "edited meanwhile":
            path.write_text("later")
        return {"note": text}


@dataclass(frozen=True)
class Tokens(ClipStage):
    hertz: float = 25
    outputs = (Output("tokens", ("steps",), "int64", rate=25),)

    def compute(self, clip):
        return {"tokens": np.arange(round(clip.seconds * self.hertz))}


@dataclass(frozen=True)
class OneBuffer(DeviceStage):
    batch_seconds: float = 0.1
    outputs = (Output("length", ("channels",)),)

    def load(self, device):
        return np.zeros(1, np.float32)

    def compute_batch(self, model, batch, wanted):
        (model[0],) = map(len, batch)
        return [{"length": model}]


@dataclass(frozen=True)
class NoisyBeside(Noisy):
    def side_input(self, clip_id, source):
        return ""
