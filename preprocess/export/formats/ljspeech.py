"""LJSpeech's layout, which Piper and Coqui read: wavs/ and metadata.csv."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain

from preprocess.export.cells import as_cell, caution_for, is_changed
from preprocess.export.format import IndexRow, LooseAudio
from preprocess.hashing import hash_number


class LjSpeech(LooseAudio):
    """Both take the text from the third column, and Piper takes the speaker from the second."""

    audio_choices, needs_text = ("wav",), True

    def index_files(self, sounds: Mapping[str, Sequence[Sequence[int]]]) -> Iterator[tuple[str, Iterable[bytes]]]:
        def every_clip() -> Iterator[IndexRow]:
            return chain.from_iterable(self.listed(split, sounds[split]) for split in sounds)

        self.cautions += caution_for(sum(is_changed(clip.fields["text"]) for clip in every_clip()))
        yield "metadata.csv", map(self._line, every_clip())
        for split in sounds if len(sounds) > 1 else ():
            yield f"splits/{split}.csv", map(self._line, self.listed(split, sounds[split]))

    @cached_property
    def _speaker_cells(self) -> dict[str, str]:
        """A name that had to be changed ends in a hash, so that it cannot become another speaker's."""
        cells = {name: as_cell(name) for name in self.clips.speakers}
        return {name: cell if cell == name else f"{cell}_{hash_number(name):016x}" for name, cell in cells.items()}

    def _line(self, clip: IndexRow) -> bytes:
        text = as_cell(clip.fields["text"])
        second = self._speaker_cells[clip.fields["speaker"]] if len(self.clips.speakers) > 1 else text
        return f"{clip.name}|{second}|{text}\n".encode()

    def how_to_read(self, parts: Mapping[str, int]) -> str:
        options = ["--data.csv_path", f"{self.root}/metadata.csv", "--data.audio_dir", f"{self.root}/wavs"]
        options += ["--model.num_speakers", str(len(self.clips.speakers))]
        return f"Give that folder to Coqui's formatter ljspeech, or add this to piper.train fit: {shlex.join(options)}"


FORMAT = LjSpeech
