"""What the benchmarks share: the peers' environments, large corpora made from small ones, and timing a process."""

import argparse
import contextlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil
import soundfile

REPO = Path(__file__).resolve().parent.parent
JOBS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


# Python must be free to keep its compiled files, as it is for users.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def environment(name, python, *requirements):
    """The interpreter of a virtual environment for peers, made on first use. None if ``python`` is not there."""
    folder = REPO / f".venv-{name}"
    if not (folder / "ready").exists():
        if not python or not shutil.which(python):
            return None
        subprocess.run([python, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", *requirements], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


def peers():
    packages = "torch", "transformers", "librosa", "soxr", "lhotse==1.33.*", "urllib3"
    return environment("peers", sys.executable, "--constraint", REPO / "constraints.txt", *packages)


def code_of(commit, folder):
    """Unpack a commit of this repository into a new folder."""
    folder.mkdir()
    archive = subprocess.run(["git", "archive", commit], cwd=REPO, check=True, capture_output=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def repeated(files, folder, hours):
    """A folder of links to ``files``, over and over, that holds so many hours. Returns its length in seconds."""
    lengths, total, number = [soundfile.info(path).duration for path in files], 0.0, 0
    while total < hours * 3600:
        turn, index = divmod(number, len(files))
        (folder / f"s{turn}").mkdir(parents=True, exist_ok=True)
        (folder / f"s{turn}/{turn}-{files[index].name}").symlink_to(files[index].resolve())
        total, number = total + lengths[index], number + 1
    return total


class Timed(NamedTuple):
    seconds: float
    main_mb: float  # peak resident memory, sampled
    worker_mb: float
    output: str


def timed(*command, env=None, cwd=None, status=0):
    """Run a whole process."""
    os.sync()
    with tempfile.TemporaryFile("w+") as output:
        started, peaks = time.perf_counter(), [0.0, 0.0]
        environment = os.environ | (env or {})
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=environment, cwd=cwd)
        while True:
            try:
                code = process.wait(0.2)
                break
            except subprocess.TimeoutExpired:
                with contextlib.suppress(psutil.Error):
                    peaks[0] = max(peaks[0], peak_mb(psutil.Process(process.pid)))
                    peaks[1] = max([peaks[1], *map(peak_mb, psutil.Process(process.pid).children())])
        seconds = time.perf_counter() - started
        output.seek(0)
        said = output.read()
    if code != status:
        raise SystemExit(f"{command} ended with status {code}:\n{said}")
    return Timed(seconds, *peaks, said)


def peak_mb(process):
    with contextlib.suppress(OSError, IndexError):  # Linux keeps the true peak
        return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return process.memory_info().rss / 1e6


def mean_seconds(function, at_least=0.0):
    """The mean time of a call, over as many as fill ``at_least`` seconds, and the last result."""
    started, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - started < at_least:
        result, calls = function(), calls + 1
    return (time.perf_counter() - started) / calls, result


def row(work, beside, mine, theirs, note=""):
    """Speeds are multiples of real time."""
    print(f"| {work} | {beside} | {mine:,.1f} | {theirs:,.1f} | {mine / theirs:.2f}x | {note} |", flush=True)


def ours(corpus, out, *overrides, fresh=True):
    if fresh:
        shutil.rmtree(out, ignore_errors=True)
    return timed(
        sys.executable, "-m", "preprocess", "+recipe=tts", f"corpus.path={corpus}", f"output_dir={out}", *overrides
    )


def machine():
    names = (
        [x.partition(":")[2].strip() for x in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in x]
        if sys.platform == "linux"
        else []
    )
    return f"{names[0] if names else platform.processor()}, {os.cpu_count()} cores, Python {platform.python_version()}"


def parser_for(module):
    """The arguments of a module whose ``bench_`` functions take the data, a folder to work in and these arguments."""
    benches = {name.removeprefix("bench_"): bench for name, bench in module.items() if name.startswith("bench_")}
    parser = argparse.ArgumentParser(
        description=module["__doc__"], formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default=",".join(benches))
    parser.set_defaults(benches=benches)
    return parser


def run_benches(arguments, data, shared_work=None):
    """Each gets an empty folder, unless they build on each other's files in ``shared_work``."""
    for name in arguments.only.split(","):
        with tempfile.TemporaryDirectory() as work:
            arguments.benches[name](data, shared_work or Path(work), arguments)
        sys.stdout.flush()
