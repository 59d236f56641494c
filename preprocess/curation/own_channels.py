"""Whether people have a channel each, as in a recorded call, and when each channel has a sound of its own."""

from collections.abc import Iterable

import numpy as np

from preprocess.dsp.types import Array, Samples

FRAME_SECONDS = 0.04
_TOP_FRAMES = 12  # the loudest of a channel, which give its level
_SILENT_DB, _STEADY_DB = 45.0, 10.0  # a channel so far under the loudest, or one that rises so little, holds nobody
_LOUD_DB = 20.0  # under a channel's level
_LEAD_DB = 12.0  # over all other channels. Voices that are panned in a mix, or heard by a stereo pair, lead by less.
_LEAST_SECONDS, _LEAST_SHARE = 0.5, 0.6  # of leading: for each channel, and of all the loud time
_ABOVE_BLEED_DB, _HOLD_FRAMES = 8.0, 7


def channel_levels(blocks: Iterable[tuple[Samples, int]]) -> Array:
    """(channels, frames) in dB. One channel is not read to its end, and gives no frames."""
    powers: list[Array] = []
    rest, done = np.zeros((1, 0), np.float32), 0
    for block, rate in blocks:
        if len(block) == 1:
            return np.zeros((1, 0))
        rest = np.hstack([rest, block]) if rest.size else block
        size = FRAME_SECONDS * rate  # not always whole
        start = int(len(powers) * size)
        while (stop := int((len(powers) + 1) * size)) <= done + rest.shape[1]:
            powers.append(rest[:, start - done : stop - done].var(1))
            start = stop
        rest, done = rest[:, start - done :], start
    return np.asarray(10 * np.log10(np.array(powers).reshape(-1, len(rest)).T + 1e-10))


def own_sounds(levels: Array) -> dict[int, Array]:
    """For each channel that is somebody's own, the frames in which it holds more than what bleeds in from the others.

    It is empty for ordinary stereo.
    """
    from scipy.ndimage import maximum_filter1d

    if levels.shape[1] < _TOP_FRAMES:
        return {}
    tops = np.sort(levels, axis=1)[:, -_TOP_FRAMES]
    is_live = (tops > tops.max() - _SILENT_DB) & (tops > np.quantile(levels, 0.05, axis=1) + _STEADY_DB)
    channels = np.flatnonzero(is_live).tolist()
    if len(channels) < 2:
        return {}
    levels = levels[channels] - tops[channels, None]  # so that the gain of a channel plays no part
    second, first = np.sort(levels, axis=0)[-2:]
    is_loud = first > -_LOUD_DB
    leads = (levels == first) & is_loud & (first - second >= _LEAD_DB)
    owned = np.flatnonzero(leads.sum(1) * FRAME_SECONDS >= _LEAST_SECONDS).tolist()
    if len(owned) < 2 or leads.sum() < _LEAST_SHARE * is_loud.sum():
        return {}
    held = maximum_filter1d(levels, _HOLD_FRAMES, axis=1)  # an echo comes late, and a word has gaps
    found = {}
    for own in owned:
        bleeds = [held[x] + np.median((levels[own] - levels[x])[leads[x]]) for x in owned if x != own]
        found[channels[own]] = held[own] > np.max(bleeds, axis=0) + _ABOVE_BLEED_DB
    return found
