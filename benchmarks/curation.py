"""The curate recipe: speakers, words, scores, and a long recording that is killed.

python -m benchmarks.curation DATA [--only talks,readers,book,conversations,scores,mixes,crowd,long] [--work FOLDER]

DATA holds librispeech, music, captions, conversation and meeting.
Talks are joined from every second speaker of LibriSpeech.
With --work, finished features are kept for the next time.
"""

import contextlib
import itertools
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import soundfile

from benchmarks.harness import machine, parser_for, peak_mb, run_benches, timed
from preprocess import load_audio
from preprocess.curation.dnsmos import at_level, scores
from preprocess.stages import Quality
from tests import conversations, talks

ONLY_CUTS = "~stages.transcribe", "~stages.check", "~stages.quality", "~stages.rate", "~keep"
SPEAKERS_AND_TURNS = (2, 6), (3, 5), (4, 4), (5, 3), (6, 3), (2, 4)


def command(recipe, corpus, out, *overrides):
    return (
        sys.executable,
        "-m",
        "preprocess",
        f"+recipe={recipe}",
        f"corpus.path={corpus}",
        f"output_dir={out}",
        *overrides,
    )


def curate(corpus, out, *overrides):
    """The rows before the quality filters, and those that are kept."""
    timed(*command("curate", corpus, out, *overrides))
    return rows(out) + [x["row"] for x in rows(out, "rejected.jsonl") if "row" in x], rows(out)


def rows(out, name="manifest.jsonl"):
    return [json.loads(line) for line in (out / name).read_text().splitlines()]


def held_out_talks(data, work):
    timed(*command("align", data / "librispeech", work / "aligned", "split.keep_own=false"))
    clips, music, made = talks.aligned_clips(work / "aligned"), talks.music_in(data), {}
    for number, (count, each) in enumerate(SPEAKERS_AND_TURNS):
        speakers = random.Random(number).sample(list(clips)[1::2], count)
        made[f"talk{number}"] = talks.make_talk(clips, speakers, music, 100 + number, each)
        made[f"talk{number}"].save(work / f"talks/talk{number}.flac")
    return made


def totals(made, found):
    return sum((talks.score(made[x], [r for r in found if Path(r["source"]).stem == x]) for x in made), Counter())


def bench_talks(data, work, arguments):
    made = held_out_talks(data, work)
    for path in (work / "talks").glob("*.txt"):
        path.unlink()
    found, kept = curate(work / "talks", work / "curated")
    x = totals(made, found)
    print(f"{len(made)} talks, {sum(talk.seconds for talk in made.values()) / 60:.0f} min, {x['segments']} segments")
    print(
        f"  One speaker in {x['alone'] / x['segments']:.1%}; the right one for {x['right'] / x['kept']:.1%} of the time"
    )
    passed = totals(made, kept)["kept"]
    print(f"  {x['kept'] / x['speech']:.1%} of the speech is kept, and {passed / x['speech']:.1%} after keep")
    print(f"  Music or noise in {x['not_speech']}; {x['cut_words']} edges in a word; {x['right_counts']} right counts")
    print(f"  {x['wrong_words'] / x['words']:.1%} of {x['words']} words are wrong")


def bench_readers(data, work, arguments):
    """The talks' speakers. Nothing is transcribed."""
    made = held_out_talks(data, work)
    for path in (work / "talks").glob("*.txt"):
        path.unlink()
    timed(*command("curate", work / "talks", work / "readers", *ONLY_CUTS))
    x = totals(made, found := rows(work / "readers"))
    print(f"Talks: {x['right'] / x['kept']:.1%} right, {x['alone'] / x['segments']:.1%} of {x['segments']} clean")
    print(f"  {x['kept'] / x['speech']:.1%} kept; {x['right_counts']} right counts")
    pairs = set()
    for row in found:
        turns, span = made[Path(row["source"]).stem].turns, (row["offset"], row["offset"] + row["duration"])
        pairs.add((row["speaker"], max(turns, key=lambda turn: talks.shared_seconds([turn], *span))[2]))
    names, people = (len({pair[side] for pair in pairs}) for side in (0, 1))
    print(f"  Linked: {people} people have {names} names, in {len(pairs)} pairs of a person and a name")


def bench_book(data, work, arguments):
    """Each talk's text lacks one of its turns, and has a paragraph that nobody reads."""
    made, others, removed = held_out_talks(data, work), rows(work / "aligned"), {}
    for name, talk in made.items():
        paragraphs = [turn[3].capitalize() + "." for turn in talk.turns]
        removed[name] = talk.turns[(place := max(range(3, 6), key=lambda n: len(paragraphs[n])))]
        del paragraphs[place]
        unread = next(x["text"] for x in others if x["speaker"] not in {turn[2] for turn in talk.turns})
        paragraphs.insert(len(paragraphs) * 2 // 3, unread.capitalize() + " Unread.")
        (work / f"talks/{name}.txt").write_text("\n\n".join(paragraphs))
    found = curate(work / "talks", work / "curated")[0]
    x, unmatched = totals(made, found), rows(work / "curated", "unmatched.jsonl")
    print(f"With the text: {x['wrong_words'] / x['words']:.2%} of the words are wrong")
    added = sum("Unread." in row["text"] for row in unmatched if row["kind"] == "not_heard")
    asides = [row for row in found if row["text_origin"] == "model"]
    right = [
        Path(row["source"]).stem
        for row in asides
        if talks.shared_seconds([removed[Path(row["source"]).stem]], row["offset"], row["offset"] + row["duration"])
    ]
    print(f"  Of {len(made)} each, {added} added and {len(set(right))} removed paragraphs are reported")
    print(f"  {len(asides) - len(right)} other segments of {len(found)} have some of the model's words")


def bench_conversations(data, work, arguments):
    """Real meetings, against the turns that their corpus gives. Nothing is transcribed."""
    references = [*data.glob("conversation/*.rttm"), *data.glob("meeting/*.rttm")]
    (work / "real").mkdir(exist_ok=True)
    for path in references:
        shutil.copyfile(path.with_suffix(".flac"), work / f"real/{path.stem}.flac")
    timed(*command("curate", work / "real", work / "real-out", *ONLY_CUTS))
    x = conversations.scores(work / "real-out", references)
    print(f"Conversations: {x['right']:.1%} right, {x['clean']:.1%} clean, {x['kept']:.1%} kept")
    print(f"  The diarization error of all turns is {x['wrong']:.1%}")


def bench_scores(data, work, arguments):
    """Each clip is judged by its own text, and then by the other text that is nearest in length."""
    paths = sorted((data / "librispeech").rglob("*.flac"))
    lines = (
        line.split(" ", 1) for x in (data / "librispeech").rglob("*.trans.txt") for line in x.read_text().splitlines()
    )
    texts, errors = dict(lines), []
    own = [texts[path.stem] for path in paths]
    for given in (own, [min((x for x in own if x != text), key=lambda x: abs(len(x) - len(text))) for text in own]):
        listed = [json.dumps({"path": str(path), "text": text}) for path, text in zip(paths, given, strict=True)]
        (work / "list.jsonl").write_text("\n".join(listed))
        timed(*command(transcript_recipe(work), work / "list.jsonl", work / "checked"))
        errors.append(np.array([row["text_error"] for row in rows(work / "checked")]))
    threshold = np.quantile(errors[0], 0.95)
    print(f"text_error: {(errors[1] > threshold).sum()} of {len(paths)} swapped texts are above {threshold:.2f}")
    print(f"  Right texts reach {errors[0].max():.2f}, and swapped ones start at {errors[1].min():.2f}")


def bench_mixes(data, work, arguments):
    """How many of 16 clips each rule keeps, with music or recorded noise at so many dB under the speech."""
    clips = [load_audio(path, duration=9) for path in sorted((data / "librispeech").rglob("*.flac"))[4::9]]
    kinds = "Rain", "Sea waves", "Helicopter", "Chainsaw"
    paths = [path for kind in kinds for path in sorted(data.glob(f"captions/esc10/*{kind}/*.ogg"))]
    noises = [load_audio(path, sample_rate=talks.RATE) for path in paths]
    music = [x[start * talks.RATE :] for x in talks.music_in(data)[:4] for start in (5, 15, 25)]

    def report(name, mixes):
        found = np.array([scores(at_level(x, Quality.level_db)) for x in mixes])
        overall, background = found.T
        kept = (overall >= 2) & (background >= 3.1)
        print(f"{name}: the default rules keep {kept.sum()} of {len(kept)}, and dnsmos=2.8 {(overall >= 2.8).sum()}")

    report("clean", clips)
    for name, sounds in (("noise", noises), ("music", music)):
        beds = [np.resize(sound, len(clip)) for clip, sound in zip(clips, itertools.cycle(sounds))]
        for db in (20, 10, 5):
            mixes = (x + bed * (x.std() / bed.std() / 10 ** (db / 20)) for x, bed in zip(clips, beds, strict=True))
            report(f"{name} at {db} dB", mixes)


def transcript_recipe(work):
    (work / "check.yaml").write_text("stages: {check: {_target_: preprocess.stages.Transcript}}")
    return work / "check.yaml"


def bench_crowd(data, work, arguments):
    """One talk of all the held-out speakers, in which no clip comes twice. Nothing is transcribed."""
    held_out_talks(data, work)
    clips = talks.aligned_clips(work / "aligned")
    talk = talks.make_talk(clips, list(clips)[1::2], talks.music_in(data), 200)
    timed(*command("curate", talk.save(work / "crowd.flac"), work / "crowd", *ONLY_CUTS))
    x = talks.score(talk, found := rows(work / "crowd"))
    print(f"{talk.seconds / 60:.0f} min of {len(clips) // 2} speakers give {len({row['speaker'] for row in found})}")
    print(f"  {x['kept'] / x['speech']:.1%} of the speech is kept, {x['right'] / x['kept']:.1%} with the right speaker")


def bench_long(data, work, arguments):
    """Three hours of talks as one MP3. The run is killed a third of the way through the speakers and three minutes
    into transcribing, and each time started again."""
    made, path = list(held_out_talks(data, work).values()), work / "long/all.mp3"
    path.parent.mkdir(exist_ok=True)
    with soundfile.SoundFile(path, "w", talks.RATE, 1) as file:
        for number in range(int(3 * 3600 / np.mean([talk.seconds for talk in made])) + 1):
            for block in np.array_split(made[number % len(made)].samples, 50):
                file.write(block)
    shutil.rmtree(out := work / "long-out", ignore_errors=True)
    line, peaks = command("curate", path.parent, out), Counter()

    def run_until(is_done):
        process = psutil.Popen(line, stderr=subprocess.DEVNULL)
        while process.poll() is None and not is_done():
            for member in [process, *process.children(True)]:
                kind = "main" if member is process else "worker"
                with contextlib.suppress(psutil.Error):  # it has just ended
                    peaks[kind] = max(peaks[kind], round(peak_mb(member)))
            time.sleep(0.5)
        if process.poll() is None:
            for member in [*process.children(True), process]:
                member.kill()

    def parts():
        return {x.name: x.stat().st_mtime_ns for x in out.glob(".preprocess/partial/*/*.npy")}

    run_until(lambda: len(parts()) >= 38)
    before, started = parts(), time.monotonic()
    run_until(lambda: len(parts()) > len(before))
    waited, reused = time.monotonic() - started, len(before.items() & parts().items())
    print(f"After a kill, new work begins in {waited:.0f} s, and {reused} of {len(before)} parts are reused")
    run_until(lambda: any(time.time() > x.stat().st_mtime + 180 for x in out.glob("uncut/0/speaker_turns/*")))
    run_until(lambda: False)
    print(f"In 3 h, the main process peaks at {peaks['main']} MB, and a worker at {peaks['worker']} MB")
    kept = rows(out)
    hours, speakers = sum(row["duration"] for row in kept) / 3600, len({row["speaker"] for row in kept})
    print(f"{len(kept)} segments are kept, with {hours:.2f} h and {speakers} speakers")


def main():
    parser = parser_for(globals())
    parser.add_argument("--work", type=Path)
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        (work := (arguments.work or Path(scratch)).resolve()).mkdir(exist_ok=True)
        run_benches(arguments, arguments.data.resolve(), work)


if __name__ == "__main__":
    main()
