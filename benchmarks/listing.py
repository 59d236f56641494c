"""Reading a listing of a million rows beside an earlier commit, in turns. Its first accent is on the middle row.

python -m benchmarks.listing [--commit f602ab3] [--rows 1000000] [--turns 3]
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import REPO, code_of, machine, timed

READ = """
import hashlib, sys
from preprocess.corpus.corpus import Corpus
from preprocess.corpus.settings import CorpusSettings, SplitSettings
digest = hashlib.sha256()
for item in Corpus(CorpusSettings(path=sys.argv[1]), SplitSettings()):
    digest.update(f"{item.id} {item.speaker} {item.split} {item.text}".encode())
    if not item.text.isascii():
        accented = item.text
print(accented, digest.hexdigest())
"""
FORMS = {
    "list.txt": ("", lambda path, speaker, text: f"{path}|{speaker}|{text}"),
    "table.csv": ("path,speaker,text\n", lambda path, speaker, text: f"{path},{speaker},{text}"),
    "rows.jsonl": (
        "",
        lambda *row: json.dumps(dict(zip(("path", "speaker", "text"), row, strict=True)), ensure_ascii=False),
    ),
}
ACCENTED = "The café opens at nine."


def write_listing(path, rows):
    header, line = FORMS[path.name]
    with open(path, "w", encoding="utf-8") as file:
        file.write(header)
        for n in range(rows):
            text = ACCENTED if n == rows // 2 - 1 else f"This is sentence number {n} of the corpus."
            file.write(line(f"wavs/{n}.wav", f"s{n // 1000}", text) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default="f602ab3")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    print(f"{machine()}\n\n| Listing | Now | {arguments.commit} | Same clips |")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        code = code_of(arguments.commit, folder / "code")
        (folder / "wavs").mkdir()
        for n in range(1100):  # reading looks only for the first rows' files
            soundfile.write(folder / f"wavs/{n}.wav", np.zeros(100), 16000)
        for listing in (folder / name for name in FORMS):
            write_listing(listing, arguments.rows)
            runs = {REPO: [], code: []}
            for turn in range(arguments.turns):
                for version in (REPO, code) if turn % 2 else (code, REPO):
                    runs[version].append(
                        timed(sys.executable, "-P", "-c", READ, listing, env={"PYTHONPATH": str(version)})
                    )
            assert runs[REPO][0].output.startswith(ACCENTED), runs[REPO][0].output
            now, then = (statistics.median(run.seconds for run in x) for x in runs.values())
            print(
                f"| {listing.name} | {now:.1f} s | {then:.1f} s | {runs[REPO][0].output == runs[code][0].output} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
