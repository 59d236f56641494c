"""What a run and its report tell of the corpus."""

import subprocess
import sys

import pytest

import preprocess
from tests.corpus.support import ONE, TWO
from tests.support import NO_SSL, cli, environment, rejects, rows, run, tones


def test_every_run_says_what_was_read(listing, out):
    path = listing("all.txt", f"a|ann|{ONE}|en\nb|ann|Le café est déjà fermé.|fr\né|bob||en\n".encode("cp1252"))
    for _ in range(2):
        said = cli("+recipe=vocoder", f"corpus.path={path}", f"output_dir={out}", "workers=0").stderr
        assert f"Found filelist at {path}: 3 clips, 2 speakers, 2 with text." in said
        assert "all.txt is read as cp1252." in said
        assert "1 is the audio, 2 is the speaker, 3 is the text, 4 is a field (language)" in said
        assert f"a.wav has the speaker 'ann' and the text '{ONE}'" in said


def test_a_recipe_for_text_that_finds_none_says_so_on_every_run_and_in_its_report(tree, out):
    corpus = tree("a.wav", {})
    for _ in range(2):
        done = cli("+recipe=tts", NO_SSL, f"corpus.path={corpus / 'a.wav'}", f"output_dir={out}", "workers=0")
        assert done.returncode == 0
        assert "Found one file at" in done.stderr
        assert "NO CLIP HAS TEXT" in done.stdout + done.stderr
        assert "Ready, but with NO TEXT" in done.stdout
    done = cli("action=report", f"output_dir={out}")
    assert "No clip has text" in done.stdout + done.stderr
    assert 'role="alert">No clip has text' in (out / "report.html").read_text()
    assert not run(corpus, out, NO_SSL, "corpus.needs_text=false").lacks_text


@pytest.mark.parametrize(
    ("recipe", "overrides"), [("slice", []), ("vocoder", ["stages.cut._target_=preprocess.stages.Cut"])]
)
def test_cutting_says_that_it_drops_the_text(tree, out, recipe, overrides):
    summary = run(tree("a.wav", {"a.txt": ONE}), out, *overrides, recipe=recipe)
    assert any("which the segments do not get" in caution for caution in summary.cautions)


@pytest.mark.parametrize(("recipe", "hint"), [("nemo_fastpitch", "set pitch_mean="), ("amphion_vits", "processed_dir")])
def test_a_trainer_gets_no_empty_text_and_its_hints_are_repeated(tmp_path, recipe, hint):
    corpus, out = tones(tmp_path / "corpus", 4), tmp_path / recipe
    (corpus / "ann/0.txt").write_text(" \n")
    first, second = (run(corpus, out, recipe=recipe) for _ in range(2))
    assert (len(rows(out)), rejects(out)["ann/0"]["reason"]) == (3, "no_text")
    assert first.cautions == second.cautions
    assert not any("output_dir" in caution for caution in first.cautions)
    assert all(any(hint in line for line in summary.details) for summary in (first, second))
    (corpus / "ann/0.txt").write_text(TWO)
    run(corpus, out, recipe=recipe)
    assert (rows(out)[0]["text"], rejects(out)) == (TWO, {})


def test_a_huge_transform_is_refused(tree, out):
    with pytest.raises(preprocess.PreprocessError, match="n_fft=1073741824 is above the limit"):
        run(tree("a.wav", {}), out, "stages.mel.n_fft=1073741824", recipe="vocoder")


def test_the_reference_listings_are_read_rightly_or_told(shared):
    check = [sys.executable, shared / "cases/check_listings.py"]
    done = subprocess.run(check, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.endswith(" 0 silent\n")
