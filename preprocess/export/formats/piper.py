"""What ``piper.train`` reads: wavs/ and a metadata.csv of file|text, or of file|speaker|text."""

import posixpath
import shlex

from preprocess.export.format import IndexRow
from preprocess.export.text_lists import TextLists
from preprocess.text import espeak, extra
from preprocess.text.language import base_language


class Piper(TextLists):
    sample_rate = 22050
    min_seconds = 0.4  # it trains on stretches of 8,192 samples
    one_language = spells_numbers = needs_a_disk = True

    @classmethod
    def require_installed(cls) -> None:
        extra.require_installed()

    def line(self, clip: IndexRow) -> str:
        speaker = [self.speaker(clip.fields)] if len(self.clips.speakers) > 1 else []
        return "|".join([f"{clip.name}.wav", *speaker, self.text(clip.fields)])

    def how_to_train(self) -> str:
        voice = espeak.voice_for(self.language)
        if voice is None:
            return f"Piper reads text with espeak-ng, which lacks {self.language}. Give it --data.phoneme_type text."
        options: dict[str, object] = {
            "data.voice_name": posixpath.basename(self.root),
            "data.csv_path": self.training_path,
            "data.audio_dir": f"{self.root}/wavs",
            "data.espeak_voice": voice,
            "model.sample_rate": self.clips.rate,
            "model.num_speakers": len({fields["speaker"] for fields in self.clips.fields_in("train")}),
            # Piper knows a cached clip by its row and the start of its text, and would miss a correction.
            "data.cache_dir": f"{self.root}/training/cache-{self.clips.key[:8]}",
            "data.config_path": f"{self.root}/training/config.json",
            "trainer.default_root_dir": f"{self.root}/training",
        }
        # Piper holds out five clips and a tenth. That would be most of a small set, with none to score a checkpoint.
        count = len(self.clips.splits["train"])
        if count < 50:
            options["data.num_test_examples"] = 1
        if 2 < count < 10:
            options["data.validation_split"] = round(1.5 / count, 2)
        if base_language(self.language) == "ja":  # espeak-ng reads no kanji
            options["data.phoneme_type"] = "japanese"
        words = " ".join(f"--{name} {shlex.quote(str(value))}" for name, value in options.items())
        return f"Train with this, and to fine-tune a voice add its --ckpt_path:\n  python3 -m piper.train fit {words}"


FORMAT = Piper
