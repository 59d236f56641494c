"""The threads that run batches: one for a GPU, and on the CPU several, each with a share of the cores.

Cores that work on one matrix product wait for the slowest at its end, and idle between products. With a batch each they
do neither.
"""

import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from preprocess.errors import RunError

T = TypeVar("T")
_CLOSE_SECONDS = 2.0
_MOST_THREADS = 8  # each holds a batch's activations


class DeviceThreads(Generic[T]):
    """``cores`` is None where PyTorch is not in use, and ``side_by_side`` whether calls of ``run`` may overlap."""

    def __init__(self, run: Callable[[T], T], device: str, cores: int | None, *, side_by_side: bool) -> None:
        self._run, self._device, self._cores = run, device, cores or 1
        self._torch: Any = sys.modules.get("torch") if cores else None
        cores_each = -(-self._cores // _MOST_THREADS)
        self.count = self._cores // cores_each if side_by_side else 1
        self._inbox: SimpleQueue[tuple[T, int, Future[T]] | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        for _ in range(self.count):
            ready: Future[None] = Future()
            # A daemon, so that a hung model cannot keep the process from ending.
            self._threads.append(
                threading.Thread(target=self._serve, args=(ready,), name="preprocess-device", daemon=True)
            )
            self._threads[-1].start()
            if error := ready.exception():
                self.close()
                raise RunError(
                    f"PyTorch cannot be set up on {device}: {type(error).__name__}: {error}. Check the device and "
                    "run again; finished work is kept."
                ) from error

    def submit(self, batch: T, sharers: int) -> Future[T]:
        """``sharers``, from 1 to ``count``, is how many batches will have the cores at once."""
        future: Future[T] = Future()
        self._inbox.put((batch, self._cores // sharers, future))
        return future

    def _serve(self, ready: Future[None]) -> None:
        try:
            if self._torch:  # both settings belong to the thread
                self._torch.set_num_threads(self._cores)
                if self._device != "cpu":
                    self._torch.cuda.set_device(self._device)
        except BaseException as error:
            ready.set_exception(error)
            return
        ready.set_result(None)
        while order := self._inbox.get():
            batch, cores, future = order
            if future.set_running_or_notify_cancel():
                try:
                    self._use(cores)
                    future.set_result(self._run(batch))
                except BaseException as error:
                    future.set_exception(error)
        self._use(self._cores)  # the last number that was set is what the caller's later threads start with

    def _use(self, cores: int) -> None:
        if self.count > 1 and self._torch and self._torch.get_num_threads() != cores:
            self._torch.set_num_threads(cores)

    def close(self) -> None:
        deadline = time.monotonic() + _CLOSE_SECONDS
        for _ in self._threads:
            self._inbox.put(None)
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
