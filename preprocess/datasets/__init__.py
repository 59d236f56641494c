"""What training code imports. It reads finished output directories and knows nothing of how they are made."""

from preprocess.datasets.audio_language.audio_text import AudioTextCollator, AudioTextDataset
from preprocess.datasets.audio_language.blend import Blend
from preprocess.datasets.audio_language.loaders import make_loaders
from preprocess.datasets.captions import CaptionCollator, CaptionDataset
from preprocess.datasets.chunks import ChunkDataset
from preprocess.datasets.collate import collate
from preprocess.datasets.offline import OfflineDataset
from preprocess.datasets.sampling.batches import BucketSampler, EpochSampler

__all__ = [
    "AudioTextCollator",
    "AudioTextDataset",
    "Blend",
    "BucketSampler",
    "CaptionCollator",
    "CaptionDataset",
    "ChunkDataset",
    "EpochSampler",
    "OfflineDataset",
    "collate",
    "make_loaders",
]
