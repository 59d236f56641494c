"""How many voices a recording has, and whose each utterance is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from preprocess.curation.speech import STEPS_PER_SECOND, steps
from preprocess.curation.utterances import Utterance
from preprocess.dsp.types import Array
from preprocess.dsp.vectors import unit_length

_RELIABLE = 1.5  # seconds of a voice alone, from which its vector may found a speaker
_MOST_CLUSTERED = 3000  # an evenly spread sample, which bounds time and memory
_NEAR = 5.0  # seconds within which the segmentation model has compared two utterances
_HEARD_APART, _HEARD_ALIKE = 0.3, 0.15  # what its opinion adds to their distance or takes off, as shares of the limit
_SAME_CENTRE = 0.55  # of the limit; the centres of two clusters that are so close are one voice in two moods
_LEAST_SHARE, _ENOUGH_SECONDS = 0.02, 10.0  # a speaker has that share of the speech, or so many seconds
_SLIGHT = 2.5  # times as much, under which a cluster must lie as far as a stranger to be another speaker
_STRANGER = 0.9  # of the limit; an utterance so far from its speaker's centre may be of someone who says little
_RIVAL, _RARE = 0.15, 4.5  # another speaker's lead in a probe: as a share of the limit, and in median deviations


class Labels(NamedTuple):
    speakers: Array  # for each utterance
    is_doubtful: Array  # for each utterance
    centres: Array  # a unit vector for each speaker


def label(utterances: Sequence[Utterance], vectors: Array, distance: float, count: int | None) -> Labels:
    """Clusters are one voice if their vectors' mean cosine distance is under ``distance``, unless there is a
    ``count``."""
    from scipy.sparse import coo_array

    vectors = unit_length(vectors.astype(np.float32))
    seconds = np.array([x.alone for x in utterances]) / STEPS_PER_SECOND
    first, second, opinions = _opinions(utterances)
    is_reliable = seconds >= min(_RELIABLE, seconds.max())
    chosen = np.flatnonzero(is_reliable)
    chosen = chosen[np.unique(np.linspace(0, len(chosen) - 1, _MOST_CLUSTERED, dtype=int))]

    among_chosen = coo_array((opinions, (first, second)), shape=(len(vectors),) * 2).tocsr()[chosen][:, chosen]
    centres = _centres(vectors[chosen], seconds[chosen], among_chosen.toarray(), distance, count)

    likeness = vectors @ centres.T
    weights = np.clip(seconds / _RELIABLE, 0.1, 1)
    speakers = likeness.argmax(1)
    for _ in range(2):
        votes = np.zeros_like(likeness)
        np.add.at(votes, (first, speakers[second]), opinions * weights[second])
        support = np.clip(votes, -_HEARD_APART, _HEARD_ALIKE) * distance
        speakers = (likeness * weights[:, None] + support).argmax(1)
    is_far = 1 - likeness[np.arange(len(speakers)), speakers] > _STRANGER * distance
    return Labels(speakers, is_far & is_reliable & (count is None), centres)


def is_anothers(vectors: Array, speakers: Array, centres: Array, distance: float) -> Array:
    """For each probe, whether it is nearer to another speaker than to its own, as that speaker's probes seldom are."""
    likeness = unit_length(vectors.astype(np.float32)) @ centres.T
    found = np.zeros(len(speakers), bool)
    for speaker in np.unique(speakers):
        leads = (likeness - likeness[:, [speaker]])[speakers == speaker]
        usual = np.median(leads, axis=0)
        rare = usual + _RARE * np.median(np.abs(leads - usual), axis=0)
        found[speakers == speaker] = (leads > np.maximum(rare, _RIVAL * distance)).any(1)
    return found


def _opinions(utterances: Sequence[Utterance]) -> tuple[Array, Array, Array]:
    """The pairs that lie near each other, both ways round, and whether they share a track (above 0) or not."""
    pairs = []
    for first, one in enumerate(utterances):
        for second in range(first + 1, len(utterances)):
            if utterances[second].start > one.stop + steps(_NEAR):
                break
            pairs += [(first, second), (second, first)]
    firsts, seconds = np.array(pairs, int).reshape(-1, 2).T
    tracks = np.array([x.track for x in utterances])
    return firsts, seconds, np.where(tracks[firsts] == tracks[seconds], _HEARD_ALIKE, -_HEARD_APART)


def _centres(vectors: Array, seconds: Array, opinions: Array, distance: float, count: int | None) -> Array:
    """A unit vector for each speaker, by average linkage. ``opinions`` is (utterances, utterances)."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(vectors) == 1:
        return vectors
    distances = 1 - vectors @ vectors.T - np.minimum(opinions, 0) * distance
    tree = linkage(squareform(distances, checks=False).clip(0), "average")
    least = min(_LEAST_SHARE * seconds.sum(), _ENOUGH_SECONDS)

    def members_of(clusters: Array) -> Array:
        """(clusters, utterances), without the clusters that are too small, or else with the largest."""
        members = (np.unique(clusters)[:, None] == clusters).astype(np.float32)
        sizes = members @ seconds
        return np.asarray(members[sizes >= min(least, sizes.max())])

    if not count:
        members = members_of(fcluster(tree, distance, "distance"))
        return _joined(members @ vectors, members @ seconds / least, members @ opinions @ members.T, distance)
    for tried in range(count, 4 * count + 20):  # stray vectors must not use up the count
        members = members_of(fcluster(tree, tried, "maxclust"))
        if len(members) >= count:
            return unit_length(members @ vectors)
    return unit_length(members_of(fcluster(tree, count, "maxclust")) @ vectors)


def _joined(sums: Array, sizes: Array, opinions: Array, distance: float) -> Array:
    """The centres that are left when near clusters are joined. ``sizes`` are in multiples of a speaker's least."""
    while True:
        centres = unit_length(sums)
        counts = np.linalg.norm(sums, axis=1)  # of vectors, roughly
        # One vector alone lies further from its voice than a centre does, and so do a few that stand for one mood.
        limits = np.where((counts.round() == 1) | (sizes < _SLIGHT), _STRANGER, _SAME_CENTRE)
        support = np.clip(opinions / np.maximum.outer(counts, counts), -_HEARD_APART, _HEARD_ALIKE)
        excess = 1 - centres @ centres.T - (np.maximum.outer(limits, limits) + support) * distance
        excess[np.tril_indices(len(sums))] = np.inf
        kept, gone = np.unravel_index(excess.argmin(), excess.shape)
        if excess[kept, gone] > 0:
            return centres
        joining = np.eye(len(sums), dtype=np.float32)
        joining[kept, gone] = 1
        joining = np.delete(joining, gone, 0)
        sums, sizes, opinions = joining @ sums, joining @ sizes, joining @ opinions @ joining.T
