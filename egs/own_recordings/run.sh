#!/usr/bin/env bash
# From a folder of recordings, a sub-folder for each speaker, to a first training batch.
#   egs/own_recordings/run.sh 'my recordings' [SETTING...]
set -euo pipefail
python -m preprocess +recipe=tts corpus.path="$1" output_dir=out/mine "${@:2}"
python - <<'PYTHON'
from torch.utils.data import DataLoader
from preprocess.datasets import OfflineDataset, collate

batch = next(iter(DataLoader(OfflineDataset("out/mine", "train"), 4, collate_fn=collate)))
print(batch["id"], batch["mel"].shape)
PYTHON
