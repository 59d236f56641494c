"""Finding one person among voices whose vectors lie at known angles."""

import numpy as np
import pytest

from preprocess.curation.person import Voices, main_person, person_like

pytestmark = pytest.mark.quick
LIMIT = 0.18  # about 35 degrees


def recording(*voices):
    """Each voice is its angle in degrees and its seconds."""
    angles, seconds = np.transpose(voices)
    return Voices(np.stack([np.cos(np.radians(angles)), np.sin(np.radians(angles))], 1), seconds)


def owned(person, recordings):
    return [person.owns(voices).tolist() for voices in recordings]


def test_the_host_is_the_main_voice_though_each_guest_says_more():
    episodes = [recording((0, 200), (70, 300)), recording((-80, 300), (25, 200)), recording((170, 100))]
    assert owned(main_person(episodes, LIMIT), episodes) == [[True, False], [False, True], [False]]


def test_many_short_clips_outweigh_a_few_long_ones():
    clips = [recording((90, 20))] * 40 + [recording((angle, 3)) for angle in np.linspace(-20, 20, 400)]
    assert owned(main_person(clips, LIMIT), clips) == [[False]] * 40 + [[True]] * 400


def test_a_voice_that_was_split_within_a_recording_is_whole_and_a_similar_guest_is_not_in_it():
    talk = [recording((0, 300), (15, 60), (-33, 200))]
    assert owned(main_person(talk, LIMIT), talk) == [[True, True, False]]


def test_a_sample_of_a_guest_does_not_take_in_a_similar_host():
    episodes = [recording((0, 300), (33, 100)), *[recording((2, 300), (120, 100))] * 5]
    guest = person_like(recording((35, 8)).vectors[0], 8, episodes, LIMIT)
    assert owned(guest, episodes) == [[False, True], *[[False, False]] * 5]
    assert person_like(recording((-90, 8)).vectors[0], 8, episodes, LIMIT) is None
