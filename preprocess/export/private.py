"""Keeping this machine's paths, and people's e-mail addresses, out of what is published."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from preprocess.io.location import container_of
from preprocess.store.provenance.lineage import Lineage, directory_holding
from preprocess.util.hashing import hash_number
from preprocess.util.paths import slashed

# The first folder has two characters or more, unlike that of AudioSet's label /m/09x0r. Text follows it, unlike /IPA/.
_ROOT = r"(?:(?:file://)?/[\w.-]{2,}/|~(?:[a-z]\w*)?/|\.\./[^/\s]+/|[A-Za-z]:[\\/]|\\\\)(?=[\w.])"
_PATH = re.compile(_ROOT)
_FOLDERS_IN_TEXT = re.compile(rf"(?<![^\s=,;(\[\"']){_ROOT}(?:[^\s,;\"']*[\\/])?")
_EMAIL = re.compile(r"(?:[^<>@]*<)?[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}>?")


def without_folders(value: Any) -> Any:
    """Every path in it is reduced to its last part."""
    if isinstance(value, dict):
        return {without_folders(name): without_folders(x) for name, x in value.items()}
    if isinstance(value, list):
        return list(map(without_folders, value))
    if not isinstance(value, str) or ("/" not in value and "\\" not in value):
        return value
    if _PATH.match(value):
        return value.replace("\\", "/").rstrip("/").rpartition("/")[2]
    return _FOLDERS_IN_TEXT.sub("", value)


def is_email(value: Any) -> bool:
    """Whether it is an e-mail address, or a list or an object that holds one."""
    if isinstance(value, dict | list):
        return any(map(is_email, value.values() if isinstance(value, dict) else value))
    if not isinstance(value, str) or "@" not in value:
        return False
    return any(_EMAIL.fullmatch(part.strip()) for part in re.split("[,;]", value))


class PublicNames:
    """Ids, and the speakers that are named after them, without the folders that lie outside the corpus's own.

    Where two ids or two speakers would then be one, each such folder is replaced by its hash instead.
    """

    def __init__(self, root: Path, rows: Callable[[], Iterable[Mapping[str, Any]]]) -> None:
        lineage = Lineage(root).with_earlier()
        corpora = [Path(path) for directory in lineage for path in directory.corpus_paths]
        homes = [path if path.is_dir() else path.parent for path in corpora if not directory_holding(path)]
        self._above_corpus = {"/", *(slashed(os.path.join(parent, "")) for home in homes for parent in home.parents)}
        # Each corpus of several sources has put a source's name before the id.
        joins = sum(bool(x.info.get("recipe", {}).get("corpus", {}).get("sources")) for x in lineage)
        self._prefix_lengths = range(min(joins, 1), joins + 1)
        self.folders = {folder for row in rows() for folder in self._private_folders(row)}  # as they begin an id
        self._hashed = False
        if self.folders:
            ids = np.fromiter((hash_number(self._shortened(row["id"])) for row in rows()), np.uint64)
            speakers = {row["speaker"] for row in rows()}
            self._hashed = len(np.unique(ids)) < len(ids) or len(set(map(self._shortened, speakers))) < len(speakers)

    def _private_folders(self, row: Mapping[str, Any]) -> Iterator[str]:
        """An id that was made from such a path begins with the source's folders below one that holds the corpus."""
        name, folder = row["id"], os.path.dirname(container_of(row["source"]))
        if _PATH.match(name):
            yield name.replace("\\", "/").rpartition("/")[0]
        for above in filter(folder.startswith, self._above_corpus):
            for length in self._prefix_lengths:
                start = "/".join([*name.split("/")[:length], folder.removeprefix(above)])
                if name.startswith(f"{start}/"):
                    yield start

    def _shortened(self, name: str) -> str:
        parts = name.replace("\\", "/").split("/")
        for folder in reversed(list(accumulate(parts[:-1], "{}/{}".format))):
            if folder in self.folders:
                rest = name[len(folder) + 1 :]
                return f"{hash_number(folder):016x}/{rest}" if self._hashed else rest
        return name

    def applied_to(self, row: dict[str, Any]) -> dict[str, Any]:
        """Any field may hold an id, as ``variant_of`` does."""
        if self.folders:
            names = (name for name, value in row.items() if isinstance(value, str) and name not in ("source", "text"))
            row = row | {name: self._shortened(row[name]) for name in names}
        if is_email(row["speaker"]) or _PATH.match(row["speaker"]):
            row = row | {"speaker": f"anonymous_{row['speaker_id']}"}
        return row
