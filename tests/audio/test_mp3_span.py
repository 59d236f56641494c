import numpy as np
import pytest
import soundfile

from preprocess import load_audio
from preprocess.audio.file import AudioFile
from tests.support import SAMPLE

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("rate", "channels", "mode", "level"),
    [(44100, 2, "VARIABLE", 0.3), (48000, 2, "CONSTANT", 0.99), (22050, 1, "VARIABLE", 0.9)],
)
def test_any_span_between_marks_equals_that_of_the_whole_file(tmp_path, rate, channels, mode, level):
    speech = np.resize(load_audio(SAMPLE / "austen/0870.flac", sample_rate=rate), 1_400_000)
    path = tmp_path / "a.mp3"
    song = np.stack([speech, speech[::-1]][:channels], 1)
    soundfile.write(path, song, rate, bitrate_mode=mode, compression_level=level)
    with AudioFile(path) as file:
        whole = np.concatenate(list(file.blocks()), 1)
        marks = file.marks
    assert np.abs(whole - soundfile.read(path, always_2d=True)[0].T).max() < 1e-4  # by mpg123
    generator = np.random.default_rng(0)
    starts = [*generator.integers(0, 1_300_000, 12), marks[1][0], marks[1][0] - 1, marks[1][0] + 50 * 1152]
    for start, length in zip(starts, [1, 100, 1152, 40_000, 300_000] * 3, strict=True):
        with AudioFile(path, marks=marks) as file:
            spans = [(start, start + length), (start + length, start + length + 5000)]
            found = np.concatenate([block for span in spans for block in file.blocks(*span)], 1)
        np.testing.assert_allclose(found, whole[:, start : start + length + 5000], atol=1e-6)
