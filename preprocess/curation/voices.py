"""How many voices a recording has, and which of its vectors belong to each.

A vector of a moment's speech says more about the sound that is made than about who makes it. Moments that lie close
together nearly always share their speaker, so their differences show in which directions to distrust the vectors, and
those are scaled down. This is within-class covariance normalisation (A. Hatch, S. Kajarekar and A. Stolcke, Interspeech
2006), learned from the recording itself, so that it suits any model and any room.
"""

from itertools import pairwise

import numpy as np

from preprocess.dsp.types import Array, Samples

BLOCK_SECONDS = 2.0  # of speech, which is clustered as one point
_SHRINKAGE = 0.2  # the share of the mean variance that is added in every direction
_MOST_DIFFERENCES, _MOST_BLOCKS = 20_000, 2500  # evenly spread samples, which bound time and memory
_COMPONENTS = 24  # principal ones, in which the first clusters are sought
_BLOCKS_IN_CLUSTER, _MOST_CLUSTERS = 5, 60
_FAR_SECONDS = 14.0  # blocks that are closer share the tone of one sentence, which is no evidence of a voice
_NEAR_WEIGHT, _LEAST_GAIN = 0.2, 0.3  # what a pair of such blocks counts for, and the least that nearness adds to it
_LEAST_BLOCKS = 3  # of a voice


def whitening(vectors: Array, lag: int) -> tuple[Samples, Samples]:
    """The mean, and the matrix after which vectors that are ``lag`` apart differ alike in all directions."""
    mean = vectors.mean(0, dtype=np.float32)
    if len(vectors) <= lag + 1:
        return mean, np.eye(len(mean), dtype=np.float32)
    chosen = np.unique(np.linspace(0, len(vectors) - lag - 1, _MOST_DIFFERENCES, dtype=int))
    differences = vectors[chosen + lag].astype(np.float32) - vectors[chosen]
    scale = 1 / (differences.std(0) + 1e-6)
    differences *= scale
    variances, directions = np.linalg.eigh(differences.T @ differences / len(differences))
    shrunk = variances + _SHRINKAGE * (1 + len(mean) / len(differences)) * max(variances.mean(), 1e-6)
    return mean, scale[:, None] * directions / np.sqrt(shrunk)


def blocks_of(times: Array, hop: float) -> list[slice]:
    """Stretches of about ``BLOCK_SECONDS`` that span no long pause. Much shorter ones are left out, if not all are."""
    size, blocks = max(BLOCK_SECONDS / hop, 1), list[slice]()
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(times) > hop + 0.4) + 1).tolist(), len(times)]):
        edges = np.linspace(start, stop, max(round((stop - start) / size), 1) + 1).round().astype(int).tolist()
        blocks += [slice(*pair) for pair in pairwise(edges)]
    blocks = [block for block in blocks if block.stop - block.start >= 0.6 * size] or blocks
    return [blocks[x] for x in np.unique(np.linspace(0, len(blocks) - 1, _MOST_BLOCKS, dtype=int))]


def spread(points: Samples) -> float:
    """The typical distance of a block from its neighbours' mean voice. It is the unit of all distances."""
    squares = np.square(np.diff(points, axis=0)).sum(1)
    return float(np.sqrt(np.median(squares) / 2 + 1e-12)) if len(squares) else 1.0


def clustered(points: Samples, times: Array, distance: float, count: int | None) -> Array:
    """A number for each block's voice, or -1 for a block that is like too few others.

    Two voices are one if the squared distance between them is under ``distance``. A ``count`` takes the place of that.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(points) < 2 * _LEAST_BLOCKS or count == 1:
        return np.zeros(len(points), int)
    points = points - points.mean(0)
    points = points / spread(points)
    products = points @ points.T
    variances, directions = np.linalg.eigh(products)
    main = directions[:, -_COMPONENTS:] * np.sqrt(np.maximum(variances[-_COMPONENTS:], 0))
    first_count = max(min(len(points) // _BLOCKS_IN_CLUSTER, _MOST_CLUSTERS), 2 * (count or 1))
    labels = fcluster(linkage(main, "ward"), first_count, "maxclust") - 1
    is_far = np.abs(times[:, None] - times) > _FAR_SECONDS
    for _ in range(3):
        labels = _reassigned(products, _merged(products, is_far, labels, distance, count), count or 1)
    return np.asarray(labels)


def _members(labels: Array) -> Array:
    """(voices, blocks), with ones where they belong together."""
    return np.asarray(np.unique(labels[labels >= 0])[:, None] == labels, np.float32)


def _merged(products: Array, is_far: Array, labels: Array, distance: float, count: int | None) -> Array:
    """Join the two nearest clusters, again and again.

    The distance between their means is worked out from the products of blocks that lie far apart, so neither noise nor
    the tone of a sentence adds to it. Near blocks count for little, and only with what nearness adds taken off.
    """
    members = _members(labels)
    is_near = ~is_far & ~np.eye(len(labels), dtype=bool)
    far, far_pairs, near, near_pairs = (
        members @ x @ members.T for x in (products * is_far, is_far, products * is_near, is_near)
    )
    while len(members) > (count or 1):
        own = [np.diag(x) for x in (far, far_pairs, near, near_pairs)]
        has_both = (own[1] > 0) & (own[3] > 0)
        gains = own[2][has_both] / own[3][has_both] - own[0][has_both] / own[1][has_both]
        gain = max(np.median(gains), _LEAST_GAIN) if len(gains) else _LEAST_GAIN
        lessened = near - gain * np.diag(own[3])
        mean = (far + _NEAR_WEIGHT * lessened) / np.maximum(far_pairs + _NEAR_WEIGHT * near_pairs, 1e-6)
        distances = np.diag(mean)[:, None] + np.diag(mean) - 2 * mean
        np.fill_diagonal(distances, np.inf)
        kept, gone = sorted(map(int, np.unravel_index(distances.argmin(), distances.shape)))
        if not count and distances[kept, gone] > distance:
            break
        joining = np.delete(np.eye(len(members)), gone, 0)
        joining[kept, gone] = 1
        members = joining @ members
        far, far_pairs, near, near_pairs = (joining @ x @ joining.T for x in (far, far_pairs, near, near_pairs))
    return np.where(members.any(0), members.argmax(0), -1)


def _reassigned(products: Array, labels: Array, least_voices: int) -> Array:
    """Each block goes to the nearest mean of other blocks. Voices that are left with too few are given up."""
    members = _members(labels)
    sizes, sums, squares = members.sum(1)[:, None], members @ products, np.diag(products)
    others = sizes - members
    inner = (sums * members).sum(1)[:, None] - 2 * members * sums + members * squares
    inner -= (members @ squares)[:, None] - members * squares  # so that a small cluster's noise does not count
    distances = inner / np.maximum(others * (others - 1), 1) - 2 * (sums - members * squares) / np.maximum(others, 1)
    nearest = distances.argmin(0)
    is_enough = np.bincount(nearest) >= _LEAST_BLOCKS
    return np.where(is_enough[nearest], nearest, -1) if is_enough.sum() >= least_voices else labels
