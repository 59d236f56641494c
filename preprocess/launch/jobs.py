"""What a launcher has run elsewhere: one shard, or the finishing step."""

import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from preprocess.config.build import build_settings
from preprocess.display.messages import print_summary, printable, showing_messages
from preprocess.display.progress import Progress
from preprocess.engine.result import Summary
from preprocess.engine.run import Run
from preprocess.errors import PreprocessError
from preprocess.launch.exporting import export_if_asked
from preprocess.store.ownership.state import write_state

FINISH = "finish"  # in the names of the finishing job's files, where a shard has its index


@dataclass
class ClusterJob:
    """A job that is requeued starts over, which is right, since the journal holds what is done."""

    config: dict[str, Any]
    count: int
    search_path: list[str]
    results: Path
    may_finish: bool = False  # whether the last shard to end writes the manifest

    def __call__(self, index: int | None) -> None:
        """Shard ``index``, or with None the finishing step. Leaves its outcome in ``results``."""
        # submitit ignores SIGTERM. The workers do not, and the run would blame their deaths on the clips.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        sys.path.extend(x for x in self.search_path if x not in sys.path)
        config = self.config | {"shard": {"index": index or 0, "count": self.count}}
        marker = self.results / f"{FINISH if index is None else index}.json"
        try:
            with showing_messages(), Progress() as progress:
                run = Run(build_settings(config))
                if index is None:
                    summary = Summary("run", run.root)
                    run.finish_if_last(summary, progress.of_clips)
                else:
                    summary = run.execute(progress.of_clips, may_finish=self.may_finish)
        except PreprocessError as error:
            print(printable(f"error: {error}"), file=sys.stderr)
            write_state(marker, {"error": str(error)})
            sys.exit(error.exit_status)
        print_summary(summary)
        leave_outcome(marker, summary)
        # The process that launched the jobs may not have waited. If it has, it finds the export done, or its fault.
        try:
            with showing_messages():
                export_if_asked(run.settings, summary, is_shard=True)
        except PreprocessError as error:
            print(printable(f"error: {error}"), file=sys.stderr)
            sys.exit(error.exit_status)


def leave_outcome(path: Path, summary: Summary) -> None:
    write_state(path, {"summary": vars(summary) | {"output_dir": None}})
