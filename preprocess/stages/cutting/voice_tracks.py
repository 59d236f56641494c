"""A part of ``Speakers``: when voices speak, change and overlap, in the mix or in each person's own channel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from preprocess.audio.resample import fit, resampled_pieces
from preprocess.curation import own_channels, segmentation, speech
from preprocess.curation.utterances import Utterance, find_probes, find_utterances
from preprocess.dsp.types import Array, Samples
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Output, setting
from preprocess.stages.cutting.speech import LEVEL, SPEECH

TRACKS, TRACK_LEVELS, TRACK_CHANNELS = "voice_tracks", "voice_levels", "voice_channels"
HEARD_FROM = SPEECH, TRACKS, TRACK_LEVELS, TRACK_CHANNELS
MIX = -1  # in place of a channel


@dataclass(frozen=True, kw_only=True)
class VoiceTracks(ClipStage):
    """Each output has a row for the mix, or else one for each channel that is somebody's own."""

    progress_label: ClassVar[str] = "finding turns"
    streams: ClassVar[bool] = True
    only_for_cutting: ClassVar[bool] = True
    ignores: ClassVar[tuple[str, ...]] = GRID_SETTINGS

    file: str = setting(affects=False)
    weights: str
    by_channel: bool

    @property
    def inputs(self) -> Sequence[str]:
        return (LEVEL,)

    @property
    def outputs(self) -> Sequence[Output]:
        return (
            Output(TRACKS, ("heard", "tracks", "steps"), "int8", rate=speech.STEPS_PER_SECOND),
            Output(TRACK_LEVELS, ("heard", "steps"), "int8", rate=speech.STEPS_PER_SECOND),
            Output(TRACK_CHANNELS, ("heard",), "int64"),
        )

    def compute(self, clip: Clip) -> dict[str, Array]:
        own = own_channels.own_sounds(own_channels.channel_levels(clip.channel_blocks())) if self.by_channel else {}
        if not own:
            return {
                TRACKS: self._tracks(clip, MIX)[None],
                TRACK_LEVELS: clip[LEVEL][None],
                TRACK_CHANNELS: np.array([MIX]),
            }
        steps_in_frame = speech.steps(own_channels.FRAME_SECONDS)
        tracks = []
        for channel, is_own in own.items():
            tracks.append(self._tracks(clip, channel) * fit(np.repeat(is_own, steps_in_frame), len(clip[LEVEL])))
        levels = [_level(clip, channel) for channel in own]
        return {TRACKS: np.array(tracks), TRACK_LEVELS: np.array(levels), TRACK_CHANNELS: np.array(list(own))}

    def _tracks(self, clip: Clip, channel: int) -> Array:
        pieces = pieces_of(clip, channel, segmentation.PIECE)
        return segmentation.voice_tracks(pieces, Path(self.file), len(clip[LEVEL]))


class HeardChannel(NamedTuple):
    """The mix, or one person's channel."""

    channel: int
    tracks: Array
    level: Array
    utterances: list[Utterance]
    probes: list[Utterance]
    owners: Array  # the number of each probe's utterance


def heard_in(clip: Clip) -> Iterator[HeardChannel]:
    """Those in which anyone speaks, for a stage whose inputs include ``HEARD_FROM``."""
    for channel, tracks, level in zip(clip[TRACK_CHANNELS].tolist(), clip[TRACKS], clip[TRACK_LEVELS], strict=True):
        if utterances := find_utterances(tracks, level, clip[SPEECH]):
            yield HeardChannel(channel, tracks, level, utterances, *find_probes(utterances, tracks, clip[SPEECH]))


def pieces_of(clip: Clip, channel: int, size: int) -> Iterator[Samples]:
    """The mix or one channel at 16 kHz, ``size`` samples at a time."""
    blocks = clip.blocks() if channel == MIX else ((block[channel], rate) for block, rate in clip.channel_blocks())
    return resampled_pieces(blocks, speech.RATE, size)


def _level(clip: Clip, channel: int) -> Array:
    levels = [speech.level_of(piece, piece[0]) for piece in pieces_of(clip, channel, speech.PIECE)]
    return fit(np.concatenate(levels), len(clip[LEVEL])).round().clip(-128, 127).astype(np.int8)
