"""Warning when ``corpus.exclude`` does not leave out what its user thinks."""

import os
from pathlib import Path

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import VARIANT_MARK, Item
from preprocess.store.format.info import AUDIT
from preprocess.util.wording import counted


class Exclusions:
    """Tell it of every recording and clip."""

    def __init__(self, corpus: Corpus, root: Path) -> None:
        self._filters, self._root, self._is_trial = corpus.filters, root, corpus.limited
        self._met: set[str] = set()
        self._example = ""

    def note(self, item: Item) -> None:
        self._example = item.id
        if item.id in self._filters.ids:
            self._met.add(item.id.strip())

    def warnings(self) -> list[str]:
        file, warnings = self._filters.file, []
        if not file or not self._filters.ids:
            return []
        # A clip that is left out has no variants.
        ids = {x.strip() for x in self._filters.ids if x.strip().rpartition(VARIANT_MARK)[0] not in self._met}
        if (unmet := ids - self._met - {""}) and not self._is_trial:
            warnings.append(
                f"{file} lists {counted(len(unmet), 'id')} that no clip has, such as {min(unmet)!r}, and nothing is "
                f"left out for those. Write each id as the manifest does, as in {self._example!r}."
            )
        if os.path.realpath(os.path.expanduser(file)) == os.path.realpath(self._root / AUDIT):
            warnings.append(
                f"The next report rewrites {file}, and these clips would then come back. Copy it to a file of your "
                "own, and give that as corpus.exclude."
            )
        return warnings
