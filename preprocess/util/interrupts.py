"""Making sure that Ctrl-C stops the work, and that nothing made after it is kept.

Python raises ``KeyboardInterrupt`` wherever the main thread happens to be. In a C library's callback it is dropped, and
the library goes on with a short read. In a compiled kernel or an import it becomes another error. So the press is also
noted here, and whatever makes a result last asks ``stop_if_interrupted`` first.
"""

import _thread
import contextlib
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

_AGAIN_SECONDS = 0.2
# Those whose handlers commonly raise: Ctrl-C, and the notices of a scheduler or a timer.
_RAISING = [getattr(signal, x) for x in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM") if hasattr(signal, x)]


class _Watch:
    pressed = False
    ended = False

    def on_signal(self, *_: object) -> None:
        if not self.pressed:
            self.pressed = True
            _thread.start_new_thread(self._insist, ())  # threading's own would take a lock that may be held here
        if not self.ended and not _is_stopping():  # a second press must not cut the tidying up short
            raise KeyboardInterrupt

    def _insist(self) -> None:
        while True:
            time.sleep(_AGAIN_SECONDS)
            if self.ended:
                return
            if hasattr(signal, "pthread_kill"):  # which also ends a wait
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
            else:
                _thread.interrupt_main()


_watch: _Watch | None = None


@contextlib.contextmanager
def interruptible(afterwards: Any = signal.default_int_handler) -> Iterator[None]:
    """After Ctrl-C the block ends with ``KeyboardInterrupt``, whatever became of the one that Python raised.

    A program that ignores the signal, or has a handler of its own, is left as it is. ``afterwards`` is the handler
    from the block's end on.
    """
    global _watch
    if not _in_main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    their_hook = sys.unraisablehook

    def report_unless_interrupted(unraisable: Any) -> None:
        if not watch.pressed:
            their_hook(unraisable)

    _watch = watch = _Watch()
    try:
        sys.unraisablehook = report_unless_interrupted
        signal.signal(signal.SIGINT, watch.on_signal)
        yield
    finally:
        watch.ended = True
        _watch, sys.unraisablehook = None, their_hook
        signal.signal(signal.SIGINT, afterwards)
        if watch.pressed and not isinstance(sys.exception(), KeyboardInterrupt):
            raise KeyboardInterrupt from None


def stop_if_interrupted() -> None:
    if _watch and _watch.pressed:
        raise KeyboardInterrupt


@contextlib.contextmanager
def signals_held() -> Iterator[None]:
    """Goes around a library's calls back into Python, also in a user's program. The handlers run afterwards."""
    if not _in_main_thread():
        yield
        return
    handlers: dict[int, Any] = {}
    arrived: list[tuple[int, Any]] = []
    try:
        for number in _RAISING:
            if callable(handler := signal.getsignal(number)):
                handlers[number] = handler
                signal.signal(number, lambda *arguments: arrived.append(arguments))
        yield
    finally:
        for held, handler in handlers.items():
            signal.signal(held, handler)
        for held, frame in arrived:
            handlers[held](held, frame)


@contextlib.contextmanager
def starting_processes() -> Iterator[None]:
    """Ctrl-C reaches the whole process group. A process that is started here never gets it, and is ended by us."""
    with signals_held(), contextlib.ExitStack() as stack:
        if hasattr(signal, "pthread_sigmask"):
            from multiprocessing import resource_tracker

            resource_tracker.ensure_running()  # now, since starting it unblocks the signal
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _in_main_thread() -> bool:
    """The only one in which handlers run."""
    return threading.current_thread() is threading.main_thread()


def _is_stopping() -> bool:
    error = sys.exception()
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
