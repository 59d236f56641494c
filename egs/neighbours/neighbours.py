"""Print each track's nearest neighbour, from the tables of +recipe=clip_embeddings.

python egs/neighbours/neighbours.py sup_data/sample/clip_embeddings [split]
"""

import json
import sys
from pathlib import Path

import numpy as np

folder, split = Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "train"
with open(folder / "manifest.jsonl", encoding="utf-8") as manifest:
    ids = [row["id"] for row in map(json.loads, manifest) if row["split"] == split]
table = np.load(folder / f"embeddings/{split}.npy", mmap_mode="r")
centred = table - table.mean(0)  # an encoder's vectors share a large common part
unit = centred / np.linalg.norm(centred, axis=1, keepdims=True)
for row, vector in enumerate(unit):
    similarity = unit @ vector
    similarity[row] = -np.inf
    print(f"{ids[row]}\t{ids[similarity.argmax()]}\t{similarity.max():.2f}")
