"""How the command's process ends, above all after Ctrl-C."""

import contextlib
import gc
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from preprocess.util.interrupts import interruptible

INTERRUPTED = 130
_MESSAGE = "\nInterrupted. Finished work is kept; run the same command again to go on.\n"
_GRACE_SECONDS = 5.0  # for tidying up


def run_and_exit(command: Callable[[], int]) -> NoReturn:
    said = threading.Event()
    try:
        with interruptible(afterwards=signal.SIG_IGN):  # all that is left then is to exit
            _end_by_force_if_stuck(said)
            status = command()
    except KeyboardInterrupt:
        status = INTERRUPTED
        said.set()
        sys.stderr.write(_MESSAGE)
        exec("")  # Python would die by the signal if that had cut its last exec short, as in making a dataclass
    if any(thread.name == "preprocess-device" for thread in threading.enumerate()):
        sys.stdout.flush()
        os._exit(status)  # shutting the interpreter down under a model that is still running would abort
    gc.freeze()  # or shutting down would search all of torch and transformers for garbage
    sys.exit(status)


def _end_by_force_if_stuck(said: threading.Event) -> None:
    """Python handles no signal while a compiled kernel runs, but it does write its number to a socket at once.

    Ending by force is as safe as a kill, after which the same command goes on.
    """
    ours, pythons = socket.socketpair()
    pythons.setblocking(False)
    signal.set_wakeup_fd(pythons.detach(), warn_on_full_buffer=False)

    def watch() -> None:
        while signal.SIGINT not in ours.recv(64):
            continue
        time.sleep(_GRACE_SECONDS)
        with contextlib.suppress(OSError):
            os.write(2, b"" if said.is_set() else _MESSAGE.encode())
        os._exit(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()
