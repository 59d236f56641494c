"""A Kaldi data directory for each split."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby

from preprocess.export.cells import one_line
from preprocess.export.clips import ExportedClips, file_name_for
from preprocess.export.format import IndexFiles, IndexRow, LooseAudio, Sounds
from preprocess.util.wording import counted

_FILES: dict[str, Callable[[IndexRow], str]] = {
    "wav.scp": lambda clip: clip.path,
    "text": lambda clip: one_line(clip.fields["text"]),
    "utt2spk": lambda clip: _speaker(clip),
    **dict.fromkeys(["utt2dur", "reco2dur"], lambda clip: f"{clip.fields['duration']:.6f}"),
}


class Kaldi(LooseAudio):
    """Kaldi needs the same order by utterance and by speaker. So an utterance's id is its speaker's, a dash, which
    sorts before all that a speaker's id holds, and the clip's name."""

    audio_choices = ("wav",)
    encoding = "pcm16"
    has_fields = False
    needs_a_disk = needs_one_rate = True

    def __init__(self, clips: ExportedClips, root: str) -> None:
        super().__init__(clips, root)
        self._folders: list[str] = []

    def index_files(self, sounds: Sounds) -> IndexFiles:
        """A data directory has a text for every utterance or for none, so a split may need two."""
        apart = 0
        for split in sounds:
            with_text: dict[int, str] = {}  # each utterance's id by its place in the split
            without: dict[int, str] = {}
            for place, clip in enumerate(self.listed(split, sounds[split])):
                group = with_text if one_line(clip.fields["text"]) else without
                group[place] = _utterance(clip)
            listed = partial(self.listed, split, sounds[split])
            if with_text:
                yield from self._directory(split, with_text, listed, _FILES)
                apart += len(without)
            if without:
                folder = f"{split}_untranscribed" if with_text else split
                yield from self._directory(folder, without, listed, [name for name in _FILES if name != "text"])
        if apart:
            self.cautions.append(f"The directories called *_untranscribed hold {counted(apart, 'clip')} without text.")

    def _directory(
        self, folder: str, ids: dict[int, str], listed: Callable[[list[int]], Iterator[IndexRow]], names: Iterable[str]
    ) -> IndexFiles:
        self._folders.append(folder)
        order = sorted(ids, key=ids.__getitem__)
        for name in names:
            yield f"{folder}/{name}", (f"{_utterance(x)} {_FILES[name](x)}\n".encode() for x in listed(order))
        speakers = groupby((ids[place] for place in order), lambda utterance: utterance.partition("-")[0])
        yield f"{folder}/spk2utt", (f"{speaker} {' '.join(own)}\n".encode() for speaker, own in speakers)

    def how_to_read(self, parts: Mapping[str, int]) -> str:
        return f"Its data directories are: {', '.join(f'{self.root}/{folder}' for folder in self._folders)}"


def _speaker(clip: IndexRow) -> str:
    return file_name_for(clip.fields["speaker"], clashes="-" in clip.fields["speaker"])


def _utterance(clip: IndexRow) -> str:
    return f"{_speaker(clip)}-{clip.name}"


FORMAT = Kaldi
