import multiprocessing
import os
import signal

import pytest

from preprocess.corrections.record import Record
from preprocess.store import files
from preprocess.store.journal import writer
from tests.engine.history import History
from tests.support import run


def run_and_die(countdown, corpus, out, overrides):
    """A real SIGKILL just before or after the n-th change to the disk. Times are frozen, so they prove nothing."""

    def deadly(function):
        def wrapped(*arguments, **keywords):
            tick()
            result = function(*arguments, **keywords)
            tick()
            return result

        return wrapped

    def tick():
        nonlocal countdown
        if (countdown := countdown - 1) == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def replace(source, target, move=os.replace):
        if os.path.exists(target):
            os.utime(source, ns=(0, os.stat(target).st_mtime_ns))
        move(source, target)

    files.os.replace, os.rename, os.fsync = deadly(replace), deadly(os.rename), deadly(lambda _: None)
    writer.Writer.record = deadly(writer.Writer.record)
    run(corpus, out, *overrides)


@pytest.mark.parametrize("layout", ["native", "packed"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.long
def test_any_history_ends_equal_to_a_clean_run(tmp_path, layout, seed):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.engine.warm"])
    history, kills = History(tmp_path, seed, layout), 0
    for _ in range(6):
        for _ in range(history.random.randint(1, 3)):
            history.change()
            history.change()
            history.correct()
            history.correct()
            overrides = history.overrides + history.shards()[0]
            countdown = round(2 ** history.random.uniform(0, 7))
            process = context.Process(target=run_and_die, args=(countdown, history.corpus, history.out, overrides))
            process.start()
            process.join()
            assert process.exitcode in (0, -signal.SIGKILL)
            kills += process.exitcode != 0
        history.finish_and_compare()
    assert kills >= 3
    assert Record.of(history.out).applied
