"""What Coqui TTS's formatter ``coqui`` reads, within the limits at which XTTS is fine-tuned."""

import shlex

from preprocess.export.format import IndexRow
from preprocess.export.text_lists import TextLists
from preprocess.text.language import base_language


class Coqui(TextLists):
    header = "audio_file|text|speaker_name"
    sample_rate = 22050
    min_seconds, max_seconds = 0.5, 11.6
    max_characters = 200  # it takes 200 tokens, and its tokenizer comes only with its weights
    languages = ("ar", "cs", "de", "en", "es", "fr", "hi", "hu", "it", "ja", "ko", "nl", "pl", "pt", "ru", "tr", "zh")
    one_language = spells_numbers = needs_a_disk = True

    def line(self, clip: IndexRow) -> str:
        return f"{clip.file}|{self.text(clip.fields)}|{self.speaker(clip.fields)}"

    def how_to_train(self) -> str:
        program = (
            "import sys; from TTS.demos.xtts_ft_demo.utils.gpt_train import train_gpt; "
            f'train_gpt("{base_language(self.language)}", num_epochs=10, batch_size=4, grad_acumm=1, '
            "train_csv=sys.argv[1], eval_csv=sys.argv[2], output_path=sys.argv[3])"
        )
        command = ["python", "-c", program, self.training_path, self.validation_path, f"{self.root}/training"]
        return f"Fine-tune XTTS with:\n  {shlex.join(command)}"


FORMAT = Coqui
