"""Running a recipe from Python. The command line goes through here too."""

import contextlib
import logging
import os
from collections.abc import Sequence
from typing import Any

from preprocess.config import recipes
from preprocess.config.build import COMMAND, build_settings, command_of
from preprocess.config.compose import compose
from preprocess.config.effects import require_effect
from preprocess.config.overrides import Override, as_text, parse
from preprocess.corpus.sources import allow_addresses_in
from preprocess.display.messages import print_summary, showing_messages
from preprocess.display.progress import Progress
from preprocess.engine.result import Summary
from preprocess.engine.run import Run
from preprocess.engine.settings import Settings, output_root
from preprocess.engine.shards.shard import find_shard
from preprocess.errors import RunError, SettingsError
from preprocess.launch.exporting import checked, export_if_asked
from preprocess.launch.launcher import Launcher
from preprocess.store.provenance.upstream import Upstream
from preprocess.util.extras import require_extra
from preprocess.util.interrupts import interruptible, stop_if_interrupted


def run(
    recipe: str | os.PathLike[str] | None = None,
    corpus: str | os.PathLike[str] | None = None,
    output_dir: str | os.PathLike[str] | None = None,
    overrides: Sequence[str] = (),
    *,
    quiet: bool = False,
) -> Summary:
    """Do what ``python -m preprocess +recipe=... corpus.path=... output_dir=... *overrides`` does.

    ``recipe`` is a name or the path of a YAML file. Where the command would exit with status 1 or 2, this raises a
    ``PreprocessError``. With ``quiet``, nothing is printed, and notes go to the "preprocess" logger.
    """
    given = {"recipe": recipe, "corpus.path": corpus, "output_dir": output_dir}
    paths = [as_text(key, os.fspath(value)) for key, value in given.items() if value is not None]
    job = [*paths, *parse(overrides)[0]]
    job, config = configure(job)
    summary = perform(config, job, quiet=quiet)
    if summary.action == "run" and not summary.finished and config["shard"]["count"] is None:
        logging.getLogger(__name__).warning(
            "This process did only its own shard, which it took from Slurm or torchrun. Call run on every rank, or "
            "pass shard.count=1 to do all the work here."
        )
    return summary


def configure(overrides: Sequence[Override], folders: Sequence[str] = ()) -> tuple[list[Override], dict[str, Any]]:
    """Gives the overrides, with any that the export's trainer calls for, and their configuration."""
    config = compose(overrides, folders)
    if not config.get("export"):
        return list(overrides), config
    settings = build_settings(config)
    if not settings.export.format or settings.action not in ("run", "plan"):
        return list(overrides), config
    from preprocess.export.for_trainer import settings_for_trainer

    typed = command_of(settings, overrides, ())
    recipe = {x.key: x.value for x in overrides}.get("recipe")
    job = list(overrides)
    for key, value in settings_for_trainer(settings).items():
        is_in_own_recipe = recipe and recipes.is_set_by_user(key, recipe, recipes.search_path(folders))
        if not typed.sets(key) and not is_in_own_recipe:
            job.append(Override(key, value, f"{key}={value:g}", for_trainer=True))
    return job, compose(job, folders)


def perform(
    config: dict[str, Any], overrides: Sequence[Override], options: Sequence[str] = (), *, quiet: bool = False
) -> Summary:
    """Carry out the action of a configuration that was composed from these overrides and command-line options."""
    with interruptible(), contextlib.nullcontext() if quiet else showing_messages():
        config = config | {COMMAND: command_of(build_settings(config), overrides, options)}
        settings = build_settings(config)
        require_effect(settings)
        if for_trainer := [override.argument for override in overrides if override.for_trainer]:
            logging.getLogger(__name__).info(
                "To suit %s, the run has %s.", settings.export.format, " ".join(for_trainer)
            )
        with Progress(quiet=quiet) as progress:
            summary = _act(settings, config, progress)
        stop_if_interrupted()
        for caution in summary.cautions:
            logging.getLogger(__name__).warning("%s", caution)
        if not quiet:
            print_summary(summary)
        if summary.problem:
            awaits_export = summary.action == "run" and settings.export.format
            raise RunError(summary.problem + ("\nNothing was exported." if awaits_export else ""))
        is_shard = settings.action == "run" and settings.launcher.is_local and find_shard(settings.shard).count > 1
        export_if_asked(settings, summary, is_shard=is_shard, quiet=quiet)
        stop_if_interrupted()
    return summary


def _act(settings: Settings, config: dict[str, Any], progress: Progress) -> Summary:
    """Each action is imported only when it is asked for."""
    allow_addresses_in(settings.corpus)  # the report and an export may need them too
    if settings.action == "prune":
        from preprocess.upkeep.prune import prune

        return prune(output_root(settings), absent=settings.prune_absent)
    if settings.action == "verify":
        from preprocess.upkeep.verify import verify

        return verify(output_root(settings))
    if settings.action == "report":
        from preprocess.report.page import report

        return report(output_root(settings))
    if settings.action == "review":
        require_extra("review", "flask", needed_by="action=review")
        from preprocess.review.server import review

        return review(output_root(settings))
    if settings.action == "export":
        from preprocess.export.choice import format_of
        from preprocess.export.export import export

        format_of(settings.export)  # wrong settings are named before a wrong directory
        return export(Upstream(output_root(settings)), settings.export, progress.show)
    if not settings.stages:
        raise SettingsError("No recipe is chosen. Add +recipe=tts, or another that --help lists.")
    if settings.action == "plan":
        from preprocess.engine.dry_run import dry_run

        return dry_run(checked(Run(settings)))
    assert isinstance(settings.launcher, Launcher)
    return settings.launcher.launch(settings, config, progress)
