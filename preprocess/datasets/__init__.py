"""What training code imports. It reads finished output directories and knows nothing of how they are made."""

from preprocess.datasets.audio_text import AudioTextCollator, AudioTextDataset
from preprocess.datasets.blend import Blend
from preprocess.datasets.buckets import BucketSampler
from preprocess.datasets.captions import CaptionCollator, CaptionDataset
from preprocess.datasets.chunks import ChunkDataset
from preprocess.datasets.collate import collate
from preprocess.datasets.epoch_sampler import EpochSampler
from preprocess.datasets.loaders import make_loaders
from preprocess.datasets.offline import OfflineDataset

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
