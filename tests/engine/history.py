"""Random histories of a corpus and its output directory, for the property test and the soak."""

import contextlib
import random
import shutil

from preprocess.corrections.preview import Preview
from preprocess.corrections.record import RECORD
from preprocess.errors import CorpusError
from tests.corrections.support import review, type_in
from tests.engine import stages
from tests.own_stages import add
from tests.support import NO_SSL, content, edit_in_place, run, tone, write

EDITED = ".npy", ".tar", ".wav"
CHOICES = {
    "hop_length": [256, 200],
    "stages.pitch.fmax": [500, 700],
    "stages.mel.preset": ["tacotron", "hifigan"],
    "stages.audio.normalize": ["none", "peak"],
    "stages.spread.scale": [1, 2],
    "corpus.min_duration": ["null", 0.3],
    "split.valid": [0.1, 0.4],
    "split.by": ["clip", "segment"],
    "stages.band.plus": [0, 1],
    "stages.hear.word": ["heard", "said"],
    "keep.max.band": ["null", 7],
    "stages.ends.share": [0.8, 0.9],
    "stages.noisy.most": [0.02, 0.01],
    "stages.skip.seconds": [0.02, 0.04],
    "stages.louder.gain": [1.1, 1.2],
    "stages.gate.reduction_db": [20, 10],
    "repair": ["true", "false"],
    "stages.centred.power": [1, 2],
    "stages.centred.refit": ["false", "true"],
}
STAGES = [
    NO_SSL,
    "device=cpu",
    "max_failed=1",
    *add("spread", "Spread"),
    *add("after", "AfterSpread"),
    *add("letters", "Letters"),
    *stages.add("band", "Band"),
    *stages.add("hear", "Hear"),
    *stages.add("loud", "NotQuiet"),
    *stages.add("peaks", "Peaks"),
    *stages.add("ends", "Ends"),
    *stages.add("skip", "Skip"),
    *stages.add("noisy", "Noisy"),
    *stages.add("louder", "Louder"),
    "stages.gate._target_=egs.own_audio.noise_gate.NoiseGate",
    *stages.add("centred", "Centred", sample_clips=4),
]
# Each set is in the recipe for about half of a history.
OPTIONAL = [["peaks", "ends"], ["noisy"], ["centred"], ["hear"], ["skip", "gate"], ["louder"]]


class History:
    def __init__(self, folder, seed, layout, clips=8):
        self.random, self.folder, self.corpus, self.out = random.Random(seed), folder, folder / "in", folder / "out"
        self._fixed = [f"layout={layout}", *(["layout.pack_megabytes=0.1"] if layout == "packed" else [])]
        self._settings, self._dropped, self._names = {key: x[0] for key, x in CHOICES.items()}, [], clips + 3
        self._absent = [names for names in OPTIONAL if self.random.random() < 0.4]
        self._person = random.Random(seed)  # who corrects the clips
        write(self.corpus / "a/always2.wav")  # under every choice, it or its first segment is for training
        for _ in range(clips):
            self._record()

    @property
    def overrides(self):
        settings = [f"{key}={value}" for key, value in self._settings.items()]
        absent = [f"~stages.{name}" for names in self._absent for name in names]
        return [*STAGES, *self._fixed, *settings, *self._dropped, *absent]

    def _path(self):
        n = self.random.randrange(self._names)
        return self.corpus / "aAb"[n % 3] / f"{n // 3}.wav"  # a/1 and A/1 clash by case, so file names come and go

    def _record(self):
        level = self.random.choice([0.3, 0.3, 0.3, 0.05])  # the filter rejects the last
        write(self._path(), tone(self.random.uniform(90, 450), self.random.choice([0.25, 0.4]), level=level))

    def change(self):
        """One edit of the corpus, the settings or the output."""
        draw, path = self.random.randrange(14), self._path()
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
        elif draw == 6 and (files := sorted(x for x in self.out.glob("[a-z]*/**/*") if x.suffix in EDITED)):
            file = self.random.choice(files)
            edit_in_place(file, int(self.random.random() * file.stat().st_size))
        elif draw in (7, 8):
            names = self.random.choice(OPTIONAL)
            self._absent = [x for x in self._absent if x != names] if names in self._absent else [*self._absent, names]
        else:
            key = self.random.choice(sorted(CHOICES))
            self._settings[key] = self.random.choice(CHOICES[key])

    def correct(self):
        """One correction of what the last finished run has listed, on the page or by hand."""
        if not (self.out / "manifest.jsonl").exists():
            return
        with contextlib.closing(Preview(self.out)) as view:
            clips = [clip for name, clip in sorted(view.clips.items()) if "always" not in name]
        if not clips:
            return
        clip, other = self._person.choice(clips), self._person.choice(clips)
        start, seconds = clip["offset"], clip["duration"] or 0.25
        changes = [
            {"text": f"mended {self._person.random()}"},
            {"speaker": other["speaker"]},
            {"language": "de"},
            {"start": start + 0.02},
            {"drop": self._person.random() < 0.7},
            {"keep": True},
            {"split_at": round(start + seconds / 2, 3), "text": "first", "text_after": "second"},
            {"join": other["id"]},
        ]
        rows = [{"id": clip["id"], **change} for change in changes]
        rows.append({"rename": clip["speaker"], "speaker": self._person.choice(["eve", other["speaker"]])})
        rows += [{"undo": row.key} for row in view.rows[-1:]]
        with contextlib.suppress(CorpusError):  # the page refuses what cannot be applied
            self._person.choice([review, type_in])(self.out, self._person.choice(rows))

    def shards(self):
        count = self.random.choice([1, 1, 2, 3])
        return [[f"shard.index={n}", f"shard.count={count}"] for n in self.random.sample(range(count), count)]

    def finish_and_compare(self):
        for shard in self.shards():
            run(self.corpus, self.out, *self.overrides, *shard)
        if self.random.random() < 0.3:
            run(None, self.out, "action=prune", recipe=None)
        shutil.rmtree(self.folder / "clean", ignore_errors=True)
        # A fitted file is kept as the corpus changes, so unless it was to be refitted, a clean run starts from it.
        keeps_fit = ["centred"] not in self._absent and self._settings["stages.centred.refit"] == "false"
        borrowed = [f"stages.centred.fitted_from={self.out}"] if keeps_fit else []
        # So are the corrections, with the record of the clips that the typed ones were meant for.
        for name in (x for x in ("corrections.jsonl", RECORD) if (self.out / x).exists()):
            (self.folder / "clean" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.out / name, self.folder / "clean" / name)
        run(self.corpus, self.folder / "clean", *self.overrides, *borrowed)
        assert content(self.out) == content(self.folder / "clean")
