"""A run's export, for whichever process starts or ends the run. It loads nothing for a run that has none."""

import logging

from preprocess.display.messages import print_summary
from preprocess.display.progress import Progress
from preprocess.engine.result import Summary
from preprocess.engine.run import Run
from preprocess.engine.settings import Settings


def checked(run: Run) -> Run:
    """Refuse an export that is sure to fail, before any work."""
    if run.settings.export.format:
        from preprocess.export.at_end import require_exportable

        try:
            require_exportable(run)
        except BaseException:
            run.unchanged.close()
            raise
    return run


def export_if_asked(settings: Settings, run: Summary, *, is_shard: bool, quiet: bool = False) -> None:
    """If the run has finished well. What the export says is added to the run's summary, which is already printed."""
    if not (settings.export.format and run.action == "run" and run.finished and not run.problem):
        return
    from preprocess.export.at_end import export_after

    with Progress(quiet=quiet) as progress:
        exported = export_after(run.output_dir, settings.export, progress.show, is_shard=is_shard)
    if exported:
        for caution in exported.cautions:
            logging.getLogger(__name__).warning("%s", caution)
        if not quiet:
            print_summary(exported)
        run.cautions += exported.cautions
        run.details += exported.details
