"""A network of your own for the embedding stage. Any module or function from (batch, samples) to (batch, D) will do."""

import torch


class BandLevels(torch.nn.Module):
    def __init__(self, bands: int, weights: str | None = None) -> None:
        super().__init__()
        self.mix = torch.nn.Linear(bands, bands)
        torch.nn.init.eye_(self.mix.weight)
        torch.nn.init.zeros_(self.mix.bias)
        if weights:  # a setting that names a file is hashed, so new weights redo the embeddings
            self.load_state_dict(torch.load(weights, weights_only=True))

    def forward(self, waves: torch.Tensor) -> torch.Tensor:
        power = torch.fft.rfft(waves).abs().square()
        return self.mix(torch.nn.functional.adaptive_avg_pool1d(power, self.mix.in_features).log1p())
