"""TextGrids as Praat itself writes them."""

import parselmouth
import pytest
from parselmouth.praat import call

from preprocess.alignment.textgrid import Alignment, Interval, from_textgrid, to_textgrid

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("form", ["Save as text file", "Save as short text file"])
@pytest.mark.parametrize("start", [0, 1e-05])
def test_times_with_an_exponent_are_read_and_labels_stay_as_they_are(tmp_path, form, start):
    grid = parselmouth.TextGrid(start, 1.5, "words phones marks", "marks")
    for tier, label in (1, 'say "1e-05" or 2e3'), (2, "e1"):
        call(grid, "Insert boundary", tier, 6.25e-05)
        call(grid, "Set interval text", tier, 2, label)
    call(grid, "Insert point", 3, 2e-05, "click")
    call(grid, form, str(tmp_path / "a.TextGrid"))
    text = (tmp_path / "a.TextGrid").read_text()
    assert "6.25e-05" in text
    expected = Alignment([Interval(6.25e-05, 1.5, 'say "1e-05" or 2e3')], [Interval(6.25e-05, 1.5, "e1")])
    assert from_textgrid(text) == (expected, 1.5)


def test_what_we_write_with_such_a_time_is_read_back():
    phones = [Interval(0, 6.25e-05, "t"), Interval(6.25e-05, 1, "a")]
    assert from_textgrid(to_textgrid(Alignment([], phones), 1))[0].phones == phones
