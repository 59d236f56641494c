"""The kernels against a plain sum over every path, and the frames that an alignment gives each phone."""

import itertools

import numpy as np
import pytest

from preprocess.alignment import trellis
from preprocess.alignment.durations import phone_durations, phone_means
from preprocess.alignment.graph import Graph, Phone, window_around
from preprocess.alignment.model import Model
from preprocess.alignment.textgrid import Alignment, Interval
from preprocess.text.word import Word

pytestmark = pytest.mark.quick


def small_model(generator):
    shape = 2, 12, 39
    weights = generator.dirichlet([1, 1], 12).T
    return Model(
        ("sil", "spn", "A", "B"),
        generator.normal(size=shape),
        generator.uniform(0.5, 2, shape),
        weights,
        generator.uniform(0.3, 0.8, 12),
    )


def every_path(scores, senones, stay, arcs, sources, weights):
    paths = [((-1,), 0.0)]
    for frame in [*scores, None]:
        longer = []
        for (path, total), state in itertools.product(
            paths, range(len(senones)) if frame is not None else [len(senones)]
        ):
            steps = [weights[arc] for arc in range(arcs[state], arcs[state + 1]) if sources[arc] == path[-1]]
            steps += [stay[state]] if state == path[-1] else []
            longer += [
                ((*path, state), total + step + (0 if frame is None else frame[senones[state]])) for step in steps
            ]
        paths = longer
    return np.array([path[1:-1] for path, _ in paths]), np.array([total for _, total in paths])


@pytest.mark.parametrize("seed", range(3))
def test_the_passes_equal_a_sum_over_every_path(seed):
    generator = np.random.default_rng(seed)
    model, scores = small_model(generator), generator.normal(size=(12, 12)).astype(np.float32)
    graph = Graph.of_words([Word("a", 0, 1, [("A",), ("B", "A")]), Word("b", 2, 3, [("B",)])], model)
    transitions, states = graph.transitions(model), len(graph.senones)
    paths, totals = every_path(scores, *transitions)
    assert np.array_equal(trellis.best_path(scores, *transitions, 100), paths[totals.argmax()])
    shares = np.exp(totals) / np.exp(totals).sum()
    occupancy, lengths, stays = trellis.posteriors(scores, *transitions, np.zeros(12, np.int64), states)
    is_in = paths[..., None] == np.arange(states)
    np.testing.assert_allclose(lengths, shares @ is_in.sum(1), atol=1e-4)
    np.testing.assert_allclose(stays, shares @ (is_in[:, 1:] & is_in[:, :-1]).sum(1), atol=1e-4)
    expected = np.tensordot(shares, graph.senones[paths][..., None] == np.arange(12), 1)
    np.testing.assert_allclose(occupancy, expected, atol=1e-4)
    assert len(trellis.best_path(scores[:5], *transitions, 100)) == 0


def test_a_narrow_window_gives_what_the_whole_graph_does():
    generator = np.random.default_rng(0)
    model = small_model(generator)
    labels = generator.choice(["A", "B"], 100)
    graph = Graph.of_words([Word("w", 0, 1, [(label,)]) for label in labels], model)
    true = np.repeat([3 * model.number_of(x) + k for x in labels for k in range(3)], generator.integers(1, 4, 300))
    scores = (generator.normal(size=(len(true), 12)) + 6 * np.eye(12)[true]).astype(np.float32)
    transitions, states = graph.transitions(model), len(graph.senones)
    path = trellis.best_path(scores, *transitions, states)
    assert np.array_equal(trellis.best_path(scores, *transitions, 60), path)
    whole, narrow = (trellis.posteriors(scores, *transitions, *window_around(path, states, x))[1] for x in (states, 60))
    np.testing.assert_allclose(narrow, whole, atol=1e-4)


def test_scores_are_scipys_densities():
    from scipy.special import logsumexp
    from scipy.stats import norm

    generator = np.random.default_rng(0)
    model, frames = small_model(generator), generator.normal(size=(1100, 39)).astype(np.float32)
    logs = norm.logpdf(frames[:, None, None], model.means, np.sqrt(model.variances)).sum(-1) + np.log(model.weights)
    np.testing.assert_allclose(model.scores(frames), logsumexp(logs, axis=1) + 19.5 * np.log(2 * np.pi), atol=1e-3)


def test_a_frame_goes_to_the_phone_that_holds_its_centre():
    phones = [Interval(0.015, 0.045, "OW1"), Interval(0.075, 0.095, "N"), Interval(0.096, 0.125, "OW1")]
    alignment = Alignment([Interval(0.015, 0.045, "oh"), Interval(0.075, 0.125, "no")], phones)
    times = np.arange(15) / 100
    labels, durations = phone_durations(alignment, [], times)
    assert (labels, durations.tolist()) == (["sil", "OW1", "sp", "N", "OW1", "sil"], [2, 3, 3, 2, 3, 2])
    words = [Word("oh", 0, 2, [("OW1",)], ['"', ","]), Word("no", 4, 6, [("N", "OW1")], ["."])]
    labels, durations = phone_durations(alignment, words, times)
    assert (labels, durations.tolist()) == (["sil", "OW1", '"', ",", "N", "OW1", "."], [2, 3, 0, 3, 2, 3, 2])
    assert phone_means(np.arange(15.0), durations).tolist() == [0.5, 3, 5, 6, 8.5, 11, 13.5]


def test_durations_sum_to_the_frames_however_short_the_phones():
    generator = np.random.default_rng(0)
    for _ in range(500):
        edges = np.sort(generator.uniform(0, 1.05, generator.integers(2, 30)))
        phones = [Interval(a, b, "A") for n, (a, b) in enumerate(itertools.pairwise(edges)) if n % 3 != 2]
        frames = int(generator.integers(1, 60))
        labels, durations = phone_durations(Alignment([], phones), [], np.arange(frames) / frames)
        assert (durations.sum(), labels.count("A"), len(labels)) == (frames, len(phones), len(durations))
        assert durations.min() >= (len(phones) <= frames)


def test_the_lengths_of_a_long_clip_sum_to_its_frames():
    generator = np.random.default_rng(0)
    model, scores = small_model(generator), 3 * generator.normal(size=(60_000, 12)).astype(np.float32)
    graph = Graph.of_phones([Phone(label, 0) for label in "AB" * 3000], model)
    window = window_around(np.arange(60_000) * 18_000 // 60_000, 18_000, 32)
    assert trellis.posteriors(scores, *graph.transitions(model), *window)[1].sum() == pytest.approx(60_000, abs=0.01)
