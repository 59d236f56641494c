"""Whatever happens in and around a directory, the user's files and the recordings stay as they were."""

import contextlib
import multiprocessing
import os
import random
import shutil
import signal
from collections import Counter

import pytest

from preprocess import PreprocessError
from preprocess.errors import NotOursError
from preprocess.store.ownership.records import generation_of
from tests.engine.test_histories import run_and_die
from tests.support import NO_SSL, content, run, tones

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


def state_of(path):
    return os.readlink(path) if path.is_symlink() else path.read_bytes()


def refused_or_killed(*arguments):
    with contextlib.suppress(PreprocessError):
        run_and_die(*arguments)


class World:
    def __init__(self, folder, seed):
        self.random, self.folder, self.events = random.Random(seed), folder, Counter()
        self.corpus, self.out = tones(folder / "in"), folder / "scratch/out"
        (folder / "disk").mkdir()
        (folder / "scratch").symlink_to("disk")
        (self.corpus / "bob").symlink_to(shutil.move(self.corpus / "bob", folder / "usb"))
        self.settings = [options[0] for options in CHOICES]
        self.theirs = {path: state_of(path) for path in (*self.corpus.glob("ann/*"), *folder.glob("usb/*"))}
        self.planted, self.links = [], set()
        self.run()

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
        path, kind = self.out / self.random.choice(PLACES), self.random.randrange(4)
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
        while not generation_of(path) and b",%d," % path.stat().st_ino in ledger:
            path.rename(self.folder / f"spent {path.stat().st_ino}")
            path.touch()
        return path

    def link_a_folder_to_the_corpus(self):
        below = self.random.choice(["", "ann"])
        path = self.out / self.random.choice(["audio", "audios"]) / below
        if self.is_free(path) and not any(x.is_relative_to(path.resolve()) for x in self.theirs):
            shutil.rmtree(path, ignore_errors=True)
            path.parent.mkdir(exist_ok=True)
            path.symlink_to(self.corpus / below)
            self.note(path)

    def use_our_audio_as_a_source(self):
        link = self.corpus / f"ann/link{len(self.theirs)}.wav"
        if ours := [x for x in sorted(self.out.glob("audio*/**/*.wav")) if self.is_free(x)]:
            link.symlink_to(path := self.random.choice(ours))
            self.note(link)
            self.note(path)
            self.links.add(str(link))

    def clear_the_way(self):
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

    def run(self, *extra):
        try:
            run(self.corpus, self.out, *FIXED, *self.settings, *extra)
            self.events[extra or "finished"] += 1
        except NotOursError:
            self.events["refused"] += 1
        except PreprocessError as error:
            assert "unfinished" in str(error) or "usable" in str(error) or "damaged" in str(error) or extra, error

    def kill_a_run(self):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.engine.warm"])
        arguments = round(2 ** self.random.uniform(2, 7)), self.corpus, self.out, [*FIXED, *self.settings]
        process = context.Process(target=refused_or_killed, args=arguments)
        process.start()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        self.events["killed"] += process.exitcode != 0

    def prune(self):
        listed = b"".join(path.read_bytes() for path in self.out.glob("*.jsonl"))
        if not all(link.encode() in listed for link in self.links):
            return  # prune reads no corpus, so a file of ours is a recording to it only once a run has listed it
        self.run("action=prune", self.random.choice(["prune_absent=true", "prune_absent=false"]))

    def report(self):
        self.run("action=report")

    def check(self):
        for path, state in self.theirs.items():
            away = not (self.folder / "usb").exists() and path.parent.name == "usb"
            assert state_of(self.folder / "usb away" / path.name if away else path) == state, path


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_planted_file_and_every_source_ends_as_it_began(tmp_path, seed):
    world = World(tmp_path, seed)
    users = [world.plant] * 4 + [world.link_a_folder_to_the_corpus, world.use_our_audio_as_a_source]
    users += [world.clear_the_way] * 2 + [world.lose_or_regain_a_disk] + [world.change_a_setting] * 5
    ours = [world.run] * 3 + [world.kill_a_run, world.prune, world.prune, world.report]
    for _ in range(30):
        world.random.choice(users)()
        world.check()
        world.random.choice(ours)()
        world.check()
    print(dict(world.events))
    # And nothing that we wrote, before any kill, is left in our own way.
    world.clear_the_way()
    for out in (world.out, tmp_path / "clean/out"):
        run(world.corpus, out, *FIXED, "sample_rate=24000")
    assert content(world.out) == content(tmp_path / "clean/out")
    world.check()
