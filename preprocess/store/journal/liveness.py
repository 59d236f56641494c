"""Whether another writer is still at work: by its process on this machine, by its heartbeat from any other."""

import contextlib
import os
import socket
import time
from pathlib import Path
from typing import Any

import orjson
import psutil

from preprocess.store.ownership.state import remove_state, rename_state

ALIVE = "alive"
SILENT = "silent"  # the last heartbeat of a writer whose machine may have gone down
BEAT_SECONDS = 2.0
SILENCE_SECONDS = 30.0  # watched without a beat, a writer is taken for dead
_LONG_DEAD_SECONDS = 3600.0  # far beyond any skew between clocks


def this_process() -> dict[str, Any]:
    return {"host": socket.gethostname(), "machine": _machine(), "pid": os.getpid(), "started": _started(os.getpid())}


def _machine() -> str:
    """Equal for processes that can see each other. Containers may share a host name, and a reboot reuses ids."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip() + os.readlink("/proc/self/ns/pid")
    except OSError:
        return socket.gethostname()


def _started(pid: int) -> float | None:
    """Seconds from boot to the process's start, which tells it from a later one with its id; None if it has ended."""
    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else process.create_time() - psutil.boot_time()
    except psutil.NoSuchProcess:
        return None


def beat(folder: Path, state: dict[str, float]) -> None:
    """Raises ``FileNotFoundError`` if another writer has retired this one."""
    with open(folder / ALIVE, "r+b") as file:
        file.write(orjson.dumps(state).ljust(200))


def retire(folder: Path, *, silent: bool = False) -> None:
    """Mark a writer as ended. Without its scratch folder, one that was only stalled cannot write another file."""
    remove_state(folder / "scratch")
    with contextlib.suppress(OSError):
        if silent:
            rename_state(folder / ALIVE, folder / SILENT)
        else:
            remove_state(folder / ALIVE)


def first_alive(writers: list[tuple[Path, dict[str, Any]]]) -> tuple[Path, dict[str, Any]] | None:
    """One of ``writers`` that is at work, or None. Those found dead are retired."""
    watched = {}
    for folder, about in writers:
        process = about.get("process", {})
        if process.get("machine") == _machine():
            started = _started(process["pid"])
            if started is not None and abs(started - process["started"]) < 2 and (folder / ALIVE).exists():
                return folder, about
            retire(folder)
        elif (pulse := _pulse(folder)) and time.time() - pulse[0] < _LONG_DEAD_SECONDS:
            watched[folder] = about, pulse[1]
        else:
            retire(folder, silent=True)
    deadline = time.monotonic() + SILENCE_SECONDS
    while watched and time.monotonic() < deadline:
        time.sleep(BEAT_SECONDS / 8)
        for folder, (about, before) in list(watched.items()):
            if (pulse := _pulse(folder)) is None:
                del watched[folder]
            elif pulse[1] != before:
                return folder, about
    for folder in watched:
        retire(folder, silent=True)
    return None


def _pulse(folder: Path) -> tuple[float, bytes] | None:
    try:
        with open(folder / ALIVE, "rb") as file:  # opening is what makes NFS fetch fresh content
            return os.fstat(file.fileno()).st_mtime, file.read()
    except FileNotFoundError:
        return None
