"""Who may write in a directory at the same time: only different shards of one and the same run."""

import logging
import time
from pathlib import Path
from typing import Any

from preprocess.errors import DirectoryError
from preprocess.store.format.info import require_ours
from preprocess.store.journal import liveness
from preprocess.store.journal.writer import Writer
from preprocess.store.ownership.ledger import Ledger

log = logging.getLogger(__name__)
# In place of a shard's index. These work alone, so every later process of the run waits for them to end.
FITTER, FINISHER = "fit", "finish"
_ALONE = FITTER, FINISHER


def claim(root: Path, about: dict[str, Any]) -> Writer:
    """``about`` has the "run" that this process is part of (None if it works alone) and its "shard"."""
    require_ours(root)
    try:
        writer = Writer(root, about)
    except OSError as error:
        raise DirectoryError(f"Cannot write in output_dir {root}: {error.strerror}. Choose another folder.") from None
    try:
        earlier = writer.earlier()
        mates = [x for x in earlier if about["run"] is not None and x[1].get("run") == about["run"]]
        twins = [x for x in mates if x[1].get("shard") == about["shard"] and about["shard"] not in _ALONE]
        if rival := liveness.first_alive([x for x in earlier if x not in mates] + twins):
            process = rival[1].get("process", {})
            raise DirectoryError(
                f"{root} is in use by another run (process {process.get('pid')} on {process.get('host')}). Wait for it "
                "to end, or choose another output_dir. Only shards with the same settings and count work side by side."
            )
        _wait_for([x for x in mates if x[1].get("shard") in _ALONE])
        Ledger(root).catch_up()
    except BaseException:
        writer.__exit__()
        raise
    return writer


def _wait_for(writers: list[tuple[Path, dict[str, Any]]]) -> None:
    said = False
    while alive := liveness.first_alive(writers):
        if alive[1]["shard"] == FITTER and not said:
            log.info("Waiting for another shard, which is fitting a stage.")
            said = True
        time.sleep(0.1)


def shards_at_work(writer: Writer) -> bool:
    """Whether a shard that came before ``writer`` is still running. Later ones wait for ``writer`` to end."""
    return liveness.first_alive(writer.earlier()) is not None


def require_alone(writer: Writer, why: str) -> None:
    if shards_at_work(writer):
        raise DirectoryError(f"{why}, and other shards are at work in {writer.root}. Let them end, then run again.")
