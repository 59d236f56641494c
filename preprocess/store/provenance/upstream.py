"""A directory that a run, an export or a dataset reads. It must be finished, hold still, and be as it was made."""

import contextlib
import logging
import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from preprocess.corpus.item import Item
from preprocess.corpus.opening.ours import listing_in, unfinished_export
from preprocess.corpus.settings import CorpusSettings
from preprocess.corpus.sources import sources_of
from preprocess.errors import ClipError, DirectoryError, SettingsError
from preprocess.io import addresses
from preprocess.io.location import location_of
from preprocess.store.directory import finished_info
from preprocess.store.format.info import INFO, MANIFEST, PUBLISHED, REJECTED, SEGMENTS, read_info, read_state
from preprocess.store.journal import liveness
from preprocess.store.journal.journal import ABOUT, Entry, Journal, writer_folders
from preprocess.store.journal.memory import origins_of
from preprocess.store.provenance.command import command_with, rerun_command
from preprocess.store.provenance.lineage import Lineage, directory_holding
from preprocess.util.hashing import holds, signature
from preprocess.util.paths import EXPORT_MARK, absolute
from preprocess.util.wording import counted

log = logging.getLogger(__name__)


class Upstream:
    """It takes no claim, since the directory may be read-only. So ``require_still`` must follow the reading."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.state = self._state_now()
        self._require_idle()
        self.info = finished_info(root)
        self.listing = listing_in(root)  # of its clips, for whoever reads their recordings
        self._contents: dict[str, str] = {}  # by a recording's signature
        self._checksums = read_state(root / PUBLISHED).get("checksums", {})

    def require_clips(self) -> None:
        if not self.info["clips"]:
            raise DirectoryError(
                f"{self.root} has no clip, since its run kept none. {self.root / REJECTED} says why. Mend that, or "
                f"lift the keep rule, and run it again: {rerun_command(self.root, self.info)}"
            )

    def _state_now(self) -> str | None:
        """Every run that changes anything writes dataset.json first."""
        return signature(os.fspath(self.root / INFO))[0] if (self.root / INFO).exists() else None

    def _require_idle(self) -> None:
        unended = [x for x in writer_folders(self.root) if (x / liveness.ALIVE).exists()]
        if writer := liveness.first_alive([(x, read_state(x / ABOUT)) for x in unended]):
            process = writer[1].get("process", {})
            raise DirectoryError(
                f"{self.root} is being written by process {process.get('pid')} on {process.get('host')}, and is "
                "unfinished until that ends. Wait for it, and then run this command again."
            )

    def require_still(self) -> None:
        if self._state_now() != self.state:
            raise DirectoryError(
                f"Another run has changed {self.root} while it was read. Once that has finished, run this command "
                "again; finished work is kept."
            ) from None

    def require_as_written(self, name: str) -> None:
        """For one of the files that describe the whole directory."""
        if name in self._checksums and not holds(self.root / name, self._checksums[name]):
            raise DirectoryError(
                f"{self.root / name} is missing or has changed since it was written. If you edited it, move it to "
                f"another name, which you can give as corpus.path. To restore it, run: "
                f"{rerun_command(self.root, self.info)}"
            )

    def damaged(self, path: str) -> DirectoryError:
        return DirectoryError(
            f"{self.root / path} is missing or has changed since it was made. To make it again, run "
            f"these two commands, and then this one:\n  {command_with(self.root, 'action=verify')}\n"
            f"  {rerun_command(self.root, self.info)}"
        )

    def require_same_recordings(self, clips: Iterable[tuple[str, str]], journal: Journal | None = None) -> None:
        """``clips`` are ids of its ``listing``, each with its source. A missing one is for its reader to report."""
        changed: dict[str, None] = {}
        with contextlib.nullcontext(journal) if journal is not None else self._journal() as entries:
            for clip_id, source in clips:
                entry_id = next(origins_of(clip_id), clip_id) if self.listing == SEGMENTS else clip_id
                entry = entries.get(entry_id)
                if entry and entry.content and self._has_changed(source, entry):
                    changed[source] = None
        if changed:
            others = f" So have {counted(len(changed) - 1, 'other recording')}." if len(changed) > 1 else ""
            commands = "".join(f"\n  {rerun_command(x.root, x.info)}" for x in Lineage(self.root).with_earlier())
            raise DirectoryError(
                f"{next(iter(changed))} has changed since {self.root} was made, whose times and text are those of the "
                f"old recording.{others} Restore it, or bring the directory up to date and then run this command "
                f"again:{commands}"
            )

    def _journal(self) -> Journal:
        journal = Journal(self.root)
        if not len(journal):
            log.warning("%s has no journal, so it cannot be told whether its recordings have changed.", self.root)
        return journal

    def _has_changed(self, source: str, entry: Entry) -> bool:
        """A recording that was only touched or moved is read once."""
        try:
            location = location_of(source)
            seen = location.signature()[0]
            if seen == entry.seen:
                return False
            if seen not in self._contents:
                self._contents[seen] = location.content_hash()
        except (OSError, ClipError):
            return False
        return self._contents[seen] != entry.content


class Upstreams:
    """The output directories and exports that a corpus is read from. Make it before the corpus is read."""

    def __init__(self, corpus: CorpusSettings, own_root: Path | None = None) -> None:
        self._all: list[Upstream] = []
        self._given_whole: list[Upstream] = []
        self._listing: dict[str, Upstream] = {}  # those that list recordings, by what their clips' ids begin with here
        for source in sources_of(corpus):
            if (local := addresses.local_path(str(source.path))) is None:
                continue
            path = Path(absolute(local)).resolve()
            _require_finished_export(path)
            root = directory_holding(path)
            is_own = own_root is not None and root == own_root.resolve()
            if root and not is_own and _is_written_by_runs(path, root):
                upstream = Upstream(root)
                self._all.append(upstream)
                name = upstream.listing if path == root else path.relative_to(root).as_posix()
                upstream.require_clips()
                upstream.require_as_written(name)
                if name in (MANIFEST, SEGMENTS):
                    upstream.listing = name
                    if path == root:
                        self._given_whole.append(upstream)
                    self._listing[f"{source.name}/" if corpus.sources else ""] = upstream

    def require_audio_stages(self, stages: Container[str]) -> None:
        """A directory lists its sources, so what its own stages did to the audio would be lost in silence."""
        for upstream in self._given_whole:
            if lacking := [name for name in upstream.info.get("stage_audio", ()) if name not in stages]:
                raise SettingsError(
                    f"{upstream.root} was made with {lacking[0]}, which changed the audio, but it lists the "
                    f"sources. Add that stage to this recipe, or to go without it, give {upstream.root / MANIFEST}"
                )

    def require_unchanged(self, corpus: Iterable[Item]) -> None:
        """Neither they nor their recordings."""
        for prefix, upstream in self._listing.items():
            upstream.require_same_recordings(_clips_of(corpus, prefix))
        for upstream in self._all:
            upstream.require_still()


def _clips_of(corpus: Iterable[Item], prefix: str) -> Iterator[tuple[str, str]]:
    return ((x.id.removeprefix(prefix), x.source) for x in corpus if x.id.startswith(prefix) and not x.problem)


def _is_written_by_runs(path: Path, root: Path) -> bool:
    """A user's own recordings and listings may lie in an output directory too."""
    info = read_info(root)
    folders = {feature["stored"]["path"].partition("/")[0] for feature in info.get("features", {}).values()}
    top = path.relative_to(root).parts[:1]
    return not top or top[0] in (MANIFEST, SEGMENTS, *info.get("files", ()), *folders)


def _require_finished_export(path: Path) -> None:
    for folder in path, *path.parents[:2]:  # as for <export>/data/train-00000.parquet
        mark = folder / EXPORT_MARK
        if os.access(mark, os.R_OK) and read_state(mark).get("finished") is False:
            raise unfinished_export(folder)
