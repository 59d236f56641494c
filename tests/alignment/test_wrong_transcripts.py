"""With no settings, fastspeech2 leaves out the clips whose transcript is another's."""

import json
import shutil

import numpy as np
import pytest

from preprocess import load_audio
from preprocess.corpus.corpus import Corpus
from preprocess.corpus.settings import CorpusSettings, SplitSettings
from preprocess.engine.finish.outliers import OutlierRule
from tests.support import SAMPLE, only_in_ci, rejects, rows, run, write


def clips_of(folder):
    corpus = Corpus(CorpusSettings(path=str(folder)), SplitSettings())
    return [{"id": x.id, "path": x.source, "speaker": x.speaker, "text": x.text} for x in corpus]


def listing(path, clips, wrong):
    """Each wrong clip gets the text that is nearest in length, since any other is easier to catch."""

    def nearest(own):
        return min((x["text"] for x in clips if x["text"] != own), key=lambda text: abs(len(text) - len(own)))

    planted = [x | {"text": nearest(x["text"])} if x["id"] in wrong else x for x in clips]
    path.write_text("\n".join(map(json.dumps, planted)))
    return path


def test_every_swapped_transcript_in_librispeech_is_left_out(data, tmp_path, out):
    only_in_ci("it takes 25 minutes of speech through the recipe")
    clips = clips_of(data / "librispeech")
    wrong = {x["id"] for x in clips[4::10]}
    run(listing(tmp_path / "all.jsonl", clips, wrong), out, recipe="fastspeech2")
    assert wrong <= rejects(out).keys()
    assert len(rejects(out).keys() - wrong) <= 0.02 * (len(clips) - len(wrong))
    assert {x["speaker"] for x in rows(out)} == {x["speaker"] for x in clips}


def test_a_speaker_in_loud_noise_is_kept(data, tmp_path, out):
    clips, generator = clips_of(data / "librispeech/test-other"), np.random.default_rng(0)
    noisy = [x for x in clips if x["speaker"] == clips[0]["speaker"]]
    for number, clip in enumerate(noisy):
        samples = load_audio(clip["path"])
        samples = samples + samples.std() * generator.standard_normal(len(samples))
        clip["path"] = str(write(tmp_path / f"{number}.wav", samples / np.abs(samples).max(), 16000))
    run(listing(tmp_path / "all.jsonl", clips, ()), out, recipe="fastspeech2")
    assert len({x["id"] for x in noisy} & rejects(out).keys()) <= 1


def test_the_held_out_clips_of_a_small_corpus_are_kept(data, out):
    run(data / "vctk", out, recipe="fastspeech2")
    assert not rejects(out)


def test_the_reject_says_why_and_how_to_keep_the_clip(tmp_path, out, borrowed):
    corpus = shutil.copytree(SAMPLE, tmp_path / "in")
    (corpus / "cards/005.txt").write_text("he was not an ill disposed young man")
    run(corpus, out, borrowed, recipe="fastspeech2")
    assert list(rejects(out)) == ["cards/005"]
    assert "cards/005 seems to have a wrong transcript" in rejects(out)["cards/005"]["message"]
    assert "stages.align.misfit_margin" in rejects(out)["cards/005"]["message"]
    assert run(corpus, out, borrowed, "stages.align.misfit_margin=1", recipe="fastspeech2").done == 0
    assert not rejects(out)


def test_each_speaker_is_their_own_measure_unless_they_have_one_clip():
    values = {"clear": [0.02] * 9 + [0.4], "accented": [0.4, 0.5], "lone": [0.6], "corrected": [None]}
    clips = [{"id": f"{who} {x}", "speaker": who, "misfit": x} for who, own in values.items() for x in own]
    clips = [x | {"split": "train", "duration": 5} for x in clips]
    rule = OutlierRule("margin", "misfit", most=0.22)
    rule.learn(clips)
    assert [x["id"] for x in clips if rule.check(x)] == ["clear 0.4", "lone 0.6"]


@pytest.mark.parametrize(("sentences", "is_kept"), [(10, True), (20, False)])
def test_held_out_clips_get_more_room_where_copies_make_a_corpus_seem_large(sentences, is_kept):
    clip = {"id": "a", "speaker": "ann", "split": "train", "duration": 10, "misfit": 0.05}
    held_out = clip | {"split": "test", "text": "Another.", "misfit": 0.4}
    rule = OutlierRule("margin", "misfit", most=0.22, enough_seconds=120)
    rule.learn([*(clip | {"text": f"Sentence {n % sentences}."} for n in range(20)), held_out])
    assert (rule.check(held_out) is None) == is_kept
