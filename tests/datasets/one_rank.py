"""One rank of a job that runs docs/python.md's example for a trainer on each of that page's loaders.

Arguments: the example's heading, and this process's rank. It writes the batches that reached the model.
"""

import functools
import importlib
import itertools
import json
import re
import sys
from pathlib import Path

import torch

heading, rank = sys.argv[1], int(sys.argv[2])
manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
groups = itertools.count()


def meet_in_a_file(url, **options):
    """The usual meeting place is a server, which listens on every address and looks up its clients' names."""
    yield torch.distributed.FileStore(f"group{next(groups)}", 2), rank, 2


def run_section(title, names):
    section = manual.split(f"\n## {title}\n")[1].split("\n## ")[0]
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], names)


class Recorder(torch.nn.Linear):
    """Each backward pass exchanges gradients, so ranks with unequal steps could not finish."""

    def __init__(self, batches):
        super().__init__(1, 1)
        self.batches = batches

    def forward(self, batch):
        starts = batch.get("crop_start", batch.get("start", [0] * len(batch["id"])))
        self.batches.append([(name, int(start)) for name, start in zip(batch["id"], starts, strict=True)])
        return super().forward(self.weight.new_ones(1)).sum()


importlib.import_module("torch.distributed.rendezvous")._rendezvous_handlers["env"] = meet_in_a_file
page = {"__name__": "__main__"}
run_section("The loader and the model", page)
run_section("Crops, chunks and blends", page)
seen = {name: [] for name in ("loader", "crop_loader", "chunk_loader", "blend_loader")}
for name, batches in seen.items():
    run_section(heading, page | {"loader": page[name], "Model": functools.partial(Recorder, batches)})

config = {"tokenizer": "google-t5/t5-small", "valid": {"cards": "egs/sample/cards"}, "batch_size": 2}
cards = page["make_loaders"](config).valid["cards"]
if heading == "Lightning":  # with its default settings, which add a DistributedSampler where they find none
    import lightning

    class Validated(lightning.LightningModule):
        def validation_step(self, batch):
            seen["valid"] += batch["id"]

    seen["valid"] = []
    lightning.Trainer(devices=2, logger=False).validate(Validated(), page["loaders"].valid["cards"])  # of one item
    assert len(seen["valid"]) == 1
    seen["valid"] = []
    lightning.Trainer(devices=2, logger=False).validate(Validated(), cards)
elif heading == "Accelerate":
    from accelerate import Accelerator

    accelerator = Accelerator()
    prepared = accelerator.prepare(cards)
    gathered = [name for batch in prepared for name in accelerator.gather_for_metrics(batch["id"])]
    seen["valid"] = gathered if rank == 0 else []
else:
    seen["valid"] = [name for batch in cards for name in batch["id"]]

Path(f"rank{rank}.json").write_text(json.dumps(seen))
if torch.distributed.is_initialized():
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
