"""What F5-TTS's prepare_csv_wavs.py reads: wavs/ and a metadata.csv with a header and absolute paths."""

from collections.abc import Iterable, Iterator

from preprocess.export.format import IndexRow
from preprocess.export.text_lists import TextLists


class F5(TextLists):
    needs_a_disk = True

    def lines(self, clips: Iterable[IndexRow]) -> Iterator[bytes]:
        yield b"audio_file|text\n"
        for clip in clips:
            path = '"' + clip.path.replace('"', '""') + '"' if "|" in clip.path else clip.path
            yield f"{path}|{self.cell(clip, clip.fields['text'])}\n".encode()

    def how_to_train(self) -> str:
        return f"Give F5-TTS's prepare_csv_wavs.py the file {self.root}/metadata.csv"


FORMAT = F5
