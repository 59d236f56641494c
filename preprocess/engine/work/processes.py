"""Worker processes. Each has an executor of its own, so one that dies or hangs takes down no other's work."""

import contextlib
import ctypes
import gc
import os
import signal
import struct
import sys
import tempfile
import threading
from collections import deque
from concurrent.futures import Future
from typing import Any, NamedTuple

import psutil

from preprocess.engine.job import Job
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.work.threads import one_blas_thread
from preprocess.engine.work.worker import Worker
from preprocess.io import addresses
from preprocess.store.files import Store
from preprocess.util.interrupts import starting_processes

_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"], "1"
)
# glibc would hand each clip's arrays back to the system and fault them in again, which costs as much as the STFT.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 25), "MALLOC_TRIM_THRESHOLD_": str(1 << 27)}
_STATUS = struct.Struct("qqqq64s")
_PR_SET_PDEATHSIG = 1
_IMPORT_SECONDS = 1.0


class Status(NamedTuple):
    """Where a worker is. It writes this to a small file, which can be read even when it is stuck or dead."""

    pid: int = 0
    ticks: int = 0
    task: int = -1
    position: int = 0
    stage: str = ""


class Task(NamedTuple):
    number: int
    jobs: list[Job]
    future: "Future[list[Job]]"


class WorkerProcess:
    """One worker process and the tasks given to it. ``backlog`` holds later segments of the file that it has open."""

    depth = 2  # one task at work and one waiting, so that the worker never idles

    def __init__(self, pipeline: Pipeline, store: Store) -> None:
        self.tasks: deque[Task] = deque()
        self.backlog: deque[list[Job]] = deque()
        self._arguments = pipeline, store
        self._executor: Any = None
        self._status_file = ""
        self._submitted = 0
        self._last, self._still = Status(), 0.0

    def submit(self, jobs: list[Job]) -> None:
        self._submitted += 1
        self.tasks.append(Task(self._submitted, jobs, self._start(jobs)))

    def _start(self, jobs: list[Job]) -> "Future[list[Job]]":
        from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

        if self._executor is None:
            descriptor, self._status_file = tempfile.mkstemp(prefix="preprocess-worker-")
            os.close(descriptor)
            arguments = *self._arguments, self._status_file, os.getpid()
            environment = _KEEP_MEMORY | _ONE_THREAD
            self._executor = ProcessPoolExecutor(1, initializer=_begin, initargs=arguments, env=environment)
        future: Future[list[Job]] = Future()
        try:
            with starting_processes():
                future = self._executor.submit(_run, self._submitted, jobs)
        except BrokenProcessPool as error:
            future.set_exception(error)
        return future

    def status(self) -> Status:
        with contextlib.suppress(OSError, struct.error), open(self._status_file, "rb") as file:
            *numbers, stage = _STATUS.unpack(file.read())
            return Status._make([*numbers, stage.rstrip(b"\0").decode(errors="replace")])
        return Status()

    def stalled_for(self, elapsed: float) -> float:
        """Seconds for which the worker has had a task and made no progress, given those since the last call."""
        status = self.status()
        self._still = self._still + elapsed if self.tasks and status == self._last else 0.0
        self._last = status
        return self._still

    def stop(self) -> None:
        """End the process at once. The next task starts another."""
        if self._executor is not None:
            self._executor.shutdown(wait=True, kill_workers=True)
            with contextlib.suppress(OSError):
                os.unlink(self._status_file)
        self._executor, self._still = None, 0.0
        self.tasks.clear()


class InlineWorker(WorkerProcess):
    """``workers=0``: the work is done in this process, where a debugger can reach it and nothing guards it."""

    depth = 1

    def __init__(self, pipeline: Pipeline, store: Store) -> None:
        super().__init__(pipeline, store)
        self._worker = Worker(pipeline, store, lambda position, stage: None)

    def _start(self, jobs: list[Job]) -> "Future[list[Job]]":
        future: Future[list[Job]] = Future()
        with one_blas_thread():
            future.set_result(self._worker.run(jobs))
        return future

    def stop(self) -> None:
        self._worker.close()


class _InWorker:
    def __init__(self, pipeline: Pipeline, store: Store, status_file: str) -> None:
        self.worker, self.task = Worker(pipeline, store, self.report), -1
        self._status, self._ticks = open(status_file, "r+b", buffering=0), 0  # noqa: SIM115 - open for the worker's life

    def report(self, position: int, stage: str) -> None:
        self._ticks += 1
        self._status.seek(0)
        self._status.write(_STATUS.pack(os.getpid(), self._ticks, self.task, position, stage.encode()))


_in_worker: _InWorker


def _begin(pipeline: Pipeline, store: Store, status_file: str, parent: int) -> None:
    global _in_worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the main process ends the workers
    die_with(parent)
    addresses.allow_all()
    # The first clip imports what its stages need, and searching those many objects for garbage adds a fifth to that.
    gc.disable()
    timer = threading.Timer(_IMPORT_SECONDS, gc.enable)
    timer.daemon = True
    timer.start()
    _in_worker = _InWorker(pipeline, store, status_file)
    _in_worker.report(0, "")


def _run(task: int, jobs: list[Job]) -> list[Job]:
    _in_worker.task = task
    done = _in_worker.worker.run(jobs)
    _in_worker.task = -1
    _in_worker.report(0, "")
    return done


def die_with(parent: int) -> None:
    """A worker that outlived a killed run could overwrite the next run's files."""

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    if sys.platform == "linux":  # this works even while native code holds the interpreter
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)
    else:  # on Windows getppid never changes, and in a virtual environment it names a launcher
        threading.Thread(target=watch, daemon=True).start()
