"""How soon the review page opens and plays, on a directory like curate's whose recordings are three-hour MP3s.

    python -m benchmarks.review [--clips 100000] [--corrections 0] [--listen 2]    # needs Chromium

The manifest and the journal are generated, and every recording is a link to one file. Neighbours in the order of doubt
lie in different recordings, so nearly each clip needs a first seek through its file.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import machine, peak_mb
from preprocess import load_audio
from preprocess.corrections.file import append_correction
from preprocess.corrections.row import Anchor, Correction
from preprocess.store.journal.journal import RECORDS, Journal, writer_folders
from tests.review.support import chromium
from tests.support import NO_SSL, SAMPLE, command, encode, environment, rows, run

HOURS, SECONDS, STEP, PRESSES = 3, 8.0, 8.6, 15
TEXT = (SAMPLE / "austen/0870.txt").read_text().strip()
# Resolves to the seconds from the next key until sound is played.
LISTEN = """() => { window.delay = new Promise(resolve => addEventListener("keydown", key => document.getElementById(
    "player").addEventListener("playing", () => resolve((performance.now() - key.timeStamp) / 1000), {once: true}),
    {once: true, capture: true})) }"""


def long_mp3(path):
    """One minute's frames over and over, with no table of contents."""
    speech = np.concatenate([load_audio(x, sample_rate=44100) for x in sorted(SAMPLE.glob("*/*.flac"))])
    minute = encode(path, np.resize(speech, (1, 60 * 44100)), 44100, "libmp3lame", write_xing="0", id3v2_version="0")
    path.write_bytes(minute.read_bytes() * 60 * HOURS)
    return path


def generated_row(template, number, work, chance):
    episode, place = divmod(number, int(HOURS * 3600 / STEP) - 1)
    offset, words = round(place * STEP, 3), TEXT.split()
    times = [{"word": x, "start": round(n / 3, 3), "end": round((n + 1) / 3, 3)} for n, x in enumerate(words)]
    return template | {
        "id": f"{episode}_{round(offset * 1000):08d}",
        "source": str(work / f"{episode}.mp3"),
        "offset": offset,
        "duration": SECONDS,
        "speaker": f"{episode}/speaker{number % 3}",
        "text": TEXT,
        "word_times": times,
        "text_origin": "model",
        "heard": TEXT,
        "heard_confidence": round(chance.uniform(0.4, 1), 5),
        "language": "en",
        "text_error": None,
        "dnsmos": round(chance.uniform(2.8, 3.6), 3),
        "speaking_rate": 14.2,
    }


def directory(work, clips, corrections):
    out, mp3, chance = work / "out", long_mp3(work / "long.mp3"), random.Random(0)
    run(SAMPLE / "austen/0870.flac", out, NO_SSL, "~stages.pitch", "stages.audio.write=false", "sample_rate=16000")
    with Journal(out) as journal:
        (template,), (entry,) = rows(out), journal
    with open(out / "manifest.jsonl", "w") as manifest, open(writer_folders(out)[-1] / RECORDS, "ab") as records:
        for number in range(clips):
            row = generated_row(template, number, work, chance)
            manifest.write(json.dumps(row, separators=(",", ":")) + "\n")
            records.write(replace(entry, id=row["id"], stem=row["id"]).to_line())
            if not row["offset"]:
                Path(row["source"]).symlink_to(mp3)
            if number < corrections:
                anchor = Anchor.of(row | {"recording": row["id"]}, entry.content, with_words=False)
                change = {"accept": True} if number % 4 else {"text": f"{TEXT}."}
                append_correction(
                    out / "corrections.jsonl", Correction(key=row["id"], id=row["id"], clip=anchor, **change)
                )
    info = json.loads((out / "dataset.json").read_text())
    fields = {name: {} for name in ("heard", "heard_confidence", "text_error", "dnsmos", "speaking_rate")}
    (out / "dataset.json").write_text(json.dumps(info | {"clips": clips, "fields": fields}))
    return out


def delays(page, key, listen):
    found = []
    for _ in range(PRESSES):
        page.wait_for_timeout(1000 * listen)
        page.evaluate(LISTEN)
        page.keyboard.press(key)
        found.append(page.evaluate("window.delay"))
    return f"median {statistics.median(found):.3f} s, longest {max(found):.3f} s"


def measure(out, browser, listen):
    page, started = browser.new_page(), time.perf_counter()
    arguments = command("action=review", f"output_dir={out}")
    with psutil.Popen(arguments, env=environment(), stdout=subprocess.PIPE, text=True) as server:

        def since_the_command(what):
            seconds, on_cpu = time.perf_counter() - started, sum(server.cpu_times()[:2])
            print(f"{what}: {seconds:.2f} s (the server's CPU time: {on_cpu:.2f} s)")

        try:
            address = server.stdout.readline().split()[1]
            since_the_command("From the command to its address")
            visited = time.perf_counter()
            page.goto(address)
            page.wait_for_selector("#list [aria-current]")
            listed = time.perf_counter() - visited
            page.wait_for_selector("#wave")
            drawn = time.perf_counter() - visited
            print(f"From opening the address to the list: {listed:.2f} s, and to the waveform: {drawn:.2f} s")
            since_the_command("From the command to the waveform")
            print(f"Next, from the start: {delays(page, 'PageDown', listen)}")
            page.wait_for_selector("#reviewed:not(:has-text('checks'))", timeout=600_000)
            since_the_command("From the command to after that and the checks")
            print(f"Next: {delays(page, 'PageDown', listen)}")
            print(f"Accept and next: {delays(page, 'Enter', listen)}")
            print(f"Next, without listening: {delays(page, 'PageDown', 0)}")
            print(f"The server's memory: {peak_mb(server):,.0f} MB")
        finally:
            server.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clips", type=int, default=100_000)
    parser.add_argument("--corrections", type=int, default=0, help="rows that the file has already")
    parser.add_argument("--listen", type=float, default=2, help="seconds on each clip")
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as work, chromium() as browser:
        measure(directory(Path(work), arguments.clips, arguments.corrections), browser, arguments.listen)


if __name__ == "__main__":
    main()
