"""Kill real runs at random moments, with edits in between, and check that each history ends equal to a clean run.

python -m scripts.soak [--kills 200] [--seed 0]
"""

import argparse
import itertools
import logging
import subprocess
import tempfile
import time
from pathlib import Path

from tests.engine.history import History
from tests.support import command, environment


def kill_some(history: History) -> int:
    """Start shards side by side, with worker processes, and kill them at a random moment after they begin to write."""
    arguments = "+recipe=tts", f"corpus.path={history.corpus}", f"output_dir={history.out}", *history.overrides
    journal = history.out / ".preprocess/journal"
    before = set(journal.glob("[0-9]*"))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "env": environment()}
    processes = [subprocess.Popen(command(*arguments, *shard, "workers=1"), **quiet) for shard in history.shards()[:2]]

    def writing() -> bool:
        return any(x.parent not in before and x.stat().st_size for x in journal.glob("[0-9]*/records.jsonl"))

    while any(x.poll() is None for x in processes) and not writing():
        time.sleep(0.005)
    time.sleep(history.random.choice([0.02, 0.3, 1.0, 2.0]) * history.random.random())
    for process in processes:
        process.kill()
    for process in processes:
        errors = process.communicate()[1]
        assert process.returncode in (0, -9), errors.decode()
    return sum(process.returncode == -9 for process in processes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.getLogger("preprocess").setLevel(logging.ERROR)  # the histories give cause for many warnings
    kills = comparisons = 0
    for seed in itertools.count(arguments.seed):
        layout = ("native", "packed")[seed % 2]
        with tempfile.TemporaryDirectory() as folder:
            history = History(Path(folder), seed, layout, clips=120)
            for _ in range(6):
                for _ in range(history.random.randint(1, 3)):
                    for _ in range(4):
                        history.change()
                        history.correct()
                    kills += kill_some(history)
                history.finish_and_compare()
                comparisons += 1
        print(
            f"seed {seed}, {layout}: {kills} SIGKILLs and {comparisons} comparisons so far, no difference", flush=True
        )
        if kills >= arguments.kills:
            return


if __name__ == "__main__":
    main()
