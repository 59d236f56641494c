"""The export with which a run ends: what can be refused before the work, and which process does it."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from preprocess.curation.words.conversation import CONVERSATION
from preprocess.engine.recipe.description import describe
from preprocess.engine.result import Summary
from preprocess.engine.run import Run
from preprocess.engine.settings import ExportSettings
from preprocess.engine.shards.divided import DividedCorpus
from preprocess.errors import DirectoryError, NotOursError, SettingsError
from preprocess.export.choice import format_of
from preprocess.export.conversations import ConversationFormat
from preprocess.export.destination import Destination
from preprocess.export.export import STORING_AUDIO, export
from preprocess.export.fields import exportable_fields
from preprocess.export.format import ExportFormat, Show
from preprocess.store.format.description import Info
from preprocess.store.format.info import read_info
from preprocess.store.ownership.inputs import Inputs
from preprocess.store.ownership.places import place_at
from preprocess.store.provenance.lineage import Lineage
from preprocess.store.provenance.upstream import Upstream
from preprocess.util.paths import STATE_FOLDER

log = logging.getLogger(__name__)


def require_exportable(run: Run) -> None:
    """For a run that has read its corpus, and written nothing."""
    if isinstance(run.corpus, DividedCorpus):  # the process that divided it has looked
        return
    kind, info = format_of(run.settings.export), describe(run.settings, run.recipe, run.corpus)
    if issubclass(kind, ConversationFormat):
        _require_conversations(run)
    else:
        _require_content(run, kind, info)
    lineage = Lineage.planned(run.root, info["recipe"], run.corpus.listings)
    place = place_at(str(run.settings.export.path), Inputs(run.root, lineage))
    if run.root.resolve().is_relative_to(os.path.realpath(place.path)):
        raise NotOursError(f"output_dir {run.root} lies in {place.path}. Give export.path a folder beside it.")
    Destination(place, "", []).require_made_from(_origins(run))


def _require_conversations(run: Run) -> None:
    if not any(CONVERSATION in pipeline.products for pipeline in run.recipe.pipelines):
        raise SettingsError(
            f"export.format={run.settings.export.format} needs the turns of whole recordings, which this recipe does "
            "not find. Use +recipe=curate."
        )


def _require_content(run: Run, kind: type[ExportFormat], info: Info) -> None:
    settings = run.settings.export
    if unmade := [name for name in settings.features or () if name not in ("audio", *info["features"])]:
        features = ", ".join(info["features"]) or "none"
        raise SettingsError(
            f"export.features names {unmade[0]}, which this recipe does not make. It makes: {features}."
        )
    exportable_fields(run.recipe.manifest_fields, settings.fields)
    if kind.needs_text and not _may_have_text(run):
        raise SettingsError(
            f"export.format={settings.format} needs text, which the corpus lacks and this recipe does not find. Use "
            "+recipe=voice or +recipe=curate, which transcribe."
        )
    if "stage_audio" in info and "audio" not in info["features"] and settings.audio != "none":
        raise SettingsError(
            f"This recipe stores no audio, so the export would lack what {info['stage_audio'][0]} makes of it. Add "
            f"{STORING_AUDIO}."
        )


def _may_have_text(run: Run) -> bool:
    """A directory that exists may have had its texts typed in as corrections."""
    for pipeline in run.recipe.pipelines:
        if "text" in pipeline.products or any("text" in step.gives for step in pipeline.steps):
            return True
    return bool(read_info(run.root)) or any(item.text for item in run.corpus)


def _origins(run: Run) -> Iterator[str | Path]:
    """All by which its export may come to be known, since it is not yet decided which recordings are kept."""
    yield run.root.resolve()
    for folder in {os.path.dirname(item.source) for item in run.corpus}:
        while folder:
            yield folder
            folder = folder.rpartition("/")[0]
    yield ""


def export_after(root: Path, settings: ExportSettings, show: Show, *, is_shard: bool) -> Summary | None:
    """For a run that has finished well. Several of its shards may find it so, and they take turns."""
    with FileLock(root / STATE_FOLDER / "export.lock"):
        try:
            upstream = Upstream(root)
        except DirectoryError:
            if not is_shard:
                raise
            log.info("Another shard is still at work, and will export when it ends.")
            return None
        return export(upstream, settings, show)
