"""Train a tiny model to predict the mel from content, pitch and the speaker embedding.

python egs/train_tiny/train.py sup_data/sample/tts
"""

import sys

import torch
from torch.utils.data import DataLoader

from preprocess.datasets import BucketSampler, OfflineDataset, collate

torch.manual_seed(0)
features = ["mel", "content", "pitch", "speaker_embedding"]
data = OfflineDataset(
    sys.argv[1], "train", features, normalize_pitch=True, expand_content=True, expect={"mel.preset": "tacotron"}
)
sampler = BucketSampler(data.lengths, max_frames=1500)
loader = DataLoader(data, batch_sampler=sampler, collate_fn=collate)
model = torch.nn.Sequential(torch.nn.LazyConv1d(64, 3, padding=1), torch.nn.GELU(), torch.nn.Conv1d(64, 80, 1))
optimizer = torch.optim.Adam(model.parameters(), 3e-3)

for epoch in range(15):
    sampler.set_epoch(epoch)
    losses = []
    for batch in loader:
        frames = batch["mel"].shape[-1]
        speaker = batch["speaker_embedding"][..., None].expand(-1, -1, frames)
        predicted = model(torch.cat([batch["content"], batch["pitch"][:, None], speaker], 1))
        real = torch.arange(frames) < batch["mel_lengths"][:, None]
        loss = (predicted - batch["mel"]).abs().mean(1)[real].mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    print(f"epoch {epoch}: loss {sum(losses) / len(losses):.3f}")
