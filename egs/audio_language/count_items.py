"""Go through two epochs and the evaluation sets, and print the ids that all ranks saw.

python egs/audio_language/count_items.py egs/audio_language/loaders.yaml
torchrun --nproc-per-node=2 egs/audio_language/count_items.py egs/audio_language/loaders.yaml
"""

import json
import os
import sys

import torch.distributed as distributed

from preprocess.datasets import make_loaders

if together := "RANK" in os.environ:
    distributed.init_process_group("gloo")
loaders = make_loaders(sys.argv[1])

seen = {"train": []}
for epoch in range(2):
    loaders.train.set_epoch(epoch)
    for batch in loaders.train:  # audio, window_mask, input_ids, attention_mask
        seen["train"] += batch["id"]
        if together:
            distributed.barrier()  # as a gradient exchange would; every rank has as many batches
for split in ("valid", "test"):
    for name, loader in getattr(loaders, split).items():
        seen[f"{split}/{name}"] = [clip for batch in loader for clip in batch["id"]]

ranks = [seen] * (distributed.get_world_size() if together else 1)
if together:
    distributed.all_gather_object(ranks, seen)
    distributed.destroy_process_group()
if os.environ.get("RANK", "0") == "0":
    print(json.dumps({name: [clip for rank in ranks for clip in rank[name]] for name in seen}))
