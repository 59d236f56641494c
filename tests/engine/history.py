"""Random histories of a corpus and its output directory, for the property test and the soak."""

import random
import shutil

from tests.own_stages import add
from tests.support import NO_SSL, content, edit_in_place, run, tone, write

CHOICES = {
    "hop_length": [256, 200],
    "stages.pitch.fmax": [500, 700],
    "stages.mel.preset": ["tacotron", "hifigan"],
    "stages.audio.normalize": ["none", "peak"],
    "stages.spread.scale": [1, 2],
    "corpus.min_duration": ["null", 0.3],
    "split.valid": [0.1, 0.4],
}
STAGES = [
    NO_SSL,
    "device=cpu",
    "max_failed=1",
    *add("spread", "Spread"),
    *add("after", "AfterSpread"),
    *add("letters", "Letters"),
]


class History:
    def __init__(self, folder, seed, layout, clips=8):
        self.random, self.folder, self.corpus, self.out = random.Random(seed), folder, folder / "in", folder / "out"
        self._fixed = [f"layout={layout}", *(["layout.pack_megabytes=0.1"] if layout == "packed" else [])]
        self._settings, self._dropped, self._names = {key: x[0] for key, x in CHOICES.items()}, [], clips + 3
        write(self.corpus / "a/always.wav")
        for _ in range(clips):
            self._record()

    @property
    def overrides(self):
        return [*STAGES, *self._fixed, *(f"{key}={value}" for key, value in self._settings.items()), *self._dropped]

    def _path(self):
        n = self.random.randrange(self._names)
        return self.corpus / "aAb"[n % 3] / f"{n // 3}.wav"  # a/1 and A/1 clash by case, so file names come and go

    def _record(self):
        write(self._path(), tone(self.random.uniform(90, 450), self.random.choice([0.25, 0.4])))

    def change(self):
        """One edit of the corpus, the settings or the output."""
        draw, path = self.random.randrange(10), self._path()
        path.parent.mkdir(exist_ok=True)
        if draw == 0:
            self._record()
        elif draw == 1:
            path.unlink(missing_ok=True)
        elif draw == 2:
            path.with_suffix(".txt").write_text(str(self.random.random()))
        elif draw == 3:
            path.write_bytes(b"no audio")
        elif draw == 4:
            self._dropped = self.random.choice(
                [[], ["~stages.pitch"], ["~stages.spread", "~stages.after"], ["~stages.audio"]]
            )
        elif draw == 5 and (files := sorted(x for x in self.out.glob("[a-z]*/**/*") if x.is_file())):
            self.random.choice(files).unlink()
        elif draw == 6 and (files := sorted(x for x in self.out.glob("[a-z]*/**/*") if x.suffix in (".npy", ".tar"))):
            file = self.random.choice(files)
            edit_in_place(file, int(self.random.random() * file.stat().st_size))
        else:
            key = self.random.choice(sorted(CHOICES))
            self._settings[key] = self.random.choice(CHOICES[key])

    def shards(self):
        count = self.random.choice([1, 1, 2, 3])
        return [[f"shard.index={n}", f"shard.count={count}"] for n in self.random.sample(range(count), count)]

    def finish_and_compare(self):
        for shard in self.shards():
            run(self.corpus, self.out, *self.overrides, *shard)
        if self.random.random() < 0.3:
            run(None, self.out, "action=prune", recipe=None)
        shutil.rmtree(self.folder / "clean", ignore_errors=True)
        run(self.corpus, self.folder / "clean", *self.overrides)
        assert content(self.out) == content(self.folder / "clean")
