"""Stages that learn a file from a sample of the corpus."""

import json
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest

from preprocess import Extractor, PreprocessError
from tests.engine.stages import add
from tests.engine.work.test_faults import until
from tests.support import (
    NO_SSL,
    command,
    content,
    edit_in_place,
    environment,
    load,
    redone,
    rows,
    run,
    stamps,
    tone,
    tones,
    write,
)

pytestmark = pytest.mark.quick
FITTING = NO_SSL, "~stages.pitch", "split.valid=0.3", *add("centred", "Centred", sample_clips=5)


@pytest.fixture
def corpus(tmp_path):
    return tones(tmp_path / "in", 12)


def fitted(out):
    with np.load(out / "fitted/centred.npz", allow_pickle=False) as file:
        return float(file["mean"]), file["ids"].tolist()


def start(corpus, out, *overrides, **variables):
    arguments = command("+recipe=tts", f"corpus.path={corpus}", f"output_dir={out}", "workers=1", *FITTING, *overrides)
    return subprocess.Popen(arguments, env=environment(**variables), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def test_the_file_is_learned_from_a_seeded_bounded_sample_of_the_training_split(corpus, out):
    run(corpus, out, *FITTING)
    mean, ids = fitted(out)
    assert len(ids) == 5
    assert set(ids) < {x["id"] for x in rows(out) if x["split"] == "train"}
    assert mean == pytest.approx(np.concatenate([load(out, "mel", name)[0] for name in ids]).mean())
    for row in rows(out):
        np.testing.assert_allclose(load(out, "centred", row["id"]), load(out, "mel", row["id"])[0] - mean, atol=1e-6)
    run(corpus, out, *FITTING, "stages.centred.sample_seed=1")
    assert fitted(out)[1] != ids
    run(corpus, out, *FITTING, f"stages.centred.sample_hours={0.5 / 3600:.8f}")
    assert fitted(out)[1] == ids[:2]


def test_other_clips_take_the_place_of_rejected_ones(corpus, out):
    run(corpus, out, *FITTING)
    first = fitted(out)[1]
    (corpus / f"{first[0]}.wav").write_bytes(b"no audio")
    run(corpus, out, *FITTING, "stages.centred.refit=true", "max_failed=0.1")
    assert (fitted(out)[1][:4], len(fitted(out)[1])) == (first[1:], 5)


def test_a_changed_corpus_refits_nothing_until_that_is_asked_for(corpus, out, tmp_path, computed):
    run(corpus, out, *FITTING)
    first = fitted(out)
    for n in range(20):
        write(corpus / f"cy/{n}.wav", tone(200 + n)).with_suffix(".txt").write_text("added")
    (corpus / f"{first[1][0]}.wav").unlink()
    computed()
    assert run(corpus, out, *FITTING, "keep.min.duration=0.35").done == 20
    run(None, out, "action=prune", recipe=None)
    run(corpus, out, *FITTING, "stages.centred.scale=2", "stages.energy.mode=mel", "split.seed=1")
    assert (fitted(out), computed()) == (first, [])
    for _ in range(2):
        run(corpus, out, *FITTING, "stages.centred.refit=true")
    assert (run(corpus, out, *FITTING).done, computed()) == (0, ["fit"])
    run(corpus, tmp_path / "clean", *FITTING)
    assert content(out) == content(tmp_path / "clean")
    assert fitted(out) != first


@pytest.mark.parametrize("change", ["stages.centred.power=2", "stages.mel.n_mels=40", "stages.audio.normalize=peak"])
def test_a_change_to_the_stage_or_its_inputs_fits_it_again(corpus, out, tmp_path, change):
    run(corpus, out, *FITTING)
    assert "must be fitted first" in run(corpus, out, *FITTING, change, "action=plan").details[0]
    run(corpus, out, *FITTING, change)
    run(corpus, tmp_path / "clean", *FITTING, change)
    assert content(out) == content(tmp_path / "clean")


def test_a_trial_neither_leaves_its_fit_to_the_whole_corpus_nor_replaces_that(corpus, out):
    run(corpus, out, *FITTING, "corpus.limit=3")
    assert len(fitted(out)[1]) <= 3
    run(corpus, out, *FITTING)
    whole = fitted(out)
    run(corpus, out, *FITTING, "corpus.limit=3")
    assert (fitted(out), len(whole[1])) == (whole, 5)
    run(tones(corpus, 30), out, *FITTING, "corpus.limit=3", "stages.centred.refit=true")
    run(corpus, out, *FITTING)
    assert fitted(out) == whole


def test_a_link_in_the_files_place_is_used_and_is_never_replaced(corpus, out, tmp_path):
    run(corpus, out, *FITTING)
    (out / "fitted/centred.npz").symlink_to(shutil.move(out / "fitted/centred.npz", tmp_path))
    with pytest.raises(PreprocessError, match="did not write"):
        run(corpus, out, *FITTING, "stages.centred.power=2")
    assert run(corpus, out, *FITTING).reused == 12


def test_the_file_is_hashed_like_weights_and_the_extractor_uses_it(corpus, out):
    words = *FITTING, *add("words", "Words")
    run(corpus, out, *words)
    table = json.loads((out / "words.json").read_text())
    assert load(out, "word_ids", "ann/0").tolist() == [table["clip"], table.get("0", 0)]
    found = Extractor.from_directory(out, trust_code=True)(corpus / "ann/0.wav", fields={"text": "clip unheard"})
    assert found["word_ids"].tolist() == [table["clip"], 0]
    assert np.array_equal(found["centred"], load(out, "centred", "ann/0"))
    (out / "words.json").write_text(json.dumps(table | {"clip": 99}))
    with pytest.raises(PreprocessError, match="fitted file changed"):
        Extractor.from_directory(out, trust_code=True)
    before = stamps(out)
    run(corpus, out, *words)
    assert (redone(out, before), load(out, "word_ids", "ann/0")[0]) == ({"word_ids"}, 99)
    (out / "words.json").write_text("{")
    with pytest.raises(PreprocessError, match=r"words\.json cannot be read.*delete it"):
        run(corpus, out, *words)
    (out / "words.json").unlink()
    run(corpus, out, *words)
    assert json.loads((out / "words.json").read_text()) == table


def test_another_directorys_file_is_copied_and_used(corpus, out, tmp_path, computed):
    run(corpus, other := tmp_path / "other", *FITTING)
    computed()
    write(tmp_path / "few/a.wav")
    for given in (other, other / "fitted/centred.npz"):
        run(tmp_path / "few", out, *FITTING, f"stages.centred.fitted_from={given}")
        assert (fitted(out), computed()) == (fitted(other), [])
    for settings, said in {
        (f"stages.centred.fitted_from={other}", "stages.mel.n_mels=40"): "was fitted on mel that is made otherwise",
        (f"stages.centred.fitted_from={corpus}",): "has no fitted/centred.npz",
        (f"stages.centred.fitted_from={other}/stats.json",): r"leads to no \.npz file",
        (f"stages.centred.fitted_from={other}", "stages.centred.refit=true"): "Choose one",
    }.items():
        with pytest.raises(PreprocessError, match=said):
            run(tmp_path / "few", out, *FITTING, *settings)
    shutil.rmtree(other)
    assert run(tmp_path / "few", out, *FITTING, f"stages.centred.fitted_from={given}").reused == 1
    assert Extractor.from_directory(out, trust_code=True)(tmp_path / "few/a.wav")["centred"].ndim == 1


def test_a_pickle_is_not_loaded(corpus, out, tmp_path):
    np.savez(tmp_path / "theirs.npz", mean=np.array({}, object))
    with pytest.raises(PreprocessError, match=r"theirs\.npz cannot be read.*allow_pickle"):
        run(corpus, out, *FITTING, f"stages.centred.fitted_from={tmp_path / 'theirs.npz'}")


def test_a_file_of_the_users_in_its_place_is_left_and_stops_the_run(corpus, out, computed):
    run(corpus, out, *FITTING)
    (out / "words.json").write_text("mine")
    with pytest.raises(PreprocessError, match=r"did not write.*words\.json"):
        run(corpus, out, *FITTING, *add("words", "Words"))
    assert (out / "words.json").read_text() == "mine"


def test_a_sample_of_segments_has_no_variant_and_no_filtered_clip(corpus, out):
    new_clips = *add("peaks", "Peaks"), *add("ends", "Ends"), *add("noisy", "Noisy"), *add("loud", "NotQuiet")
    write(corpus / "ann/0.wav", tone(level=0.01))
    run(corpus, out, *new_clips, *FITTING, "split.by=segment", "stages.centred.sample_clips=100")
    assert sorted(fitted(out)[1]) == sorted(x["id"] for x in rows(out) if x["split"] == "train" and "@" not in x["id"])


@pytest.mark.slow
@pytest.mark.parametrize("refit", ["false", "true"])
@pytest.mark.long
def test_of_shards_side_by_side_one_fits_and_the_others_wait_for_it(corpus, out, tmp_path, computed, refit):
    (flag := tmp_path / "flag").write_text("wait")
    settings = "shard.count=3", f"stages.centred.refit={refit}"
    shards = [start(corpus, out, f"shard.index={n}", *settings, FIT_FLAG=str(flag)) for n in range(3)]
    try:
        until(lambda: len(list(out.glob(".preprocess/journal/[0-9]*"))) == 3 and (tmp_path / "stages.log").exists())
        flag.unlink()
        said = [shard.communicate(timeout=120)[1].decode() for shard in shards]
    finally:
        for shard in shards:
            shard.kill()
    assert [shard.returncode for shard in shards] == [0, 0, 0], said
    assert computed() == ["fit"]
    run(corpus, tmp_path / "clean", *FITTING)
    assert content(out) == content(tmp_path / "clean")


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "status"), [("die", -signal.SIGKILL), ("raise", 1)])
def test_a_kill_or_an_error_while_fitting_loses_nothing_else(corpus, out, tmp_path, fault, status):
    (flag := tmp_path / "flag").write_text(fault)
    process = start(corpus, out, FIT_FLAG=str(flag))
    said = process.communicate(timeout=120)[1].decode()
    assert process.returncode == status
    assert fault == "die" or "stages.centred cannot be fitted: ZeroDivisionError: no luck (" in said
    mels = {path: stamp for path, stamp in stamps(out).items() if path.startswith("mel/")}
    assert len(mels) == 5
    run(corpus, out, *FITTING)
    assert mels.items() <= stamps(out).items()
    run(corpus, tmp_path / "clean", *FITTING)
    assert content(out) == content(tmp_path / "clean")


def test_nothing_is_fitted_on_what_an_accident_left_or_on_no_training_clip(corpus, out, tmp_path):
    listing = corpus / "all.jsonl"
    listing.write_text("\n".join(json.dumps({"audio": str(x)}) for x in sorted(corpus.glob("*/*.wav"))))
    with pytest.raises(PreprocessError, match="has no clip to be fitted on"):
        run(listing, out, *FITTING, "split.valid=1", "split.test=0")
    for path in sorted(corpus.glob("*/*.wav"))[1:]:
        path.unlink()
    with pytest.raises(PreprocessError, match=r"is not fitted, since \d+ of the \d+ clips tried for its sample failed"):
        run(listing, out, *FITTING)
    assert not (out / "fitted").exists()


def test_a_replaced_file_is_kept_and_comes_back_with_its_settings(corpus, out, computed, caplog):
    run(corpus, out, *FITTING, *add("words", "Words"))
    first, words = fitted(out), (out / "words.json").read_text()
    for n in range(20):
        write(corpus / f"cy/{n}.wav", tone(200 + n)).with_suffix(".txt").write_text("a new word")
    run(corpus, out, *FITTING, *add("words", "Words"), "hop_length=128", "stages.audio.trim=true", "corpus.limit=3")
    assert (fitted(out) != first, (out / "words.json").read_text()) == (True, words)
    computed()
    run(corpus, out, *FITTING)
    assert (fitted(out), computed()) == (first, [])
    run(corpus, out, *FITTING, "stages.centred.refit=true")
    with np.load(caplog.text.rpartition("It is now ")[2].splitlines()[0]) as old:
        assert old["ids"].tolist() == first[1] != fitted(out)[1]


def test_a_refit_takes_in_the_clips_that_a_passing_fault_kept_out(corpus, out, tmp_path, monkeypatch, caplog):
    settings = *FITTING, *add("flaky", "Flaky"), "max_failed=0.5"
    run(corpus, tmp_path / "clean", *settings)
    monkeypatch.setenv("FLAKY", fitted(tmp_path / "clean")[1][0])
    run(corpus, out, *settings)
    assert "stages.centred lacks 1 clip that failed" in caplog.text
    monkeypatch.delenv("FLAKY")
    run(corpus, out, *settings, "stages.centred.refit=true")
    assert content(out) == content(tmp_path / "clean")


def test_a_damaged_input_stops_one_fit_and_is_then_rebuilt(corpus, out, tmp_path):
    run(corpus, tmp_path / "clean", *FITTING)
    run(corpus, out, *FITTING, "~stages.centred")
    status = (path := out / f"mel/{fitted(tmp_path / 'clean')[1][0]}.npy").stat()
    edit_in_place(path, 200)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(PreprocessError, match=r"is damaged\. The next run rebuilds it"):
        run(corpus, out, *FITTING)
    run(corpus, out, *FITTING)
    assert content(out) == content(tmp_path / "clean")


def test_neither_a_clip_nor_a_summary_can_change_what_was_fitted(corpus, out):
    with pytest.raises(PreprocessError, match="read-only"):
        run(corpus, out, *FITTING, *add("centred", "Doubling"))
    with pytest.raises(PreprocessError, match=r"stats\.json is both a summary and a fitted file"):
        run(corpus, out, *FITTING, *add("words", "Clashing"))
    assert "clip" in json.loads((out / "stats.json").read_text())
