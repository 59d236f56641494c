"""What training code imports. It reads finished output directories and knows nothing of how they are made."""

from preprocess.datasets.buckets import BucketSampler
from preprocess.datasets.captions import CaptionCollator, CaptionDataset
from preprocess.datasets.collate import collate
from preprocess.datasets.offline import OfflineDataset

__all__ = ["BucketSampler", "CaptionCollator", "CaptionDataset", "OfflineDataset", "collate"]
