"""The ``table`` stage: clip-level vectors as one array per split, in the order of the manifest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from preprocess.corpus.item import SPLITS
from preprocess.errors import RunError
from preprocess.stages.api import Condition, Context, SummaryStage, require, setting
from preprocess.store.directory import Directory
from preprocess.store.ownership.owner import Publisher

_LABEL_BYTES = 100

_WRITES_DAT = Condition("dat=true", lambda x: x.dat)


@dataclass(frozen=True, kw_only=True)
class EmbeddingTable(SummaryStage):
    """``dat`` adds each table as raw float32, with a file of 100-byte labels taken from the field ``dat_label``."""

    feature: str = "embedding"
    dat: bool = False
    dat_name: str = setting("embeddings", needs=_WRITES_DAT)
    dat_label: Literal["source", "id"] = setting("source", needs=_WRITES_DAT)

    def resolve(self, context: Context) -> Self:
        require(bool(re.fullmatch(r"\w[\w.-]*", self.dat_name)), f"dat_name={self.dat_name} must be a plain file name")
        return self

    @property
    def inputs(self) -> Sequence[str]:
        return (self.feature,)

    @property
    def fields(self) -> Sequence[str]:
        return ("*",) if self.dat else ()

    def summarize(self, data: Directory, out: Publisher) -> None:
        splits = np.fromiter((SPLITS.index(row["split"]) for row in data.rows()), np.int8)
        width = data.load(0, self.feature).size
        for number, split in enumerate(SPLITS):
            chosen = np.flatnonzero(splits == number).tolist()
            names = [f"{split}.npy"]
            if self.dat:
                names.append(f"{self.dat_name}_{split}.dat")
                with out.open(f"embeddings/{self.dat_name}_{split}_files.dat") as file:
                    file.writelines(self._label(data.row(index)[self.dat_label]) for index in chosen)
            for name in names:
                with out.open(f"embeddings/{name}") as file:
                    if name.endswith(".npy"):
                        header = {"descr": "<f4", "fortran_order": False, "shape": (len(chosen), width)}
                        np.lib.format.write_array_header_1_0(file, header)
                    vectors = data.load_each(chosen, self.feature)
                    file.writelines(vector.astype("<f4").reshape(width).tobytes() for vector in vectors)

    def _label(self, text: str) -> bytes:
        if not text.isascii() or len(text) > _LABEL_BYTES:
            raise RunError(
                f"{text} does not fit a .dat label, which is at most {_LABEL_BYTES} ASCII bytes. Set the table stage's "
                "dat_label=id or dat=false, or rename the file, and run again; the embeddings are kept."
            )
        return text.encode().ljust(_LABEL_BYTES, b"\0")
