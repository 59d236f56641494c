"""A run says "Ready" and ends with status 0 only if its data can be trained on."""

import pytest

import preprocess
from preprocess.errors import RunError, SettingsError
from tests.support import NO_SSL, rejects, rows, run, stamps, tone, tones, write

pytestmark = pytest.mark.quick
LIGHT = NO_SSL, "~stages.pitch"


def test_hours_that_are_lost_to_the_default_limit_fail_the_run(tmp_path, out, capsys):
    write((corpus := tones(tmp_path / "in", 30)) / "ann/long.wav", tone(seconds=601, rate=2000), 2000)
    with pytest.raises(RunError, match=r"98% of the hours are left out.*over corpus.max_duration=600"):
        preprocess.run("vocoder", corpus, out, ["workers=0"])
    assert "Ready" not in capsys.readouterr().out
    for consent in "corpus.max_duration=600", "max_failed=1":
        assert run(corpus, out, consent, recipe="vocoder").reasons == {"too_long": 1}


def test_a_limit_in_the_users_own_recipe_is_no_loss(tmp_path, out):
    stages = "stages: {audio: {_target_: preprocess.stages.Audio}}"
    (recipe := tmp_path / "mine.yaml").write_text(f"corpus: {{max_duration: 0.335}}\n{stages}")
    assert run(tones(tmp_path / "in"), out, recipe=recipe).reasons == {"too_long": 2}


def test_a_few_clips_without_text_are_left_out_and_most_fail_the_run(tmp_path, out):
    texts = sorted((corpus := tones(tmp_path / "in")).glob("*/*.txt"))
    texts.pop().unlink()
    assert run(corpus, out, *LIGHT).reasons == {"no_text": 1}
    assert all(row["text"] for row in rows(out))
    for path in texts[2:]:
        path.unlink()
    with pytest.raises(RunError, match="67% of the clips are left out, most of them rejected as no_text"):
        run(corpus, out, *LIGHT)
    for path in texts[:2]:
        path.unlink()
    assert run(corpus, out, *LIGHT).lacks_text and not rejects(out)


def test_a_default_directory_is_not_given_to_another_corpus_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tones(tmp_path / "a/wavs"), tones(tmp_path / "b/wavs", 3)
    before = stamps(out := run("a/wavs", None, recipe="vocoder").output_dir)
    with pytest.raises(SettingsError, match="was made from a/wavs"):
        run("b/wavs", None, recipe="vocoder")
    assert stamps(out) == before
    assert run(tmp_path / "a/wavs", None, recipe="vocoder").reused == 6
    assert run((tmp_path / "a").rename("c") / "wavs", out, recipe="vocoder").reused == 6
