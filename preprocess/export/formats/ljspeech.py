"""LJSpeech's layout, which Piper and Coqui read: wavs/ and metadata.csv."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from preprocess.export.cells import as_cell
from preprocess.export.format import IndexRow
from preprocess.export.text_lists import TextLists
from preprocess.util.hashing import hash_number
from preprocess.util.wording import counted


class LjSpeech(TextLists):
    """Both take the spoken text from the third column. The second is the speaker for Piper, or the written text."""

    def index_files(self, sounds: Mapping[str, Sequence[Sequence[int]]]) -> Iterator[tuple[str, Iterable[bytes]]]:
        self._with_digits: set[str] = set()
        yield from super().index_files(sounds)
        if self._with_digits:
            remedy = "Spell them out in the corpus, or if it states no language, run its recipe with one: language=de."
            self.cautions.append(
                f"Numbers could not be spelled out in {counted(len(self._with_digits), 'text')}, such as that of "
                f"{min(self._with_digits)}. "
                f"{self.speller.missing_extra or remedy}"
            )

    def lines(self, clips: Iterable[IndexRow]) -> Iterator[bytes]:
        for clip in clips:
            if len(self.clips.speakers) > 1:
                second = self._speaker_cells[clip.fields["speaker"]]
            else:
                second = self.cell(clip, str(clip.fields.get("raw_text") or clip.fields["text"]))
            spoken = self.cell(clip, self.speller.spelled(clip.fields))
            if re.search(r"\d", spoken):
                self._with_digits.add(clip.name)
            yield f"{clip.name}|{second}|{spoken}\n".encode()

    @cached_property
    def _speaker_cells(self) -> dict[str, str]:
        """A name that had to be changed ends in a hash, so that it cannot become another speaker's."""
        cells = {name: as_cell(name) for name in self.clips.speakers}
        return {name: cell if cell == name else f"{cell}_{hash_number(name):016x}" for name, cell in cells.items()}

    def how_to_train(self) -> str:
        options = ["--data.csv_path", f"{self.root}/metadata.csv", "--data.audio_dir", f"{self.root}/wavs"]
        options += ["--model.num_speakers", str(len(self.clips.speakers))]
        return f"Give that folder to Coqui's formatter ljspeech, or add this to piper.train fit: {shlex.join(options)}"


FORMAT = LjSpeech
