"""Train a tiny model to predict each phone's duration, pitch and energy from the phones around it.

python egs/train_tiny/durations.py sup_data/sample/fastspeech2
"""

import json
import sys
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from preprocess.datasets import OfflineDataset, collate

torch.manual_seed(0)
directory = Path(sys.argv[1])
data = OfflineDataset(directory, "train", ["phone_ids", "phone_durations", "phone_pitch", "phone_energy"])
loader = DataLoader(data, batch_size=8, shuffle=True, collate_fn=collate)
statistics = json.loads((directory / "stats.json").read_text())["global"]
phones = json.loads((directory / "phones.json").read_text("utf-8"))

embedding = torch.nn.Embedding(max(phones.values()) + 1, 32, padding_idx=phones["<pad>"])
layers = torch.nn.Sequential(
    torch.nn.Conv1d(32, 64, 3, padding=1), torch.nn.ReLU(), torch.nn.Conv1d(64, 3, 3, padding=1)
)
optimizer = torch.optim.Adam([*embedding.parameters(), *layers.parameters()], 5e-3)

for epoch in range(30):
    losses = []
    for batch in loader:
        scaled = [(batch[x] - statistics[x]["mean"]) / statistics[x]["std"] for x in ("phone_pitch", "phone_energy")]
        target = torch.stack([batch["phone_durations"].log1p(), *scaled], 1)
        predicted = layers(embedding(batch["phone_ids"]).transpose(1, 2))
        real = torch.arange(target.shape[-1]) < batch["phone_ids_lengths"][:, None]
        loss = (predicted - target).square().mean(1)[real].mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    print(f"epoch {epoch}: loss {sum(losses) / len(losses):.3f}")
