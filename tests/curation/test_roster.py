"""Names across recordings, on made-up voices."""

import itertools

import numpy as np
import pytest

from preprocess.curation import roster
from preprocess.curation.roster import Roster, Voice

DISTANCE = 0.1
ANGLES = {"a": 0, "b": 90, "c": 180, "d": 270}  # in degrees; voices within 25 of each other are linked


def recording(name, *people, listed=""):
    radians = np.radians([ANGLES.get(x, x) for x in people])
    return [Voice(name, number, np.array([np.cos(x), np.sin(x)]), listed) for number, x in enumerate(radians)]


def after(*corpora):
    """The roster of a directory that has seen each of these in turn."""
    found = Roster((), DISTANCE)
    for corpus in corpora:
        found = Roster.from_arrays(found.with_recordings(corpus).to_arrays(), DISTANCE)
    return found


def test_no_order_of_adding_renames_anybody_or_splits_a_person():
    episodes = recording("1", "a", "b"), recording("2", "c", "a"), recording("3", "b", "c", "d")
    for order in itertools.permutations(episodes):
        steps = [order[:count] for count in (1, 2, 3)]
        last = after(*steps)
        for count, corpus in enumerate(steps, 1):
            assert [after(*steps[:count]).names(x) for x in corpus] == [last.names(x) for x in corpus]
        assert len({name for x in episodes for name in last.names(x)}) == 4


def test_a_voice_between_two_people_neither_joins_nor_moves_them():
    first = [recording("5", 0), recording("6", 30)]
    found = after(first, [*first, recording("1", 14), recording("2", 17)])
    assert [found.names(x) for x in first] == [["5/speaker1"], ["6/speaker1"]]


def test_a_name_outlasts_the_recording_that_it_comes_from():
    one, two, three = recording("1", "a"), recording("2", "b", "a"), recording("3", "a")
    found = after([one, two], [two], [two, three])
    assert (found.names(two), found.names(three)) == (["2/speaker1", "1/speaker1"], ["1/speaker1"])


def test_other_audio_under_an_old_id_takes_nobodys_name():
    two, edited = recording("2", "a"), recording("1", "c", "b")
    found = after([recording("1", "a", "b"), two], [edited, two])
    assert (found.names(edited), found.names(two)) == (["1/speaker3", "1/speaker2"], ["1/speaker1"])


def test_a_new_recording_that_the_corpus_names_renames_nobody():
    show, alone = recording("show", "a", "b"), recording("alone", "a", listed="ann")
    found = after([show], [show, alone])
    assert (found.names(show), found.names(alone)) == (["show/speaker1", "show/speaker2"], ["ann"])


@pytest.mark.parametrize("former", ["", "anne"])
def test_a_correction_in_the_corpus_renames_that_person_alone(former):
    show, earlier = recording("show", "a", "b"), recording("pilot", "b")
    first = [show, recording("alone", "a", listed=former)]
    found = after(first, [*first, earlier], [show, earlier, recording("alone", "a", listed="ann")])
    assert found.names(show) == ["ann", "show/speaker2"]


def test_a_recording_that_is_not_on_the_roster_has_its_people_and_no_name_twice():
    found = after([recording("1", "a", "b")])
    assert found.names(recording("0", 10, "c", "a")) == ["0/speaker1", "0/speaker2", "1/speaker1"]


def test_more_voices_than_are_compared_at_once_are_all_linked(monkeypatch):
    monkeypatch.setattr(roster, "_MOST_VOICES", 3)
    corpus = [recording(str(number), "a", "b") for number in range(4)]
    assert [after(corpus).names(x) for x in corpus] == [["0/speaker1", "0/speaker2"]] * 4
