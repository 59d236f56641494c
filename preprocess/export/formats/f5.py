"""What F5-TTS's prepare_csv_wavs.py reads: wavs/ and a metadata.csv with a header and absolute paths."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from preprocess.export.cells import as_cell, caution_for, is_changed
from preprocess.export.format import IndexRow, LooseAudio


class F5(LooseAudio):
    """It trains on all that it is given, so metadata.csv has only the training clips."""

    audio_choices, needs_text, needs_a_disk = ("wav",), True, True

    def index_files(self, sounds: Mapping[str, Sequence[Sequence[int]]]) -> Iterator[tuple[str, Iterable[bytes]]]:
        texts = (clip.fields["text"] for split in sounds for clip in self.listed(split, sounds[split]))
        self.cautions += caution_for(sum(map(is_changed, texts)))
        for split in sounds:
            yield _list_of(split), _lines(self.listed(split, sounds[split]))

    def how_to_read(self, parts: Mapping[str, int]) -> str:
        return f"Give F5-TTS's prepare_csv_wavs.py the file {self.root}/{_list_of(next(iter(parts)))}"


def _list_of(split: str) -> str:
    return "metadata.csv" if split == "train" else f"splits/{split}.csv"


def _lines(clips: Iterable[IndexRow]) -> Iterator[bytes]:
    yield b"audio_file|text\n"
    for clip in clips:
        path = '"' + clip.path.replace('"', '""') + '"' if "|" in clip.path else clip.path
        yield f"{path}|{as_cell(clip.fields['text'])}\n".encode()


FORMAT = F5
