"""What moshi-finetune reads: stereo WAVs with the model's voice on the left, and beside each its words' times."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import orjson

from preprocess.audio.file import AudioFile
from preprocess.audio.load import read_window
from preprocess.audio.repair import Repair
from preprocess.curation.cutting import covered
from preprocess.curation.speech import STEPS_PER_SECOND, steps
from preprocess.curation.words.conversation import Conversation
from preprocess.dsp.types import Array, Samples
from preprocess.errors import ClipError, DirectoryError
from preprocess.export.conversations import ConversationFormat, Recording
from preprocess.export.format import IndexFiles
from preprocess.store.format.info import to_json_line
from preprocess.util.interrupts import signals_held

_RATE, _FRAME = 24000, steps(0.08)  # Mimi's
_BLOCK = 60  # seconds
_MAIN, _OTHER = "SPEAKER_MAIN", "SPEAKER_OTHER"


class Moshi(ConversationFormat):
    """The model's voice is that of the speaker who says most."""

    has_audio: ClassVar[bool] = True
    needs_a_disk: ClassVar[bool] = True
    misread_in_a_path: ClassVar[str] = r"[,:]"  # the trainer takes them for a list of sources with their weights

    def unfit(self, recording: Recording) -> str | None:
        if len({speaker for _, _, speaker in recording.conversation.turns}) < 2:
            return "with only one speaker"
        is_timed = any(not word.is_cue for word in recording.conversation.words or ())
        return None if is_timed else "with no times of words, which the stage transcribe gives"

    def caution(self, recording: Recording) -> str | None:
        conversation = recording.conversation
        if conversation.speakers[_main_speaker(conversation)].channel is not None:
            return None
        return "In {} the speakers share a channel, so what is said at once is heard on both sides."

    def write(self, recording: Recording, scratch: Path) -> dict[str, Path]:
        import soundfile

        main = _main_speaker(recording.conversation)
        rate = self.settings.sample_rate or _RATE
        alignments = sorted(_alignments(recording.conversation, main), key=lambda alignment: alignment[1])
        sound, words = scratch / "wav", scratch / "json"
        words.write_bytes(orjson.dumps({"alignments": alignments}))
        with soundfile.SoundFile(sound, "w", rate, 2, "PCM_16", format="WAV") as file:
            for block in _stereo(recording, main, rate):
                with signals_held():
                    file.write(block.T.clip(-1, 1))
        return {_wav(recording.name): sound, f"data_stereo/{recording.name}.json": words}

    def index_files(self, rows: dict[str, dict[str, Any]]) -> IndexFiles:
        lines = defaultdict(list)
        for name, row in rows.items():
            lines[row["split"]].append(to_json_line({"path": _wav(name), "duration": row["duration"]}))
        return ((f"{split}.jsonl", own) for split, own in lines.items())

    def how_to_read(self) -> str:
        return f"Set moshi-finetune's data.train_data to {self.root}/train.jsonl"


def _wav(name: str) -> str:
    return f"data_stereo/{name}.wav"


def _main_speaker(conversation: Conversation) -> int:
    spoken = Counter[int]()
    for start, stop, speaker in conversation.turns:
        spoken[speaker] += stop - start
    return spoken.most_common(1)[0][0]


def _alignments(conversation: Conversation, main: int) -> Iterator[tuple[str, tuple[float, float], str]]:
    """Of the main speaker's words that begin in one of Mimi's frames, the trainer would keep only the last."""
    earliest = 0
    for word in sorted(conversation.words or (), key=lambda word: word.start):
        start, label = word.start, _OTHER
        if word.speaker == main:
            start, label = max(start, earliest), _MAIN
            earliest = start + _FRAME + 1
        yield word.text.strip(), (start / STEPS_PER_SECOND, max(word.stop, start + 1) / STEPS_PER_SECOND), label


def _stereo(recording: Recording, main: int, rate: int) -> Iterator[Samples]:
    """Blocks of (2, n). A channel that both sides share is let through to each only during its own turns."""
    row, conversation = recording.row, recording.conversation
    sides = [main], [speaker for speaker in conversation.speakers if speaker != main]
    channels = [{conversation.speakers[speaker].channel for speaker in side} for side in sides]
    feeds = [(side, channel) for side in (0, 1) for channel in channels[side]]
    gates = [_gate(conversation, side, steps(row["duration"]) + 1) for side in sides]
    first, length = round(row["offset"] * rate), round(row["duration"] * rate)
    try:
        with AudioFile(row["source"]) as file:
            for start in range(0, length, _BLOCK * rate):
                count = min(_BLOCK * rate, length - start)
                block = np.zeros((2, count), np.float32)
                for side, channel in feeds:
                    read = row["channel"] if channel is None else channel
                    samples = read_window(file, rate, first + start, count, 1, read)
                    if channel is None:
                        samples = Repair.of(row).level(samples)
                    if channel is None or channel in channels[1 - side]:
                        places = (start + np.arange(len(samples))) * (STEPS_PER_SECOND / rate)
                        samples = samples * np.interp(places, np.arange(len(gates[side])), gates[side])
                    block[side, : len(samples)] += samples
                yield block
    except ClipError as error:
        raise DirectoryError(f"The audio of {row['id']} cannot be read from its source. {error}") from None


def _gate(conversation: Conversation, speakers: list[int], length: int) -> Array:
    """The gain at each step. It opens a little before each of their turns, so that no word loses its edge."""
    is_open = covered((turn for turn in conversation.turns if turn[2] in speakers), length)
    return np.minimum(np.convolve(is_open, np.ones(steps(0.1)), "same") / steps(0.05), 1)


FORMAT = Moshi
