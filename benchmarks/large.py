"""Corpora in containers, and very large ones: ``tts`` without ``ssl``, with layout=packed.

    python -m benchmarks.large DATA [--only containers,million,rows] [--clips 100000 1000000] [--rows 10000000]

containers  LibriSpeech's clips as loose files, as Parquet and as tar files. DATA holds librispeech.
million     Real runs on clips of a quarter of a second in WebDataset files, without pitch or stored audio.
rows        Planning and finishing a listing whose journal is generated, so that no audio is processed.
"""

import io
import json
import shutil
import statistics
import subprocess
import sys
import tarfile
import time
from dataclasses import replace

import soundfile

from benchmarks.harness import machine, ours, parser_for, run_benches, timed
from preprocess import load_audio
from preprocess.corpus.item import Item
from preprocess.engine.job import origin_of
from preprocess.store.directory import Directory
from preprocess.store.journal.journal import RECORDS, Journal, writer_folders
from preprocess.util import resources

SETTINGS = "~stages.ssl", "layout=packed"
MEL_ONLY = *SETTINGS, "~stages.pitch", "stages.audio.write=false", "sample_rate=16000"  # with energy and statistics
TEXT = "about ten words, as a transcript of one clip has"
IN_TAR, SECONDS = 2000, 0.25


def write_tar(path, clips):
    """Each clip is (name, FLAC bytes, speaker)."""
    path.parent.mkdir(exist_ok=True)
    with open(path, "wb") as file:
        for name, audio, speaker in clips:
            for ending, data in ("flac", audio), ("json", json.dumps({"text": TEXT, "speaker": speaker}).encode()):
                (member := tarfile.TarInfo(f"{name}.{ending}")).size = len(data)
                file.writelines([member.tobuf(), data, bytes(-len(data) % tarfile.BLOCKSIZE)])
        file.write(bytes(2 * tarfile.BLOCKSIZE))


def bench_containers(data, work, arguments):
    import pyarrow
    from pyarrow import parquet

    files = sorted(data.glob("librispeech/*/*/*/*.flac"))
    clips = [(f"{turn}-{x.stem}", x.read_bytes(), x.parts[-3]) for turn in range(10) for x in files]
    for folder in ("files", "parquet"):
        (work / folder).mkdir()
    for name, audio, _ in clips:
        (work / f"files/{name}.flac").write_bytes(audio)
    listed = (json.dumps({"path": f"{name}.flac", "text": TEXT, "speaker": speaker}) for name, _, speaker in clips)
    (work / "files/metadata.jsonl").write_text("\n".join(listed))
    for start in range(0, len(clips), 500):
        write_tar(work / f"tar/{start:06d}.tar", part := clips[start : start + 500])
        rows = [{"audio": {"bytes": x[1], "path": f"{x[0]}.flac"}, "text": TEXT, "speaker": x[2]} for x in part]
        parquet.write_table(pyarrow.Table.from_pylist(rows), work / f"parquet/{start:06d}.parquet", row_group_size=100)
    for label, more in ("tts", ()), ("tts without pitch", ("~stages.pitch",)):
        seconds = {form: [] for form in ("files", "parquet", "tar")}
        for form in [*seconds] * 3:
            seconds[form].append(ours(work / form, work / f"out-{form}", *SETTINGS, *more).seconds)
        made = [Directory(work / f"out-{form}") for form in seconds]
        same = all(
            len({(data.row(n)["id"], data.raw(n, name, {})) for data in made}) == 1
            for n in range(len(clips))
            for name in made[0].features
        )
        medians = {form: statistics.median(values) for form, values in seconds.items()}
        shares = ", ".join(f"{form} {x:.1f} s ({medians['files'] / x:.0%})" for form, x in medians.items())
        print(f"{label} on {len(clips):,} clips: {shares}; the features are {'identical' if same else 'DIFFERENT'}")


def short_clips():
    speech = load_audio(resources.SAMPLE / "austen/0870.flac")
    for start in range(16000, 96000, 800):
        soundfile.write(file := io.BytesIO(), speech[start : start + int(SECONDS * 16000)], 16000, format="FLAC")
        yield file.getvalue()


def seconds_to_start(corpus, out, index):
    """Until one shard of 100 has planned its part. It is then left to end."""
    settings = "+recipe=tts", *MEL_ONLY, f"corpus.path={corpus}", f"output_dir={out}", "shard.count=100"
    started, command = time.perf_counter(), [sys.executable, "-m", "preprocess", *settings, f"shard.index={index}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        line = next(line for line in process.stderr if line.startswith("Shard "))
        seconds = time.perf_counter() - started
        process.stderr.read()
    return f"{seconds:.1f} s ({line.strip()})"


def bench_million(data, work, arguments):
    sounds, corpus, out = list(short_clips()), work / "in", work / "out"
    for clips in arguments.clips:
        for start in range(0, clips, IN_TAR):
            if not (path := corpus / f"{start // IN_TAR:05d}.tar").exists():
                write_tar(path, ((f"c{n}", sounds[n % 100], f"s{n // 50}") for n in range(start, start + IN_TAR)))
        first = ours(corpus, out, *MEL_ONLY)
        assert f"{clips:,} done" in first.output
        print(f"{clips:,} clips: {first.seconds:.0f} s, {1000 * first.seconds / clips:.3f} ms for each")
        print(f"  The main process peaks at {first.main_mb:.0f} MB, and a worker at {first.worker_mb:.0f} MB")
        print(f"  {next(line for line in first.output.splitlines() if line.startswith('Time per stage'))}")
        code = f"import time, preprocess.datasets as d; d.OfflineDataset({str(out)!r})[0]; time.sleep(0.3)"
        opened = timed(sys.executable, "-c", code)
        print(f"  Opening the dataset: {opened.seconds:.1f} s, {opened.main_mb:.0f} MB", flush=True)
    shutil.rmtree(out)
    print(f"The first shard reads and divides the corpus, and starts in {seconds_to_start(corpus, out, 0)}")
    print("Later shards start in", ", ".join(seconds_to_start(corpus, out, index) for index in (1, 2, 3)))


def bench_rows(data, work, arguments):
    """Every row names one file, and its entry in the journal is a copy of that of a clip that was really made."""
    (audio := work / "a.flac").write_bytes(next(short_clips()))
    listing, out, more = work / "all.jsonl", work / "out", ["~stages.stats"]

    def write_listing(count):
        with open(listing, "w") as file:
            row = '{"path": "a.flac", "id": "s%d/clip%d", "speaker": "s%d", "text": "%s"}\n'
            file.writelines(row % (n // 500, n, n // 500, TEXT) for n in range(count))

    write_listing(1)
    ours(listing, out, *SETTINGS, *more)
    write_listing(arguments.rows)
    planned = ours(listing, out, *SETTINGS, *more, "action=plan", fresh=False)
    assert f"{arguments.rows - 1:,} clips to do" in planned.output
    print(f"Planning {arguments.rows:,} rows: {planned.seconds:.0f} s, {planned.main_mb:.0f} MB", flush=True)
    with Journal(out) as journal:
        (entry,) = journal
    assert entry.facts.origin == origin_of(Item(str(audio)), entry)
    line = replace(entry, id="NAME", stem="NAME").to_line()
    with open(writer_folders(out)[-1] / RECORDS, "ab") as file:
        file.writelines(line.replace(b"NAME", b"s%d/clip%d" % (n // 500, n)) for n in range(1, arguments.rows))
    finished = ours(listing, out, *SETTINGS, *more, fresh=False)
    assert f"0 done, {arguments.rows:,} reused" in finished.output
    print(f"Checking and finishing them: {finished.seconds:.0f} s, {finished.main_mb:.0f} MB")


def main():
    parser = parser_for(globals())
    parser.add_argument("--clips", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--rows", type=int, default=10_000_000)
    arguments = parser.parse_args()
    print(machine())
    run_benches(arguments, arguments.data.resolve())


if __name__ == "__main__":
    main()
