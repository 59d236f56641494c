"""Whatever happens in and around directories and exports, the user's files and the recordings stay as they were."""

import contextlib
import ctypes
import multiprocessing
import os
import random
import re
import shutil
import signal
from collections import Counter
from unittest import mock

import pytest

from preprocess import PreprocessError
from preprocess.errors import NotOursError
from preprocess.store.format.info import read_state
from preprocess.store.ownership.records import generation_of
from tests.corrections.support import review
from tests.engine.test_histories import run_and_die
from tests.support import NO_SSL, content, exported_files, rows, run, tones

SEEDS = int(os.environ.get("PREPROCESS_SEEDS", 8))
CHOICES = [
    ["sample_rate=22050", "sample_rate=16000"],  # at the first, our audio equals its source byte for byte
    ["layout=native", "layout=native", "layout=packed", "layout=amphion"],
    ["stages.mel.n_mels=40", "~stages.mel", "~stages.audio", "~stages.energy"],
    ["corpus.limit=null", "corpus.limit=null", "corpus.limit=2", "corpus.exclude_speakers=[ann]"],
]
FIXED = [NO_SSL, "~stages.pitch", "max_failed=1"]
PLACES = [
    *("audio/ann/0.wav", "audio/bob/3.wav", "mel/ann/2.npy", "energy/bob/1.npy", "mels/ann#0.npy", "audios/bob#1.wav"),
    *("audio/raw/take.wav", "mel/bob/1_gta.npy", "packs/mine.tar", "packs/mine.tar.open", "energys/statistics.json"),
    *("train.json", "stats.json", "manifest.jsonl", "report.html", "audit.jsonl", "notes.txt"),
]
IN_EXPORTS = [
    *("wavs/ann__0.wav", "wavs/mine.wav", "data/train-00000.tar", "data/train-00000.parquet", "README.md"),
    *("metadata.csv", "train/text", "train_manifest.json", "cuts_train.jsonl.gz"),
]
FORMATS = "parquet", "webdataset", "lhotse", "kaldi", "nemo", "ljspeech", "f5"
SMALL = [*FIXED[:2], "~stages.energy", "stages.mel.n_mels=20"]


def state_of(path):
    return os.readlink(path) if path.is_symlink() else path.read_bytes()


def refused_or_killed(*arguments):
    try:
        run_and_die(*arguments)
    except PreprocessError as error:
        assert isinstance(error, NotOursError) or "No clip is usable" in str(error), error


def press_ctrl_c():
    """Within a callback from C, where Python drops the exception."""
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()


def export(made, path, form, *more):
    return run(None, made, "action=export", f"export.format={form}", f"export.path={path}", *more, recipe=None)


class World:
    def __init__(self, folder, seed):
        self.random, self.folder, self.events = random.Random(seed), folder, Counter()
        self.corpus, self.out = tones(folder / "in"), folder / "scratch/out"
        (folder / "disk").mkdir()
        (folder / "scratch").symlink_to("disk")
        (self.corpus / "bob").symlink_to(shutil.move(self.corpus / "bob", folder / "usb"))
        self.exports = [folder / "scratch/export 1", folder / "scratch/export 2"]
        self.settings = [options[0] for options in CHOICES]
        self.theirs = {path: state_of(path) for path in (*self.corpus.glob("ann/*"), *folder.glob("usb/*"))}
        self.planted, self.links, self.has_removed = [], set(), False
        self.corrections = []
        self.run()
        self._make_corrections()
        self._make_a_chain()
        self._make_containers()

    def _make_corrections(self):
        """They lie in the output directory, where a run, a prune and an export could all reach them."""
        sheet, own = self.out / "mel/corrections.csv", self.out / "corrections.jsonl"
        sheet.write_text("id,text,drop\nann/2,Mended.,\nnobody/0,,yes\n")
        review(self.out, {"id": "ann/0", "text": "Mended too."}, {"rename": "bob", "speaker": "Robert"})
        self.corrections = [f"corpus.corrections={sheet}"]
        self.theirs |= {path.resolve(): state_of(path) for path in (sheet, own)}

    def _make_a_chain(self):
        """An export is the only copy of some recordings, and three directories follow from it."""
        run(tones(self.folder / "deleted", 4), self.folder / "deleted out", *SMALL)
        self.speech = self.folder / "speech"
        export(self.folder / "deleted out", self.speech, self.random.choice(["nemo", "parquet", "webdataset", "kaldi"]))
        shutil.rmtree(self.folder / "deleted")
        shutil.rmtree(self.folder / "deleted out")
        self.theirs |= {self.speech / name: data for name, data in exported_files(self.speech).items()}
        self.chain = [self.speech, *(self.folder / name for name in ("first", "second", "third"))]
        for corpus, out in zip(self.chain, self.chain[1:], strict=False):
            run(corpus, out, *SMALL)
        (self.folder / "link to speech").symlink_to("speech")

    def _make_containers(self):
        self.containers, self.of_containers, self.cut = self.folder / "containers", self.folder / "of containers", {}
        form = self.random.choice(["parquet", "webdataset"])
        export(self.out, self.containers, form, "export.features=[]", "export.file_megabytes=0.02")
        shutil.rmtree(self.containers / ".preprocess-export")
        self.theirs |= {path: state_of(path) for path in self.containers.glob("data/*")}
        run(self.containers, self.of_containers, *SMALL)

    def note(self, path):
        path = path.parent.resolve() / path.name
        self.theirs[path] = state_of(path)
        self.planted.append(path)

    def is_free(self, path):
        """The user would not write over a file of their own."""
        real = path.parent.resolve()
        return real.is_relative_to(self.folder / "disk") and not {real / path.name, *real.parents, real} & {
            *self.theirs
        }

    def plant(self):
        self._plant_at(self.out / self.random.choice(PLACES))

    def plant_in_an_export(self):
        self._plant_at(self.random.choice(self.exports) / self.random.choice(IN_EXPORTS))

    def _plant_at(self, path):
        kind = self.random.randrange(4)
        if self.is_free(path):
            new, source = self.folder / "new", self.corpus / "ann/4.wav"
            if kind < 2:
                self._new_file(new).write_bytes(self.random.randbytes(700))
            else:
                (os.symlink if kind == 2 else os.link)(source, new)
            path.parent.mkdir(parents=True, exist_ok=True)
            new.replace(path)
            new.unlink(missing_ok=True)
            self.note(path)

    def _new_file(self, path):
        """Where the file system cannot tell a reused inode, as the manual says, one that no file of ours has had."""
        path.touch()
        ledger = b"".join(x.read_bytes() for x in self.out.glob(".preprocess/written/*"))
        ledger += b"".join(x.read_bytes() for x in self.folder.glob("disk/*/.preprocess-export/parts/*"))
        while not generation_of(path) and b",%d," % path.stat().st_ino in ledger:
            path.rename(self.folder / f"spent {path.stat().st_ino}")
            path.touch()
        return path

    def link_a_folder_to_the_corpus(self):
        below = self.random.choice(["", "ann"])
        self._link(self.out / self.random.choice(["audio", "audios"]) / below, self.corpus / below)

    def link_an_exports_folder_to_recordings(self):
        target = self.random.choice([self.corpus / "ann", *self.speech.glob("wavs"), *self.speech.glob("data")])
        self._link(self.random.choice(self.exports) / self.random.choice(["wavs", "data"]), target)

    def _link(self, path, target):
        if self.is_free(path) and not any(x.is_relative_to(path.resolve()) for x in self.theirs):
            shutil.rmtree(path, ignore_errors=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(target)
            self.note(path)

    def use_our_audio_as_a_source(self):
        link = self.corpus / f"ann/link{len(self.theirs)}.wav"
        if ours := [x for x in sorted(self.out.glob("audio*/**/*.wav")) if self.is_free(x)]:
            link.symlink_to(path := self.random.choice(ours))
            self.note(link)
            self.note(path)
            self.links.add(str(link))

    def clear_the_way(self):
        self.has_removed |= self.has_planted(self.out)  # and with that, perhaps what a file of ours had been
        for path in self.planted:
            self.theirs.pop(path, None)
            path.unlink(missing_ok=True)
        self.planted.clear()
        self.links.clear()

    def lose_or_regain_a_disk(self):
        here, away = self.folder / "usb", self.folder / "usb away"
        here.rename(away) if here.exists() else away.rename(here)

    def change_a_setting(self):
        number = self.random.randrange(len(CHOICES))
        self.settings[number] = self.random.choice(CHOICES[number])

    def cut_or_restore_a_container(self):
        """As a download does, that begins again and then ends."""
        path = self.random.choice(sorted(self.containers.glob("data/*")))
        whole = self.cut.pop(path, None)
        if whole is None:
            self.cut[path] = path.read_bytes()
        path.write_bytes(whole or self.cut[path][: self.random.randrange(len(self.cut[path].rstrip(b"\0")))])
        self.theirs[path] = state_of(path)

    @contextlib.contextmanager
    def expecting(self, name, causes):
        """``causes`` says of each error that is allowed whether there is now a cause for it."""
        try:
            yield
            self.events[name] += 1
        except PreprocessError as error:
            assert any(re.search(pattern, str(error)) for pattern, holds in causes.items() if holds), error
            self.events[f"{name} refused"] += 1

    def has_planted(self, folder):
        return any(path.is_relative_to(folder.resolve()) for path in self.planted)

    def causes_in(self, out):
        """Why a directory may be refused to whoever reads it."""
        info = read_state(out / "dataset.json")
        is_disturbed = self.has_planted(out) or (out == self.out and self.has_removed)
        return {
            "is unfinished": not info["finished"],
            "has no (usable )?clip": info.get("clips") == 0,
            "is missing or has changed|is damaged|cannot be read|rows and should have": is_disturbed,
        }

    def run(self):
        causes = {
            "did not write|could be overwritten": self.has_planted(self.out),
            "No clip is usable": not (self.folder / "usb").exists()
            and "corpus.exclude_speakers=[ann]" in self.settings,
        }
        with self.expecting("run", causes):
            run(self.corpus, self.out, *FIXED, *self.settings, *self.corrections)
            self.has_removed = False

    def run_in_the_chain(self):
        number = self.random.randrange(1, len(self.chain))
        corpus, rate = self.chain[number - 1], self.random.choice([16000, 22050])
        with self.expecting("chain", self.causes_in(corpus) if number > 1 else {}):
            run(corpus, self.chain[number], *SMALL, f"sample_rate={rate}")

    def run_on_the_containers(self):
        with self.expecting("containers", {"failed, more than max_failed|No clip is usable|held-out": self.cut}):
            assert run(self.containers, self.of_containers, *SMALL).done == 0
            assert not self.cut
        with self.expecting("prune", self.causes_in(self.of_containers)):
            run(None, self.of_containers, "action=prune", recipe=None)

    def export(self):
        made = self.random.choice([self.out, self.out, *self.chain[1:]])
        path = self.exports[made != self.out] if self.random.random() < 0.9 else self.random.choice(self.exports)
        causes = self.causes_in(made) | {
            "no export wrote|not as an export wrote it|could be lost|taken for more of them": self.has_planted(path),
            "export of another directory": path.exists(),
            "cannot be cut from its source": made == self.out,  # a disk may be away, or a link cleared
        }
        with self.expecting("export", causes):
            export(made, path, self.random.choice(FORMATS), "export.file_megabytes=0.03")

    def export_over_recordings(self):
        made, path = self.random.choice(
            [
                *((made, self.folder / name) for made in self.chain[1:] for name in ("speech", "link to speech")),
                *((self.out, self.folder / name) for name in ("speech", "in/new", "in/ann", "containers")),
                (self.of_containers, self.containers / "new"),
            ]
        )
        causes = self.causes_in(made) | {"could be lost|taken for more|of another directory|no export wrote": True}
        with self.expecting("export over recordings", causes):
            export(made, path, self.random.choice(FORMATS))
            raise AssertionError(f"{made} was exported to {path}")

    def interrupt(self):
        """Just before or after the n-th file is put in place."""
        countdown, replace = round(2 ** self.random.uniform(0, 5)), os.replace

        def tick():
            nonlocal countdown
            if (countdown := countdown - 1) == 0:
                press_ctrl_c()

        def replacing(*paths):
            tick()
            replace(*paths)
            tick()

        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with mock.patch("os.replace", replacing):
                self.random.choice([self.run, self.run_in_the_chain, self.export, self.export])()
            assert countdown > 0, "Ctrl-C was lost"
        except KeyboardInterrupt:
            self.events["interrupted"] += 1
        finally:
            signal.signal(signal.SIGINT, before)

    def kill_a_run(self):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.engine.warm"])
        arguments = (
            round(2 ** self.random.uniform(2, 7)),
            self.corpus,
            self.out,
            [*FIXED, *self.settings, *self.corrections],
        )
        process = context.Process(target=refused_or_killed, args=arguments)
        process.start()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        self.events["killed"] += process.exitcode != 0

    def prune(self):
        listed = b"".join(path.read_bytes() for path in self.out.glob("*.jsonl"))
        if not all(link.encode() in listed for link in self.links):
            return  # prune reads no corpus, so a file of ours is a recording to it only once a run has listed it
        with self.expecting("prune", self.causes_in(self.out)):
            run(None, self.out, "action=prune", f"prune_absent={self.random.choice(['true', 'false'])}", recipe=None)

    def report(self):
        with self.expecting("report", self.causes_in(self.out) | {"did not write": self.has_planted(self.out)}):
            run(None, self.out, "action=report", recipe=None)

    def check(self):
        for path, state in self.theirs.items():
            away = not (self.folder / "usb").exists() and path.parent.name == "usb"
            assert state_of(self.folder / "usb away" / path.name if away else path) == state, path


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.long
def test_every_planted_file_and_every_source_ends_as_it_began(tmp_path, seed):
    world = World(tmp_path, seed)
    users = [world.plant] * 4 + [world.link_a_folder_to_the_corpus, world.use_our_audio_as_a_source]
    users += [world.clear_the_way] * 2 + [world.lose_or_regain_a_disk] + [world.change_a_setting] * 5
    ours = [world.run] * 3 + [world.kill_a_run, world.prune, world.prune, world.report]
    users += [world.plant_in_an_export] * 2 + [world.link_an_exports_folder_to_recordings]
    users += [world.cut_or_restore_a_container] * 2
    ours += [world.export] * 4 + [world.export_over_recordings, world.interrupt, world.interrupt]
    ours += [world.run_in_the_chain, world.run_on_the_containers, world.run_on_the_containers]
    for _ in range(50):
        world.random.choice(users)()
        world.check()
        world.random.choice(ours)()
        world.check()
    print(dict(world.events))
    # And nothing that we wrote, before any kill, is left in our own way.
    world.clear_the_way()
    (tmp_path / "clean/out").mkdir(parents=True)
    shutil.copy(world.out / "corrections.jsonl", tmp_path / "clean/out")
    for out in (world.out, tmp_path / "clean/out"):
        run(world.corpus, out, *FIXED, "sample_rate=24000", *world.corrections)
    assert [x["text"] for x in rows(world.out)[:2]] == ["Mended too.", "Mended."]
    assert content(world.out) == content(tmp_path / "clean/out")
    form = FORMATS[seed % len(FORMATS)]
    for path in (x for x in world.exports if x.exists()):
        with world.expecting("export", {"export of another directory": True}):
            export(world.out, path, form)
            ours = exported_files(path)
            shutil.rmtree(path)
            export(tmp_path / "clean/out", path, form)
            assert ours.keys() == exported_files(path).keys()
    while world.cut:
        world.cut_or_restore_a_container()
    assert run(world.containers, world.of_containers, *SMALL).reused == 6
    world.check()
