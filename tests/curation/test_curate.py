"""The curate recipe on a talk of three of LibriSpeech's readers."""

import shutil
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from preprocess import load_audio
from preprocess.datasets import OfflineDataset, collate
from preprocess.models.recognition.recognizer import Recognizer
from preprocess.models.speakers.ge2e import Ge2e
from preprocess.stages import Speakers
from tests import talks, tiny_models
from tests.corrections.support import review, told, type_in, unfit
from tests.support import REPO, SAMPLE, cli, command, environment, rejects, rewritten, rows, run, stamps, write

pytestmark = pytest.mark.xdist_group("talk")
ONLY_CUTS = (
    *(f"~stages.{name}" for name in ("transcribe", "check", "quality", "rate")),
    *(f"keep.min.{name}=null" for name in ("dnsmos", "bandwidth", "speaking_rate")),
    *(f"keep.max.{name}=null" for name in ("clipping", "speaking_rate", "text_error")),
)


@pytest.fixture(scope="module")
def clips(data, tmp_path_factory):
    speakers = sorted(path.name for path in (data / "librispeech/train-clean-5").iterdir())[1:7:2]
    out, chosen = tmp_path_factory.mktemp("clips") / "out", ",".join(f'"{name}"' for name in speakers)
    run(data / "librispeech", out, f"corpus.speakers=[{chosen}]", recipe="align")
    return talks.aligned_clips(out)


@pytest.fixture(scope="module")
def talk(data, clips):
    return talks.make_talk(clips, list(clips), talks.music_in(data), seed=1, each=3)


@pytest.fixture(scope="module")
def model(whisper, speaker_models):
    return f"stages.transcribe.model={whisper}"


@pytest.fixture(scope="module")
def first(data, talk, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("curated")
    talk.save(folder / "in/talk.mp3")
    shutil.copy(data / "music/sorohanro_-_solo-trumpet-06.hq.ogg", folder / "in/trumpet.ogg")
    run(folder / "in", folder / "out", model, recipe="curate")
    return folder


@pytest.fixture
def curated(first, tmp_path):
    """A copy, which a test may change."""
    corpus = shutil.copytree(first / "in", tmp_path / "in", ignore=shutil.ignore_patterns("trumpet.*"))
    return corpus, shutil.copytree(first / "out", tmp_path / "out")


def segments(out):
    found = rows(out) + [x["row"] for x in rejects(out).values() if "row" in x]
    return sorted(found, key=lambda row: row["id"])


def cuts(out):
    return [(row["id"], row["duration"], row["speaker"]) for row in segments(out)]


def test_segments_have_one_speaker_whole_words_and_their_text(talk, first):
    found = segments(first / "out")
    counts = talks.score(talk, found)
    assert (counts["right_counts"], counts["not_speech"], counts["alone"]) == (1, 0, len(found))
    assert counts["right"] > 0.99 * counts["kept"] > 0.85 * counts["speech"]
    assert counts["cut_words"] <= 1
    assert counts["wrong_words"] < 0.15 * counts["words"]
    for row in found:
        assert (2 <= row["duration"] <= 30, row["text_origin"], row["language"]) == (True, "model", "en")
    assert {row["speaker"] for row in found} == {f"talk/speaker{number}" for number in (1, 2, 3)}
    assert rejects(first / "out")["trumpet"]["reason"] == "no_speech"
    assert cli("action=verify", f"output_dir={first / 'out'}").returncode == 0


def test_it_feeds_fastspeech2(first, out):
    run(first / "out", out, recipe="fastspeech2")
    data = OfflineDataset(out, "all", features=["mel", "phone_ids", "phone_durations"])
    batch = collate([data[0], data[1]])
    assert batch["phone_durations"].sum(1).tolist() == batch["mel_lengths"].tolist()
    assert (len(data), batch["text_origin"]) == (len(rows(first / "out")), ["model", "model"])


def test_a_threshold_computes_nothing_and_the_report_shows_both_its_sides(curated, model):
    corpus, out = curated
    threshold = sorted(row["dnsmos"] for row in segments(out))[3]
    assert run(corpus, out, model, f"keep.min.dnsmos={threshold}", recipe="curate").done == 0
    assert cli("action=report", f"output_dir={out}").returncode == 0
    page = (out / "report.html").read_text()
    scores = page.partition('id="score-dnsmos"')[2].partition("</section>")[0]
    assert "3 left out" in scores
    assert (scores.count("so it meets"), scores.count("so it breaks"), scores.count("<audio")) == (2, 2, 4)
    timelines = page.partition('id="timelines"')[2].partition("<h2")[0]
    assert (timelines.count('class="timeline"'), 'class="out"' in timelines) == (3, True)
    assert f"dropped by keep.min.dnsmos={threshold}" in page.partition('id="funnel"')[2]


def test_a_book_gives_its_own_words_and_what_differs_is_listed(talk, curated, model, monkeypatch):
    corpus, out = curated
    paragraphs = [f"\u201c{turn[3].capitalize()}!\u201d" for turn in talk.turns]
    longest = max(range(len(paragraphs)), key=lambda number: len(paragraphs[number]))
    paragraphs[longest] = "Nobody ever reads this paragraph about the harbour at dawn."
    (corpus / "talk.txt").write_text("\n\n".join(paragraphs), "cp1252")
    monkeypatch.setattr(Recognizer, "listen", None)
    summary = run(corpus, out, model, recipe="curate")
    assert not summary.stage_seconds.keys() & {"speech", "speakers"}
    from_book = [row for row in segments(out) if row["text_origin"] == "corpus"]
    counts = talks.score(talk, from_book)
    assert counts["wrong_words"] <= 0.01 * counts["words"]
    assert any(row["text"] in paragraphs for row in from_book)  # with its capital and its marks
    unmatched = rows(out, "unmatched.jsonl")
    assert any(x["kind"] == "not_heard" and "harbour at dawn" in x["text"] for x in unmatched)
    start, end = talk.turns[longest][:2]
    unlisted = {x["id"] for x in segments(out) if start < x["offset"] + x["duration"] / 2 < end}
    assert unlisted and unlisted <= {x["id"] for x in unmatched if x["kind"] == "not_in_text"}
    assert len(from_book) >= len(segments(out)) - len(unlisted) - 1
    run(corpus, out, model, "keep.min.dnsmos=3.3", recipe="curate")
    assert rows(out, "unmatched.jsonl") == unmatched
    (corpus / "talk.txt").write_text("This is another book altogether, with not a word of the talk in it.")
    assert any("is not in its text" in x for x in run(corpus, out, model, recipe="curate").cautions)


def test_subtitles_give_text_and_times(talk, curated):
    corpus, out = curated
    cues = [(start + 0.1, end - 0.1, text.capitalize() + ".") for start, end, _, text in talk.turns]
    named = max(range(len(cues)), key=lambda number: len(cues[number][2]))
    cues[named] = (*cues[named][:2], f"ANN: (laughs) {cues[named][2]}")
    cues = sorted([*cues, *((start + 1, end - 1, "[Music]") for start, end in talk.breaks)])

    def stamp(seconds):
        return f"00:{seconds // 60:02.0f}:{seconds % 60:06.3f}".replace(".", ",")

    blocks = [f"{n}\n{stamp(start)} --> {stamp(end)}\n{text}\n" for n, (start, end, text) in enumerate(cues, 1)]
    (corpus / "talk.srt").write_text("\n".join(blocks))
    run(corpus, out, *ONLY_CUTS, recipe="curate")
    counts = talks.score(talk, rows(out))
    assert (counts["wrong_words"], counts["not_speech"], counts["alone"]) == (0, 0, len(rows(out)))
    assert counts["right"] > 0.85 * counts["speech"]
    assert counts["right_counts"] and sum(row["speaker"] == "ANN" for row in rows(out)) > 1
    assert counts["cut_words"] <= 1


@pytest.mark.long
def test_a_killed_run_goes_on_within_the_recording(first, out, monkeypatch):
    arguments = command("+recipe=curate", f"corpus.path={first / 'in'}", f"output_dir={out}", "workers=0", *ONLY_CUTS)
    with subprocess.Popen(arguments, env=environment(), stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(out.glob(".preprocess/partial/*/0.npy")):
            time.sleep(0.02)
        process.kill()
    heard, encode = [], Ge2e.__call__

    def listening(model, waves, *arguments):
        heard.extend(len(wave) / 16000 for wave in waves)
        return encode(model, waves, *arguments)

    monkeypatch.setattr(Ge2e, "__call__", listening)
    run(first / "in", out, *ONLY_CUTS, recipe="curate")
    after_the_first_piece = len(load_audio(first / "in/talk.mp3", sample_rate=16000)) / 16000 - 96
    assert 0 < sum(heard) < 3 * after_the_first_piece  # in windows that overlap by half, and in probes
    whole = shutil.copytree(first / "out", out.with_name("whole"))
    run(first / "in", whole, *ONLY_CUTS, recipe="curate")
    assert cuts(out) == cuts(whole)
    assert not (out / ".preprocess/partial").exists()


def test_a_count_runs_no_model_again_and_a_new_episode_renames_nobody(clips, talk, curated, monkeypatch):
    corpus, out = curated
    with monkeypatch.context() as patched:
        patched.setattr(Speakers, "load", None)
        run(corpus, out, *ONLY_CUTS, "stages.speakers.count=2", recipe="curate")
        assert len({row["speaker"] for row in rows(out)}) == 2
        run(corpus, out, *ONLY_CUTS, recipe="curate")
    longest = max(segments(out), key=lambda row: row["duration"])
    before, middle = cuts(out), longest["offset"] + longest["duration"] / 2
    host = next(speaker for start, end, speaker, _ in talk.turns if start < middle < end)
    later = talks.make_talk({host: clips[host][3:]}, [host], [np.ones(1)], seed=2)
    later.save(corpus / "with the host.flac")
    run(corpus, out, *ONLY_CUTS, recipe="curate")
    assert cuts(out)[: len(before)] == before
    names = {name for *_, name in cuts(out)[len(before) :]}
    assert names == {longest["speaker"]} < {f"talk/speaker{n}" for n in (1, 2, 3)}
    borrowing = (f"stages.speakers.fitted_from={out}",)
    run(corpus / "with the host.flac", other := out.with_name("other"), *ONLY_CUTS, *borrowing, recipe="curate")
    assert {name for *_, name in cuts(other)} == {longest["speaker"]}


def test_two_voices_at_once_are_left_out(clips, talk, tmp_path, out, speaker_models):
    samples, overlaps = talk.samples.copy(), []
    for start, end, speaker, _ in sorted(talk.turns, key=lambda turn: turn[0] - turn[1])[:3]:
        clip = clips[next(name for name in clips if name != speaker)][4]
        other, first = (
            load_audio(clip["source"], offset=clip["words"][0].start, duration=2),
            round(8000 * (start + end)),
        )
        under = samples[first : first + len(other)]
        under += other * under.std() / other.std()
        overlaps.append((first / 16000, first / 16000 + 2))
    write(tmp_path / "in/talk.wav", samples.clip(-1, 1), 16000)
    run(tmp_path / "in", out, *ONLY_CUTS, recipe="curate")
    assert sum(talks.shared_seconds(overlaps, x["offset"], x["offset"] + x["duration"]) for x in rows(out)) < 1.5
    assert talks.score(talk, rows(out))["right_counts"]


@pytest.mark.parametrize("kind", ["x-vector", "network", "none"])
@pytest.mark.long
def test_any_embedding_model_serves_and_so_does_none(first, talk, tmp_path, out, kind, monkeypatch):
    monkeypatch.syspath_prepend(REPO / "egs/own_network")
    settings = ["~stages.speakers"]
    if kind == "x-vector":
        settings = [f"stages.speakers.model={tiny_models.speech_encoder(tmp_path / 'model', 'WavLMForXVector')}"]
    elif kind == "network":
        settings = ["stages.speakers.network._target_=band_levels.BandLevels", "stages.speakers.network.bands=32"]
    run(first / "in", out, *ONLY_CUTS, *settings, recipe="curate")
    counts = talks.score(talk, rows(out))
    assert counts["kept"] > 0.5 * counts["speech"]
    assert {row["speaker"].rstrip("123456789") for row in rows(out)} == {
        "default" if kind == "none" else "talk/speaker"
    }


@pytest.mark.long
def test_shards_give_what_one_run_gives(model, tmp_path):
    corpus, settings = tmp_path / "in", (model, "keep.min.dnsmos=null", "stages.speakers.link=true")
    for name in ("0870", "0890"):
        write(corpus / f"{name}.mp3", load_audio(SAMPLE / f"austen/{name}.flac"), 16000)
    run(corpus, tmp_path / "one", *settings, recipe="curate")
    for index in (1, 0):
        run(corpus, tmp_path / "two", *settings, "shard.count=2", f"shard.index={index}", recipe="curate")
    assert len(cuts(tmp_path / "one")) == 2
    assert cuts(tmp_path / "two") == cuts(tmp_path / "one")
    assert [x["text"] for x in segments(tmp_path / "two")] == [x["text"] for x in segments(tmp_path / "one")]


def test_a_single_talk_holds_out_one_block_at_its_end(first, out):
    run(first / "in/talk.mp3", out, *ONLY_CUTS, recipe="curate")
    splits = [row["split"] for row in rows(out)]
    assert splits == sorted(splits, key=["train", "valid", "test"].index)
    assert splits.count("train") > splits.count("valid") > 0


def test_corrections_outlast_an_episode_and_a_new_cut_and_reach_the_exports(curated, model, tmp_path, monkeypatch):
    corpus, out = curated
    features, exported = tmp_path / "features", tmp_path / "exported"
    quick = model, "~stages.quality", "keep.min.dnsmos=null", "keep.min.bandwidth=null", "keep.max.clipping=null"
    training = ["stages.align.misfit_margin=null", "stages.pitch.method=pyin"]

    def flow(*settings):
        """Gives the features and the exported audio that were written, by the clip's id."""
        before = stamps(features), stamps(exported)
        assert not unfit(run(corpus, out, *quick, *settings, recipe="curate"))
        run(out, features, *training, recipe="fastspeech2")
        run(None, features, "action=export", "export.format=nemo", f"export.path={exported}", recipe=None)
        written = defaultdict(set)
        for path in map(Path, rewritten(features, before[0]) | rewritten(exported, before[1])):
            if path.stem.startswith(("talk_", "more_")):
                written[path.stem].add(path.parts[0])
        return written

    flow()
    # So little speech would have the aligner trained again whenever it changes.
    training.append(f"stages.align.fitted_from={shutil.copytree(features, tmp_path / 'aligner')}")
    mended, typed, moved, widened, dropped, spared = sorted(rows(out), key=lambda row: -row["duration"])[:6]
    other = next(row["speaker"] for row in rows(out) if row["speaker"] != moved["speaker"])
    third = next(row["speaker"] for row in rows(out) if row["speaker"] not in (other, moved["speaker"]))
    review(
        out,
        {"id": mended["id"], "text": f"Well, {mended['text']}"},
        {"id": moved["id"], "speaker": other},
        {"rename": third, "speaker": other},
        {"rename": other, "speaker": "Ann"},
        {"id": widened["id"], "end": widened["offset"] + widened["duration"] + 0.05},
        {"id": dropped["id"], "drop": True},
    )
    review(out, {"undo": review(out, {"id": spared["id"], "drop": True}).key})
    type_in(out, {"id": typed["id"], "text": "Nothing at all like what was heard, " * 4})
    with monkeypatch.context() as patched:
        patched.setattr(Recognizer, "listen", None)
        written = flow()
    assert written.keys() == {mended["id"], typed["id"], widened["id"]}
    assert "phone_durations" in written[mended["id"]] and not written[mended["id"]] & {"mel", "pitch", "audio", "wavs"}
    assert {"mel", "wavs"} <= written[widened["id"]]
    corrected = {row["id"]: told(row) for row in rows(features)}
    assert (corrected[moved["id"]][2], dropped["id"] in corrected, spared["id"] in corrected) == ("Ann", False, True)

    shutil.copy(SAMPLE / "austen/0870.flac", corpus / "more.flac")
    written = flow("stages.cut.max_seconds=7")
    held, now = [row["id"] for row in (mended, typed, moved, widened)], {x["id"]: told(x) for x in rows(features)}
    assert [now[name] for name in held] == [corrected[name] for name in held]
    assert min(end - start for start, end, *_ in map(now.get, held)) > 7
    assert all(end - start <= 7.001 for name, (start, end, *_) in now.items() if name not in held)
    assert written.keys() == {name for name in now if now[name] != corrected.get(name)} > set()
    assert any(name.startswith("more_") for name in written)
    assert {name for _, _, name, _ in now.values()} == {"Ann", moved["speaker"], "more/speaker1"}
    start, end = told(dropped)[:2]
    assert not any(start < (x[0] + x[1]) / 2 < end for name, x in now.items() if name.startswith("talk_"))
    listed = [row for path in exported.glob("*_manifest.json") for row in rows(exported, path.name)]
    texts = {Path(row["audio_filepath"]).stem: row["text"] for row in listed}
    assert texts[mended["id"]] == f"Well, {mended['text']}"
    run(None, out, "action=export", "export.format=srt", f"export.path={tmp_path / 'srt'}", recipe=None)
    subtitles = (tmp_path / "srt/talk.srt").read_text()
    assert ("]: Well, " in subtitles, "[Ann]: " in subtitles, other in subtitles) == (True, True, False)
