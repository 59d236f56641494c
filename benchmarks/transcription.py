"""The speed and memory of the curate recipe with its defaults, and what int8 does to Whisper's words.

python -m benchmarks.transcription DATA [--only speed,memory,precision] [--model NAME] [--peers FOLDER]
    [--talk FOLDER] [--rounds 3] [--minutes 180] [--speech 1.0] [--windows N]

DATA holds librispeech and conversation. --peers is a folder into which faster-whisper is installed.
speed takes the recordings in --talk, or else the first 6 minutes of the longest conversation.
memory makes one file of so many --minutes, of which the share --speech is LibriSpeech's readers and the rest silence.
"""

import contextlib
import itertools
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import soundfile

from benchmarks.curation import command, rows
from benchmarks.harness import machine, parser_for, run_benches
from preprocess import load_audio
from preprocess.models.checkpoint import locate
from preprocess.models.recognition.conversion import converted
from preprocess.models.recognition.recognizer import Recognizer
from preprocess.models.recognition.spectrogram import RATE
from preprocess.models.recognition.whisper_vocabulary import FILES, TOKENIZER
from preprocess.stages.transcription.listening import DEFAULT_MODEL, LONGEST
from preprocess.util.cores import cores_for_models
from tests.talks import word_errors

FASTER = """
import sys
sys.path.append(sys.argv[1])
import faster_whisper
model = faster_whisper.WhisperModel(sys.argv[2], device="cpu", compute_type="int8", cpu_threads=int(sys.argv[3]))
for path in sys.argv[4:]:
    print(*(segment.text for segment in model.transcribe(path, beam_size=1, temperature=0, vad_filter=True)[0]))
"""


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak of all its processes' PSS, in which a page that they share counts once
    output: str

    def __str__(self):
        return f"{self.seconds:.0f} s, {self.cpu_seconds:.0f} s of CPU, {self.megabytes:.0f} MB"


def measured(*line):
    """A whole process with its children, on Linux."""
    before, started, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(list(map(str, line)), stdout=output)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):  # one has just ended
                peak = max(peak, sum(x.memory_full_info().pss for x in [process, *process.children(True)]))
            time.sleep(0.5)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, line)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        output.seek(0)
        return Measured(time.perf_counter() - started, cpu_seconds, peak / 1e6, output.read())


def curate(corpus, out, model):
    shutil.rmtree(out, ignore_errors=True)
    return measured(*command("curate", corpus, out, f"stages.transcribe.model={model}"))


def bench_speed(data, work, arguments):
    """Whole processes in turns, on the same converted weights."""
    if not (talk := arguments.talk):
        (talk := work / "talk").mkdir()
        longest = max(data.glob("conversation/*.flac"), key=lambda path: soundfile.info(path).duration)
        soundfile.write(talk / longest.name, load_audio(longest, sample_rate=RATE)[: 360 * RATE], RATE)
    checkpoint = locate(arguments.model, also=FILES)
    model = shutil.copytree(converted(checkpoint, "int8"), work / "model")
    shutil.copy(Path(checkpoint.folder, TOKENIZER), model)
    for _ in range(arguments.rounds):
        ours = curate(talk, work / "out", arguments.model)
        found = rows(work / "out") + [x["row"] for x in rows(work / "out", "rejected.jsonl") if "row" in x]
        print(f"curate: {ours}, {sum(len(row['text'].split()) for row in found)} words in segments", flush=True)
        if arguments.peers:
            theirs = measured(sys.executable, "-c", FASTER, arguments.peers, model, cores_for_models(), *talk.iterdir())
            print(f"faster-whisper: {theirs}, {len(theirs.output.split())} words")
            print(f"  {theirs.seconds / ours.seconds:.2f}x, and {theirs.cpu_seconds / ours.cpu_seconds:.2f}x by CPU")


def bench_memory(data, work, arguments):
    clips = itertools.cycle(sorted(data.glob("librispeech/*/*/*/*.flac")))
    with soundfile.SoundFile(work / "long.flac", "w", RATE, 1) as file:
        while file.frames < arguments.minutes * 60 * RATE:
            samples = load_audio(next(clips))
            file.write(samples)
            for _ in range(round(len(samples) / RATE * (1 / arguments.speech - 1))):
                file.write(np.zeros(RATE, np.int16))
    run = curate(work / "long.flac", work / "out", arguments.model)
    minutes = sum(row["duration"] for row in rows(work / "out")) / 60
    print(f"{arguments.minutes:g} minutes, of which {minutes:.1f} are kept: {run}")


def bench_precision(data, work, arguments):
    """Each reader's clips are joined into windows. The first of every reader comes before any second."""
    lines = (line for path in data.glob("librispeech/*/*/*/*.trans.txt") for line in path.read_text().splitlines())
    texts = dict(line.split(" ", 1) for line in lines)
    readers = [list(_windows(sorted(x.glob("*/*.flac")), texts)) for x in sorted(data.glob("librispeech/*/*/"))]
    windows = [x for turn in itertools.zip_longest(*readers) for x in turn if x][: arguments.windows]
    for precision in ("int8", "float32"):
        model = Recognizer(locate(arguments.model, also=FILES), "cpu", precision, cores_for_models())
        errors = []
        for start in range(0, len(windows), model.together):
            clips, truths = zip(*windows[start : start + model.together], strict=True)
            errors += map(word_errors, truths, (x.text for x in model.listen(clips, ["en"] * len(clips))))
        wrong, words = np.sum(errors, 0)
        print(f"{precision}: {wrong} of {words} words are wrong, or {wrong / words:.2%}", flush=True)


def _windows(paths, texts):
    samples, text = np.zeros(0, np.float32), ""
    for path in paths:
        clip = load_audio(path)
        if len(samples) + len(clip) > LONGEST * RATE:
            yield samples, text
            samples, text = samples[:0], ""
        samples, text = np.concatenate([samples, clip]), f"{text} {texts[path.stem]}"
    yield samples, text


def main():
    parser = parser_for(globals())
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--talk", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=180)
    parser.add_argument("--speech", type=float, default=1.0)
    parser.add_argument("--windows", type=int)
    arguments = parser.parse_args()
    print(machine())
    run_benches(arguments, arguments.data.resolve())


if __name__ == "__main__":
    main()
