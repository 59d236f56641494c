"""The first release did not record where a clip came from, so any folder of the corpus may have held it."""

from pathlib import Path

from preprocess.store.directory import Directory
from preprocess.store.provenance.absence import Absences


def why_any_folder_away(data: Directory, absences: Absences) -> str | None:
    """Why such a clip, which has left the manifest, may come back. None if no folder of the corpus seems to be away."""
    corpus_name = Path(data.info["recipe"]["corpus"]["path"] or "").name
    if not corpus_name:
        return "an earlier release did not record where they came from"
    folders = {Path(row["source"]).parent for row in data.rows()}
    above = {parent for folder in folders for parent in (folder, *folder.parents)}
    inside = sorted(folder for folder in above if corpus_name in folder.parts and folder.is_dir())
    beside = (path for folder in inside for path in folder.iterdir() if not path.is_file())
    return absences.why_any_away(path / "a recording" for path in beside if not path.name.startswith("."))
