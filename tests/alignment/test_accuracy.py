"""Boundaries and scores on real speech, against people's labels and another aligner's."""

import json
import runpy
import shutil

import numpy as np
import pytest
from praatio import textgrid

from preprocess import load_audio
from tests.support import cli, rejects, rows, run, write

pytestmark = pytest.mark.xdist_group("timit")


def tier(path, name):
    return textgrid.openTextgrid(str(path), False, reportingMode="silence").getTier(name).entries


@pytest.fixture(scope="module")
def timit(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("timit")
    shutil.copytree(data / "timit", folder / "in", ignore=shutil.ignore_patterns("*.phn", "*.wrd"))
    run(folder / "in", folder / "out", recipe="align")
    return folder / "out"


def test_boundaries_lie_near_those_of_timit(shared, data, timit):
    found = runpy.run_path(shared / "cases/score_alignment.py")["score"](timit / "textgrids", data / "timit")
    assert found["words"][0] <= 19.5
    assert found["phones"][0] <= 14
    assert min(scored for *_, scored in found.values()) > 0.95


def test_swapped_transcripts_score_worst_also_when_they_are_trained_on(timit, tmp_path, out):
    clips = [{"id": x["id"], "path": x["source"], "text": x["text"]} for x in rows(timit)]
    wrong = clips[2::10]  # each speaker has sentences of their own here
    for clip, text in zip(wrong, np.roll([x["text"] for x in wrong], 1), strict=True):
        assert clip["text"] != text
        clip["text"] = str(text)
    (tmp_path / "all.jsonl").write_text("\n".join(map(json.dumps, clips)))
    run(tmp_path / "all.jsonl", out, recipe="align")
    scores, swapped = {x["id"]: x["alignment_score"] for x in rows(out)}, {x["id"] for x in wrong}
    threshold = np.quantile([score for clip, score in scores.items() if clip not in swapped], 0.05)
    summary = run(tmp_path / "all.jsonl", out, f"keep.min.alignment_score={threshold}", recipe="align")
    assert summary.done == 0
    assert swapped <= rejects(out).keys()
    run(tmp_path / "all.jsonl", out, recipe="align")
    assert cli("action=report", f"output_dir={out}").returncode == 0
    flagged = {x["id"] for x in rows(out, "audit.jsonl") if x["check"] == "alignment"}
    assert len(flagged & swapped) > len(swapped) / 2 > len(flagged - swapped)


def test_a_long_clip_and_digital_silence_move_no_boundary_far(timit, tmp_path, out):
    clips = rows(timit)[:30]
    parts = [np.zeros(32000, np.float32), *(load_audio(x["source"]) for x in clips), np.zeros(32000, np.float32)]
    write(tmp_path / "in/all.wav", np.concatenate(parts), 16000)
    (tmp_path / "in/all.txt").write_text(" ".join(x["text"] for x in clips))
    run(tmp_path / "in", out, f"stages.align.fitted_from={timit}", recipe="align")
    offsets = np.cumsum([len(x) for x in parts]) / 16000
    expected = [
        word.start + offset
        for x, offset in zip(clips, offsets, strict=False)
        for word in tier(timit / f"textgrids/{x['id']}.TextGrid", "words")
    ]
    gaps = np.abs([word.start for word in tier(out / "textgrids/all.TextGrid", "words")] - np.array(expected))
    assert np.median(gaps) < 0.005
    assert gaps.mean() < 0.02


def test_ljspeech_lies_near_mfa_whose_textgrids_import(data, tmp_path):
    run(data / "ljspeech", ours := tmp_path / "ours", recipe="align")
    given = f"stages.align.textgrids={data / 'ljspeech_mfa'}"
    run(data / "ljspeech", theirs := tmp_path / "theirs", given, recipe="fastspeech2")
    assert len(rows(theirs)) == 24
    assert not (theirs / "fitted").exists()
    gaps = []
    for row in rows(theirs):
        original = data / f"ljspeech_mfa/{row['id']}.TextGrid"
        expected = [x for x in tier(original, "phones") if x.label not in ("sil", "sp")]
        labels = (theirs / f"phones/{row['id']}.txt").read_text().split()
        ends = np.cumsum(np.load(theirs / f"phone_durations/{row['id']}.npy"))
        timed = zip(labels, ends * 256 / 22050, strict=True)
        spoken = [(label, end) for label, end in timed if label not in ("sil", "sp") and label[0].isalpha()]
        assert [label for label, _ in spoken] == [x.label for x in expected]
        np.testing.assert_allclose([end for _, end in spoken], [x.end for x in expected], atol=256 / 22050)
        assert ends[-1] == row["num_frames"]
        words = tier(original, "words"), tier(ours / f"textgrids/{row['id']}.TextGrid", "words")
        if len(words[0]) == len(words[1]):
            gaps += [abs(a.start - b.start) for a, b in zip(*words, strict=True)]
    assert len(gaps) > 300
    assert np.mean(gaps) < 0.025
