"""The aligner: its boundaries beside MFA's, its speed and memory, and the wrong transcripts that its score catches.

python -m benchmarks.alignment DATA [--only mfa,amount,ljspeech,transcripts,speed,memory] [--mfa FOLDER]

DATA holds timit, ljspeech, ljspeech_mfa and librispeech. FOLDER is a conda environment with montreal-forced-aligner.
"""

import json
import os
import random
import shutil
import statistics
import sys
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.boundaries import distances, tier, timit_errors
from benchmarks.harness import JOBS, ONE_THREAD, machine, parser_for, run_benches, timed
from preprocess import load_audio
from preprocess.alignment.textgrid import from_textgrid
from preprocess.corpus.corpus import Corpus
from preprocess.corpus.settings import CorpusSettings, SplitSettings
from preprocess.store.format.info import TIMINGS

ALL_TRAIN = "split.valid=0", "split.test=0", "split.keep_own=false"
# The default has far more parameters than a few minutes of speech can fit.
MFA_RECIPES = {"default": None, "monophone": "training:\n  - monophone:\n      boost_silence: 1.25\n"}


def align(corpus, out, *overrides, env=None):
    shutil.rmtree(out, ignore_errors=True)
    settings = "+recipe=align", f"corpus.path={corpus}", f"output_dir={out}", *overrides
    return timed(sys.executable, "-m", "preprocess", *settings, env=env)


def rows(out, name="manifest.jsonl"):
    return [json.loads(line) for line in (out / name).read_text().splitlines()]


def clips_of(corpus):
    return list(Corpus(CorpusSettings(path=str(corpus)), SplitSettings()))


def listing(path, clips, texts=None):
    texts = texts or [clip.text for clip in clips]
    lines = [json.dumps({"id": x.id, "path": x.source, "text": text}) for x, text in zip(clips, texts, strict=True)]
    path.write_text("\n".join(lines))
    return path


def errors(data, textgrids):
    found = timit_errors(textgrids, data / "timit")
    return ", ".join(f"{name} {mean:.1f} ms ({scored:.0%} scored)" for name, (mean, scored) in found.items())


def bench_mfa(data, work, arguments):
    """Both train on all the clips, with the same dictionary and the same cores."""
    align(data / "timit", work / "ours")  # this also compiles
    print("With no settings:", errors(data, work / "ours/textgrids"))
    if not arguments.mfa:
        return
    entries = set()
    for clip in clips_of(data / "timit"):
        words = json.loads((work / f"ours/words/{clip.id}.json").read_text())
        entries |= {f"{word['word']}\t{phones}\n" for word in words for phones in word["pronunciations"]}
        (path := work / f"corpus/{clip.id}.wav").parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, *soundfile.read(clip.source))
        path.with_suffix(".lab").write_text(" ".join(word["word"] for word in words))
    (work / "words.dict").write_text("".join(sorted(entries)))
    environment = {"PATH": f"{arguments.mfa}/bin:{os.environ['PATH']}", "PYTHONPATH": ""}
    for recipe in arguments.mfa_recipes.split(","):
        command = ["train", work / "corpus", work / "words.dict", work / f"{recipe}.zip", "--num_jobs", JOBS]
        if MFA_RECIPES[recipe]:
            (work / "recipe.yaml").write_text(MFA_RECIPES[recipe])
            command += ["--config_path", work / "recipe.yaml"]
        before = align(data / "timit", work / "ours", *ALL_TRAIN).seconds
        environment["MFA_ROOT_DIR"] = str(work / f"mfa-{recipe}")
        theirs = timed(
            arguments.mfa / "bin/mfa", *command, "--output_directory", work / recipe, env=environment
        ).seconds
        ours = (before + align(data / "timit", work / "ours", *ALL_TRAIN).seconds) / 2
        print(f"Ours, on all clips: {errors(data, work / 'ours/textgrids')}, in {ours:.1f} s")
        print(f"MFA, {recipe}: {errors(data, work / recipe)}, in {theirs:.1f} s, {theirs / ours:.1f} times as long")


def bench_amount(data, work, arguments):
    for seconds in (30, 60, 120):
        align(data / "timit", work / "out", f"stages.align.sample_hours={seconds / 3600}")
        print(f"Trained on {seconds} s:", errors(data, work / "out/textgrids"))
    align(data / "librispeech", work / "libri")
    align(data / "timit", work / "out", f"stages.align.fitted_from={work / 'libri'}")
    print("With the aligner of LibriSpeech:", errors(data, work / "out/textgrids"))
    for phonemizer in ("espeak", "letters"):
        align(data / "timit", work / "out", f"stages.phones.phonemizer={phonemizer}")
        print(f"With {phonemizer}:", errors(data, work / "out/textgrids"))


def bench_ljspeech(data, work, arguments):
    align(data / "ljspeech", work / "out")
    gaps = []
    for path in sorted((data / "ljspeech_mfa").glob("*.TextGrid")):
        gaps += distances(tier(path, "words"), tier(work / "out/textgrids" / path.name, "words"))
    gaps = np.array(gaps)
    print(
        f"LJSpeech, {len(gaps)} word boundaries from MFA's: mean {gaps.mean():.1f} ms, "
        f"median {np.median(gaps):.1f} ms, {(gaps <= 50).mean():.0%} within 50 ms"
    )


def with_another_text(clip, clips, generator):
    """The text that is nearest in length, since any other is easier to catch."""
    return min((x.text for x in clips if x.text != clip.text), key=lambda text: abs(len(text) - len(clip.text)))


def with_one_wrong_word(clip, clips, generator):
    """A word is replaced, left out or added."""
    words, other = clip.text.split(), generator.choice(generator.choice(clips).text.split())
    place = generator.randrange(len(words))
    words[place : place + 1] = generator.choice([[other], [], [other, words[place]]])
    return " ".join(words)


def bench_transcripts(data, work, arguments):
    """A tenth of the texts are wrong in each run, also in training. The threshold flags 5% of the right ones."""
    for name in ("timit", "librispeech"):
        clips = clips_of(data / name)
        for fault in (with_another_text, with_one_wrong_word):
            caught, thresholds, flagged = [], [], {True: [], False: []}
            for turn in range(arguments.turns):
                generator, wrong = random.Random(turn), {clip.id for clip in clips[turn::10]}
                texts = [fault(x, clips, generator) if x.id in wrong else x.text for x in clips]
                align(listing(work / "list.jsonl", clips, texts), work / "out", *ALL_TRAIN)
                scores = {row["id"]: row["alignment_score"] for row in rows(work / "out")}
                thresholds.append(np.quantile([x for clip, x in scores.items() if clip not in wrong], 0.05))
                caught += [scores.get(clip, -np.inf) < thresholds[-1] for clip in wrong]
                timed(sys.executable, "-m", "preprocess", "action=report", f"output_dir={work / 'out'}")
                found = {row["id"] for row in rows(work / "out", "audit.jsonl") if row["check"] == "alignment"}
                for clip in scores:
                    flagged[clip in wrong].append(clip in found)
            threshold, found, false = statistics.mean(thresholds), np.mean(flagged[True]), np.mean(flagged[False])
            print(f"{name}, {fault.__name__}: {sum(caught)} of {len(caught)} caught below {threshold:.1f}")
            print(f"  The report flags {found:.0%} of them and {false:.1%} of the others", flush=True)


def bench_speed(data, work, arguments):
    clips = clips_of(data / "librispeech")
    seconds = sum(soundfile.info(clip.source).duration for clip in clips)
    trained = align(data / "librispeech", work / "first", *ALL_TRAIN)
    print(f"Training and aligning {seconds / 60:.0f} min: {trained.seconds:.1f} s, {trained.main_mb:.0f} MB")
    settings = f"stages.align.fitted_from={work / 'first'}", "workers=0"
    whole, stage = [], []
    for _ in range(3):
        whole.append(seconds / align(data / "librispeech", work / "out", *settings, env=ONE_THREAD).seconds)
        spent, heard = json.loads((work / "out" / TIMINGS).read_text())["align"]
        stage.append(heard / spent)
    print(f"Applying the model on one core: {statistics.median(stage):.0f} times real time")
    print(f"  With start-up, decoding, the text front end and writing: {statistics.median(whole):.0f}")


def bench_memory(data, work, arguments):
    """Short clips are joined into one, whose boundaries are compared with theirs."""
    align(data / "librispeech", work / "short")
    parts, texts, expected, seconds = [], [], [], 0.0
    for row in rows(work / "short"):
        if seconds + row["duration"] <= 600:
            words = from_textgrid((work / f"short/textgrids/{row['id']}.TextGrid").read_text())[0].words
            expected += [word.start + seconds for word in words]
            parts.append(load_audio(row["source"]))
            texts.append(row["text"])
            seconds += row["duration"]
    (work / "long").mkdir()
    soundfile.write(work / "long/all.wav", np.concatenate(parts), 16000)
    (work / "long/all.txt").write_text(" ".join(texts))
    run = align(work / "long", work / "out", f"stages.align.fitted_from={work / 'short'}", "workers=0")
    starts = [word.start for word in from_textgrid((work / "out/textgrids/all.TextGrid").read_text())[0].words]
    gaps = 1000 * np.abs(np.subtract(starts, expected))
    print(f"One clip of {seconds:.0f} s: {run.seconds:.1f} s, {run.main_mb:.0f} MB")
    print(f"  Its words start {gaps.mean():.1f} ms from where they do in the short clips")


def main():
    parser = parser_for(globals())
    parser.add_argument("--mfa", type=Path)
    parser.add_argument("--mfa-recipes", default=",".join(MFA_RECIPES))
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    print(machine())
    run_benches(arguments, arguments.data.resolve())


if __name__ == "__main__":
    main()
